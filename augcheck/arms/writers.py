"""Methods that write whole texts. An `Editor` gives one text for each row; a `Writer` gives any number."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from augcheck.arms.llm.prompts import Prompt
from augcheck.arms.spans import Editor, Row
from augcheck.data.corpus import Corpus, Example


class NewText(NamedTuple):
    text: str
    shown: tuple[int, ...] = ()  # the other source rows that a prompt showed in order to get this text


def _no_prompts(rows: Sequence[Row], sources: Sequence[Example], corpus: Corpus) -> list[Prompt]:
    return []


@dataclass(frozen=True)
class Writer:
    """`write` gets the rows, the source row of each, and the corpus. It returns the new texts of each row.

    `unanswered` gets the same, and returns the prompts that `write` would have to send to a chat model.
    """

    write: Callable[[Sequence[Row], Sequence[Example], Corpus], list[list[NewText]]]
    unanswered: Callable[[Sequence[Row], Sequence[Example], Corpus], list[Prompt]] = _no_prompts
    skipped: set[int] = field(default_factory=set)  # the source rows for which a server has given no reply so far


def from_editor(editor: Editor) -> Writer:
    def write(rows: Sequence[Row], sources: Sequence[Example], corpus: Corpus) -> list[list[NewText]]:
        return [[NewText(row.apply(edits))] for row, edits in zip(rows, editor(rows), strict=True)]

    return Writer(write)
