"""Texts as token ids, each tokenised once."""

from collections.abc import Sequence
from typing import Any, NamedTuple

_CACHED_ROWS = 500_000
_ROWS_PER_CALL = 2048

type Texts = tuple[str | None, str]  # the first text of a pair or None, and the text


class Tokenised(NamedTuple):
    ids: list[int]
    types: list[int] | None = None
    is_cut: bool = False  # whether it fills the model's window


def ids_and_types(rows: Sequence[Tokenised]) -> tuple[list[list[int]], list[list[int]] | None]:
    return [row.ids for row in rows], [row.types for row in rows if row.types is not None] or None


class Tokeniser:
    """The tokenizer should come from `load_classifier_tokenizer`, which parts pairs."""

    def __init__(self, tokenizer: Any, max_length: int) -> None:
        self.tokenizer, self.max_length = tokenizer, max_length
        self._cache: dict[Texts, Tokenised] = {}

    def __call__(self, texts: Sequence[Texts]) -> list[Tokenised]:
        if len(self._cache) > _CACHED_ROWS:
            self._cache.clear()
        new = [key for key in dict.fromkeys(texts) if key not in self._cache]
        for start in range(0, len(new), _ROWS_PER_CALL):
            keys = new[start : start + _ROWS_PER_CALL]
            self._cache.update(zip(keys, self._encode(keys), strict=True))
        return [self._cache[key] for key in texts]

    def _encode(self, keys: Sequence[Texts]) -> list[Tokenised]:
        firsts, texts = zip(*keys, strict=True)
        columns = [list(texts)] if firsts[0] is None else [list(firsts), list(texts)]
        encoded = self.tokenizer(
            *columns,
            truncation=True,
            max_length=self.max_length,
            return_attention_mask=False,
            return_special_tokens_mask=True,
            split_special_tokens=True,  # "[SEP]" in a user's text is text
        )
        rows = []
        special, unknown = set(self.tokenizer.all_special_ids), self.tokenizer.unk_token_id
        all_types = encoded.get("token_type_ids", [None] * len(keys))
        for ids, types, added in zip(encoded["input_ids"], all_types, encoded["special_tokens_mask"], strict=True):
            if unknown is not None:
                # A SentencePiece vocabulary still finds "</s>" in a text, and T5's head refuses such a row.
                ids = [
                    unknown if token in special and not own else token for token, own in zip(ids, added, strict=True)
                ]
            if not ids:  # an empty text, with a tokenizer that adds no token of its own
                ids, types = [self.tokenizer.pad_token_id], types if types is None else [0]
            rows.append(Tokenised(ids, types, len(ids) >= self.max_length))
        return rows
