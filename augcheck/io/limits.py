"""How large an input may be, and checks that refuse a larger one before it is held in memory."""

__lazy_modules__ = ["numpy"]

from collections.abc import Iterable

import numpy as np

from augcheck.errors import UserError

MAX_BYTES = 1_000_000_000
MAX_ROWS = 5_000_000
MAX_CELLS = 100_000_000
MAX_TEXT_CHARACTERS = 100_000
MAX_LINE_CHARACTERS = 50_000_000
MAX_CLASSES = 2_000

_JSON_MARKS = b'"{}[],'
_NOT_JSON_MARKS = bytes(byte for byte in range(256) if byte not in _JSON_MARKS)


def check_bytes(count: int, name: str) -> None:
    if count > MAX_BYTES:
        raise UserError(f"{name} holds data over the limit of {MAX_BYTES:,} bytes. Use a sample of it.")


def check_size(rows: int, columns: int, name: str) -> None:
    if rows > MAX_ROWS:
        raise UserError(f"{name} is over the limit of {MAX_ROWS:,} rows. Use a sample of it.")
    if rows * columns > MAX_CELLS:
        raise UserError(f"{name} is over the limit of {MAX_CELLS:,} cells. Keep only the columns that you need.")


def check_lines(chunks: Iterable[str], name: str, *, above: int = 0, quoted: bool = False) -> None:
    """Count the lines that are not empty, far faster than a parser could, and refuse too many or too long a one.

    `above` lines come before the first row. If `quoted`, a line break between quotation marks does not end a row.
    """
    rows, open_line, in_quotes = -above, 0, False
    for chunk in chunks:
        if quoted:
            pieces = chunk.split('"')
            chunk = '"'.join(pieces[1::2] if in_quotes else pieces[::2])
            if len(pieces) % 2 == 0:
                in_quotes = not in_quotes
            chunk = chunk or '"'
        *ended, rest = chunk.split("\n")
        if ended:
            if open_line:
                ended[0] = "the end of the last chunk's line"
            rows += len(ended) - ended.count("")
            open_line = 0
        open_line += len(rest)
        check_size(rows + 1 if open_line else rows, 1, name)
        if open_line > MAX_LINE_CHARACTERS:
            raise UserError(f"{name} has a line over the limit of {MAX_LINE_CHARACTERS:,} characters. Shorten it.")


def check_json(chunks: Iterable[str], name: str) -> None:
    """Refuse JSON that has too many values in a row, or in a list or object on its first two levels.

    Only the brackets and commas outside strings are looked at, because a parser would build every row first.
    """
    pending, quotes, depth = b"", 0, 0
    values, commas = 0, {1: 0, 2: 0}  # for each level, the commas so far in the list or object that is open
    for chunk in chunks:
        data = (pending + chunk.encode(errors="replace")).replace(b"\\\\", b"")
        pending = b"\\" if data.endswith(b"\\") else b""
        marks = np.frombuffer(data.replace(b'\\"', b"").translate(None, _NOT_JSON_MARKS), np.uint8)
        is_quote = marks == ord('"')
        in_string = (np.cumsum(is_quote, dtype=np.uint8) + quotes) & 1
        quotes = (quotes + int(np.count_nonzero(is_quote))) % 2
        marks = marks[~is_quote & (in_string == 0)]
        if not len(marks):
            continue
        opens, closes = (marks == ord("{")) | (marks == ord("[")), (marks == ord("}")) | (marks == ord("]"))
        depths = depth + np.cumsum(opens.astype(np.int8) - closes, dtype=np.int32)
        depth = int(depths[-1])
        values += int(np.count_nonzero(closes & (depths == 0)))
        check_size(values, 1, name)
        for level, so_far in commas.items():
            events = opens[(depths == level) & ~closes]  # true where a list opens, false for each of its commas
            counts = np.diff(np.flatnonzero(events), prepend=-1 - so_far, append=len(events)) - 1
            commas[level] = int(counts[-1])
            check_size(int(counts.max()) + 1, 1, name)
