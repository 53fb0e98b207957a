"""The labelled texts that every stage gets from the data flags."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from augcheck.data.example import Example
from augcheck.data.near_copies import Groups, group_rows
from augcheck.data.target import Target
from augcheck.errors import require
from augcheck.io.store import fingerprint
from augcheck.io.tables import Table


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
    inputs: list[Path] = field(default_factory=list)  # the files that were read, which nothing may write to

    @cached_property
    def train_fingerprint(self) -> str:
        return fingerprint(
            [self.target.names, [(row.source_index, row.text, row.label, row.first) for row in self.train]]
        )

    @cached_property
    def fingerprint(self) -> str:
        groups = [row.group for row in self.train]
        parts: list[object] = [self.train_fingerprint, groups, self.validation, self.test, self.target.positive]
        # These rules move rows, so they count where they apply. Other data keeps the fingerprint of its stored runs.
        if self.groups.is_special or any(self.overlapping):
            parts += [self.groups.numbers, self.overlapping]
        return fingerprint(parts)

    @cached_property
    def groups(self) -> Groups:
        """Of the training, validation and test rows, in that order."""
        return group_rows([*self.train, *self.validation, *self.test], with_templates=not self.published_splits)

    @cached_property
    def overlapping(self) -> tuple[list[int], list[int]]:
        """The places of the validation rows and of the test rows that are like a row which the model has seen."""
        if self.published_splits:
            return [], []
        rows = [*self.train, *self.validation, *self.test]

        def like_earlier_rows(start: int, count: int) -> list[int]:
            texts, groups = set(self.groups.alike[:start]), {row.group for row in rows[:start]} - {None}
            held_out = zip(self.groups.alike[start:], rows[start : start + count], strict=False)
            return [place for place, (alike, row) in enumerate(held_out) if alike in texts or row.group in groups]

        validation = like_earlier_rows(len(self.train), len(self.validation))
        return validation, like_earlier_rows(len(rows) - len(self.test), len(self.test))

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
