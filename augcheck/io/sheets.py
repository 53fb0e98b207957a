"""An xlsx workbook as a table, read by openpyxl."""

__lazy_modules__ = ["openpyxl"]

import zipfile
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import Any

import openpyxl

from augcheck.errors import UserError, brief, listing, require
from augcheck.io import headers, limits
from augcheck.io.cells import Formula, from_xlsx_cell
from augcheck.io.headers import Layout, Record, filled
from augcheck.io.tables import Table


def read(file: str, layout: Layout) -> Table:
    try:
        with zipfile.ZipFile(file) as archive:
            limits.check_bytes(sum(member.file_size for member in archive.infolist()), file)
        sheets = _sheets(file)
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:  # broken XML is a SyntaxError
        raise UserError(f"{file} is not an xlsx file ({brief(error)}). Export it again.") from None
    ranks = {title: rank for title, records in sheets.items() if (rank := _rank(records, layout))}
    require(ranks, f"{file} has no rows.")
    best = [title for title in ranks if ranks[title] == max(ranks.values())]
    require(len(best) == 1, f"{file} has several sheets with data ({listing(best)}). Save one on its own.")
    table, _ = headers.to_table(file, sheets[best[0]], layout, "row")
    if others := [repr(title) for title in ranks if title not in best]:
        table.notes.append(f"{file}: read the sheet {best[0]!r}, and not {listing(others)}.")
    return table


def _rank(records: list[Record], layout: Layout) -> int:
    """How much a sheet is like a table of texts, from 0 if it is empty. Others may hold remarks, or the labels."""
    top = list(islice((cells for _, cells in records if filled(cells)), headers.TITLE_ROWS))
    needed = 2 if layout.labelled else 1
    if any(layout.count_names(cells) >= needed for cells in top):
        return 3
    return 2 if sum(len(filled(cells)) >= needed for cells in top) > len(top) / 2 else int(bool(top))


def _sheets(file: str) -> dict[str, list[Record]]:
    sheets: dict[str, list[Record]] = {}
    count, has_formulas = 0, False
    for title, row in _rows(file, stored_values=False):
        count += len(row)
        limits.check_size(0, count, file)
        has_formulas = has_formulas or any(cell.data_type == "f" for cell in row)
        records = sheets.setdefault(title, [])
        records.append((len(records) + 1, [Formula(c.value) if c.data_type == "f" else _value(c) for c in row]))
    if has_formulas:  # openpyxl gives either the formulas or their values
        for title, row in _rows(file, stored_values=True):
            for cell in row:
                if cell.value is not None or cell.data_type != "n":  # a formula that gives "" has the type "str"
                    sheets[title][cell.row - 1][1][cell.column - 1] = _value(cell)
    return sheets


def _value(cell: Any) -> Any:
    return from_xlsx_cell(cell.value) if isinstance(cell.value, str) else cell.value


def _rows(file: str, stored_values: bool) -> Iterator[tuple[str, Any]]:
    """Yield every row of every visible sheet, with the sheet's title."""
    with closing(openpyxl.load_workbook(file, read_only=True, data_only=stored_values)) as book:
        for sheet in book.worksheets:
            if sheet.sheet_state == "visible":
                sheet.reset_dimensions()  # some exporters state a wrong size, and openpyxl would stop there
                for row in sheet.iter_rows():
                    yield sheet.title, row
