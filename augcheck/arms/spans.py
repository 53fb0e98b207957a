"""Rows and edits. A method says which spans to change and to what; everything else in the text stays identical."""

import functools
import random
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import regex

from augcheck.arms import protection


class Span(NamedTuple):
    start: int
    end: int
    text: str


Edit = Span  # the text is what replaces the span; an empty span is an insertion

# One word: don't, U.K., re-imagining, $3.50, 2/10, and a treebank's "wo n't", "won 't" and "it 's".
_WORD = regex.compile(
    r"""(?: \p{L}(?:\.\p{L})+\.(?!\w)
          | \p{Sc}? [\p{L}\p{N}] \w* (?: (?: [-'’&.] | (?<=\d)[,:/](?=\d) ) \w+ )* %?
        )(?: [ ](?i: n['’]t | ['’](?:s|t|re|ve|ll|d|m) )(?![\w'’]) )?""",
    regex.VERBOSE,
)


def find_words(text: str) -> list[Span]:
    return [Span(match.start(), match.end(), match[0]) for match in _WORD.finditer(text)]


def _overlapping(spans: Sequence[Span], start: int, end: int) -> Sequence[Span]:
    """Those of `spans`, which are in order and do not overlap each other, that reach in between two positions."""
    first = bisect_right(spans, start, key=lambda span: span.end)
    return spans[first : bisect_left(spans, end, key=lambda span: span.start)]


def _protected(text: str, phrases: Sequence[str]) -> list[Span]:
    """The spans that must stay, in order. Those that overlap are joined."""
    places = list(protection.addresses_and_markup(text))
    matches = [match for phrase in phrases for match in protection.phrase_pattern(phrase).finditer(text)]
    words = find_words(text) if matches else []
    for match in matches:
        places.append(match.span())
        if not protection.UNSPACED_SCRIPT.search(match[0]):  # there a "word" is a whole clause
            places += [(word.start, word.end) for word in _overlapping(words, *match.span())]
    joined: list[list[int]] = []
    for start, end in sorted(places):
        if joined and start < joined[-1][1]:
            joined[-1][1] = max(joined[-1][1], end)
        else:
            joined.append([start, end])
    return [Span(start, end, text[start:end]) for start, end in joined]


class Row:
    """One copy of one source text, with random choices of its own."""

    def __init__(self, text: str, key: str, copy: int = 0, protect: Sequence[str] = ()) -> None:
        self.text, self.copy = text, copy
        self.rng = random.Random(f"{key}/{copy}")
        self.protected = _protected(text, protect)

    @functools.cached_property
    def words(self) -> list[Span]:
        """The words that may be edited."""
        words = find_words(self.text)
        return [word for word in words if not self.touched(word)] if self.protected else words

    def touched(self, span: Span) -> Sequence[Span]:
        """The protected spans that this one overlaps."""
        return _overlapping(self.protected, span.start, span.end)

    def quota(self, rate: float, total: int) -> int:
        """`rate` of `total`, rounded at random so that the mean over many rows is exact. It may be zero."""
        return int(rate * total + self.rng.random())

    def shuffled(self, spans: Iterable[Span]) -> list[Span]:
        spans = list(spans)
        self.rng.shuffle(spans)
        return spans

    def apply(self, edits: Iterable[Edit]) -> str:
        """Edits that overlap an earlier one or lose protected text are dropped. The result is never blank."""
        parts: list[str] = []
        done = 0
        for edit in sorted(edits):
            if edit.start >= done and (not self.protected or self.spares_protected(edit)):
                parts += self.text[done : edit.start], edit.text
                done = edit.end
        result = "".join(parts) + self.text[done:]
        return result if result.strip() else self.text

    def spares_protected(self, edit: Edit) -> bool:
        """Whether the edit replaces protected spans only whole, and by a text that has them all again."""
        touched = self.touched(edit)
        if any(span.start < edit.start or edit.end < span.end for span in touched):
            return False
        return all(edit.text.count(text) >= count for text, count in Counter(span.text for span in touched).items())


Editor = Callable[[Sequence[Row]], list[list[Edit]]]


def each_row(edit: Callable[[Row], list[Edit]]) -> Editor:
    return lambda rows: [edit(row) for row in rows]


def deletions(text: str, spans: Iterable[Span]) -> list[Edit]:
    """Remove each span with the spaces on one side of it, so that no gap is doubled and line breaks stay."""
    runs: list[list[int]] = []
    for start, end, _ in sorted(spans):
        if runs and not text[runs[-1][1] : start].strip(" "):
            runs[-1][1] = end
        else:
            runs.append([start, end])
    edits = []
    for start, end in runs:
        before, after = text[start - 1 : start], text[end : end + 1]
        if before == " " and not after.isalnum():
            while start and text[start - 1] == " ":
                start -= 1
        elif after == " " and (not before or before.isspace() or before in "([{“‘\"'"):
            while text[end : end + 1] == " ":
                end += 1
        edits.append(Edit(start, end, ""))
    return edits
