"""One label map for all splits."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from augcheck.errors import require

MAX_CLASSES = 2_000
_NUMBER = re.compile(r"[-+]?\d{1,15}(?:\.\d+|,0)?(?:e[-+]?0\d)?")
_INTEGER = re.compile(r"-?\d{1,18}")
_CELL_ERROR = re.compile(r"#(?:n/a|div/0!|value!|ref!|name\?|num!|null!)")
_NOT_A_NUMBER = {"nan", "na", "n/a", "null", "none", "<na>"}


def identity(label: str) -> str:
    """What makes two labels the same: `Pos` is `pos `, and `1.0` is `1`."""
    label = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
    label = label.removesuffix(".") or label
    whole = _NUMBER.fullmatch(label) and (number := float(label.replace(",", "."))).is_integer()
    return str(int(number)) if whole else label


def missing(labels: Iterable[str]) -> set[str]:
    """The cells that stand for no label: spreadsheet errors, and `NaN` among numbers. Among words `none` is a class."""
    identities = {label: identity(label) for label in set(labels) if label.strip()}
    errors = {label for label, name in identities.items() if _CELL_ERROR.fullmatch(name)}
    words = {label for label, name in identities.items() if not _NUMBER.fullmatch(name)} - errors
    among_numbers = len(identities) - len(errors) - len(words) > 1
    return errors | words if among_numbers and all(identities[word] in _NOT_A_NUMBER for word in words) else errors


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
        require(
            len(self.names) <= MAX_CLASSES,
            f"{source} has {len(self.names):,} different labels, over the limit of {MAX_CLASSES:,}. "
            "Name the right --label_column.",
        )
        self._index = {identity(name): index for index, name in enumerate(self.names)}
        if declared:  # a file beside a ClassLabel dataset may hold the ids
            self._index = {str(index): index for index in range(len(declared))} | self._index

    def index(self, label: str) -> int | None:
        if label not in self._exact and (found := self._index.get(identity(label))) is not None:
            self._exact[label] = found
        return self._exact.get(label)
