"""CSV, TSV and lists of texts, read by the `csv` module."""

import csv
import io
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from statistics import mode
from typing import Any

from augcheck.errors import UserError, listing, require
from augcheck.io import headers, limits
from augcheck.io.cells import from_csv_cell, to_csv_cell
from augcheck.io.headers import TITLE_ROWS, Layout, Record, filled
from augcheck.io.tables import Table

_DELIMITERS = "\t;,|"  # the rarest in prose first, since it wins a tie
_SAMPLE_CHARACTERS = 200_000
_QUOTED = r'"(?:[^"]|"")*+"'
_OWN_HEADER = re.compile(rf"{_QUOTED}(?:[,\t]{_QUOTED})*\n")  # as `write_table` writes it
_QUOTING_ADVICE = 'Quote the whole cell and double the marks inside it (""), as a spreadsheet does.'


def read(name: str, text: str, layout: Layout) -> Table:
    is_own, suffix = bool(_OWN_HEADER.match(text)), Path(name).suffix.lower()
    if "\0" in text and not is_own:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise UserError(f"{name}, line {line}: a NUL byte, which is not text. Remove it, or name the --encoding.")
    require(not text.startswith("```"), f"{name} starts with a Markdown code fence (```). Remove both fences.")
    delimiter = layout.delimiter or _find_delimiter(name, text[:_SAMPLE_CHARACTERS], suffix, layout, is_own)
    if delimiter is None:
        records = lines(text, quoted=suffix != ".txt")
    else:
        limits.check_size(0, text.count(delimiter), name)
        records = _tabbed(name, text) if delimiter == "\t" and not is_own else _parse(name, text, delimiter)
        if any(len(cells) > 1 for _, cells in records):  # a blank line is a row only in a file with one column
            records = [(line, cells) for line, cells in records if len(cells) > 1 or filled(cells)]
    # The apostrophes before formulas are ours, unless some cell shows that the file's writer did not add them.
    if is_own and all(to_csv_cell(from_csv_cell(cell)) == cell for _, cells in records for cell in cells):
        records = [(line, list(map(from_csv_cell, cells))) for line, cells in records]
    table, header = headers.to_table(name, records, layout, "line")
    if delimiter is not None:
        _refuse_split_texts(table, header, records, delimiter)
        if joined := _joined_rows(records, delimiter):
            table.notes.append(
                f"{name}, line {listing(joined)}: read as one quoted text, though each of its lines looks like a row. "
                f"If they are rows, a stray quotation mark joins them. {_QUOTING_ADVICE}"
            )
    return table


def lines(text: str, quoted: bool = True) -> list[Record]:
    """Read one text a row. If `quoted`, a text may be quoted as in CSV, whether or not the others are."""
    if quoted:
        with suppress(UserError):  # then the marks are part of the texts
            records = _parse("", text, ",", skipinitialspace=False)
            if all(len(cells) < 2 for _, cells in records):
                return records
    typed = [line.removesuffix("\n") for line in io.StringIO(text, newline=None)]
    if quoted:
        typed = [line[1:-1].replace('""', '"') if re.fullmatch(_QUOTED, line) else line for line in typed]
    return [(number, [line] if line else []) for number, line in enumerate(typed, 1)]


def _parse(name: str, text: str, delimiter: str, **options: Any) -> list[Record]:
    # In `pos, "a, b"` the space belongs to the delimiter, if the first line has one after each.
    first = next((line for line in text[:_SAMPLE_CHARACTERS].splitlines() if delimiter in line), "")
    spaced = delimiter != "\t" and 0 < first.count(delimiter + " ") == first.rstrip(delimiter).count(delimiter)
    options = {"strict": True, "skipinitialspace": spaced} | options
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, **options)
    records, line = [], 1
    own_limit = csv.field_size_limit(limits.MAX_CELL_CHARACTERS)
    try:
        for cells in reader:
            records.append((line, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        size = f"a cell is over {limits.MAX_CELL_CHARACTERS:,} characters, or " if "limit" in str(error) else ""
        raise UserError(
            f"{name}, line {line}: {size}a quotation mark opens a cell and does not end it. {_QUOTING_ADVICE}"
        ) from None
    finally:
        csv.field_size_limit(own_limit)
    return records


def _regularity(records: list[Record]) -> float:
    """Return the share of rows that have the usual number of cells, if that is more than one."""
    widths = Counter(len(cells) for _, cells in records if cells)
    return max((count for width, count in widths.items() if width > 1), default=0) / max(widths.total(), 1)


def _find_delimiter(name: str, sample: str, suffix: str, layout: Layout, is_own: bool) -> str | None:
    """Choose the delimiter that gives a header, or else the most regular rows. A list of texts has none.

    `csv.Sniffer` and pandas choose by counting characters, which the commas and apostrophes in prose mislead.
    """
    tried = {delimiter: _parse(name, sample, delimiter, strict=False) for delimiter in _DELIMITERS}
    if not is_own:
        tried["\t"] = max(tried["\t"], _parse(name, sample, "\t", quoting=csv.QUOTE_NONE), key=_regularity)

    def rank(delimiter: str) -> tuple[int, bool, float]:
        regularity = _regularity(tried[delimiter])
        names = [layout.count_names(cells) for _, cells in tried[delimiter][:TITLE_ROWS] if len(cells) > 1]
        is_stated = suffix == ".tsv" and delimiter == "\t" and regularity > 0
        return max(names, default=0) if regularity >= 0.5 else 0, is_stated, regularity

    delimiter = max(_DELIMITERS, key=rank)
    names, _, regularity = rank(delimiter)
    rows = [cells for _, cells in tried[delimiter] if filled(cells)]
    if layout.labelled or names > 1 or not regularity:
        return delimiter if regularity else None
    if len(rows[0]) == 1 and layout.count_names(rows[0]):
        return None
    # Prose has a space after each comma, and few tables do.
    is_prose = sample.count(delimiter + " ") > sample.count(delimiter) / 2 and f'{delimiter}"' not in sample
    if names and (not is_prose or len(rows[-1]) > 2 or re.search(r'[\d"]', sample)):
        return delimiter
    if regularity > 0.5 and delimiter == "\t":
        return delimiter
    if suffix == ".txt" or regularity <= 0.5 or len({len(cells) for cells in rows[:-1]} - {1}) > 1:
        return None
    require(
        not is_prose or (not names and (regularity < 0.9 or len(rows) < 4)),
        f"{name} could be a table, or a list of texts that each hold {delimiter!r}. For a table give "
        f"--delimiter {delimiter!r}. For a list, make its first line the word text.",
    )
    return None if is_prose else delimiter


def _tabbed(name: str, text: str) -> list[Record]:
    """Read TSV, whose quotation marks may be part of its texts, as in GLUE's files."""
    plain = _parse(name, text, "\t", quoting=csv.QUOTE_NONE)
    marked = [cell for _, cells in plain for cell in cells if '"' in cell]
    if not any(cell.startswith('"') for cell in marked):
        return plain
    try:
        quoted = _parse(name, text, "\t")
    except UserError:
        return plain
    if _regularity(quoted) != _regularity(plain):
        return max(plain, quoted, key=_regularity)
    if len(quoted) != len(plain):
        return plain if _joined_rows(quoted, "\t") else quoted
    # A writer quotes every cell that has a mark in it and doubles that mark, or it quotes all texts.
    has_writer = any('""' in cell[1:-1] for cell in marked) or len(marked) >= len(plain) - 1
    return quoted if has_writer and all(cell.startswith('"') for cell in marked) else plain


def _joined_rows(records: list[Record], delimiter: str) -> list[int]:
    """Find where two stray quotation marks join lines that are each as wide as a row, and have known labels."""
    wrapped = [(line, cells) for line, cells in records if len(cells) > 1 and "\n" in "".join(cells)]
    known = {cell.strip() for _, cells in records for cell in cells} - {""} if wrapped else set()
    joined = []
    for line, cells in wrapped:
        parts = [part.split(delimiter) for part in delimiter.join(cells).split("\n") if part.strip()]
        labelled = sum(not known.isdisjoint(map(str.strip, part)) for part in parts)
        if labelled > 1 and all(len(part) >= len(cells) for part in parts):
            joined.append(line)
    return joined


def _refuse_split_texts(table: Table, header: list[str], records: list[Record], delimiter: str) -> None:
    """Refuse rows in which an unquoted delimiter has pushed the end of a text into the next cell."""
    kept = set(table.lines)
    body = [cells for line, cells in records if line in kept]
    usual = mode([len(cells) for cells in body] or [0])
    width = len(header) or usual
    split = {row for row, cells in enumerate(body) if len(cells) > max(width, usual) or filled(cells[width:])}
    if delimiter != "\t" and not all(cells[1].startswith(" ") for cells in body if len(cells) > 1):
        for column in range(2, width):  # a column that holds only the ends of texts
            ends = [row for row, cells in enumerate(body) if column < len(cells) and cells[column].strip()]
            if len(ends) < len(body) and all(body[row][column].startswith(" ") for row in ends):
                split.update(ends)
    table.refuse(
        sorted(split),
        f"more cells than the table's other rows. Put quotation marks around texts that contain {delimiter!r}, or "
        "give --delimiter if another character parts the columns.",
    )
