"""A batch of rows, as the parts that go through the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from augcheck.nn.batching import by_length
from augcheck.nn.encoding import Row

# A batch with more tokens goes through the model in parts. BERT-large and GPT-2 medium then fit in 16 GB.
MAX_TOKENS = 3072


@dataclass
class Part:
    """Rows of one forward pass, from short to long. Trainer passes this on untouched."""

    ids: list[list[int]]
    types: list[list[int]] | None
    rows: list[int]  # where they stand in their batch


@dataclass
class Collator:
    padded: bool

    def __call__(self, rows: Sequence[Row]) -> dict[str, Any]:
        typed = rows[0]["token_type_ids"] is not None
        parts = [
            Part(
                [rows[i]["input_ids"] for i in part], [rows[i]["token_type_ids"] for i in part] if typed else None, part
            )
            for part in by_length([len(row["input_ids"]) for row in rows], MAX_TOKENS, self.padded)
        ]
        return {"parts": parts, "labels": torch.tensor([row["label"] for row in rows])}
