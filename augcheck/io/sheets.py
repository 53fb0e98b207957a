"""An xlsx workbook as a table, read by openpyxl."""

__lazy_modules__ = ["openpyxl", "openpyxl.cell.read_only"]

import zipfile
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import Any

import openpyxl
from openpyxl.cell.read_only import EMPTY_CELL

from augcheck.errors import UserError, brief, require, some
from augcheck.io import headers, limits
from augcheck.io.cells import from_xlsx_cell
from augcheck.io.tables import Rows, Table, cell_text, key

# It stands in for a formula's missing value until the table has its columns. No cell of a sheet can hold it.
_UNCOMPUTED = "\ud800"
_UNCOMPUTED_REASON = (
    "formulas without stored values. Open the file in a spreadsheet and save it, or store those cells as text."
)

_Sheet = dict[int, dict[int, str]]  # the filled cells by row and column, so that one far cell costs nothing


def read(file: str, layout: headers.Layout) -> Table:
    try:
        with zipfile.ZipFile(file) as archive:
            limits.check_bytes(sum(member.file_size for member in archive.infolist()), file)
        sheets = _filled_sheets(file)
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:  # broken XML is a SyntaxError
        raise UserError(f"{file} is not an xlsx file ({brief(error)}). Export it again.") from None
    require(sheets, f"{file} has no rows.")
    title = _choose_sheet(sheets, file, layout)
    sheet = sheets[title]
    positions = sorted({column for cells in sheet.values() for column in cells})
    limits.check_size(len(sheet), len(positions), file)
    records = [(line, [cells.get(column, "") for column in positions]) for line, cells in sheet.items()]
    table = headers.to_table(file, records, layout, "row", positions)
    require(not any(_UNCOMPUTED in name for name in table.columns), f"The header of {file} has {_UNCOMPUTED_REASON}")
    if others := [repr(other) for other in sheets if other != title]:
        table.notes.append(f"{file}: read the sheet {title!r}, and not {some(others)}.")
    for name, cells in table.columns.items():
        if rows := [row for row, cell in enumerate(cells) if cell == _UNCOMPUTED]:
            table.unreadable[name] = Rows(rows, _UNCOMPUTED_REASON)
            for row in rows:
                cells[row] = ""
    return table


def _choose_sheet(sheets: dict[str, _Sheet], file: str, layout: headers.Layout) -> str:
    """Choose the one sheet that is most like a table of texts. Others may hold remarks or a list of the labels."""

    def rank(sheet: _Sheet) -> int:
        top = list(islice(sheet.values(), headers.TITLE_ROWS))
        needed = 2 if layout.labelled else 1
        if any(len(set(map(key, cells.values())) & layout.names) >= needed for cells in top):
            return 2
        return 1 if sum(len(cells) >= needed for cells in top) > len(top) / 2 else 0

    ranks = {title: rank(sheet) for title, sheet in sheets.items()}
    best = [title for title in sheets if ranks[title] == max(ranks.values())]
    require(len(best) == 1, f"{file} has several sheets with data ({some(best)}). Save one on its own.")
    return best[0]


def _filled_sheets(file: str) -> dict[str, _Sheet]:
    sheets: dict[str, _Sheet] = {}
    formulas = set()
    for title, cell in _cells(file, stored_values=False):
        if cell.data_type == "f":
            formulas.add((title, cell.row, cell.column))
        else:
            _put(sheets, title, cell, cell.value)
    if formulas:  # openpyxl gives either the formulas or their values
        for title, cell in _cells(file, stored_values=True):
            if (title, cell.row, cell.column) in formulas:
                uncomputed = cell.value is None and cell.data_type == "n"  # a formula that gives "" has the type "str"
                _put(sheets, title, cell, _UNCOMPUTED if uncomputed else cell.value)
    return {title: dict(sorted(sheet.items())) for title, sheet in sheets.items()}


def _put(sheets: dict[str, _Sheet], title: str, cell: Any, value: object) -> None:
    text = from_xlsx_cell(cell_text(value))
    if text.strip():
        sheets.setdefault(title, {}).setdefault(cell.row, {})[cell.column - 1] = text


def _cells(file: str, stored_values: bool) -> Iterator[tuple[str, Any]]:
    """Yield every cell that a visible sheet stores, with the sheet's title."""
    with closing(openpyxl.load_workbook(file, read_only=True, data_only=stored_values)) as book:
        for sheet in book.worksheets:
            if sheet.sheet_state == "visible":
                sheet.reset_dimensions()  # some exporters state a wrong size, and openpyxl would stop there
                for row in sheet.iter_rows():
                    yield from [(sheet.title, cell) for cell in row if cell is not EMPTY_CELL]
