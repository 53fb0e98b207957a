"""The labelled texts that every stage gets from the data flags."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from augcheck.data.target import Label, Target
from augcheck.errors import require
from augcheck.io.store import fingerprint
from augcheck.io.tables import Table


class Example(NamedTuple):
    source_index: int  # the row in its source, from 0
    text: str  # the text that augmentation edits: the only one, or the second of a pair
    label: Label
    first: str | None = None  # the first text of a pair
    group: str | None = None  # the row's value in --group_column


class Columns(NamedTuple):
    text: str
    label: str
    first: str | None = None


@dataclass
class Corpus:
    """`train` is the source: every labelled row of the training file. `validation` and `test` are empty unless the
    user or the task gave such rows. Which rows a run trains and tests on is for `splits` to say.
    """

    name: str
    columns: Columns
    target: Target
    train: list[Example]
    validation: list[Example]
    test: list[Example]
    credit: str | None = None  # makers and licence, where known
    notes: list[str] = field(default_factory=list)
    table: Table | None = None  # the training file with all its columns; a source_index is a row of it
    published_splits: bool = False  # a benchmark's splits are used as they are, so that scores can be compared

    @cached_property
    def train_fingerprint(self) -> str:
        return fingerprint(
            [self.target.names, [(row.source_index, row.text, row.label, row.first) for row in self.train]]
        )

    @cached_property
    def fingerprint(self) -> str:
        groups = [row.group for row in self.train]
        return fingerprint([self.train_fingerprint, groups, self.validation, self.test, self.target.positive])

    def describe(self) -> list[str]:
        texts = " and ".join(repr(name) for name in (self.columns.first, self.columns.text) if name is not None)
        classes = f"{len(self.target.names):,} {'class' if len(self.target.names) == 1 else 'classes'}"
        rows = f"{len(self.train):,}"
        if self.validation or self.test:
            parts = {"train": self.train, "validation": self.validation, "test": self.test}
            rows = ", ".join(f"{len(part):,} {name}" for name, part in parts.items() if part)
        if groups := {example.group for example in self.train} - {None}:
            rows += f" ({len(groups):,} {'group' if len(groups) == 1 else 'groups'})"
        counts = Counter(example.label for example in self.train)
        largest_first = sorted(range(len(self.target.names)), key=lambda label: -counts[label])
        sizes = [f"{self.target.names[label]} ({counts[label]:,})" for label in largest_first]
        if len(sizes) > 12:
            sizes = [*sizes[:6], f"... {len(sizes) - 9:,} more ...", *sizes[-3:]]
        return [
            f"Data: {self.name}, text in {texts}, label in {self.columns.label!r}, {classes}",
            f"Rows: {rows}",
            f"Classes: {', '.join(sizes)}",
            *self.notes,
        ]

    def require_trainable(self) -> None:
        require(
            len({example.label for example in self.train}) > 1,
            f"{self.name} has one class only ({self.target.name(self.train[0].label)!r}). A classifier needs two or "
            "more: add rows of another class, or name the right --label_column.",
        )
