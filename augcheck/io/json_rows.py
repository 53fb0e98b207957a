"""JSON and JSON Lines as a table, in the layouts that people and pandas write."""

import json
import re
from collections.abc import Iterator
from typing import Any

from augcheck.errors import UserError, brief, listing, require
from augcheck.io import limits
from augcheck.io.headers import Layout
from augcheck.io.tables import Table, key

_NOT_SPACE = re.compile(r"\S")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")


def read(name: str, text: str, layout: Layout) -> Table:
    # Before a parser builds every row. One object may be the wrapper of the rows.
    objects = text.count('{"') - (text.count("\n{") == 0)
    limits.check_size(objects, text.count(","), name)
    values = list(_values(text, name))
    if len(values) == 1:
        values = _rows_of_document(values[0], name, layout.names)
    limits.check_size(len(values), 0, name)
    rows = [row for row in map(_as_object, values) if row or not layout.labelled]
    table = Table(name, {}, range(1, len(rows) + 1), "row")
    if _SURROGATE_ESCAPE.search(text):
        # JSON can hold half an emoji, as in a tweet that was cut, but no tokenizer or other file can.
        written = [json.dumps(row, ensure_ascii=False) for row in rows]
        whole = [row.encode(errors="replace").decode() for row in written]
        if changed := [row for row in range(len(rows)) if whole[row] != written[row]]:
            table.notes.append(f"{name}: put '?' for half a character (a lone surrogate) in {table.where(changed)}.")
            rows = list(map(json.loads, whole))
    _add_columns(table, rows)
    return table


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
    if not isinstance(document, dict) or _is_task(document):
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
        limits.check_size(len(indices), len(indices) * len(document), name)
        return [{title: column.get(index) for title, column in document.items()} for index in indices]  # columns

    lists = {title: value for title, value in document.items() if isinstance(value, list)}
    tables = [title for title, value in lists.items() if value and all(isinstance(row, dict) for row in value)]
    one_length = len(set(map(len, lists.values()))) == 1
    if one_length and len(tables) < len(lists) and (not tables or any(key(title) == "text" for title in lists)):
        return [dict(zip(lists, values, strict=True)) for values in zip(*lists.values(), strict=True)]
    require(len(tables) < 2, f"{name} has several lists of rows ({listing(tables)}). Save each in a file of its own.")
    require(
        tables or len(lists) < 2,
        f"{name} has columns of different lengths: {listing([f'{title} ({len(v)})' for title, v in lists.items()])}.",
    )
    return lists[tables[0]] if tables else [document]  # table, or rows under any key


def _all_numbered(columns: dict[str, dict[str, Any]]) -> bool:
    """Tell whether the inner keys are row numbers. If the outer ones are numbers too, the longer side is the rows."""
    inner = {index for column in columns.values() for index in column}
    return all(map(str.isdigit, inner)) and (not all(map(str.isdigit, columns)) or len(inner) >= len(columns))


def _is_task(row: dict[str, Any]) -> bool:
    """Tell whether a row is a task of Label Studio. One that was never exported has `data` and little else."""
    is_exported = "annotations" in row or "completions" in row
    return isinstance(row.get("data"), dict) and (is_exported or row.keys() <= {"id", "data", "meta", "predictions"})


def _as_object(row: Any) -> dict[str, Any]:
    if isinstance(row, list):
        return {str(position): value for position, value in enumerate(row)}
    if not isinstance(row, dict):
        return {} if row is None else {"text": row}
    if _is_task(row):
        data = row.pop("data")
        return data | {f"task.{name}" if name in data else name: value for name, value in row.items()}
    return row


def _add_columns(table: Table, rows: list[dict[str, Any]]) -> None:
    """Add a column for each key. `Text` in one row and `text` in another are the same key."""
    spellings: dict[str, str] = {}
    titles = {
        title: spellings.setdefault(title.strip().casefold(), title.strip())
        for title in dict.fromkeys(title for row in rows for title in row)
    }
    limits.check_size(len(rows), len(rows) * len(spellings), table.name)
    columns: dict[str, list[Any]] = {title: [None] * len(rows) for title in spellings.values()}
    for index, row in enumerate(rows):
        require(
            len({titles[title] for title in row}) == len(row),
            f"{table.name}, row {index + 1}: two keys differ only in letter case or spaces. Rename one.",
        )
        for title, value in row.items():
            columns[titles[title]][index] = value
    for position, (title, values) in enumerate(columns.items()):
        table.add(title, values, position)
