"""Any supported file, or a `Dataset`, as named columns of strings."""

import json
import math
import re
import zipfile
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from augcheck.data import delimited
from augcheck.errors import UserError, brief, require, some

MAX_BYTES = 1_000_000_000
MAX_ROWS = 5_000_000
_TITLE_ROWS = 20  # how far down a header is looked for


@dataclass
class Table:
    name: str
    columns: dict[str, list[str]]  # a missing value is ""
    lines: Sequence[int]  # where each row stands in the file, for messages
    unit: str = "line"
    has_header: bool = True
    classes: dict[str, list[str]] = field(default_factory=dict)  # the names of ClassLabel columns, in order
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.lines)

    def where(self, rows: Sequence[int]) -> str:
        return f"{self.unit}{'s' * (len(rows) > 1)} {some([self.lines[row] for row in rows])}"

    def find(self, name: str) -> str | None:
        """The column with this name, whatever its case and spacing."""
        if name in self.columns:
            return name
        matches = [column for column in self.columns if key(column) == key(name)]
        require(len(matches) < 2, f"{self.name} has several columns called {name!r}: {some(matches)}. Rename one.")
        return matches[0] if matches else None


def key(name: str) -> str:
    """A column name without case, spaces and the number that tells equal names apart."""
    return re.sub(r" \(column \d+\)$|[\s_-]", "", name.casefold())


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
        table = _from_records(file, _sheet(path), names, "row")
    elif suffix in (".json", ".jsonl", ".ndjson"):
        table = _json(read_text(path, encoding), file)
    else:
        table = _from_records(file, delimited.parse(read_text(path, encoding), file, suffix), names, "line")
    require(len(table), f"{file} has no rows.")
    _check_rows(len(table), file)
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


def from_dataset(dataset: Any, name: str) -> Table:
    from datasets import ClassLabel, Value

    _check_rows(len(dataset), name)
    table = Table(name, {}, range(1, len(dataset) + 1), "row")
    arrow = dataset.with_format("arrow")[:]
    for column, feature in dataset.features.items():
        if isinstance(feature, ClassLabel):
            names = table.classes[column] = list(feature.names)
            table.columns[column] = ["" if i is None or i < 0 else names[i] for i in arrow[column].to_pylist()]
        elif isinstance(feature, Value):
            table.columns[column] = list(map(_cell, arrow[column].to_pylist()))
    return table


def _check_rows(count: int, name: str) -> None:
    require(count <= MAX_ROWS, f"{name} has {count:,} rows, over the limit of {MAX_ROWS:,}. Use a sample of it.")


def _cell(value: object) -> str:
    return "" if value is None or (isinstance(value, float) and math.isnan(value)) else str(value)


def _parquet(path: Path) -> Table:
    import pyarrow.parquet as pq
    from datasets import Dataset

    try:
        _check_rows(pq.read_metadata(path).num_rows, str(path))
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
        rows = ((line, list(map(_cell, row))) for line, row in enumerate(sheet.iter_rows(values_only=True), 1))
        if sheet.sheet_state == "visible" and (records := [row for row in rows if any(map(str.strip, row[1]))]):
            sheets[sheet.title] = records
    book.close()
    require(len(sheets) < 2, f"{path} has several sheets with data ({some(list(sheets))}). Save one on its own.")
    return next(iter(sheets.values()), [])


def _json_values(text: str, name: str) -> Iterator[Any]:
    decoder, space = json.JSONDecoder(), re.compile(r"\S")
    end = 0
    while start := space.search(text, end):
        try:
            value, end = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            raise UserError(f"{name}, line {error.lineno}: not valid JSON ({error.msg}). Mend that line.") from None
        yield value


def _json(text: str, name: str) -> Table:
    """Objects one after another, a list of them (also under one key), or an object of columns."""
    rows = list(_json_values(text, name))
    if len(rows) == 1 and isinstance(rows[0], dict):
        lists = {column: values for column, values in rows[0].items() if isinstance(values, list)}
        if len(lists) == 1:
            rows = list(lists.values())
        elif len({len(values) for values in lists.values()}) == 1:
            rows = [dict(zip(lists, values, strict=True)) for values in zip(*lists.values(), strict=True)]
    if len(rows) == 1 and isinstance(rows[0], list):
        rows = rows[0]
    require(all(isinstance(row, dict) for row in rows), f'{name} must hold one {{"text": ..., "label": ...}} a row.')
    rows = [row for row in rows if row]
    nested = {column for row in rows for column, value in row.items() if isinstance(value, list | dict)}
    columns: dict[str, list[str]] = {}
    spelling: dict[str, str] = {}
    for index, row in enumerate(rows):
        for column, value in row.items():
            if column not in nested:
                if (shared := spelling.setdefault(column.strip().casefold(), column.strip())) not in columns:
                    columns[shared] = [""] * len(rows)
                # A lone surrogate, as in a tweet cut inside an emoji, is valid JSON but cannot be stored or tokenised.
                columns[shared][index] = _cell(value).encode(errors="replace").decode()
    return Table(name, columns, range(1, len(rows) + 1), "row")


def _width(cells: Sequence[str]) -> int:
    return max(index for index, cell in enumerate(cells) if cell.strip()) + 1


def _find_header(rows: Sequence[list[str]], names: set[str]) -> tuple[int, bool]:
    """Where the table starts, and whether its first row is a header."""

    def recurs(start: int, known_only: bool = False) -> bool:
        """Labels and numbers show that a row is data: a column's name does not come again below it."""
        cells = [cell.strip().casefold() if key(cell) in names or not known_only else "" for cell in rows[start]]
        below = (row for row in rows[start + 1 :] if row != rows[start])
        return any(cell and cell == other.strip().casefold() for row in below for cell, other in zip(cells, row))  # noqa: B905

    top = range(min(len(rows), _TITLE_ROWS))
    filled = [sum(1 for cell in rows[row] if cell.strip()) for row in top]
    known = [sum(key(cell) in names for cell in rows[row]) * (filled[row] > 1) for row in top]
    best = known.index(max(known))
    usual = Counter(filled).most_common(1)[0][0]
    start = next(row for row in top if filled[row] >= min(usual, 2))
    if known[best] > 1 or (known[best] and not recurs(best, known_only=best == start)):
        return best, True
    numbers = any(re.fullmatch(r"[-+]?\d+([.,]\d+)?", cell.strip()) for cell in rows[start])
    return start, not (numbers or recurs(start))


def _from_records(name: str, records: list[delimited.Record], names: set[str], unit: str) -> Table:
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
