"""Rows and edits. A method says which spans to change and to what; everything else in the text stays identical."""

import functools
import random
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import regex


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
_ALWAYS_PROTECTED = regex.compile(
    r"""\b(?:https?://|www\.)[^\s<>"]*[^\s<>".,;:!?)\]']     # URLs
      | (?<![\w.+-])[\w.+-]+@\w[\w.-]*\w | (?<!\w)@\w+       # addresses and mentions
      | -[lr][rcs]b- | </?[a-z][a-z0-9]*\ ?/?> | &\#?\w+;    # a treebank's brackets, and HTML""",
    regex.VERBOSE | regex.IGNORECASE,
)
_MAY_HOLD_PROTECTED = regex.compile(r"[@<&]|://|www\.|[bB]-|WWW\.")


@functools.cache
def _phrase_pattern(phrase: str) -> regex.Pattern[str]:
    """Whole words only, except in scripts that are written without spaces."""
    edge = r"(?!(?<={0}){0})".format(r"[\w--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]")
    body = r"\s+".join(map(regex.escape, phrase.split()))
    return regex.compile(edge + body + edge, regex.IGNORECASE | regex.VERSION1)


def find_words(text: str) -> list[Span]:
    return [Span(match.start(), match.end(), match[0]) for match in _WORD.finditer(text)]


class Row:
    """One copy of one source text, with random choices of its own."""

    def __init__(self, text: str, key: str, copy: int = 0, protect: Sequence[str] = ()) -> None:
        self.text, self.copy = text, copy
        self.rng = random.Random(f"{key}/{copy}")
        patterns = [_ALWAYS_PROTECTED] * bool(_MAY_HOLD_PROTECTED.search(text)) + list(map(_phrase_pattern, protect))
        self.protected = [Span(m.start(), m.end(), m[0]) for pattern in patterns for m in pattern.finditer(text)]

    @functools.cached_property
    def words(self) -> list[Span]:
        """The words that may be edited."""
        words = find_words(self.text)
        return [word for word in words if not self.touched(word)] if self.protected else words

    def touched(self, span: Span) -> list[Span]:
        return [kept for kept in self.protected if span.start < kept.end and kept.start < span.end]

    def quota(self, rate: float, total: int) -> int:
        """`rate` of `total`, rounded at random so that the mean is exact, but at least one."""
        return max(int(rate * total + self.rng.random()), 1) if rate and total else 0

    def shuffled(self, spans: Iterable[Span]) -> list[Span]:
        spans = list(spans)
        self.rng.shuffle(spans)
        return spans

    def apply(self, edits: Iterable[Edit]) -> str:
        """Edits that overlap an earlier one or lose protected text are dropped. The result is never blank."""
        parts: list[str] = []
        done = 0
        for edit in sorted(edits):
            kept = [span.text for span in self.touched(edit)] if self.protected else []
            whole = not kept or all(edit.start <= span.start and span.end <= edit.end for span in self.touched(edit))
            if edit.start >= done and whole and all(edit.text.count(text) >= kept.count(text) for text in kept):
                parts += self.text[done : edit.start], edit.text
                done = edit.end
        result = "".join(parts) + self.text[done:]
        return result if result.strip() else self.text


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
