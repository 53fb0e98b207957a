"""The rows of a CSV file or a sheet as a table: where it starts, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from augcheck.data import limits
from augcheck.data.tables import Record, Table, key
from augcheck.errors import require, some

TITLE_ROWS = 20  # how far down a header is looked for
_EVIDENCE_ROWS = 5_000
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")


@dataclass(frozen=True)
class Layout:
    """What is known about a file before it is read."""

    names: set[str]  # the keys of the column names to expect
    delimiter: str | None = None
    header: bool | None = None  # None if the rows have to show it
    labelled: bool = True


class _Kind(Enum):
    """What the first row of a table is."""

    HEADER = auto()
    LIKELY_HEADER = auto()
    UNCLEAR = auto()
    LIKELY_DATA = auto()
    DATA = auto()


def _filled(cells: Sequence[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def _recurring(rows: Sequence[list[str]], index: int) -> set[int]:
    """Return the columns whose cell in this row comes again below. A label does that, and a column's name does not."""
    cells = [cell.strip().casefold() for cell in rows[index]]
    found = set()
    for row in rows[index + 1 :]:
        if row != rows[index]:
            for column, (cell, other) in enumerate(zip(cells, row, strict=False)):
                if cell and cell == other.strip().casefold():
                    found.add(column)
    return found


def _named_header(rows: Sequence[list[str]], start: int, layout: Layout) -> int | None:
    """Find the first row with an expected column name. Only titles stand above it, so a data row ends the search."""
    found = None
    for index in range(start, min(len(rows), TITLE_ROWS)):
        cells = rows[index]
        if index > start and _filled(cells) < 2:
            continue
        recurring = _recurring(rows, index)
        names = sum(key(cell) in layout.names for column, cell in enumerate(cells) if column not in recurring)
        if names and index == start and not _is_title(rows, index):
            return index
        if names > 1 or (names and found is None and not recurring and not any(map(_NUMBER.fullmatch, cells))):
            found = index
            if not _is_title(rows, index):
                break
        elif (recurring or not layout.labelled) and not _is_title(rows, index, dated=False):
            break
    return found


def _is_title(rows: Sequence[list[str]], index: int, dated: bool = True) -> bool:
    """Tell whether a row may be a title: it is narrower than the table, or it has a date or a number in a cell."""
    usual = Counter(map(_filled, rows[index + 1 : index + TITLE_ROWS])).most_common(1)
    if usual and _filled(rows[index]) < usual[0][0] and len(rows[index]) < max(map(len, rows[index:TITLE_ROWS])):
        return True
    return dated and any(re.search(r"(?<![\w.])\d", cell) for cell in rows[index])


def _find_start(rows: Sequence[list[str]], layout: Layout) -> tuple[int, _Kind]:
    """Return the row on which the table starts, and what that row is."""
    if layout.header is False:
        return 0, _Kind.DATA
    filled = [_filled(cells) for cells in rows[:TITLE_ROWS]]
    usual = Counter(filled).most_common(1)[0][0]
    start = next(index for index, count in enumerate(filled) if count >= min(usual, 2))
    named = _named_header(rows, start, layout)
    if named is not None:
        start = named
    if layout.header:
        return start, _Kind.HEADER
    kind = _first_row_kind(rows, start, layout, named is not None)
    if layout.labelled or kind == _Kind.HEADER:
        return start, kind
    # Without labels nothing shows that a row is data, and a header read as a text does less harm than a lost text.
    return 0, _Kind.DATA if kind == _Kind.DATA else _Kind.LIKELY_DATA


def _first_row_kind(rows: Sequence[list[str]], start: int, layout: Layout, named: bool) -> _Kind:
    cells = [cell.strip() for cell in rows[start]]
    below = rows[start + 1 :]
    numbered = [str(column) for column in range(len(cells))]
    if len(cells) > 1 and cells in (numbered, ["", *numbered[:-1]]):  # pandas names columns so by default
        return _Kind.HEADER
    recurring = _recurring(rows, start)
    if named:
        names = {key(cell) for column, cell in enumerate(cells) if column not in recurring} & layout.names
        if not recurring or len(names) > 1:
            return _Kind.HEADER
        # `message,spam` names two columns, or is a short text with its label.
        return _Kind.LIKELY_HEADER if names & {"text", "label"} else _Kind.UNCLEAR
    if recurring or any(_NUMBER.fullmatch(cell) for cell in cells):
        return _Kind.DATA
    for column in range(len(cells)):
        values = [row[column].strip() for row in below if column < len(row) and row[column].strip()]
        if len(values) > 1 and all(map(_NUMBER.fullmatch, values)):  # a word above numbers is their name
            return _Kind.HEADER
    if any(" " in cell and cell.endswith((".", "!")) for cell in cells):
        return _Kind.LIKELY_DATA
    if any(len(cell.split()) > 3 and not cell.endswith(("?", ":", ")")) for cell in cells) and len(cells) > 1:
        return _Kind.UNCLEAR
    return _Kind.LIKELY_HEADER


def rows_above_body(rows: Sequence[list[str]], layout: Layout) -> int:
    start, kind = _find_start(rows[:_EVIDENCE_ROWS], layout)
    return start if kind in (_Kind.DATA, _Kind.LIKELY_DATA) else start + 1


def to_table(name: str, records: list[Record], layout: Layout, unit: str, positions: Sequence[int] = ()) -> Table:
    """Make a table of a file's rows. `positions` are the columns' places in the file, if empty ones were dropped."""
    require(records, f"{name} has no rows.")
    rows = [cells for _, cells in records]
    start, kind = _find_start(rows[:_EVIDENCE_ROWS], layout)
    if kind in (_Kind.LIKELY_HEADER, _Kind.UNCLEAR) and len(rows) > _EVIDENCE_ROWS:
        start, kind = _find_start(rows, layout)  # in a file that is sorted by text, a label may come again late
    first_line, first = records[start]
    shown = some([repr(cell[:30]) for cell in first if cell.strip()], 4)
    require(
        kind != _Kind.UNCLEAR,
        f"{name}, {unit} {first_line}: cannot tell whether {shown} is a header or a row. "
        "Give --header yes or --header no.",
    )
    notes = []
    if start:
        notes.append(f"{name}: skipped above the table: {unit} {some([line for line, _ in records[:start]])}.")
    if kind == _Kind.LIKELY_HEADER:
        notes.append(f"{name}: took {unit} {first_line} ({shown}) as the header. If it is a row, give --header no.")
    if kind == _Kind.LIKELY_DATA:
        notes.append(f"{name}: took {unit} {first_line} ({shown}) as a row. If it is the header, give --header yes.")

    has_header = kind in (_Kind.HEADER, _Kind.LIKELY_HEADER)
    header = first if has_header else []
    body = records[start + 1 :] if has_header else records[start:]
    if len(header) > 1 and (repeats := [line for line, cells in body if cells == header]):
        notes.append(f"{name}: skipped the header's repeat in {unit} {some(repeats)}.")
        body = [record for record in body if record[1] != header]

    titles = {column: cell.strip() for column, cell in enumerate(header) if cell.strip()}
    used = set(titles)
    for _, cells in body:
        if len(cells) > len(titles) or len(titles) < len(header):
            used.update(column for column, cell in enumerate(cells) if cell.strip())
    limits.check_size(len(body), len(used), name)
    table = Table(name, {}, [line for line, _ in body], unit, has_header, notes=notes)
    for column in sorted(used):
        values = [cells[column] if column < len(cells) else "" for _, cells in body]
        table.add(titles.get(column, ""), values, positions[column] if positions else column)
    return table
