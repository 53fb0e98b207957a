"""Named columns of strings: the one form that every file, `Dataset` and `DataFrame` is read into."""

import base64
import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from augcheck.errors import require, some
from augcheck.io import limits

Record = tuple[int, list[str]]  # the line that a row starts on, and its cells


class Rows(NamedTuple):
    """Some rows of a table, and what is the matter with them in words that fit a message."""

    indices: list[int]
    reason: str


@dataclass
class Table:
    name: str
    columns: dict[str, list[str]]  # a missing value is "", and a list or an object is its JSON text
    lines: Sequence[int]  # where each row stands in the file, for messages
    unit: str = "line"
    has_header: bool = True
    classes: dict[str, list[str]] = field(default_factory=dict)  # the names of ClassLabel columns, in order
    notes: list[str] = field(default_factory=list)
    nested: set[str] = field(default_factory=set)  # the columns that hold lists or objects
    # Cells whose value could not be read, by column. They matter only if that column is used.
    unreadable: dict[str, Rows] = field(default_factory=dict)
    label_columns: list[str] = field(default_factory=list)  # where the file's format itself puts the labels
    not_labelled: list[Rows] = field(default_factory=list)  # the rows that a labelling tool left without one label

    def __len__(self) -> int:
        return len(self.lines)

    def where(self, rows: Sequence[int]) -> str:
        unit = self.unit if len(rows) == 1 else f"{self.unit}s"
        return f"{unit} {some([self.lines[row] for row in rows])}"

    def find(self, name: str) -> str | None:
        """Return the column with this name, whatever its case and spacing."""
        if name in self.columns:
            return name
        matches = [column for column in self.columns if key(column) == key(name)]
        require(len(matches) < 2, f"{self.name} has several columns called {name!r}: {some(matches)}. Rename one.")
        return matches[0] if matches else None

    def add(self, title: str, values: Iterable[Any], position: int | None = None) -> str:
        """Add a column of any Python values, and return its name. A column without a title is named by its position."""
        if position is None:
            position = len(self.columns)
        name = title or str(position)
        if name in self.columns:
            name = f"{name} (column {position})"
        cells: list[str] = []
        for value in values:
            if isinstance(value, list | dict | tuple):
                self.nested.add(name)
            elif isinstance(value, bytes) and not _is_utf8(value):
                reason = "bytes that are not UTF-8 text. Decode that column and save the file again."
                self.unreadable.setdefault(name, Rows([], reason)).indices.append(len(cells))
            cells.append(cell_text(value))
        self.columns[name] = cells
        return name


def key(name: str) -> str:
    """Return a column's name without case, spaces and the number that tells equal names apart."""
    return re.sub(r" \(column \d+\)$|[\s_-]", "", name.casefold())


def cell_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, bytes):
        return value.decode() if _is_utf8(value) else base64.b64encode(value).decode()
    if isinstance(value, list | dict | tuple):
        return json.dumps(value, ensure_ascii=False, skipkeys=True, default=_for_json)
    return str(value)


def _for_json(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else cell_text(value)


def _is_utf8(value: bytes) -> bool:
    try:
        value.decode()
    except UnicodeDecodeError:
        return False
    return True


def from_dataset(dataset: Any, name: str) -> Table:
    limits.check_size(len(dataset), len(dataset.features), name)
    return from_arrow(dataset.with_format("arrow")[:], name, dataset.features.to_dict())


def from_arrow(arrow: Any, name: str, features: Mapping[str, Any]) -> Table:
    """Convert an Arrow table. `features` describes its columns as `datasets` does, and so names the classes."""
    table = Table(name, {}, range(1, arrow.num_rows + 1), "row")
    for title, column in zip(arrow.column_names, arrow.columns, strict=True):
        values, feature = column.to_pylist(), features.get(title)
        if isinstance(feature, dict) and feature.get("_type") == "ClassLabel":
            names = table.classes[title] = list(feature["names"])
            ids = dict(enumerate(names))
            values = [ids.get(value, value) if value != -1 else None for value in values]
        table.add(title, values)
    return table


def from_dataframe(frame: Any, name: str) -> Table:
    """Convert a pandas DataFrame. Rows are numbered by position, and the index is not a column."""
    limits.check_size(len(frame), len(frame.columns), name)
    table = Table(name, {}, range(1, len(frame) + 1), "row")
    for title, series in frame.items():
        values = [value.tolist() if hasattr(value, "tolist") else value for value in series.tolist()]
        table.add(str(title), [None if absent else value for value, absent in zip(values, series.isna(), strict=True)])
    return table
