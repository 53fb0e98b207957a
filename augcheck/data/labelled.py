"""Which rows of a table are labelled, and how. Whatever is left out is counted and named in the notes."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

from augcheck.data import annotations, columns, labels, tags
from augcheck.data.corpus import Columns
from augcheck.data.example import Example
from augcheck.data.labels import identity
from augcheck.data.near_copies import text_key
from augcheck.data.tags import TagLayout
from augcheck.data.target import Target
from augcheck.errors import UserError, listing, require
from augcheck.io.cells import cell_text
from augcheck.io.tables import Table

_TOTAL = re.compile(r"\s*(?:(?:grand )?totals?|sum):?\s*", re.IGNORECASE)
_NOISY_TEXTS, _NOISY_SHARE = 5, 0.05  # more texts with several labels than both of these are no labelling errors
_AGREEING_SHARE = 0.25  # annotators often give a text the same label twice, and a list of tags seldom does
_AS_TAGS = "give --label_separator '|', which reads any label column as tags"


@dataclass
class LabelledRows:
    table: Table
    columns: Columns
    layout: TagLayout | None  # None if a row has one label
    texts: dict[int, Example] = field(default_factory=dict)  # the rows that have a text, still without their labels
    labels: dict[int, list[Any]] = field(default_factory=dict)  # of the labelled rows, typed as the file has them
    out_of_scope: dict[int, Any] = field(default_factory=dict)  # the rows that belong to no class, with their label

    def examples(self, target: Target, group: str | None = None) -> list[Example]:
        """The labelled rows, each with its place in the table as its `source_index`."""
        find_class = labels.class_finder(target)
        classes = {row: list(map(find_class, own)) for row, own in self.labels.items()}
        self.refuse_unseen(target, range(len(target)))
        groups = self.table.texts(group, set(range(len(self.table))) - classes.keys()) if group else None
        return [
            self.texts[row]._replace(label=target.label(own), group=groups[row].strip() or None if groups else None)
            for row, own in classes.items()
        ]

    def refuse_unseen(self, target: Target, trained: Collection[int]) -> None:
        find_class = labels.class_finder(target)
        unseen = [(row, name) for row, own in self.labels.items() for name in own if find_class(name) not in trained]
        kind = "tag" if self.layout else "label"
        self.table.refuse(
            sorted({row for row, _ in unseen}),
            f"no training row has the {kind} {listing(sorted({repr(name) for _, name in unseen}))}. Mend or remove "
            f"those rows or, if they belong to no class, give --out_of_scope_label. The training {kind}s are: "
            f"{listing([target.names[number] for number in sorted(trained)])}.",
        )


def read(
    table: Table,
    chosen: Columns,
    layout: TagLayout | None,
    *,
    notes: list[str],
    copies: list[int],
    out_of_scope: str | None,
    is_training: bool = False,
) -> LabelledRows:
    """`layout` is what the flags or the training file have shown. Only the training file can show more."""
    ignored = set(_total_row(table, chosen))
    if ignored:
        notes.append(f"{table.name}: skipped the total below the table: {table.where(list(ignored))}.")
    causes = []

    def leave_out(rows: list[int], reason: str) -> None:
        if rows := [row for row in rows if row not in ignored]:
            causes.append(f"{len(rows):,} {'row' if len(rows) == 1 else 'rows'} {reason}")
            notes.append(f"{table.name}: left out {causes[-1]}: {table.where(rows)}.")
            ignored.update(rows)

    leave_out(copies, "made by augmenting")
    for reason, rows in annotations.left_out(table, chosen.label).items():
        leave_out(rows, reason)
    texts = {}
    for column in filter(None, (chosen.text, chosen.first)):
        texts[column] = columns.read_texts(table, column, ignored)
        leave_out([row for row, text in enumerate(texts[column]) if not text.strip()], f"with nothing in {column!r}")
    found = LabelledRows(table, chosen, layout)
    for row, text in enumerate(texts[chosen.text]):
        if row not in ignored:
            found.texts[row] = Example(row, text, 0, texts[chosen.first][row] if chosen.first else None)

    if layout and layout.columns:
        found.labels, where = tags.read_columns(table, layout.columns, ignored), "a tag's column"
    else:
        _read_label_column(found, ignored, out_of_scope, is_training)
        where = repr(chosen.label)
    leave_out([row for row in found.texts if row not in found.labels], f"with nothing in {where}")
    require(found.labels, f"No row of {table.name} has both a text and a label ({', '.join(causes)}).")
    if found.layout and not found.layout.columns and all(len(own) < 2 for own in found.labels.values()):
        _join_rows_of_one_text(found)
    elif is_training and found.layout:
        _refuse_annotators(found, _rows_by_text(found))
    if out_of_scope is not None:
        _set_aside(found, out_of_scope)
    return found


def _total_row(table: Table, chosen: Columns) -> list[int]:
    """Find a spreadsheet's total: the last labelled row, if a cell says so and it would be a class of its own."""
    names = list(map(cell_text, table.columns[chosen.label]))
    last = next((row for row in reversed(range(len(table))) if names[row].strip()), 0)
    if last == 0 or not any(_TOTAL.fullmatch(cell_text(cells[last])) for cells in table.columns.values()):
        return []
    return [] if identity(names[last]) in map(identity, set(names[:last])) else [last]


def _read_label_column(found: LabelledRows, ignored: set[int], out_of_scope: str | None, is_training: bool) -> None:
    column = found.columns.label
    if column in found.table.listed_classes and (
        found.layout or any(len(cell or ()) > 1 for cell in found.table.columns[column])
    ):
        found.table = tags.with_class_names(found.table, column)
    table, separator = found.table, found.layout.separator if found.layout else None
    if separator is None and (joined := labels.joined(table, column, ignored)):
        row, separator = joined
        if not annotations.joins_labels_with(table, separator):
            example = cell_text(table.columns[column][row])[:60]
            table.refuse(
                [row],
                f"{column!r} seems to hold several labels a row, such as {example!r}. If so, give "
                f"--label_separator {separator!r}. If that is one class, rename it.",
            )
    listed = labels.read_column(table, column, ignored, separator, out_of_scope)
    found.labels = {row: own for row, own in enumerate(listed) if own}

    if several := [row for row, own in found.labels.items() if len(own) > 1]:
        tags.refuse_other_lists(table, column, listed)
        if found.layout is None and not is_training:
            table.refuse(several, f"several labels a row, where each training row has one. Keep one, or {_AS_TAGS}.")
        found.layout = found.layout or TagLayout(separator)
    elif found.layout is None and is_training and _has_a_row_for_each_tag(found):
        found.layout = TagLayout(row_for_each=True)
    if found.layout:
        found.labels = {row: listed[row] for row in _rows_with_a_say(found)}


def _rows_with_a_say(found: LabelledRows) -> list[int]:
    """The rows whose tags are known. An empty cell means no tag, unless the file has another way to say that."""
    table, column = found.table, found.columns.label
    cells = table.columns[column]
    if (answered := annotations.answered(table, column)) is None:
        is_list = [isinstance(labels.parsed(cell), list | tuple | dict) for cell in cells]
        has_lists = any(is_list)
        answered = {row for row, cell in enumerate(cells) if is_list[row] or not (has_lists or cell_text(cell).strip())}
    return [row for row in found.texts if row in found.labels or row in answered]


def _rows_by_text(found: LabelledRows) -> dict[str, list[int]]:
    by_text = defaultdict(list)
    for row in found.labels:
        by_text[text_key(found.texts[row])].append(row)
    return by_text


def _different_labels(found: LabelledRows, rows: list[int]) -> int:
    return len({frozenset(identity(cell_text(name)) for name in found.labels[row]) for row in rows})


def _conflicts(found: LabelledRows, by_text: dict[str, list[int]]) -> list[list[int]]:
    """The rows of each text that has different labels, if such texts are too many to be labelling errors."""
    conflicts = [rows for rows in by_text.values() if len(rows) > 1 and _different_labels(found, rows) > 1]
    return conflicts if len(conflicts) > max(_NOISY_TEXTS, _NOISY_SHARE * len(by_text)) else []


def _has_a_row_for_each_tag(found: LabelledRows) -> bool:
    """Refuses a file that could as well have a row for each annotator, or two classes and many errors."""
    by_text = _rows_by_text(found)
    if not (conflicts := _conflicts(found, by_text)):
        return False
    agreeing = sum(len(rows) > 1 and _different_labels(found, rows) < len(rows) for rows in by_text.values())
    if agreeing > _AGREEING_SHARE * len(conflicts) or _different_labels(found, list(found.labels)) == 2:
        _refuse_annotators(found, by_text, f" If each row gives one tag of its text, {_AS_TAGS}.")
    return True


def _refuse_annotators(found: LabelledRows, by_text: dict[str, list[int]], remedy: str = "") -> None:
    if conflicts := _conflicts(found, by_text):
        raise UserError(
            f"{found.table.name}: {len(conflicts):,} of {len(by_text):,} texts stand in several rows with different "
            f"labels, as in {found.table.where(conflicts[0])}. If annotators disagree, keep one row a text.{remedy}"
        )


def _join_rows_of_one_text(found: LabelledRows) -> None:
    """A text's first row gets the tags of all its rows."""
    by_text = _rows_by_text(found).values()
    found.labels = {rows[0]: [name for row in rows for name in found.labels[row]] for rows in by_text}
    if found.layout and any(len(own) > 1 for own in found.labels.values()):
        found.layout = replace(found.layout, row_for_each=True)


def _set_aside(found: LabelledRows, out_of_scope: str) -> None:
    wanted = identity(out_of_scope)
    spellings = {cell_text(name) for own in found.labels.values() for name in own}
    spellings = {spelling for spelling in spellings if identity(spelling) == wanted}
    rows = [row for row, own in found.labels.items() if not spellings.isdisjoint(map(cell_text, own))]
    found.table.refuse(
        [row for row in rows if not spellings.issuperset(map(cell_text, found.labels[row]))],
        f"{out_of_scope!r} stands beside another tag, but a row that is out of scope has none. Remove one of them.",
    )
    found.out_of_scope = {row: found.labels.pop(row)[0] for row in rows}
