"""One labelled row."""

from typing import NamedTuple

from augcheck.data.target import Label


class Example(NamedTuple):
    source_index: int  # the row in its source, from 0
    text: str  # the text that augmentation edits: the only one, or the second of a pair
    label: Label
    first: str | None = None  # the first text of a pair
    group: str | None = None  # the row's value in --group_column
