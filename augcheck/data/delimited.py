"""CSV and TSV as people save them: find the separator and the quoting that give a regular table."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from augcheck.data.tables import TITLE_ROWS, key
from augcheck.errors import UserError

Record = tuple[int, list[str]]  # the line it starts on, and its cells
_SEPARATORS = "\t;,|"
_SAMPLE_CHARACTERS = 200_000


def parse(text: str, name: str, suffix: str, names: set[str]) -> list[Record]:
    """`names` are the keys of column names to expect."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    separator = _separator(text[:_SAMPLE_CHARACTERS], suffix, names)
    if separator == "\t" and _is_unquoted(plain := _records(text, "\t", quoting=csv.QUOTE_NONE), text):
        return plain
    # `pos, "a, b"`: the space belongs to the separator if the first line has one after each.
    first = next((line for line in io.StringIO(text) if separator in line), "")
    spaced = first.count(separator + " ") == first.count(separator)
    try:
        records = _records(text, separator, strict=True, skipinitialspace=spaced)
    except _BadQuote as error:
        raise UserError(
            f"{name}, line {error}: a quotation mark opens a cell and does not end it. "
            'Quote the whole cell and double the marks inside it (""), as a spreadsheet does.'
        ) from None
    _refuse_swallowed_rows(records, separator, name)
    return records


class _BadQuote(Exception):
    pass


def _records(text: str, separator: str, **dialect: Any) -> list[Record]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, **dialect)
    records, line = [], 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                records.append((line, cells))
            line = reader.line_num + 1
    except csv.Error:
        raise _BadQuote(line) from None
    return records


def _regularity(records: list[Record]) -> float:
    """The share of records that have the usual number of cells, if that is more than one."""
    widths = Counter(len(cells) for _, cells in records if len(cells) > 1)
    return max(widths.values(), default=0) / max(len(records), 1)


def _separator(sample: str, suffix: str, names: set[str]) -> str:
    def score(separator: str) -> float:
        readings = [_records(sample, separator), _records(sample, separator, quoting=csv.QUOTE_NONE)]
        return max(map(_regularity, readings if separator == "\t" else readings[:1]))

    scores = {separator: score(separator) for separator in _SEPARATORS}
    # A header shows it, whatever the texts hold.
    for line in sample.split("\n")[:TITLE_ROWS]:
        for separator in _SEPARATORS:
            if scores[separator] > 0.5 and len({key(cell.strip('" ')) for cell in line.split(separator)} & names) > 1:
                return separator
    # Tabs are rare in prose, so a tab on most lines settles it, unless another character fits every line.
    # Ties go to the rarer character for the same reason.
    if (suffix == ".tsv" and scores["\t"]) or (scores["\t"] > 0.7 and max(scores.values()) < 1):
        return "\t"
    return max(scores, key=scores.__getitem__) if any(scores.values()) else ","


def _is_unquoted(plain: list[Record], text: str) -> bool:
    """Whether the quotation marks in a TSV are part of its texts, as in GLUE, or a writer's quoting."""
    cells = [cell for _, row in plain for cell in row if '"' in cell]
    if not cells:
        return True
    try:
        quoted = _records(text, "\t", strict=True)
    except _BadQuote:
        return True
    if _regularity(quoted) != _regularity(plain):
        return _regularity(plain) > _regularity(quoted)
    if len(quoted) != len(plain):
        # A text over several lines has its label on one of them. Rows have one each.
        return any(rows > 1 for _, _, rows in _wrapped(quoted, "\t"))
    # Both readings give the same rows. A writer quotes every cell with a mark in it, and doubles that mark.
    written = all(cell.startswith('"') for cell in cells)
    return not (written and (any('""' in cell[1:-1] for cell in cells) or len(cells) >= len(plain) - 1))


def _wrapped(records: list[Record], separator: str) -> Iterator[tuple[int, int, int]]:
    """For each record that spans lines: where it starts, its number of lines, and how many of them look like a row.

    Such lines have enough cells and, in one column such as the labels', values that the records also have there.
    """
    wrapped = [(line, cells) for line, cells in records if any("\n" in cell for cell in cells)]
    if not wrapped:
        return
    columns = zip_longest(*(cells for _, cells in records), fillvalue="")
    known = [set(map(str.strip, column)) - {""} for column in columns]
    for line, cells in wrapped:
        lines = [part.split(separator) for part in separator.join(cells).split("\n") if part.strip()]
        wide = [part for part in lines if len(part) >= len(cells) > 1]
        # A separator in a text shifts the later cells, so columns are counted from both ends.
        rows = max(
            sum(part[column - shift].strip() in known[column] for part in wide)
            for column in range(len(cells))
            for shift in (0, len(cells))
        )
        yield line, len(lines), rows


def _refuse_swallowed_rows(records: list[Record], separator: str, name: str) -> None:
    """Two stray quotation marks make valid CSV in which the rows between them become one text."""
    for line, lines, rows in _wrapped(records, separator):
        if rows == lines > 1:
            raise UserError(
                f"{name}, line {line}: a quotation mark joins {lines} lines that each look like a row. "
                'Quote the whole cell and double the marks inside it (""), as a spreadsheet does.'
            )
