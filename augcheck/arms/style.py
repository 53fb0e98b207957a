"""Make new words look like the text around them: case, articles, and a treebank's spacing."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import regex

from augcheck.arms.spans import Edit, Span

_CLITIC = r"(?i:n['’]t|['’](?:s|t|re|ve|ll|d|m))(?![\w'’])"
_SPACED = regex.compile(rf"\w [,.;)](?:\s|$)|\w {_CLITIC}|\( \w|-[lr]rb-")
_UNSPACED = regex.compile(rf"\w[,;] |\w\w[.!?]$|\w{_CLITIC}")
_CONSONANT_SOUND = regex.compile(r"uni(?![mnd])|u[bcfhjkqrstv][aeiou]|eu|ewe|onc?e\b|unanim|unidir")
_VOWEL_SOUND = regex.compile(r"[aeiou]|h(?:our|onest|onou?r|eir)|8|1[18]\b|x-")
_ARTICLE = regex.compile(r"(?r)(?<![\w'’.-])(an?|An?|AN) +[\"“`']* ?$")
_NEXT_WORD = regex.compile(r" +[\"“`']* ?(\w+)")
_NOT_SPACE = regex.compile(r"[^\s\x1c-\x1f]")  # as `str.strip` sees it
_ABBREVIATION = r"(?<!\b(?i:mr|mrs|ms|dr|prof|st|jr|sr|inc|corp|co|ltd|no|vs|sen|rep|gov|gen|lt|col|sgt|rev|etc|[a-z]))"
_SENTENCE_END = regex.compile(
    rf"(?:{_ABBREVIATION}(?<!\. ?)\.|[!?])[\"”’')]*(?= +[\"“(]?[\p{{L}}\d])|[。！？]|(?=[\n\r\t\u2028])"
)


def match_case(new: str, old: str) -> str:
    if old.isupper() and sum(map(str.isalpha, old)) > 1:
        return new.upper()
    return new[:1].upper() + new[1:] if old[:1].isupper() else new


def starts_sentence(text: str, position: int) -> bool:
    return text[max(0, position - 8) : position].rstrip(" \"“'(`")[-1:] in ("", ".", "!", "?", "\n", "\t")


@functools.lru_cache(maxsize=256)
def all_capitals(text: str) -> bool:
    """`str.isupper`, remembered: asking again for each word of a long text would take quadratic time."""
    return text.isupper()


def is_name(text: str, word: Span) -> bool:
    """Capitalised where an ordinary word would not be."""
    return word.text[:1].isupper() and not starts_sentence(text, word.start) and not all_capitals(text)


def article_for(word: str) -> str:
    if word.isupper() and len(word) <= 3:  # read letter by letter: an FBI agent, a U.K. firm
        return "an" if word[0] in "AEFHILMNORSX" else "a"
    word = word.lower()
    return "an" if _VOWEL_SOUND.match(word) and not _CONSONANT_SOUND.match(word) else "a"


def with_articles(text: str, edits: Sequence[Edit]) -> list[Edit]:
    """The edits, with `a` or `an` made to fit each new word."""
    by_start = {edit.start: edit for edit in edits}
    for edit in edits:
        old = _ARTICLE.search(text, max(0, edit.start - 10), edit.start) if edit.text.isascii() else None
        if old and not is_name(text, article := Edit(old.start(1), old.end(1), old[1])):
            by_start.setdefault(article.start, article)
    for start, edit in by_start.items():
        if edit.text.lower() in ("a", "an") and (following := _NEXT_WORD.match(text, edit.end)):
            word = by_start[following.start(1)].text if following.start(1) in by_start else following[1]
            new = article_for(word)
            if all_capitals(text):
                new = new.upper()
            elif edit.text[0].isupper():
                new = new.title()
            by_start[start] = edit._replace(text=new)
    return sorted(edit for edit in by_start.values() if edit.text != text[edit.start : edit.end])


class Style(NamedTuple):
    lower: bool
    tokenised: bool  # punctuation and clitics stand apart, as in MRPC and SST-2

    @classmethod
    def of(cls, text: str) -> Style:
        spaced = len(_SPACED.findall(text))
        return cls(text.islower(), spaced > 0 and spaced >= len(_UNSPACED.findall(text)))

    def to_prose(self, text: str) -> str:
        """As a generative model expects its input."""
        if self.tokenised:
            text = text.replace("-lrb-", "(").replace("-rrb-", ")").replace("``", '"').replace("''", '"')
            text = regex.sub(r'" ([^"]*?) "', r'"\1"', text)
            text = regex.sub(rf" (?=[,.;:!?%)\]]|{_CLITIC})|(?<=[(\[$]) ", "", text)
        if self.lower:
            text = regex.sub(r"^\p{Ll}|\bi\b(?![.-])", lambda match: match[0].upper(), text)
        return text

    def restore(self, new: str, old: str) -> str:
        """`new` in this style, with the brackets and quotation marks of the `old` text that it replaces."""
        if self.tokenised:
            new = regex.sub(r'\.\.\.|[;!?%()\[\]$"]|(?<!\d)[,:]|[,:](?!\d)', r" \g<0> ", new)
            new = regex.sub(rf"(?<=[\w.]){_CLITIC}|(?<=s)'(?!\w)|(?<![. ]|\.\w)\.(?=[\s\"')]*$)", r" \g<0>", new)
            if "n 't" in old or not (self.lower or " n't" in old):  # MRPC has "won 't" where SST-2 has "wo n't"
                new = new.replace(" n't", "n 't")
            if "-lrb-" in old or "-rrb-" in old:
                new = new.replace("(", "-lrb-").replace(")", "-rrb-")
            if "``" in old or "''" in old:
                new = regex.sub(r'"([^"]*)"', r"``\1''", new).replace('"', "''")
            new = " ".join(new.split())
        return new.lower() if self.lower else new


def sentences(text: str, max_characters: int = 400) -> list[Span]:
    """Lines and sentences, without the space between them. Longer ones are cut at a comma or a space."""
    found, start = [], 0
    for end in [*(match.end() for match in _SENTENCE_END.finditer(text)), len(text)]:
        while first := _NOT_SPACE.search(text, start, end):
            start = first.start()
            piece = text[start : min(end, start + max_characters + 1)]
            if len(piece) > max_characters:
                head = piece[:max_characters]
                comma = head.rfind(", ", max_characters // 2) + 1
                piece = head[: comma or head.rfind(" ") + 1 or max_characters]
            piece = piece.rstrip()
            found.append(Span(start, start + len(piece), piece))
            start += len(piece)
    return found
