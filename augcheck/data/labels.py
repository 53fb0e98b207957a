"""What a label column's cells mean, and one label map for all splits."""

import ast
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any
from warnings import catch_warnings

from augcheck.data.target import Target
from augcheck.errors import require
from augcheck.io import limits
from augcheck.io.cells import cell_text
from augcheck.io.tables import Table

_NUMBER = re.compile(r"[-+]?(?:\d{1,15}(?:[.,]\d+)?|\.\d+)(?:e[-+]?\d\d?)?")
# How spreadsheets and pandas write a whole number: 1.0, 1,0 or 1.00E+01. Codes such as 007 and +44 do not match.
_SPREADSHEET_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(?:\.0+|,00?|(?:\.[0-9]+)?e[-+]0[0-9])")
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_CELL_ERROR = re.compile(r"#(?:n/a|div/0!|value!|ref!|name\?|num!|null!)")
_NOT_A_NUMBER = {"nan", "na", "n/a", "null", "none", "<na>"}
_JOINER = re.compile(r"[#|;,]")  # doccano joins a row's labels with #
_ITEM = re.compile(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[\w.+-]+)(\s+(?=['"\w.+-]))?""")
_NUMPY_CALL = re.compile(r"\b(?:array|np\.\w+)(?=\()|,\s*dtype=[^)]*")


def identity(label: str) -> str:
    """Return what makes two labels the same: `Pos` is `pos `, and `1.0` is `1`."""
    label = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
    label = label.removesuffix(".") or label
    if _SPREADSHEET_NUMBER.fullmatch(label) and (number := float(label.replace(",", "."))).is_integer():
        return str(int(number))
    return label


def read_column(
    table: Table, column: str, ignored: Collection[int], separator: str | None, out_of_scope: str | None
) -> list[list[Any]]:
    """Return each row's labels, typed as the file has them. The `ignored` rows have none."""
    texts, cells = table.texts(column, ignored), table.columns[column]
    if column in table.classes:
        return [
            [] if not text else cell if isinstance(cell, list) else [text]
            for text, cell in zip(texts, cells, strict=True)
        ]
    distinct = {text: cell for text, cell in zip(texts, cells, strict=True) if text}
    listed = {text: in_cell(cell, separator) for text, cell in distinct.items()}
    spans = {text for text, items in listed.items() if any(isinstance(item, list | dict) for item in items)}
    table.refuse(
        [row for row, text in enumerate(texts) if text in spans],
        f"{column!r} holds spans or other structures, such as {min(spans, default='')[:60]}, and not a class for the "
        "whole text. Name another --label_column.",
    )
    names = {cell_text(item) for items in listed.values() for item in items}
    if len(names) > 50 * limits.MAX_CLASSES:  # too many to be spellings of the same classes, and slow to compare
        _check_class_count(len(names), table.name)
    blanks = {name for name in _missing(names) if out_of_scope is None or identity(name) != identity(out_of_scope)}
    listed = {text: [item for item in items if cell_text(item) not in blanks] for text, items in listed.items()}
    return [listed.get(text, []) for text in texts]


def parsed(cell: Any) -> Any:
    """Return the list or object that a text spells as JSON, Python or NumPy does. Any other cell stays as it is."""
    if not isinstance(cell, str) or not cell.lstrip().startswith(("[", "{", "('", '("')):
        return cell
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
    # NumPy writes no commas, and Python would read ['a' 'b'] as ['ab'].
    with_commas = _ITEM.sub(lambda item: f"{item[1]}," if item[2] else item[1], _NUMPY_CALL.sub("", cell.strip()))
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError), catch_warnings(action="ignore"):
        value = ast.literal_eval(with_commas)
        return sorted(value, key=str) if isinstance(value, tuple | set) else value
    return cell.strip("[] ").split(",") if re.fullmatch(r"\[[^][]+,[^][]+[^\d\s]\]", cell) else cell


def in_cell(cell: Any, separator: str | None = None) -> list[Any]:
    """Return the labels in a cell. A structure that holds none, such as a span, is returned whole."""
    value = parsed(cell)
    if isinstance(value, list | tuple):
        items = [item for own in value for item in (in_cell(own) if isinstance(own, dict) else [own])]
        return [item for item in items if cell_text(item).strip()]
    if isinstance(value, str) and separator:
        return [part.strip() for part in value.split(separator) if part.strip()]
    if not isinstance(value, dict):
        return [value] if cell_text(value).strip() else []
    if "start" in value:
        return [value]
    if "rating" in value:  # this and the next are Label Studio's
        return [value["rating"]]
    if isinstance(choices := value.get("choices", value.get("taxonomy")), list):
        return [" > ".join(map(str, choice)) if isinstance(choice, list) else choice for choice in choices]
    if all(flag in (0, 1) for flag in value.values()):  # spaCy's {"pos": 1, "neg": 0}
        return [name for name, flag in value.items() if flag]
    return [value]


def joined(table: Table, column: str, ignored: Collection[int]) -> tuple[int, str] | None:
    """Find a label such as `food#staff`, and return its first row and the character that joins it.

    Each of its parts is also a label alone, or the parts come in another order too.
    """
    texts = table.texts(column, ignored)
    labels = {text for text, cell in zip(texts, table.columns[column], strict=True) if isinstance(cell, str)}
    if column in table.classes or len(labels) > 50 * limits.MAX_CLASSES:
        return None
    labels = {label for label in labels if in_cell(label) == [label]}
    names = {identity(label) for label in labels}
    parts = {
        label: tuple(identity(part) for part in _JOINER.split(label))
        for label in labels
        if _JOINER.search(label) and not _NUMBER.fullmatch(label.strip())
    }
    parts = {label: own for label, own in parts.items() if all(own)}
    orders = Counter(frozenset(own) for own in set(parts.values()))
    found = {label for label, own in parts.items() if names.issuperset(own) or orders[frozenset(own)] > 1}
    return next(((row, _JOINER.findall(text)[0]) for row, text in enumerate(texts) if text in found), None)


def _missing(labels: Iterable[str]) -> set[str]:
    """Find the cells that mean no label: spreadsheet errors, and `NaN` among numbers. Among words `none` is a class."""
    identities = {label: identity(label) for label in set(labels) if label.strip()}
    errors = {label for label, name in identities.items() if _CELL_ERROR.fullmatch(name)}
    words = {label for label, name in identities.items() if not _NUMBER.fullmatch(name)} - errors
    among_numbers = len(identities) - len(errors) - len(words) > 1
    return errors | words if among_numbers and all(identities[word] in _NOT_A_NUMBER for word in words) else errors


def _refuse_scores(labels: Sequence[str], column: str, source: str) -> None:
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


def find_target(labels: Sequence[Any], table: Table, column: str) -> Target:
    """The classes that a column's labels make. A ClassLabel's names keep their order and spelling."""
    if declared := table.classes.get(column):
        return Target(declared, is_class_label=True)
    texts = list(map(cell_text, labels))
    _refuse_scores(texts, column, table.name)
    spellings: dict[str, str] = {}  # the commonest of each class
    for text, _ in sorted(Counter(texts).items(), key=lambda item: (-item[1], item[0])):
        spellings.setdefault(identity(text), text)
    _check_class_count(len(spellings), table.name)
    are_integers = all(map(_INTEGER.fullmatch, spellings))
    classes = sorted(spellings, key=int) if are_integers else sorted(spellings)
    tidied = [" ".join(spellings[name].split()) for name in classes]
    names = classes if are_integers else tidied

    types = set(map(type, labels))
    if types == {bool}:
        return Target(names, [name == "true" for name in classes])
    if float in types and types <= {int, float}:
        return Target(names, list(map(float, classes)))
    if types == {str} and table.unit != "line":  # this format has numbers, so its "10" is meant as a string
        return Target(names, tidied if tidied != names else [])
    return Target(names, list(map(int, names)) if are_integers else [])


def typed_like(label: Any, target: Target) -> Any:
    """A label that is no class. Where the classes are whole numbers it is one too, if it can be."""
    name = identity(cell_text(label))
    if isinstance(target.values and target.values[0], int) and _INTEGER.fullmatch(name):
        return int(name)
    return label.strip() if isinstance(label, str) else label


def class_finder(target: Target) -> Callable[[Any], int | None]:
    """Return a function that finds a label's class, however it is spelt."""
    exact = {name: index for index, name in enumerate(target.names)}
    # A file beside a ClassLabel dataset may hold the ids.
    loose = {str(index): index for index in range(len(target))} if target.is_class_label else {}
    loose |= {identity(name): index for name, index in exact.items()}
    find = cache(lambda text: exact.get(text, loose.get(identity(text))))
    return lambda label: find(cell_text(label))
