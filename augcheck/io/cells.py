"""A cell as text, and how a text is written into a spreadsheet so that it stays text."""

import base64
import json
import math
import re
from typing import Any

_FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")
_PLAIN_NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
# An xlsx file writes a character that XML cannot hold as _x000D_, and an underscore that would start one as _x005F_.
_UNFIT_FOR_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
_XLSX_ESCAPE = re.compile(r"_x(00[01][0-9A-F]|005F|FFF[EF])_", re.IGNORECASE)


class Formula(str):
    """A formula in a sheet that does not store its value."""


def is_binary(cell: Any) -> bool:
    return isinstance(cell, bytes) and cell.decode(errors="replace").encode() != cell


def cell_text(cell: Any) -> str:
    """A missing value is "", and a list or an object is its JSON text."""
    if isinstance(cell, str):
        return cell
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    if isinstance(cell, bytes):
        return base64.b64encode(cell).decode() if is_binary(cell) else cell.decode()
    if isinstance(cell, list | dict | tuple):
        return json.dumps(cell, ensure_ascii=False, skipkeys=True, default=_for_json)
    return str(cell)


def _for_json(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    return value.isoformat() if hasattr(value, "isoformat") else cell_text(value)


def to_csv_cell(value: object) -> object:
    """Put an apostrophe before a text that a spreadsheet would run as a formula. A number such as -1 needs none."""
    if isinstance(value, str) and _FORMULA.match(value) and not _PLAIN_NUMBER.fullmatch(value):
        return f"'{value}"
    return value


def from_csv_cell(text: str) -> str:
    """Remove the apostrophe that `to_csv_cell` adds."""
    if text.startswith("'") and _FORMULA.match(text):
        return text[1:]
    return text


def to_xlsx_cell(text: str) -> str:
    return _UNFIT_FOR_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


def from_xlsx_cell(text: str) -> str:
    return _XLSX_ESCAPE.sub(lambda match: chr(int(match[1], 16)), text)
