"""What lies around an encoder's layers: texts become tokens, and the tokens' states become vectors."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from tokenizers import Tokenizer

from augcheck.learners.classifier import EMBEDDING, LinearHead
from augcheck.learners.views import LARGEST_HALF, LAYERS, Vectors
from augcheck.nn.batching import by_length
from augcheck.nn.encoding import Texts, Tokenised

_BATCH_TOKENS = 512
POOLINGS = "mean", "cls", "max"  # in the order in which the view LAYERS has them
FUNCTIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "tanh": np.tanh,
    "relu": lambda vectors: vectors.clip(0),
    "normalize": lambda vectors: vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12),
}

type Step = LinearHead | str  # on the way from the pooled states to the embedding. A name is one of FUNCTIONS


class EncoderSettings(NamedTuple):
    prefix: str
    max_length: int
    cut_side: str
    unknown_token: str
    has_types: bool  # whether the model is told which text of a pair a token belongs to
    pooling: str


class LightEncoder(ABC):
    def __init__(self, tokenizer: Tokenizer, settings: EncoderSettings, steps: list[Step]) -> None:
        self.tokenizer, self.settings, self.steps = tokenizer, settings, steps
        tokenizer.no_padding()
        tokenizer.enable_truncation(settings.max_length, direction=settings.cut_side)
        tokenizer.encode_special_tokens = True  # "[SEP]" in a user's text is text
        self._special = {number for number, token in tokenizer.get_added_tokens_decoder().items() if token.special}
        self._unknown: Any = tokenizer.token_to_id(settings.unknown_token)

    @abstractmethod
    def states(self, ids: np.ndarray, mask: np.ndarray, types: np.ndarray) -> list[np.ndarray]:
        """The tokens' states in each of the pooled layers, as rows by steps by width."""

    def tokenise(self, texts: Sequence[Texts]) -> list[Tokenised]:
        prefix, rows = self.settings.prefix, []
        inputs = [prefix + text if first is None else (prefix + first, text) for first, text in texts]
        for encoded in self.tokenizer.encode_batch_fast(inputs):
            # A SentencePiece vocabulary still finds "</s>" in a text.
            tokens = zip(encoded.ids, encoded.special_tokens_mask, strict=True)
            ids = [self._unknown if token in self._special and not is_added else token for token, is_added in tokens]
            types = encoded.type_ids if self.settings.has_types else None
            rows.append(Tokenised(ids, types, len(ids) >= self.settings.max_length))
        return rows

    def count_cut(self, texts: Sequence[Texts]) -> int:
        return sum(row.is_cut for row in self.tokenise(texts))

    def embed(self, texts: Sequence[Texts], with_layers: bool = False) -> Vectors:
        """Each text's embedding and, if asked, its pooled layers."""
        distinct = list(dict.fromkeys(texts))
        rows = self.tokenise(distinct)
        batches = list(by_length([len(row.ids) for row in rows], _BATCH_TOKENS, padded=True))
        found = self.of_batches([[rows[i] for i in batch] for batch in batches], with_layers)
        place_of = {distinct[i]: place for place, i in enumerate(np.concatenate(batches))}
        places = [place_of[text] for text in texts]
        return {name: np.concatenate([vectors[name] for vectors in found])[places] for name in found[0]}

    def of_batches(self, batches: list[list[Tokenised]], with_layers: bool) -> list[Vectors]:
        return [self.of_batch(batch, with_layers) for batch in batches]

    def of_batch(self, rows: list[Tokenised], with_layers: bool) -> Vectors:
        lengths = [len(row.ids) for row in rows]
        ids, mask, types = np.zeros((3, len(rows), max(lengths)), np.int64)
        for number, (row, length) in enumerate(zip(rows, lengths, strict=True)):
            ids[number, :length], mask[number, :length], types[number, :length] = row.ids, 1, row.types or 0
        layers = self.states(ids, mask, types)
        pooled = [_pool(states, mask) for states in (layers if with_layers else layers[-1:])]

        embedding = pooled[-1][:, POOLINGS.index(self.settings.pooling)]
        for step in self.steps:
            embedding = FUNCTIONS[step](embedding) if isinstance(step, str) else step(embedding)
        if not with_layers:
            return {EMBEDDING: embedding}
        rounded = np.concatenate(pooled, 1).clip(-LARGEST_HALF, LARGEST_HALF).astype(np.float16)  # as in training
        return {EMBEDDING: embedding, LAYERS: rounded}


def _pool(states: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Each row in each of the POOLINGS, as rows by 3 by width."""
    is_token = mask[:, :, None] > 0
    mean = (states * is_token).sum(1) / is_token.sum(1, dtype=np.float32)
    return np.stack([mean, states[:, 0], np.where(is_token, states, -np.inf).max(1)], 1)
