"""The labelled texts that every stage gets from the data flags."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from augcheck.data.tables import Table
from augcheck.errors import require
from augcheck.store import fingerprint


class Example(NamedTuple):
    source_index: int  # the row in its source, from 0
    text: str  # the text that augmentation edits: the only one, or the second of a pair
    label: int  # an index into Corpus.labels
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
    labels: list[str]
    train: list[Example]
    validation: list[Example]
    test: list[Example]
    # How the source writes labels, which augmented sets follow: "class" (a ClassLabel), "integer" or "string".
    label_type: str = "class"
    positive: int | None = None  # the class whose F1 is the score; None means macro-F1
    credit: str | None = None  # makers and licence, where known
    notes: list[str] = field(default_factory=list)
    table: Table | None = None  # the training file with all its columns; a source_index is a row of it
    published_splits: bool = False  # a benchmark's splits are used as they are, so that scores can be compared

    @cached_property
    def train_fingerprint(self) -> str:
        return fingerprint([self.labels, [(row.source_index, row.text, row.label, row.first) for row in self.train]])

    @cached_property
    def fingerprint(self) -> str:
        groups = [row.group for row in self.train]
        return fingerprint([self.train_fingerprint, groups, self.validation, self.test, self.positive])

    def describe(self) -> list[str]:
        texts = " and ".join(repr(name) for name in (self.columns.first, self.columns.text) if name is not None)
        classes = f"{len(self.labels):,} {'class' if len(self.labels) == 1 else 'classes'}"
        rows = f"{len(self.train):,}"
        if self.validation or self.test:
            parts = {"train": self.train, "validation": self.validation, "test": self.test}
            rows = ", ".join(f"{len(part):,} {name}" for name, part in parts.items() if part)
        if groups := {example.group for example in self.train} - {None}:
            rows += f" ({len(groups):,} {'group' if len(groups) == 1 else 'groups'})"
        counts = Counter(example.label for example in self.train)
        largest_first = sorted(range(len(self.labels)), key=lambda label: -counts[label])
        sizes = [f"{self.labels[label]} ({counts[label]:,})" for label in largest_first]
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
            f"{self.name} has one class only ({self.labels[self.train[0].label]!r}). A classifier needs two or more: "
            "add rows of another class, or name the right --label_column.",
        )

    def label_values(self, labels: Iterable[int]) -> Sequence[Any]:
        """Labels as the source writes them."""
        if self.label_type == "class":
            return list(labels)
        values = [int(name) for name in self.labels] if self.label_type == "integer" else self.labels
        return [values[label] for label in labels]
