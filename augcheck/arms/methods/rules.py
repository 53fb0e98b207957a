"""Methods that need no resource."""

import string

from augcheck.arms.spans import Edit, Editor, Row, Span, deletions, each_row

_FILLERS = ("um", "uh", "er")
_MARKS = ".;?:!,"


def copy() -> Editor:
    return each_row(lambda row: [])


def char_substitution(rate: float) -> Editor:
    """`rate` is the share of words. In each, 30% of the letters and digits become others of their kind."""

    def misspell(row: Row, word: str) -> str:
        characters = list(word)
        places = [i for i, character in enumerate(word) if character.isalnum()]
        for i in row.rng.sample(places, max(1, row.quota(0.3, len(places)))):
            old = word[i].lower()
            if old.isdigit():
                pool = string.digits
            elif old < "\u0250":  # Latin
                pool = string.ascii_lowercase
            else:  # other scripts draw on the row's own letters
                pool = "".join(c for c in row.text[:500].lower() if c.isalpha() and c >= "\u0250")
            new = row.rng.choice(pool.replace(old, "") or old)
            characters[i] = new.upper() if word[i].isupper() else new
        return "".join(characters)

    def edit(row: Row) -> list[Edit]:
        chosen = row.rng.sample(row.words, row.quota(rate, len(row.words)))
        return [Edit(word.start, word.end, misspell(row, word.text)) for word in chosen]

    return each_row(edit)


def delete_words(row: Row, rate: float) -> list[Edit]:
    dropped = [word for word in row.words if row.rng.random() < rate]
    if dropped and len(dropped) == len(row.words):
        dropped.pop(row.rng.randrange(len(dropped)))
    return deletions(row.text, dropped)


def word_deletion(rate: float) -> Editor:
    return each_row(lambda row: delete_words(row, rate))


def gaps(row: Row) -> list[Span]:
    """The words that follow a space and another word, so that something can go in before them."""
    return [word for word in row.words[1:] if row.text[word.start - 1].isspace()]


def stammering_insertion(rate: float) -> Editor:
    def edit(row: Row) -> list[Edit]:
        chosen = (word for word in gaps(row) if row.rng.random() < rate)
        return [Edit(word.start, word.start, row.rng.choice(_FILLERS) + " ") for word in chosen]

    return each_row(edit)


def aeda(rate: float) -> Editor:
    """Karimi et al. (2021): from one mark up to `rate` times the number of words."""

    def edit(row: Row) -> list[Edit]:
        places = gaps(row)
        most = row.quota(rate, len(row.words))
        count = row.rng.randint(1, most) if most else 0
        chosen = row.rng.sample(places, min(count, len(places)))
        return [Edit(word.start, word.start, row.rng.choice(_MARKS) + " ") for word in chosen]

    return each_row(edit)
