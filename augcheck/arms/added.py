"""A row that an arm adds, and the one rule that keeps it from telling a run about its test rows."""

from collections.abc import Iterable
from typing import NamedTuple

from augcheck.data.corpus import Example

NO_SOURCE = -1  # the source_index of an added row that is no copy of a source row


class Added(NamedTuple):
    row: Example  # a copy has the source_index of its source, and shares that row's weight
    origin: tuple[int, ...]  # the source rows that it was made from, or may have been. It can have none


def usable(added: Iterable[Added], training: Iterable[Example]) -> list[Example]:
    """A run may train on an added row only if it trains on every row of its origin."""
    trained_on = {row.source_index for row in training}
    return [row for row, origin in added if trained_on.issuperset(origin)]
