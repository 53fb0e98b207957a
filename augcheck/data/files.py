"""Any supported file as a table."""

from collections.abc import Collection
from pathlib import Path

from augcheck.data import columns
from augcheck.data.arguments import DataArguments
from augcheck.data.corpus import Columns
from augcheck.errors import require
from augcheck.io import delimited, exports, json_rows, limits, parquet, sheets
from augcheck.io.headers import Layout
from augcheck.io.tables import Table, key
from augcheck.io.text_files import TextFile


def read_file(
    file: str,
    encoding: str,
    header_names: Collection[str],
    *,
    delimiter: str | None = None,
    header: bool | None = None,
) -> Table:
    """Read a table. `header_names` are column names to expect: they tell the header from a title above it."""
    return _read(file, encoding, Layout(set(map(key, header_names)), delimiter, header))


def read_labelled(file: str, args: DataArguments) -> Table:
    """Read a training or held-out file as the data flags say."""
    header = args.has_header
    if header is None and not all(map(str.isdigit, args.column_flags)):  # only a header can give a column a name
        header = True
    return read_file(file, args.encoding, columns.header_names(args), delimiter=args.delimiter_character, header=header)


def read_unlabelled(file: str, args: DataArguments, remembered: Columns) -> Table:
    """Read a file of texts, which may be a bare list. `remembered` are the training file's columns.

    `columns.choose_text` then finds the texts. A row whose text is blank stays in the table.
    """
    args.check_reading()
    names = columns.header_names(args) + [name for name in remembered if name and not name.isdigit()]
    layout = Layout(set(map(key, names)), args.delimiter_character, args.has_header, labelled=False)
    return _read(file, args.encoding, layout)


def _read(file: str, encoding: str, layout: Layout) -> Table:
    path = Path(file)
    require(not path.is_dir(), f"{file} is a folder. Name a file in it.")
    require(path.is_file(), f"There is no file {file}. Check the path.")
    limits.check_bytes(path.stat().st_size, file)
    suffix, text = path.suffix.lower(), TextFile(file, encoding)
    require(suffix not in (".xls", ".ods", ".zip", ".gz"), f"Cannot read {suffix} files. Save {file} as xlsx or CSV.")
    if suffix in (".parquet", ".pq"):
        table = parquet.read(file)
    elif suffix in (".xlsx", ".xlsm"):
        table = sheets.read(file, layout)
    elif suffix in (".json", ".jsonl", ".ndjson"):
        table = json_rows.read(text, layout.names)
    elif layout.delimiter is None and exports.is_fasttext(text.sample(), suffix):
        table = exports.read_fasttext(text)
    else:
        table = delimited.read(text, layout)
    require(len(table), f"{file} has no rows.")
    return table
