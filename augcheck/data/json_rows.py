"""JSON and JSON Lines as a table."""

import json
import re
from collections.abc import Iterator
from typing import Any

from augcheck.data.tables import Table, cell_text
from augcheck.errors import UserError, require


def _values(text: str, name: str) -> Iterator[Any]:
    decoder, space = json.JSONDecoder(), re.compile(r"\S")
    end = 0
    while start := space.search(text, end):
        try:
            value, end = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            raise UserError(f"{name}, line {error.lineno}: not valid JSON ({error.msg}). Mend that line.") from None
        yield value


def parse(text: str, name: str) -> Table:
    """Objects one after another, a list of them (also under one key), or an object of columns."""
    rows = list(_values(text, name))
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
                columns[shared][index] = cell_text(value).encode(errors="replace").decode()
    return Table(name, columns, range(1, len(rows) + 1), "row")
