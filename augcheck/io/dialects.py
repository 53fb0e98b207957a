"""Which delimiter and quoting a file has. The `csv` module tries each on the first lines, and the most regular wins.

`csv.Sniffer` and pandas choose by counting characters, which the commas and apostrophes in prose mislead.
"""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import Literal

from augcheck.io import limits
from augcheck.io.headers import TITLE_ROWS
from augcheck.io.tables import Record, key

_DELIMITERS = "\t;,|"  # the rarest in prose first, since it wins a tie


class BadQuote(Exception):
    """A quoted cell does not end where a cell ends. The argument is the line on which its row starts."""


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quoted: bool = True  # false if quotation marks are part of the texts, as in GLUE's files
    spaced: bool = False  # whether a space follows each delimiter

    def records(self, lines: Iterable[str], strict: bool = True) -> Iterator[Record]:
        """Yield the rows that are not blank."""
        quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE
        reader = csv.reader(
            lines, delimiter=self.delimiter, quoting=quoting, skipinitialspace=self.spaced, strict=strict
        )
        own_limit = csv.field_size_limit(limits.MAX_LINE_CHARACTERS)
        line = 1
        try:
            for cells in reader:
                if any(map(str.strip, cells)):
                    yield line, cells
                line = reader.line_num + 1
        except csv.Error:
            raise BadQuote(line) from None
        finally:
            csv.field_size_limit(own_limit)

    def try_on(self, sample: str) -> list[Record]:
        """Read a sample, which may end inside a quoted cell."""
        return list(self.records(io.StringIO(sample, newline=None), strict=False))


def own_dialect(sample: str) -> Dialect | None:
    """Recognise a file from `writing.write_table`: every name in the header is quoted, and a line feed ends it."""
    first_line = sample.partition("\n")[0]
    if not first_line.startswith('"'):
        return None
    for delimiter in ",\t":
        dialect = Dialect(delimiter)
        records = dialect.try_on(sample)
        if len(records) < 2:
            continue
        header = delimiter.join('"' + name.replace('"', '""') + '"' for name in records[0][1])
        # The last record may be cut short by the end of the sample.
        regular = all(len(cells) == len(records[0][1]) for _, cells in records[:-1])
        # Above unquoted lines, one quoted cell is a title or a text.
        quoted_below = len(records[0][1]) > 1 or sample.startswith('"', len(first_line) + 1)
        if first_line == header and regular and quoted_below and _is_well_quoted(sample, dialect, records[-1][0]):
            return dialect
    return None


def _is_well_quoted(sample: str, dialect: Dialect, last_line: int) -> bool:
    try:
        list(dialect.records(io.StringIO(sample, newline=None)))
    except BadQuote as error:
        return error.args[0] >= last_line
    return True


def detect(sample: str, suffix: str, names: set[str], delimiter: str | None) -> Dialect:
    """Choose a dialect. `names` are the keys of the column names to expect, and `delimiter` is the user's own."""
    delimiter = delimiter or _delimiter(sample, suffix, names)
    # In `pos, "a, b"` the space belongs to the delimiter, if the first line has one after each.
    first = next((line for line in io.StringIO(sample, newline=None) if delimiter in line), "")
    spaced = delimiter != "\t" and first.count(delimiter + " ") == first.count(delimiter)
    return Dialect(delimiter, spaced=spaced)


def _regularity(records: list[Record]) -> float:
    """Return the share of records that have the usual number of cells, if that is more than one."""
    widths = Counter(len(cells) for _, cells in records if len(cells) > 1)
    return max(widths.values(), default=0) / max(len(records), 1)


def _delimiter(sample: str, suffix: str, names: set[str]) -> str:
    scores = {delimiter: _regularity(Dialect(delimiter).try_on(sample)) for delimiter in _DELIMITERS}
    scores["\t"] = max(scores["\t"], _regularity(Dialect("\t", quoted=False).try_on(sample)))
    # A header shows the delimiter, whatever the texts hold.
    for line in sample.splitlines()[:TITLE_ROWS]:
        for delimiter in _DELIMITERS:
            if scores[delimiter] > 0.5 and len({key(cell.strip('" ')) for cell in line.split(delimiter)} & names) > 1:
                return delimiter
    # Tabs are rare in prose, so a tab on most lines settles it, unless another character fits every line.
    if (suffix == ".tsv" and scores["\t"]) or (scores["\t"] > 0.7 and max(scores.values()) < 1):
        return "\t"
    return max(scores, key=scores.__getitem__) if any(scores.values()) else ","


def marks_are_text(plain: list[Record], quoted: list[Record]) -> bool:
    """Tell whether a TSV file's quotation marks are part of its texts, given its rows read in both ways."""
    if _regularity(quoted) != _regularity(plain):
        return _regularity(plain) > _regularity(quoted)
    if len(quoted) != len(plain):
        # A text over several lines has its label on one of them. Rows have one each.
        return any(rows > 1 for _, _, rows in wrapped_records(quoted, "\t"))
    # Both readings give the same rows. A writer quotes every cell with a mark in it, and doubles that mark.
    marked = [cell for _, cells in plain for cell in cells if '"' in cell]
    if not all(cell.startswith('"') for cell in marked):
        return True
    return not any('""' in cell[1:-1] for cell in marked) and len(marked) < len(plain) - 1


def wrapped_records(records: list[Record], delimiter: str) -> Iterator[tuple[int, int, int]]:
    """Yield, for each record that spans lines: where it starts, its number of lines, and how many look like a row.

    Such lines have enough cells and, in one column such as the labels', values that the records also have there.
    """
    wrapped = [(line, cells) for line, cells in records if any("\n" in cell for cell in cells)]
    if not wrapped:
        return
    columns = zip_longest(*(cells for _, cells in records), fillvalue="")
    known = [set(map(str.strip, column)) - {""} for column in columns]
    for line, cells in wrapped:
        lines = [part.split(delimiter) for part in delimiter.join(cells).split("\n") if part.strip()]
        wide = [part for part in lines if len(part) >= len(cells) > 1]
        # A delimiter in a text shifts the later cells, so columns are counted from both ends.
        rows = max(
            sum(part[column - shift].strip() in known[column] for part in wide)
            for column in range(len(cells))
            for shift in (0, len(cells))
        )
        yield line, len(lines), rows
