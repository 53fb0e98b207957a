"""A batch of rows, as the parts that go through the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

import torch

from augcheck.nn.batching import by_length, similar_lengths
from augcheck.nn.encoding import Row


class Route(Enum):
    """How rows go through a model."""

    PACKED = "without padding"
    GROUPED = "in groups of similar length"
    PLAIN = "padded"


@dataclass
class Part:
    """The rows of one forward pass, from short to long. Trainer passes this on untouched."""

    ids: list[list[int]]
    types: list[list[int]] | None
    labels: list[int]
    rows: list[int]  # where they stand in their batch


@dataclass
class Collator:
    """Splits a batch into parts of at most `max_tokens`."""

    route: Route
    max_tokens: int
    device: str

    def __call__(self, rows: Sequence[Row]) -> dict[str, Any]:
        lengths = [len(row["input_ids"]) for row in rows]
        groups = similar_lengths(lengths, self.device) if self.route is Route.GROUPED else [list(range(len(rows)))]
        parts = [
            _part(rows, [group[i] for i in chosen])
            for group in groups
            for chosen in by_length([lengths[i] for i in group], self.max_tokens, self.route is not Route.PACKED)
        ]
        return {"parts": parts, "labels": torch.tensor([row["label"] for row in rows])}


def _part(rows: Sequence[Row], indices: list[int]) -> Part:
    chosen = [rows[i] for i in indices]
    types = None if chosen[0]["token_type_ids"] is None else [row["token_type_ids"] for row in chosen]
    return Part([row["input_ids"] for row in chosen], types, [row["label"] for row in chosen], indices)
