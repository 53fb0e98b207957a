"""The rows of a text file or a sheet as a table: where it starts, and what its columns are called."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import mode
from typing import Any

from augcheck.errors import UserError, listing, require
from augcheck.io import limits
from augcheck.io.cells import cell_text
from augcheck.io.tables import Table, key

TITLE_ROWS = 20  # how far down a header is looked for
_SURE_NAMES = {"text", "label"}  # other column names, such as "comment" or "y", are also texts or labels
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")
_UNLIKE_A_NAME = re.compile(r"(\S+\s+){3}|\b\d|\s.*[.!?]$")  # four words, a number, or a sentence

type Record = tuple[int, list[Any]]  # the line that a row starts on, and its cells


@dataclass(frozen=True)
class Layout:
    """What is known about a file before it is read."""

    names: set[str]  # the keys of the column names to expect
    delimiter: str | None = None
    header: bool | None = None  # None if the rows have to show it
    labelled: bool = True  # if false, the file may be a bare list of texts, and its empty rows keep their places

    def count_names(self, cells: Sequence[Any]) -> int:
        return len({key(cell_text(cell)) for cell in cells} & self.names)


def filled(cells: Sequence[Any]) -> dict[int, str]:
    """The cells that are not blank, by column."""
    return {column: text for column, cell in enumerate(cells) if cell is not None and (text := str(cell).strip())}


def to_table(name: str, records: list[Record], layout: Layout, unit: str) -> tuple[Table, list[Any]]:
    """Return the table, and the cells of its header."""
    rows = [record for record in records if filled(record[1])]
    require(rows, f"{name} has no rows.")
    start, has_header = (0, False) if layout.header is False else _find_start(name, rows, layout, unit)
    first_line, first = rows[start]
    header, notes = first if has_header else [], []
    if start:
        notes.append(f"{name}: skipped above the table: {unit} {listing([line for line, _ in rows[:start]])}.")
    if has_header and not layout.header and not layout.count_names(header):
        notes.append(f"{name}: took {unit} {first_line} as the header. If it is a row, give --header no.")
    if not has_header and layout.header is None and not layout.labelled:
        notes.append(f"{name}: took {unit} {first_line} as a row. If it is the header, give --header yes.")
    body = rows[start + has_header :]
    if not layout.labelled:
        above = first_line if has_header else first_line - 1 if start else 0
        last = next(line for line, cells in reversed(records) if filled(cells) or cells == [""])
        body = [record for record in records if above < record[0] <= last]
    elif len(header) > 1 and (repeats := [line for line, cells in body if cells == header]):
        notes.append(f"{name}: skipped the header's repeat in {unit} {listing(repeats)}.")
        body = [record for record in body if record[1] != header]

    titles = filled(header)
    used = set(titles)
    for _, cells in body:
        if len(cells) > len(titles) or len(titles) < len(header):
            used.update(filled(cells))
    limits.check_size(len(body), len(body) * len(used), name)
    table = Table(name, {}, [line for line, _ in body], unit, has_header, notes)
    missing = "" if unit == "line" else None
    for column in sorted(used):
        values = [cells[column] if column < len(cells) else missing for _, cells in body]
        table.add(titles.get(column, ""), values, column)
    return table, header


def _find_start(name: str, rows: list[Record], layout: Layout, unit: str) -> tuple[int, bool]:
    """Return the row on which the table starts, and whether that is a header."""
    top = [filled(cells) for _, cells in rows[:TITLE_ROWS]]
    names = [_count_names(rows, index, layout) for index in range(len(top))]
    is_sure = [bool(_SURE_NAMES & set(map(key, cells.values()))) for cells in top]
    named = max(range(len(top)), key=lambda index: (is_sure[index], names[index]))

    def unclear(index: int) -> UserError:
        shown = listing([repr(cell[:30]) for cell in top[index].values()], 4)
        return UserError(
            f"{name}, {unit} {rows[index][0]}: cannot tell whether {shown} is a header or a row. "
            "Give --header yes or --header no, and remove any title above the table."
        )

    if max(map(len, top)) == 1:  # in a list any word may be a text, so a title must be set apart from the header
        if not names[named] or layout.count_names(rows[0][1]):
            return 0, bool(layout.header or layout.count_names(rows[0][1]))
        follows_gap = rows[named][0] > rows[named - 1][0] + 1
        if follows_gap or all(str(*cells.values()).startswith(("#", "sep=")) for cells in top[:named]):
            return named, True
        if named == 1 and is_sure[named] and not layout.header:
            raise unclear(named)
        return 1 if named == 1 and is_sure[named] else 0, bool(layout.header)

    least = min(2, mode(map(len, reversed(top))))
    start = next(index for index, cells in enumerate(top) if len(cells) >= least)
    if names[named] > 1 or (names[named] and not _is_data(rows, named, layout)):
        as_wide = [index for index in range(named) if len(top[index]) >= len(top[named])]
        is_weak = names[named] == 1 and not is_sure[named]
        if not layout.header and any(is_weak or _recurring(rows, index, layout) for index in as_wide):
            raise unclear(named)
        return named, True
    cells = list(top[start].values())
    if layout.header or cells == list(map(str, range(len(cells)))):  # pandas numbers the columns by default
        return start, True
    may_be_title = layout.labelled and len(top) > start + 3 and not _recurring(rows, start, layout)
    if may_be_title and not (_is_data(rows, start + 1, layout) or _is_prose(top[start + 1])):
        raise unclear(start + 1)
    if _is_data(rows, start, layout) and not names[start]:
        return start, False
    # A label comes again below. Without labels, only a word above a column of numbers shows a header.
    above_numbers = any(all(_NUMBER.fullmatch(row.get(c, "")) for row in top[start + 1 :]) for c in top[start])
    if names[start] or not (above_numbers or layout.labelled) or _is_prose(top[start]):
        raise unclear(start)
    return start, True


def _count_names(rows: list[Record], index: int, layout: Layout) -> int:
    """Count a row's expected names. One that comes again below, as the label `y` does, is none."""
    cells = rows[index][1]
    if not layout.count_names(cells):
        return 0
    recurring = _recurring(rows, index, layout)
    return layout.count_names([cell for column, cell in enumerate(cells) if column not in recurring])


def _is_prose(cells: dict[int, str]) -> bool:
    return any(map(_UNLIKE_A_NAME.search, cells.values()))


def _is_data(rows: list[Record], index: int, layout: Layout) -> bool:
    return any(map(_NUMBER.fullmatch, filled(rows[index][1]).values())) or bool(_recurring(rows, index, layout))


def _recurring(rows: list[Record], index: int, layout: Layout) -> set[int]:
    """Return the columns whose cell in this row comes again below."""
    own, found = rows[index][1], set()
    for column, cell in filled(own).items():
        below = (cells[column] for _, cells in islice(rows, index + 1, None) if column < len(cells) and cells != own)
        spelling = str if key(cell) in layout.names else str.casefold  # the text "review" is not the name "Review"
        if key(cell) not in _SURE_NAMES and spelling(cell) in (spelling(str(value).strip()) for value in below):
            found.add(column)
    return found
