"""The ways in which a table can hold several labels a row."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from augcheck.data.labels import identity
from augcheck.io.cells import cell_text
from augcheck.io.tables import Table

_YES, _NO = {"1", "true", "yes", "y", "x"}, {"0", "false", "no", "n"}
_REPEATING_SHARE = 0.1  # if more lists name a label twice, they are no sets of tags


@dataclass(frozen=True)
class TagLayout:
    """Without any of these, a row's tags are a list in one cell."""

    separator: str | None = None  # they are joined into one text
    columns: list[str] = field(default_factory=list)  # each tag has a column of 0 and 1
    are_booleans: bool = False  # those columns hold False and True
    row_for_each: bool = False  # a text has a row for each of its tags

    def cells(self, column: str, names: Sequence[str], values: list[Any]) -> dict[str, Any]:
        """The label cells of one row. `names` and `values` are its tags, as text and as a list would hold them."""
        if self.columns:
            return {name: name in names if self.are_booleans else int(name in names) for name in self.columns}
        return {column: self.separator.join(names) if self.separator else values}


def of_columns(table: Table, columns: list[str]) -> TagLayout:
    types = {type(cell) for column in columns for cell in table.columns[column]}
    return TagLayout(columns=columns, are_booleans=bool in types and types <= {bool, type(None)})


def read_columns(table: Table, columns: Sequence[str], ignored: Collection[int]) -> dict[int, list[Any]]:
    """Each row's tags. An empty cell is a 0, unless its column spells zeros out: then the row is not fully labelled."""
    found: dict[int, list[Any]] = {row: [] for row in range(len(table)) if row not in ignored}
    unfinished: set[int] = set()
    for name in columns:
        texts = table.texts(table.find(name) or name, ignored)
        meanings = {text: identity(text) for text in set(texts)}
        strange = [row for row in found if meanings[texts[row]] not in {*_YES, *_NO, ""}]
        if strange:
            table.refuse(
                strange,
                f"{name!r} holds {texts[strange[0]][:30]!r}. With several names after --label_column, each column is "
                "a tag and holds 1 or 0.",
            )
        if not _NO.isdisjoint(meanings.values()):
            unfinished.update(row for row in found if not meanings[texts[row]])
        for row, own in found.items():
            if meanings[texts[row]] in _YES:
                own.append(name)
    return {row: own for row, own in found.items() if row not in unfinished}


def with_class_names(table: Table, column: str) -> Table:
    """Put the names for the numbers in a list of ClassLabel."""
    names = dict(enumerate(table.listed_classes[column]))
    cells = [cell and [names.get(number, number) for number in cell] for cell in table.columns[column]]
    return replace(
        table, columns=table.columns | {column: cells}, classes=table.classes | {column: list(names.values())}
    )


def refuse_other_lists(table: Table, column: str, listed: Sequence[list[Any]]) -> None:
    """Refuse lists in which a label's place is what counts: vectors, annotators' votes, or a label for each word."""
    rows = [row for row, own in enumerate(listed) if own]
    spellings = {cell_text(label) for own in listed for label in own}
    if len({len(listed[row]) for row in rows}) == 1 and set(map(identity, spellings)) <= {"0", "1", "true", "false"}:
        table.refuse(
            rows,
            f"{column!r} holds vectors of 0 and 1, which name no tags. List each row's tags by name, or give each tag "
            "a column and name those after --label_column.",
        )
    repeating = [row for row in rows if len(set(map(cell_text, listed[row]))) < len(listed[row])]
    if len(repeating) > _REPEATING_SHARE * len(rows):
        table.refuse(
            repeating,
            f"{column!r} holds lists that name a label twice, as votes or the labels of single words do. List each "
            "tag once, or name another --label_column.",
        )
