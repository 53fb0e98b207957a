"""CSV, TSV and lists of texts, read by the `csv` module."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from augcheck.errors import UserError, require, some
from augcheck.io import dialects, headers, limits
from augcheck.io.cells import from_csv_cell, to_csv_cell
from augcheck.io.dialects import BadQuote, Dialect
from augcheck.io.headers import Layout
from augcheck.io.tables import Record, Table, key
from augcheck.io.text_files import TextFile

_QUOTING_ADVICE = 'Quote the whole cell and double the marks inside it (""), as a spreadsheet does.'
_QUOTED_CELL = re.compile(r'"(?:[^"]|"")*+"')


def read(file: TextFile, layout: Layout) -> Table:
    sample, suffix = file.sample(), Path(file.name).suffix.lower()
    own = dialects.own_dialect(sample)
    if own and layout.delimiter in (None, own.delimiter):
        dialect = own
    else:
        own = None
        file.refuse_nul()
        dialect = dialects.detect(sample, suffix, layout.names, layout.delimiter)
    first_records = dialect.try_on(sample)
    require(first_records, f"{file.name} has no rows.")
    _check_length(file, dialect, first_records, layout)

    if not layout.labelled and not own and not _has_columns(first_records, suffix, dialect, layout):
        return headers.to_table(file.name, _whole_texts(file, sample, suffix), layout, "line")
    try:
        records = list(dialect.records(_lines(file, sample))) if own else _records(file, sample, dialect)
    except BadQuote as error:
        raise UserError(
            f"{file.name}, line {error}: a quotation mark opens a cell and does not end it. {_QUOTING_ADVICE}"
        ) from None
    if own:
        _remove_apostrophes(records)
    table = headers.to_table(file.name, records, layout, "line")
    _refuse_split_texts(table, records, dialect)
    # Two stray quotation marks make valid CSV in which the rows between them become one text.
    wrapped = dialects.wrapped_records(records, dialect.delimiter)
    if joined := [line for line, lines, rows in wrapped if rows == lines > 1]:
        table.notes.append(
            f"{file.name}, line {some(joined)}: read as one quoted text, though each of its lines looks like a row. "
            f"If they are rows, a stray quotation mark joins them. {_QUOTING_ADVICE}"
        )
    return table


def _check_length(file: TextFile, dialect: Dialect, first_records: list[Record], layout: Layout) -> None:
    wrapped = sum(any("\n" in cell for cell in cells) for _, cells in first_records)
    # In a TSV file a few such rows come from stray marks, and those would throw the count off.
    quoted = wrapped > (len(first_records) / 10 if dialect.delimiter == "\t" else 0)
    above = headers.rows_above_body([cells for _, cells in first_records], layout)
    limits.check_lines(file.chunks(), file.name, above=above, quoted=quoted)


def _lines(file: TextFile, sample: str) -> Iterator[str]:
    """Yield the lines. In a file with one kind of line end throughout, a line break in a text is a line feed."""
    all_crlf = sample.count("\n") == sample.count("\r\n")
    with file.open(newline="" if "\n" in sample else None) as opened:
        for line in opened:
            yield line[:-2] + "\n" if all_crlf and line.endswith("\r\n") else line


def _records(file: TextFile, sample: str, dialect: Dialect) -> list[Record]:
    if dialect.delimiter != "\t":
        return list(dialect.records(_lines(file, sample)))
    plain = list(replace(dialect, quoted=False).records(_lines(file, sample)))
    if not any(cell.startswith('"') for _, cells in plain for cell in cells):
        return plain
    try:
        quoted = list(dialect.records(_lines(file, sample)))
    except BadQuote:
        return plain
    return plain if dialects.marks_are_text(plain, quoted) else quoted


def _remove_apostrophes(records: list[Record]) -> None:
    """Undo `to_csv_cell`, unless some cell shows that the file's writer did not use it."""
    if all(to_csv_cell(from_csv_cell(cell)) == cell for _, cells in records for cell in cells):
        for _, cells in records:
            cells[:] = map(from_csv_cell, cells)


def _has_columns(records: list[Record], suffix: str, dialect: Dialect, layout: Layout) -> bool:
    """Tell a table without labels from a list of texts that hold commas."""
    if layout.delimiter:
        return True
    rows = [cells for _, cells in records]
    prose = dialect.spaced  # prose has a space after each comma, and few tables do
    for cells in rows[: headers.TITLE_ROWS]:
        keys = set(map(key, cells))
        if not keys & layout.names:
            continue
        if len(cells) == 1:
            return False
        as_wide = sum(len(other) >= len(cells) for other in rows) > len(rows) / 2
        if as_wide and (not prose or keys <= layout.names | {"id"}):
            return True
    regular = len({len(cells) for cells in rows[:-1] or rows}) == 1 and len(rows[-1]) > 1 and len(rows[0]) > 1
    return regular and not prose and suffix != ".txt"


def _whole_texts(file: TextFile, sample: str, suffix: str) -> list[Record]:
    """Read one text a row: as CSV if the file is valid CSV with one column, and otherwise line by line."""
    if suffix == ".txt":
        return [(number, [line]) for number, line in file.lines()]
    delimiter = "\t" if suffix == ".tsv" else ","
    try:
        records = list(Dialect(delimiter).records(_lines(file, sample)))
    except BadQuote:
        records = []
    if records and all(len(cells) == 1 for _, cells in records):
        return records
    return [
        (number, [line[1:-1].replace('""', '"') if _QUOTED_CELL.fullmatch(line) else line])
        for number, line in file.lines()
    ]


def _refuse_split_texts(table: Table, records: list[Record], dialect: Dialect) -> None:
    """Refuse rows in which an unquoted delimiter has pushed the end of a text into the next cell."""
    kept = set(table.lines)
    body = [record for record in records if record[0] in kept]
    if not body:
        return
    widths = Counter(len(cells) for _, cells in body)
    if table.has_header:
        width = len(next(cells for line, cells in reversed(records) if line < body[0][0]))
    else:
        width = widths.most_common(1)[0][0]
    if set(widths) == {width}:
        return
    split = {line for line, cells in body if any(map(str.strip, cells[width:]))}
    # An empty column at the end takes in the surplus, so the row's last filled cell is still inside the table.
    usual = min((count for count in widths if count >= width), default=width)
    regular = [cells for _, cells in body if len(cells) <= usual]
    spaced = dialect.delimiter == "\t" or all(cells[1].startswith(" ") for _, cells in body if len(cells) > 1)
    for column in range(2, width):
        filled = [(line, cells) for line, cells in body if column < len(cells) and cells[column].strip()]
        mostly_empty = sum(len(cells) <= usual for _, cells in filled) < len(regular) / 2
        if not spaced and all(cells[column].startswith(" ") for _, cells in filled):
            split.update(line for line, _ in filled)
        for line, cells in filled:
            if len(cells) > usual and (mostly_empty or (not spaced and cells[column].startswith(" "))):
                split.add(line)
    require(
        not split,
        f"{table.name}, line {some(sorted(split))}: more cells than the table's other rows. Put quotation marks around "
        f"texts that contain {dialect.delimiter!r}, or give --delimiter if another character parts the columns.",
    )
