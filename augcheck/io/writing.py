"""Write a table in the format that the file's suffix names."""

__lazy_modules__ = ["lxml.etree", "openpyxl", "openpyxl.cell", "pyarrow", "pyarrow.parquet"]

import csv
import errno
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from io import BytesIO
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from lxml.etree import SerialisationError
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell

from augcheck.errors import require
from augcheck.io import store
from augcheck.io.cells import cell_text, to_csv_cell, to_xlsx_cell

SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".parquet", ".xlsx")
_XLSX_ROWS = 1_048_575  # below the header
_XLSX_CHARACTERS = 32_767
_XLSX_EXACT_INTEGER = 10**15

_Columns = dict[str, list[Any]]


def check_writable(path: Path) -> None:
    """Refuse a path that `write_table` could not write. Commands call this before they start their work."""
    require(not path.is_dir(), f"{path} is a folder. Name a file, such as {path / 'rows.csv'}.")
    require(
        path.suffix.lower() in SUFFIXES,
        f"Cannot tell which format to write {path} in. End its name with one of: {', '.join(SUFFIXES)}.",
    )
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    require(folder.is_dir(), f"Cannot write {path}, because {folder} is a file. Choose another path.")
    require(os.access(folder, os.W_OK), f"Cannot write {path}, because {folder} is read-only. Choose another path.")


def write_table(
    columns: Mapping[str, Sequence[object]], path: Path, arrow_types: Mapping[str, Any] | None = None
) -> None:
    """Write columns of equal length to `path`, which appears only once it is whole. None is a missing value.

    In a Parquet file a column has its type in `arrow_types`, or else the one that its values suggest.
    """
    check_writable(path)
    plain = {name: [_plain(value) for value in values] for name, values in columns.items()}
    suffix = path.suffix.lower()
    if suffix == ".xlsx":
        _check_fits_a_sheet(plain, path)
    with store.replacing(path) as draft:
        if suffix == ".csv":
            _write_delimited(plain, draft, ",")
        elif suffix == ".tsv":
            _write_delimited(plain, draft, "\t")
        elif suffix == ".json":
            draft.write_text("[\n" + ",\n".join(_json_rows(plain)) + "\n]\n", "utf-8")
        elif suffix == ".parquet":
            _write_parquet(plain, draft, arrow_types or {})
        elif suffix == ".xlsx":
            _write_sheet(plain, draft)
        else:
            with draft.open("w", encoding="utf-8") as file:
                file.writelines(f"{row}\n" for row in _json_rows(plain))


def _plain(value: Any) -> Any:
    """Turn a NumPy value into Python's own, and NaN into a missing value."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, float) and math.isnan(value):
        return None
    return value


def _flat_rows(columns: _Columns) -> Iterator[list[Any]]:
    """Yield the header and then the rows, with lists and objects as JSON text."""
    yield list(columns)
    for row in zip(*columns.values(), strict=True):
        yield [cell_text(value) if isinstance(value, list | dict | tuple | bytes) else value for value in row]


def _json_rows(columns: _Columns) -> Iterator[str]:
    for row in zip(*columns.values(), strict=True):
        yield cell_text(dict(zip(columns, row, strict=True)))


def _write_delimited(columns: _Columns, path: Path, delimiter: str) -> None:
    # Every text is quoted, so no reader has to guess. The quoted header and the bare line feed also tell our own
    # reader that the apostrophes before formulas are not part of the texts.
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
        writer.writerows(map(to_csv_cell, row) for row in _flat_rows(columns))


def _write_parquet(columns: _Columns, path: Path, types: Mapping[str, Any]) -> None:
    arrays = {}
    for name, values in columns.items():
        try:
            arrays[name] = pa.array(values, types.get(name))
            pq.write_table(pa.table({name: arrays[name][:0]}), pa.BufferOutputStream())
        except pa.ArrowException, OverflowError:  # values of several types, or of one that Parquet lacks
            arrays[name] = pa.array([None if value is None else cell_text(value) for value in values])
    pq.write_table(pa.table(arrays), path)


def _check_fits_a_sheet(columns: _Columns, path: Path) -> None:
    remedy = "Write a .csv or .parquet file instead."
    for index, row in enumerate(_flat_rows(columns)):
        require(index <= _XLSX_ROWS, f"{path}: a sheet holds at most {_XLSX_ROWS:,} rows. {remedy}")
        require(
            all(len(to_xlsx_cell(value)) <= _XLSX_CHARACTERS for value in row if isinstance(value, str)),
            f"{path}: row {index} has a text over the {_XLSX_CHARACTERS:,} characters that a cell holds. {remedy}",
        )


def _write_sheet(columns: _Columns, path: Path) -> None:
    book = Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell(value: Any) -> Any:
        if value is None or (
            isinstance(value, int | float | Decimal) and -_XLSX_EXACT_INTEGER < value < _XLSX_EXACT_INTEGER
        ):
            return value
        if isinstance(value, date | time | timedelta) and not getattr(value, "tzinfo", None):  # sheets have no zones
            return value
        text = WriteOnlyCell(sheet, to_xlsx_cell(str(value)))
        text.data_type = "s"  # openpyxl would store `=1+1` as a formula, and `#N/A` as an error
        return text

    packed = BytesIO()  # a zip file that fails on disk fails again, aloud, when it is collected
    try:
        for row in _flat_rows(columns):
            sheet.append([cell(value) for value in row])
        book.save(packed)
    except SerialisationError as error:  # lxml's name for a failed write, here to openpyxl's temporary file
        for _ in range(2):  # its two writers would each fail again too
            with suppress(Exception):
                sheet.close()
        raise OSError(getattr(errno, str(error).removeprefix("IO_"), errno.EIO), "Could not write the sheet") from error
    path.write_bytes(packed.getvalue())
