"""What a label column's cells mean, and one label map for all splits."""

import ast
import json
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from augcheck.data.target import Target
from augcheck.errors import UserError, require
from augcheck.io import limits
from augcheck.io.tables import Table, cell_text

_NUMBER = re.compile(r"[-+]?(?:\d{1,15}(?:[.,]\d+)?|\.\d+)(?:e[-+]?\d\d?)?")
# How spreadsheets and pandas write a whole number: 1.0, 1,0 or 1.00E+01. Codes such as 007 and +44 do not match.
_SPREADSHEET_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(?:\.0+|,00?|(?:\.[0-9]+)?e[-+]0[0-9])")
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_CELL_ERROR = re.compile(r"#(?:n/a|div/0!|value!|ref!|name\?|num!|null!)")
_NOT_A_NUMBER = {"nan", "na", "n/a", "null", "none", "<na>"}
_JOINER = re.compile(r"[#|;,]")  # doccano joins a row's labels with #
_ONE_LABEL_ADVICE = (
    "Each row must have one label: keep one, or make a yes/no column for each label and use one of them."
)


def identity(label: str) -> str:
    """Return what makes two labels the same: `Pos` is `pos `, and `1.0` is `1`."""
    label = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
    label = label.removesuffix(".") or label
    if _SPREADSHEET_NUMBER.fullmatch(label) and (number := float(label.replace(",", "."))).is_integer():
        return str(int(number))
    return label


def read_column(table: Table, column: str, ignored: Collection[int] = ()) -> list[str]:
    """Return each row's one label, or "" if it has none or is among the `ignored` rows. A list of one is that label."""
    cells = table.columns[column]
    if column in table.classes:
        return cells
    cells = ["" if row in ignored else cell for row, cell in enumerate(cells)]
    distinct = set(cells)
    if len(distinct) > 50 * limits.MAX_CLASSES:  # too many to be spellings of the same classes, and slow to compare
        _check_class_count(len(distinct), table.name)
    listed = {cell: _listed(cell) for cell in distinct}
    if spans := [row for row, cell in enumerate(cells) if any(isinstance(item, list | dict) for item in listed[cell])]:
        raise UserError(
            f"{table.name}, {table.where(spans)}: {column!r} holds spans or other structures, such as "
            f"{cells[spans[0]][:60]}, and not a class for the whole text. Name another --label_column."
        )
    joined = _joined(distinct)
    if several := [row for row, cell in enumerate(cells) if len(listed[cell]) > 1 or cell in joined]:
        raise UserError(
            f"{table.name}, {table.where(several)}: {column!r} holds several labels a row, such as "
            f"{cells[several[0]][:60]!r}. {_ONE_LABEL_ADVICE}"
        )
    single = {cell: cell_text(items[0]) if items else "" for cell, items in listed.items()}
    blanks = _missing(single.values())
    return ["" if single[cell] in blanks else single[cell] for cell in cells]


def _listed(cell: str) -> list[Any]:
    """Return the labels in a cell, which may be a list as JSON or pandas writes it."""
    value: Any = cell
    if cell.startswith(("[", "{")):
        for parse in (json.loads, ast.literal_eval):
            try:
                with warnings.catch_warnings(action="ignore"):
                    value = parse(cell)
                break
            except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
                continue
    if isinstance(value, dict):
        if isinstance(value.get("choices"), list):  # Label Studio's flat exports
            return value["choices"]
        if all(flag in (0, 1) for flag in value.values()):  # spaCy's {"pos": 1, "neg": 0}
            return [name for name, flag in value.items() if flag]
        return [value]
    if isinstance(value, list):
        return [item for item in value if item not in (None, "")]
    return [cell]


def _joined(labels: set[str]) -> set[str]:
    """Find labels such as `food#staff`: each part is also a label alone, or the parts come in another order too."""
    names = {identity(label) for label in labels}
    parts = {
        label: tuple(identity(part) for part in _JOINER.split(label))
        for label in labels
        if _JOINER.search(label) and not _NUMBER.fullmatch(label.strip())
    }
    parts = {label: own for label, own in parts.items() if all(own)}
    orders = Counter(frozenset(own) for own in set(parts.values()))
    return {label for label, own in parts.items() if names.issuperset(own) or orders[frozenset(own)] > 1}


def _missing(labels: Iterable[str]) -> set[str]:
    """Find the cells that mean no label: spreadsheet errors, and `NaN` among numbers. Among words `none` is a class."""
    identities = {label: identity(label) for label in set(labels) if label.strip()}
    errors = {label for label, name in identities.items() if _CELL_ERROR.fullmatch(name)}
    words = {label for label, name in identities.items() if not _NUMBER.fullmatch(name)} - errors
    among_numbers = len(identities) - len(errors) - len(words) > 1
    return errors | words if among_numbers and all(identities[word] in _NOT_A_NUMBER for word in words) else errors


def refuse_scores(labels: Sequence[str], column: str, source: str) -> None:
    """Refuse numbers that measure something. Star ratings, class ids and codes with many rows each are classes."""
    names = set(map(identity, set(labels)))
    if len(names) <= 5 or not all(map(_NUMBER.fullmatch, names)):
        return
    values = sorted({float(name.replace(",", ".")) for name in names})
    if len(values) < len(names) or any(re.match(r"0\d", name) for name in names):  # codes: 3.1 and 3.10, or 007
        return
    rows_each = len(labels) / len(values)
    if all(value.is_integer() for value in values):
        has_gaps = values[-1] - values[0] >= len(values)
        is_score = len(values) > 20 and rows_each < 2 and has_gaps
    else:
        is_score = len(values) > 20 or rows_each < 2 or (len(values) > 11 and rows_each < 5)
    require(
        not is_score,
        f"{source}: {column!r} looks like a score, not a class: it has {len(values):,} different numbers from "
        f"{values[0]:g} to {values[-1]:g} in {len(labels):,} rows. Sort them into a few classes, or name another "
        "--label_column. If they are codes of classes, put a letter before each.",
    )


def _check_class_count(count: int, source: str) -> None:
    require(
        count <= limits.MAX_CLASSES,
        f"{source} has {count:,} different labels, over the limit of {limits.MAX_CLASSES:,}. "
        "Name the right --label_column.",
    )


class LabelMap:
    def __init__(self, labels: Sequence[str], declared: Sequence[str] | None, source: str) -> None:
        """`declared` are a ClassLabel's names, whose order and spelling are kept."""
        self.type = "class"
        self._exact = {name: index for index, name in enumerate(declared or ())}
        self.names = list(declared or ())
        if not declared:
            spellings: dict[str, str] = {}
            for label, _ in sorted(Counter(labels).items(), key=lambda item: (-item[1], item[0])):
                spellings.setdefault(identity(label), " ".join(label.split()))
            self.type = "integer" if all(map(_INTEGER.fullmatch, spellings)) else "string"
            integers = self.type == "integer"
            self.names = sorted(spellings, key=int) if integers else [spellings[name] for name in sorted(spellings)]
        _check_class_count(len(self.names), source)
        self._index = {identity(name): index for index, name in enumerate(self.names)}
        if declared:  # a file beside a ClassLabel dataset may hold the ids
            self._index = {str(index): index for index in range(len(declared))} | self._index

    @property
    def target(self) -> Target:
        values = list(map(int, self.names)) if self.type == "integer" else []
        return Target(self.names, values, is_class_label=self.type == "class")

    def index(self, label: str) -> int | None:
        if label not in self._exact and (found := self._index.get(identity(label))) is not None:
            self._exact[label] = found
        return self._exact.get(label)
