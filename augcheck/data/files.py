"""Any supported file as a table. Training and predicting share this one reader."""

from collections.abc import Collection
from pathlib import Path

from augcheck.data import columns
from augcheck.data.arguments import DataArguments
from augcheck.data.corpus import Columns
from augcheck.errors import require
from augcheck.io import delimited, exports, json_rows, limits, sheets, tables
from augcheck.io.headers import Layout
from augcheck.io.tables import Table, key
from augcheck.io.text_files import read_text


def read_file(file: str, encoding: str, header_names: Collection[str], header: bool | None = None) -> Table:
    """Read a table. `header_names` are column names to expect: they tell the header from a title above it."""
    return _read(file, encoding, Layout(set(map(key, header_names)), header=header))


def read_labelled(file: str, args: DataArguments) -> Table:
    """Read a training or held-out file as the data flags say."""
    header = args.has_header
    if header is None and not all(map(str.isdigit, args.column_flags)):  # only a header can give a column a name
        header = True
    return _read(file, args.encoding, Layout(columns.header_names(args), args.delimiter_character, header))


def read_unlabelled(file: str, args: DataArguments, remembered: Columns) -> Table:
    """Read a file of texts, which may be a bare list. `remembered` are the training file's columns."""
    args.check_reading()
    names = columns.header_names(args) | {key(name) for name in remembered if name and not name.isdigit()}
    return _read(file, args.encoding, Layout(names, args.delimiter_character, args.has_header, labelled=False))


def _read(file: str, encoding: str, layout: Layout) -> Table:
    path = Path(file)
    require(not path.is_dir(), f"{file} is a folder. Name a file in it.")
    require(path.is_file(), f"There is no file {file}. Check the path.")
    limits.check_bytes(path.stat().st_size, file)
    suffix = path.suffix.lower()
    require(suffix not in (".xls", ".ods", ".zip", ".gz"), f"Cannot read {suffix} files. Save {file} as xlsx or CSV.")
    if suffix in (".parquet", ".pq"):
        table = tables.read_parquet(file)
    elif suffix in (".xlsx", ".xlsm"):
        table = sheets.read(file, layout)
    else:
        table = _from_text(file, read_text(file, encoding), suffix, layout)
    require(len(table) and table.columns, f"{file} has no rows.")
    return table


def _from_text(file: str, text: str, suffix: str, layout: Layout) -> Table:
    if suffix in (".json", ".jsonl", ".ndjson"):
        return json_rows.read(file, text, layout)
    if suffix in (".yml", ".yaml"):
        return exports.read_rasa(file, text)
    if layout.delimiter is None and exports.is_fasttext(text, suffix):
        return exports.read_fasttext(file, text)
    return delimited.read(file, text, layout)
