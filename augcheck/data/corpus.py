"""The labelled texts that every stage gets from the data flags."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from augcheck.data.example import Example
from augcheck.data.near_copies import Groups, group_rows
from augcheck.data.tags import TagLayout
from augcheck.data.target import Target
from augcheck.errors import UserError, listing
from augcheck.io.cells import cell_text
from augcheck.io.store import fingerprint
from augcheck.io.tables import Table


class Columns(NamedTuple):
    text: str
    label: str
    first: str | None = None


class OutOfScope(NamedTuple):
    """The rows that belong to no class. Their `label` means nothing."""

    value: Any  # --out_of_scope_label, as the file types it
    train: list[Example]  # from the training and validation files
    test: list[Example]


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
    tag_layout: TagLayout = field(default_factory=TagLayout)  # how the source holds several labels a row, if it does
    out_of_scope: OutOfScope | None = None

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
        if self.out_of_scope:
            parts += [cell_text(self.out_of_scope.value), self.out_of_scope.train, self.out_of_scope.test]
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
        one, several = ("tag", "tags") if self.target.is_multi_label else ("class", "classes")
        classes = f"{len(self.target):,} {one if len(self.target) == 1 else several}"
        rows = f"{len(self.train):,}"
        if self.validation or self.test:
            parts = {"train": self.train, "validation": self.validation, "test": self.test}
            rows = ", ".join(f"{len(part):,} {name}" for name, part in parts.items() if part)
        if groups := {example.group for example in self.train} - {None}:
            rows += f" ({len(groups):,} {'group' if len(groups) == 1 else 'groups'})"
        counts = Counter(number for row in self.train for number in self.target.classes(row.label))
        largest_first = sorted(range(len(self.target.names)), key=lambda label: -counts[label])
        sizes = [f"{self.target.names[label]} ({counts[label]:,})" for label in largest_first]
        if len(sizes) > 12:
            sizes = [*sizes[:6], f"... {len(sizes) - 9:,} more ...", *sizes[-3:]]
        where = listing([repr(name) for name in self.tag_layout.columns or [self.columns.label]], 4)
        lines = [
            f"Data: {self.name}, text in {texts}, label in {where}, {classes}",
            f"Rows: {rows}",
            f"{several.capitalize()}: {', '.join(sizes)}",
        ]
        if self.target.is_multi_label:
            tags_a_row = Counter(min(len(row.label), 2) for row in self.train)
            joined = "Rows with the same text are read as one. " if self.tag_layout.row_for_each else ""
            lines.append(f"{joined}Rows with no tag: {tags_a_row[0]:,}. With several: {tags_a_row[2]:,}.")
        if self.out_of_scope:
            value, seen, tested = self.out_of_scope
            lines.append(f"Out of scope ({value!r}): {len(seen):,} rows to learn from, {len(tested):,} to test on")
        return lines + self.notes

    def require_trainable(self) -> None:
        if len({example.label for example in self.train}) > 1:
            return
        only = self.target.name(self.train[0].label)
        if self.target.is_multi_label:
            raise UserError(f"Every row of {self.name} has the same tags ({only}). Add rows with others, or with none.")
        raise UserError(
            f"{self.name} has one class only ({only!r}). A classifier needs two or more: add rows of another class, "
            "or name the right --label_column."
        )
