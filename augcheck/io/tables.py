"""Named columns of cells: the one form that every file, `Dataset` and `DataFrame` is read into."""

__lazy_modules__ = ["pyarrow", "pyarrow.parquet"]

import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeGuard

import pyarrow as pa
import pyarrow.parquet as pq

from augcheck.errors import UserError, brief, listing, require
from augcheck.io import limits
from augcheck.io.cells import Formula, cell_text, is_binary


@dataclass
class Table:
    name: str
    columns: dict[str, list[Any]]  # each cell has the type that the file gives it
    lines: Sequence[int]  # where each row stands in the file, for messages
    unit: str = "line"  # "line" in a text file, whose cells are all strings, and otherwise "row"
    has_header: bool = True
    notes: list[str] = field(default_factory=list)
    classes: dict[str, list[str]] = field(default_factory=dict)  # the names of ClassLabel columns, in order
    listed_classes: dict[str, list[str]] = field(default_factory=dict)  # likewise for lists, which keep their numbers
    arrow_types: dict[str, Any] = field(default_factory=dict)  # the types of the other columns of an Arrow table

    def __len__(self) -> int:
        return len(self.lines)

    def where(self, rows: Sequence[int]) -> str:
        unit = self.unit if len(rows) == 1 else f"{self.unit}s"
        return f"{unit} {listing([self.lines[row] for row in rows])}"

    def refuse(self, rows: Sequence[int], reason: str) -> None:
        if rows:
            raise UserError(f"{self.name}, {self.where(rows)}: {reason}")

    def find(self, name: str | None) -> str | None:
        """Return the column with this name, whatever its case and spacing."""
        if name is None or name in self.columns:
            return name
        matches = [column for column in self.columns if key(column) == key(name)]
        require(len(matches) < 2, f"{self.name} has several columns called {name!r}: {listing(matches)}. Rename one.")
        return matches[0] if matches else None

    def add(self, title: str, cells: list[Any], position: int) -> None:
        """Add a column. One without a title is named by its position."""
        name = title or str(position)
        self.columns[f"{name} (column {position})" if name in self.columns else name] = cells

    def texts(self, column: str, ignored: Collection[int] = ()) -> list[str]:
        """Return a column's cells as strings, and "" for the `ignored` rows. Refuse cells that have no such form."""
        cells = [None if row in ignored else cell for row, cell in enumerate(self.columns[column])]
        self.refuse(
            [row for row, cell in enumerate(cells) if isinstance(cell, Formula)],
            f"the column {column!r} has formulas without stored values. Open the file in a spreadsheet and save it.",
        )
        self.refuse(
            [row for row, cell in enumerate(cells) if is_binary(cell)],
            f"the column {column!r} has bytes that are not UTF-8 text. Decode it and save the file again.",
        )
        return list(map(cell_text, cells))


def key(name: str) -> str:
    """Return a column's name without case, spaces and the number that tells equal names apart."""
    return re.sub(r" \(column \d+\)$|[\s_-]", "", name.casefold())


def read_parquet(file: str) -> Table:
    try:
        with pq.ParquetFile(file) as opened:
            rows, schema = opened.metadata.num_rows, opened.schema_arrow
            limits.check_size(rows, rows * len(schema), file)
            batches, size = [], 0
            for batch in opened.iter_batches(200, use_threads=False):  # a few kilobytes can decode to gigabytes
                size += batch.get_total_buffer_size()
                limits.check_bytes(size, file)
                batches.append(batch)
        described = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
        return _from_arrow(pa.Table.from_batches(batches, schema), file, described.get("info", {}).get("features", {}))
    except (ValueError, OSError, pa.ArrowException) as error:
        raise UserError(f"{file} is not a Parquet file that can be read ({brief(error)}). Export it again.") from None


def from_dataset(dataset: Any, name: str) -> Table:
    limits.check_size(len(dataset), len(dataset) * len(dataset.features), name)
    return _from_arrow(dataset.with_format("arrow")[:], name, dataset.features.to_dict())


def _from_arrow(arrow: Any, name: str, features: Mapping[str, Any]) -> Table:
    """`features` describes the columns as `datasets` does, and so names the classes."""
    table = Table(name, {}, range(1, arrow.num_rows + 1), "row")
    for position, (title, column) in enumerate(zip(arrow.column_names, arrow.columns, strict=True)):
        cells, feature = column.to_pylist(), features.get(title)
        if isinstance(feature, list):  # how older files describe a list
            feature = {"feature": feature[0]}
        if _is_class_label(feature):
            table.classes[title] = list(feature["names"])
            names = {-1: None, **dict(enumerate(feature["names"]))}
            cells = [names.get(cell, cell) for cell in cells]
        else:
            table.arrow_types.setdefault(title, column.type)
            if isinstance(feature, dict) and _is_class_label(feature.get("feature")):
                table.listed_classes[title] = list(feature["feature"]["names"])
        table.add(title, cells, position)
    return table


def _is_class_label(feature: Any) -> TypeGuard[dict[str, Any]]:
    return isinstance(feature, dict) and feature.get("_type") == "ClassLabel"


def from_dataframe(frame: Any, name: str) -> Table:
    """Convert a pandas DataFrame. Rows are numbered by position, and the index is not a column."""
    limits.check_size(len(frame), frame.size, name)
    table = Table(name, {}, range(1, len(frame) + 1), "row")
    for position, (title, series) in enumerate(frame.items()):
        values = [value.tolist() if hasattr(value, "tolist") else value for value in series.tolist()]
        cells = [None if absent else value for value, absent in zip(values, series.isna(), strict=True)]
        table.add(str(title), cells, position)
    return table
