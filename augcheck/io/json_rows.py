"""JSON and JSON Lines as a table, in the layouts that people and pandas write."""

import json
import re
from collections.abc import Iterator
from typing import Any

from augcheck.errors import UserError, brief, require, some
from augcheck.io import exports, limits
from augcheck.io.tables import Table, key
from augcheck.io.text_files import TextFile

_NOT_SPACE = re.compile(r"\S")
_SURROGATE = re.compile("[\ud800-\udfff]")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")


def read(file: TextFile, names: set[str]) -> Table:
    """Read a JSON file. `names` are the keys of the column names to expect."""
    file.refuse_nul()
    if _is_json_lines(file.sample()):
        limits.check_lines(file.chunks(), file.name)
    else:
        limits.check_json(file.chunks(), file.name)
    text = file.read()
    rows = list(_values(text, file.name))
    if len(rows) == 1:
        rows = _rows_of_document(rows[0], file.name, names)
    rows = [row for row in map(_as_object, rows) if row]
    table = Table(file.name, {}, range(1, len(rows) + 1), "row")
    if exports.is_label_studio(rows):
        rows = exports.label_studio_rows(rows, table)
    _add_columns(table, rows)
    if _SURROGATE_ESCAPE.search(text):
        _replace_lone_surrogates(table)
    return table


def _is_json_lines(sample: str) -> bool:
    first, _, rest = sample.lstrip().partition("\n")
    return first.startswith("{") and first.rstrip().endswith("}") and rest.lstrip().startswith("{")


def _values(text: str, name: str) -> Iterator[Any]:
    """Yield the JSON values that follow one another in a text, on one line each or not."""
    decoder, end = json.JSONDecoder(), 0
    while start := _NOT_SPACE.search(text, end):
        try:
            value, end = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            raise UserError(f"{name}, line {error.lineno}: not valid JSON ({error.msg}). Mend that line.") from None
        except (RecursionError, ValueError) as error:  # nesting without end, or a number with thousands of digits
            line = text.count("\n", 0, start.start()) + 1
            raise UserError(f"{name}, line {line}: cannot read this JSON ({brief(error)}). Mend it.") from None
        yield value


def _rows_of_document(document: Any, name: str, names: set[str]) -> list[Any]:
    """Find the rows in a file that is one JSON value. The names in the comments are those of pandas' `orient`."""
    if isinstance(document, list):  # records, values
        return document
    if not isinstance(document, dict) or exports.is_label_studio([document]):
        return [document]
    titles, data = document.get("columns"), document.get("data")
    if isinstance(titles, list) and isinstance(data, list) and all(isinstance(row, list) for row in data):  # split
        return [dict(zip(map(str, titles), row, strict=False)) for row in data]
    if any(key(title) in names and isinstance(value, str) for title, value in document.items()) and not data:
        return [document]  # JSON Lines with one row
    if document and all(isinstance(value, dict) for value in document.values()):
        if not any(key(title) in names for title in document) and not _all_numbered(document):
            return list(document.values())  # index
        indices = dict.fromkeys(index for column in document.values() for index in column)
        limits.check_size(len(indices), len(document), name)
        return [{title: column.get(index) for title, column in document.items()} for index in indices]  # columns

    lists = {title: value for title, value in document.items() if isinstance(value, list)}
    tables = [title for title, value in lists.items() if value and all(isinstance(row, dict) for row in value)]
    one_length = len(set(map(len, lists.values()))) == 1
    if one_length and len(tables) < len(lists) and (not tables or any(key(title) == "text" for title in lists)):
        return [dict(zip(lists, values, strict=True)) for values in zip(*lists.values(), strict=True)]
    require(len(tables) < 2, f"{name} has several lists of rows ({some(tables)}). Save each in a file of its own.")
    require(
        tables or len(lists) < 2,
        f"{name} has columns of different lengths: {some([f'{title} ({len(v)})' for title, v in lists.items()])}.",
    )
    return lists[tables[0]] if tables else [document]  # table, or rows under any key


def _all_numbered(columns: dict[str, dict[str, Any]]) -> bool:
    """Tell whether the inner keys are row numbers. If the outer ones are numbers too, the longer side is the rows."""
    inner = {index for column in columns.values() for index in column}
    return all(map(str.isdigit, inner)) and (not all(map(str.isdigit, columns)) or len(inner) >= len(columns))


def _as_object(row: Any) -> dict[str, Any] | None:
    if row is None or isinstance(row, dict):
        return row
    if isinstance(row, list):
        return {str(position): value for position, value in enumerate(row)}
    return {"text": row}


def _add_columns(table: Table, rows: list[dict[str, Any]]) -> None:
    """Add a column for each key. `Text` in one row and `text` in another are the same key."""
    spellings: dict[str, str] = {}
    titles = {
        title: spellings.setdefault(title.strip().casefold(), title.strip())
        for title in dict.fromkeys(title for row in rows for title in row)
    }
    limits.check_size(len(rows), len(spellings), table.name)
    columns: dict[str, list[Any]] = {title: [None] * len(rows) for title in spellings.values()}
    for index, row in enumerate(rows):
        for title, value in row.items():
            columns[titles[title]][index] = value
    for title, values in columns.items():
        table.add(_SURROGATE.sub("?", title), values)


def _replace_lone_surrogates(table: Table) -> None:
    """Replace each half of an emoji, as in a tweet that was cut. JSON can hold one, but no tokenizer or file can."""
    changed = set()
    for cells in table.columns.values():
        for row, cell in enumerate(cells):
            if not cell.isascii() and _SURROGATE.search(cell):
                cells[row] = _SURROGATE.sub("?", cell)
                changed.add(row)
    if changed:
        table.notes.append(
            f"{table.name}: put '?' for half a character (a lone surrogate) in {table.where(sorted(changed))}."
        )
