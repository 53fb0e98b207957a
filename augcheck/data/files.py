"""Any supported file as a table."""

import zipfile
from collections.abc import Collection
from pathlib import Path

from augcheck.data import delimited, headers, json_rows
from augcheck.data.tables import Table, cell_text, check_rows, from_dataset, key
from augcheck.errors import UserError, brief, require, some

MAX_BYTES = 1_000_000_000


def read_file(file: str, encoding: str, header_names: Collection[str]) -> Table:
    """`header_names` are column names to expect: they tell the header from a title above it."""
    path = Path(file)
    require(path.is_file(), f"There is no file {file}. Check the path.")
    require(path.stat().st_size <= MAX_BYTES, f"{file} is over the limit of {MAX_BYTES:,} bytes. Use a sample of it.")
    suffix, names = path.suffix.lower(), {key(name) for name in header_names}
    require(suffix not in (".xls", ".ods", ".zip", ".gz"), f"Cannot read {suffix} files. Save {file} as xlsx or CSV.")
    if suffix == ".parquet":
        table = _parquet(path)
    elif suffix in (".xlsx", ".xlsm"):
        table = headers.to_table(file, _sheet(path), names, "row")
    elif suffix in (".json", ".jsonl", ".ndjson"):
        table = json_rows.parse(read_text(path, encoding), file)
    else:
        table = headers.to_table(file, delimited.parse(read_text(path, encoding), file, suffix, names), names, "line")
    require(len(table), f"{file} has no rows.")
    check_rows(len(table), file)
    return table


def read_text(path: Path, encoding: str = "utf-8") -> str:
    try:
        text = path.read_text(encoding).removeprefix("\ufeff")
    except LookupError:
        raise UserError(f"Unknown --encoding {encoding!r}. Common ones are utf-8, cp1252 and utf-16.") from None
    except UnicodeError:
        text = "\0"
    require("\0" not in text, f"{path} is not {encoding} text. Name its --encoding, such as cp1252 or utf-16.")
    return text


def _parquet(path: Path) -> Table:
    import pyarrow.parquet as pq
    from datasets import Dataset

    try:
        check_rows(pq.read_metadata(path).num_rows, str(path))
        return from_dataset(Dataset(pq.read_table(path), fingerprint="file"), str(path))
    except ValueError as error:
        raise UserError(f"{path} is not a Parquet file ({brief(error)}). Export it again.") from None


def _sheet(path: Path) -> list[delimited.Record]:
    import openpyxl

    try:
        book = openpyxl.load_workbook(path, read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError, ValueError) as error:
        raise UserError(f"{path} is not an xlsx file ({brief(error)}). Export it again.") from None
    sheets = {}
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some exporters state a wrong size, and openpyxl would stop there
        rows = ((line, list(map(cell_text, row))) for line, row in enumerate(sheet.iter_rows(values_only=True), 1))
        if sheet.sheet_state == "visible" and (records := [row for row in rows if any(map(str.strip, row[1]))]):
            sheets[sheet.title] = records
    book.close()
    require(len(sheets) < 2, f"{path} has several sheets with data ({some(list(sheets))}). Save one on its own.")
    return next(iter(sheets.values()), [])
