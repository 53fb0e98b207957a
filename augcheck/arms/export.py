"""The source's rows followed by their copies, as one table with all of the source's columns."""

from collections.abc import Mapping, Sequence
from typing import Any

from augcheck.data import provenance
from augcheck.data.corpus import Corpus, Example
from augcheck.data.near_copies import text_key
from augcheck.data.provenance import METHOD_COLUMN, SOURCE_COLUMN
from augcheck.data.target import Label
from augcheck.io.cells import cell_text


def rows_with_copies(corpus: Corpus, copies: Mapping[str, Sequence[Example]]) -> dict[str, list[Any]]:
    """Every source row, then the copies of each method that `copies` names.

    A copy has its own text and label, and its source row's other cells. One with a negative `source_index` has no
    source row, and those cells are empty.
    """
    source, indices = _source_rows(corpus)
    position = {index: position for position, index in enumerate(indices)}
    source_labels = {row.source_index: row.label for row in corpus.train}
    columns: dict[str, list[Any]] = {name: list(cells) for name, cells in source.items()}
    methods = [""] * len(indices)
    origins: list[int | None] = list(_first_rows(corpus, source, indices))
    for method, rows in copies.items():
        for copy in rows:
            row = position.get(copy.source_index)
            cells = {name: None if row is None else values[row] for name, values in source.items()}
            cells[corpus.columns.text] = copy.text
            if corpus.columns.first is not None:
                cells[corpus.columns.first] = copy.first or ""
            # A label stays as the source spells it, if the source row holds all of it.
            is_spelt = source_labels.get(copy.source_index) == copy.label and not corpus.tag_layout.row_for_each
            for label_cells in [{}] if is_spelt else _label_cells(corpus, copy.label):
                for name, cell in (cells | label_cells).items():
                    columns[name].append(cell)
                methods.append(method)
                origins.append(None if row is None else copy.source_index)
    columns[_free_name(METHOD_COLUMN, columns)] = methods
    columns[_free_name(SOURCE_COLUMN, columns)] = origins
    return columns


def _first_rows(corpus: Corpus, source: Mapping[str, Sequence[Any]], indices: Sequence[int]) -> Sequence[int]:
    """Where a text has a row for each tag, all of them have the source index of the one that stands for it."""
    if not corpus.tag_layout.row_for_each:
        return indices
    index_of = {text_key(row): row.source_index for row in corpus.train}
    firsts = source[corpus.columns.first] if corpus.columns.first else [None] * len(indices)
    rows = zip(indices, source[corpus.columns.text], firsts, strict=True)
    return [index_of.get(text_key(Example(i, cell_text(text), (), cell_text(first))), i) for i, text, first in rows]


def _label_cells(corpus: Corpus, label: Label) -> list[dict[str, Any]]:
    """The label's cells in each row that it takes, which is one unless the source has a row for each tag."""
    target, column, layout = corpus.target, corpus.columns.label, corpus.tag_layout
    is_typed = corpus.table is not None and corpus.table.unit == "row"
    if not target.is_multi_label:
        return [{column: target.value(label) if is_typed else target.name(label)}]
    if layout.row_for_each:
        return [{column: value} for value in target.value(label) or [None]]
    return [layout.cells(column, [target.names[tag] for tag in label], target.value(label))]


def _source_rows(corpus: Corpus) -> tuple[Mapping[str, Sequence[Any]], Sequence[int]]:
    """The source's columns, and the source index of each of their rows. A built-in task has texts and labels only."""
    if corpus.table is not None:
        # If the source is itself an export, its old copies and the columns that describe them make way for the new.
        table, old_columns = corpus.table, provenance.own_columns(corpus.table)
        rows = sorted(set(range(len(table))) - set(provenance.copies(table)))
        return {
            name: [own[row] for row in rows] for name, own in table.columns.items() if name not in old_columns
        }, rows
    columns: dict[str, Sequence[Any]] = {}
    if corpus.columns.first is not None:
        columns[corpus.columns.first] = [row.first for row in corpus.train]
    columns[corpus.columns.text] = [row.text for row in corpus.train]
    columns[corpus.columns.label] = [corpus.target.name(row.label) for row in corpus.train]
    return columns, [row.source_index for row in corpus.train]


def _free_name(name: str, taken: Mapping[str, object]) -> str:
    while name in taken:
        name += "_"
    return name
