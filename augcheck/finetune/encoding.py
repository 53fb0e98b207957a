"""Texts as token ids, each tokenised once, and batches of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from augcheck.data.corpus import Example
from augcheck.errors import require
from augcheck.nn.batching import by_length

# A batch with more tokens goes through the model in parts. BERT-large and GPT-2 medium then fit in 16 GB.
MAX_TOKENS = 3072
_CACHED_ROWS = 500_000

Row = dict[str, Any]  # input_ids, token_type_ids (or None), label, cut


class Encoder:
    def __init__(self, tokenizer: Any, max_length: int) -> None:
        self.tokenizer, self.max_length = tokenizer, max_length
        self._cache: dict[tuple[str | None, str], Row] = {}

    def __call__(self, examples: Sequence[Example]) -> list[Row]:
        if len(self._cache) > _CACHED_ROWS:
            self._cache.clear()
        new = [key for key in dict.fromkeys((e.first, e.text) for e in examples) if key not in self._cache]
        for start in range(0, len(new), 2048):
            keys = new[start : start + 2048]
            self._cache.update(zip(keys, self._encode(keys), strict=True))
        return [self._cache[e.first, e.text] | {"label": e.label} for e in examples]

    def _encode(self, keys: Sequence[tuple[str | None, str]]) -> list[Row]:
        firsts, texts = zip(*keys, strict=True)
        paired = firsts[0] is not None
        # GPT-2's tokenizer joins a pair with nothing between, so the model could not tell where the second starts.
        separate = paired and not self.tokenizer.num_special_tokens_to_add(pair=True)
        require(not separate or self.tokenizer.eos_token, "This model's tokenizer has no token to part a pair with.")
        encoded = self.tokenizer(
            *([list(firsts), list(texts)] if paired else [list(texts)]),
            truncation=True,
            max_length=self.max_length - separate,
            return_attention_mask=False,
            split_special_tokens=True,  # "[SEP]" in a user's text is text
        )
        rows = []
        for i, ids in enumerate(encoded["input_ids"]):
            if separate:
                ids.insert(encoded.sequence_ids(i).count(0), self.tokenizer.eos_token_id)
            types = encoded["token_type_ids"][i] if "token_type_ids" in encoded and not separate else None
            rows.append({"input_ids": ids, "token_type_ids": types, "cut": len(ids) >= self.max_length})
        return rows


@dataclass
class Part:
    """Rows of one forward pass, from short to long. Trainer passes this on untouched."""

    ids: list[list[int]]
    types: list[list[int]] | None
    rows: list[int]  # where they stand in their batch

    def padded(self, pad_id: int, device: torch.device) -> dict[str, torch.Tensor]:
        """Padded on the right, where default positions expect it."""

        def pad(rows: list[list[int]], value: int) -> torch.Tensor:
            return torch.tensor([row + [value] * (len(self.ids[-1]) - len(row)) for row in rows], device=device)

        inputs = {"input_ids": pad(self.ids, pad_id), "attention_mask": pad([[1] * len(row) for row in self.ids], 0)}
        return inputs | ({"token_type_ids": pad(self.types, 0)} if self.types else {})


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
