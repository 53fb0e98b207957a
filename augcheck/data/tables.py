"""Named columns of strings: the one form that every file and `Dataset` is read into."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from augcheck.errors import require, some

MAX_ROWS = 5_000_000
TITLE_ROWS = 20  # how far down a header is looked for


@dataclass
class Table:
    name: str
    columns: dict[str, list[str]]  # a missing value is ""
    lines: Sequence[int]  # where each row stands in the file, for messages
    unit: str = "line"
    has_header: bool = True
    classes: dict[str, list[str]] = field(default_factory=dict)  # the names of ClassLabel columns, in order
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.lines)

    def where(self, rows: Sequence[int]) -> str:
        return f"{self.unit}{'s' * (len(rows) > 1)} {some([self.lines[row] for row in rows])}"

    def find(self, name: str) -> str | None:
        """The column with this name, whatever its case and spacing."""
        if name in self.columns:
            return name
        matches = [column for column in self.columns if key(column) == key(name)]
        require(len(matches) < 2, f"{self.name} has several columns called {name!r}: {some(matches)}. Rename one.")
        return matches[0] if matches else None


def key(name: str) -> str:
    """A column name without case, spaces and the number that tells equal names apart."""
    return re.sub(r" \(column \d+\)$|[\s_-]", "", name.casefold())


def from_dataset(dataset: Any, name: str) -> Table:
    from datasets import ClassLabel, Value

    check_rows(len(dataset), name)
    table = Table(name, {}, range(1, len(dataset) + 1), "row")
    arrow = dataset.with_format("arrow")[:]
    for column, feature in dataset.features.items():
        if isinstance(feature, ClassLabel):
            names = table.classes[column] = list(feature.names)
            table.columns[column] = ["" if i is None or i < 0 else names[i] for i in arrow[column].to_pylist()]
        elif isinstance(feature, Value):
            table.columns[column] = list(map(cell_text, arrow[column].to_pylist()))
    return table


def check_rows(count: int, name: str) -> None:
    require(count <= MAX_ROWS, f"{name} has {count:,} rows, over the limit of {MAX_ROWS:,}. Use a sample of it.")


def cell_text(value: object) -> str:
    return "" if value is None or (isinstance(value, float) and math.isnan(value)) else str(value)
