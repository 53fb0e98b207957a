"""Synonym substitution, and EDA, which has it as one of four operations."""

from collections.abc import Sequence

from augcheck.arms.methods import english, wordnet
from augcheck.arms.methods.rules import delete_words, gaps
from augcheck.arms.spans import Edit, Editor, Row, Span
from augcheck.arms.style import is_name, match_case, with_articles

_OPERATIONS = "replace", "insert", "swap", "delete"


def _draw(row: Row, tagged: dict[Span, str], count: int) -> list[Edit]:
    """Up to `count` words, each with a synonym in lower case."""
    drawn: list[Edit] = []
    for word in row.shuffled(tagged):
        if len(drawn) < count and (options := wordnet.synonyms(word.text.lower(), tagged[word])):
            drawn.append(word._replace(text=row.rng.choices(list(options), list(options.values()))[0]))
    return drawn


def _replace(row: Row, tagged: dict[Span, str], rate: float) -> list[Edit]:
    drawn = _draw(row, tagged, row.quota(rate, len(row.words)))
    return with_articles(
        row.text, [new._replace(text=match_case(new.text, row.text[new.start : new.end])) for new in drawn]
    )


def _insert(row: Row, tagged: dict[Span, str], rate: float) -> list[Edit]:
    drawn = _draw(row, tagged, row.quota(rate, len(row.words)))
    places = zip(row.shuffled(gaps(row)), drawn, strict=False)
    return with_articles(row.text, [Edit(word.start, word.start, new.text + " ") for word, new in places])


def _swap(row: Row, rate: float) -> list[Edit]:
    def moved(word: Span, place: Span) -> Edit:
        opens = (
            word is row.words[0]
            and word.text.istitle()
            and word.text != "I"
            and word.text.lower() in english.FUNCTION_WORDS
        )
        text = word.text.lower() if opens else word.text
        return place._replace(
            text=text if is_name(row.text, place) or place.text.isupper() else match_case(text, place.text)
        )

    words = row.shuffled(row.words)[: 2 * row.quota(rate, len(row.words))]
    return [edit for a, b in zip(words[::2], words[1::2], strict=False) for edit in (moved(a, b), moved(b, a))]


def substitution(rate: float) -> Editor:
    analyser = english.Analyser(parser=False)
    wordnet.load()

    def edit(rows: Sequence[Row]) -> list[list[Edit]]:
        return [_replace(row, tagged, rate) for row, tagged in zip(rows, analyser.content_words(rows), strict=True)]

    return edit


def eda(rate: float) -> Editor:
    """Wei and Zou (2019), without their step that strips everything but a to z."""
    analyser = english.Analyser(parser=False)
    wordnet.load()

    def edit(rows: Sequence[Row]) -> list[list[Edit]]:
        operations = {row: _OPERATIONS[row.rng.randrange(len(_OPERATIONS))] for row in rows}
        to_tag = [row for row in rows if operations[row] in ("replace", "insert")]  # tagging takes most of the time
        tags = dict(zip(to_tag, analyser.content_words(to_tag), strict=True))
        edits = []
        for row, operation in operations.items():
            if operation == "replace":
                edits.append(_replace(row, tags[row], rate))
            elif operation == "insert":
                edits.append(_insert(row, tags[row], rate))
            elif operation == "swap":
                edits.append(_swap(row, rate))
            else:
                edits.append(delete_words(row, rate))
        return edits

    return edit
