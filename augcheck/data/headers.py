"""The rows of a CSV file or a sheet as a table: where it starts, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Sequence

from augcheck.data import delimited
from augcheck.data.tables import TITLE_ROWS, Table, key
from augcheck.errors import UserError, require, some


def _width(cells: Sequence[str]) -> int:
    return max(index for index, cell in enumerate(cells) if cell.strip()) + 1


def _find_header(rows: Sequence[list[str]], names: set[str]) -> tuple[int, bool]:
    """Where the table starts, and whether its first row is a header."""

    def recurs(start: int, known_only: bool = False) -> bool:
        """Labels and numbers show that a row is data: a column's name does not come again below it."""
        cells = [cell.strip().casefold() if key(cell) in names or not known_only else "" for cell in rows[start]]
        below = (row for row in rows[start + 1 :] if row != rows[start])
        return any(cell and cell == other.strip().casefold() for row in below for cell, other in zip(cells, row))  # noqa: B905

    top = range(min(len(rows), TITLE_ROWS))
    filled = [sum(1 for cell in rows[row] if cell.strip()) for row in top]
    known = [sum(key(cell) in names for cell in rows[row]) * (filled[row] > 1) for row in top]
    best = known.index(max(known))
    usual = Counter(filled).most_common(1)[0][0]
    start = next(row for row in top if filled[row] >= min(usual, 2))
    if known[best] > 1 or (known[best] and not recurs(best, known_only=best == start)):
        return best, True
    numbers = any(re.fullmatch(r"[-+]?\d+([.,]\d+)?", cell.strip()) for cell in rows[start])
    return start, not (numbers or recurs(start))


def to_table(name: str, records: list[delimited.Record], names: set[str], unit: str) -> Table:
    require(records, f"{name} has no rows.")
    start, has_header = _find_header([cells for _, cells in records], names)
    notes = []
    if start:
        notes.append(f"{name}: skipped above the table: {unit} {some([line for line, _ in records[:start]])}.")
    header, body = records[start][1], records[start + has_header :]
    if has_header and (repeats := [line for line, cells in body if cells == header]):
        notes.append(f"{name}: skipped the header's repeat in {unit} {some(repeats)}.")
        body = [record for record in body if record[1] != header]

    width = len(header) if has_header else Counter(len(cells) for _, cells in body).most_common(1)[0][0]
    if unit == "row":  # a sheet's cells cannot spill into the next column
        width = max([width, *(len(cells) for _, cells in body)])
    elif wide := [line for line, cells in body if len(cells) > width and _width(cells) > width]:
        raise UserError(
            f"{name}, line {some(wide)}: more cells than the table's {width} columns. "
            "Put quotation marks around texts that contain the separator."
        )
    table = Table(name, {}, [line for line, _ in body], unit, has_header, notes=notes)
    for index in range(width):
        title = header[index].strip() if has_header and index < len(header) else ""
        values = [cells[index] if index < len(cells) else "" for _, cells in body]
        if title or any(map(str.strip, values)):
            table.columns[f"{title} (column {index})" if title in table.columns else title or str(index)] = values
    return table
