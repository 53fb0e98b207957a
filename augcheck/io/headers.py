"""The rows of a CSV file or a sheet as a table: where it starts, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from augcheck.errors import require, some
from augcheck.io import limits
from augcheck.io.tables import Record, Table, key

TITLE_ROWS = 20  # how far down a header is looked for
_EVIDENCE_ROWS = 5_000
_SURE_NAMES = {"text", "label"}  # other column names, such as "comment" or "y", are also texts or labels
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


def _recurring(rows: Sequence[list[str]], index: int, layout: Layout) -> set[int]:
    """Return the columns whose cell in this row comes again below. A label does that, and a column's name does not."""
    below = [row for row in rows[index + 1 :] if row != rows[index]]
    found = set()
    for column, cell in enumerate(map(str.strip, rows[index])):
        values = (row[column].strip() for row in below if column < len(row))
        if key(cell) not in layout.names:  # the text "review" says nothing against the name "Review"
            cell, values = cell.casefold(), (value.casefold() for value in values)
        if cell and cell in values:
            found.add(column)
    return found


def _named_header(rows: Sequence[list[str]], start: int, layout: Layout) -> int | None:
    """Find the row with expected column names. Only titles stand above it, so a data row ends the search."""
    found = None
    for index in range(start, min(len(rows), TITLE_ROWS)):
        cells = rows[index]
        if index > start and _filled(cells) < 2:
            continue
        recurring = _recurring(rows, index, layout)
        names = _names(cells, recurring, layout)
        if index == start and names:
            found = index
        elif found is None:
            if len(names) > 1 or (names and not recurring and not any(map(_NUMBER.fullmatch, cells))):
                found = index
        elif len(names) > 1 and (names & _SURE_NAMES or _may_be_title(rows, found)):
            found = index  # the earlier row was a title with a word such as "Review" in it
        if found == index and len(names) > 1:
            break
        if found != index and (recurring or not layout.labelled) and not _is_narrow(rows, index):
            break
    return found


def _names(cells: Sequence[str], recurring: set[int], layout: Layout) -> set[str]:
    """Return the expected names in a row. One that comes again below is data, unless a sure name stands beside it."""
    names = set(map(key, cells)) & layout.names
    unique = {key(cell) for column, cell in enumerate(cells) if column not in recurring} & names
    return names if unique and names & _SURE_NAMES else unique


def _is_narrow(rows: Sequence[list[str]], index: int) -> bool:
    """Tell whether a row ends before the rows below it do."""
    below = rows[index + 1 : index + TITLE_ROWS]
    return _width(rows[index]) < min(map(_width, below[len(below) // 2 :]), default=0)


def _width(cells: Sequence[str]) -> int:
    return max(column for column, cell in enumerate(cells) if cell.strip()) + 1


def _may_be_title(rows: Sequence[list[str]], index: int) -> bool:
    """Tell whether a row is narrower than the table, or has a date or a number in it."""
    return _is_narrow(rows, index) or any(re.search(r"\b\d", cell) for cell in rows[index])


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
    if layout.labelled and kind == _Kind.LIKELY_HEADER and named is None and _may_be_title(rows, start):
        below = _first_row_kind(rows, start + 1, layout, named=False) if len(rows) > start + 3 else _Kind.DATA
        if below in (_Kind.HEADER, _Kind.LIKELY_HEADER):  # as under the title `Exported, 2 May`
            return start + 1, _Kind.LIKELY_HEADER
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
    recurring = _recurring(rows, start, layout)
    if named:
        names = _names(cells, recurring, layout)
        if len(names) > 1 or not (recurring or any(map(_NUMBER.fullmatch, cells))):
            return _Kind.HEADER
        # `message,spam` names two columns, or is a short text with its label.
        return _Kind.LIKELY_HEADER if recurring and names & _SURE_NAMES else _Kind.UNCLEAR
    if recurring or any(_NUMBER.fullmatch(cell) for cell in cells):
        return _Kind.DATA
    for column in range(len(cells)):
        values = _values(below, column)
        if len(values) > 1 and all(map(_NUMBER.fullmatch, values)):  # a word above numbers is their name
            return _Kind.HEADER
    if any(" " in cell and cell.endswith((".", "!")) for cell in cells):
        return _Kind.LIKELY_DATA
    long = [cell for cell in cells if len(cell.split()) > 3 and not cell.endswith(("?", ":", ")"))]
    if long and any(_is_spelt_like(cell, below, column) for column, cell in enumerate(cells) if cell not in long):
        return _Kind.UNCLEAR  # a text and a rare label, or a long name and a short one
    return _Kind.LIKELY_HEADER


def _is_spelt_like(cell: str, rows: Sequence[list[str]], column: int) -> bool:
    """Tell whether a column's values repeat as labels do, and one has the cell's letter case and number of words."""

    def shape(text: str) -> tuple[int, bool, bool]:
        return len(text.split()), text.islower(), text.isupper()

    values = _values(rows, column)
    like_labels = len(values) > len(rows) / 2 and len(set(values)) < len(values)
    return like_labels and shape(cell) in map(shape, values)


def _values(rows: Sequence[list[str]], column: int) -> list[str]:
    return [row[column].strip() for row in rows if column < len(row) and row[column].strip()]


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
