"""Which texts a person should look at, because they may belong to no class.

A text's trust is the classifier's confidence times the text's cosine to the nearest training row of the class that it
was given. A text that is spelt unlike the training rows, as gibberish and other scripts are, gets none.
"""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from augcheck.nn.encoding import Texts

_ROWS_AT_ONCE = 500
_TEMPERATURE = 2.0  # a softer confidence also tells how far a text is from every class
_ASSUMED_RUNS = 3  # that count as known in every text, so that one short word is no gibberish


def spellings(texts: Texts) -> set[int]:
    """A hash of each distinct run of three characters in the words of a text or a pair."""
    return set[int]().union(*(_runs(word) for text in texts if text for word in text.casefold().split()))


@lru_cache(2**15)
def _runs(word: str) -> list[int]:
    spaced = f" {word} "
    return [zlib.crc32(spaced[i : i + 3].encode(errors="replace")) for i in range(len(word))]


def _all_of(spelled: Iterable[set[int]]) -> np.ndarray:
    return np.array(sorted(set[int]().union(*spelled)), np.uint32)


def directions(embeddings: Sequence[np.ndarray], centre: np.ndarray) -> np.ndarray:
    """Several encoders' embeddings as vectors of length 1, whose product is the mean of the encoders' cosines."""
    centres = np.split(centre, np.cumsum([block.shape[1] for block in embeddings])[:-1])
    blocks = [block - own for block, own in zip(embeddings, centres, strict=True)]
    units = [block / (np.linalg.norm(block, axis=1, keepdims=True) + 1e-9) for block in blocks]
    return np.hstack(units, dtype=np.float32) / np.float32(np.sqrt(len(units)))


@dataclass(frozen=True)
class Review:
    """What a classifier keeps of its training rows, in order to know texts that are unlike them."""

    known: np.ndarray  # the rows' `spellings`, sorted
    has: np.ndarray  # rows by classes
    vectors: np.ndarray  # the rows' `directions`. It has no columns if the classifier has no frozen sentence encoder
    centre: np.ndarray  # the mean of their embeddings
    parts: list[int]  # the classifier's parts whose embeddings those are
    least_familiar: float = 0.0  # a text with less `familiarity` gets no trust
    threshold: float = 0.0  # a text with less trust needs review
    out_of_scope: Any = None  # the prediction for such a text, if it has one of its own

    @classmethod
    def of(cls, texts: Sequence[Texts], has: np.ndarray, embeddings: Sequence[np.ndarray], parts: list[int]) -> Review:
        centre = np.concatenate([np.empty(0, np.float32), *(block.mean(0) for block in embeddings)])
        vectors = directions(embeddings, centre) if parts else np.empty((len(texts), 0), np.float32)
        return cls(_all_of(map(spellings, texts)), has, vectors, centre, parts)

    def with_only(self, rows: list[int], spelled: Sequence[set[int]]) -> Review:
        """As if it had only these of its rows. `spelled` has the `spellings` of all."""
        known = _all_of(spelled[row] for row in rows)
        return replace(self, known=known, has=self.has[rows], vectors=self.vectors[rows])

    def trust(
        self, texts: Sequence[Texts], scores: np.ndarray, embeddings: Sequence[np.ndarray], target: Any
    ) -> np.ndarray:
        """`embeddings` are the texts' own, for each of `parts`."""
        trust = target.confidence(scores / _TEMPERATURE) * (self.familiarity(texts) >= self.least_familiar)
        if self.parts:
            trust *= self._nearest(directions(embeddings, self.centre), target.indicators(target.decide(scores)))
        return trust

    def familiarity(self, texts: Sequence[Texts]) -> np.ndarray:
        """The share of each text's runs of three characters that the training rows have."""
        known, assumed = self._known_runs, _ASSUMED_RUNS
        return np.array([(len(runs & known) + assumed) / (len(runs) + assumed) for runs in map(spellings, texts)])

    @cached_property
    def _known_runs(self) -> set[int]:
        return set(self.known.tolist())

    def _nearest(self, vectors: np.ndarray, given: np.ndarray) -> np.ndarray:
        """A text that was given no tag is set against every row."""
        cosines = []
        for start in range(0, len(vectors), _ROWS_AT_ONCE):
            own = slice(start, start + _ROWS_AT_ONCE)
            shares_a_class = given[own].astype(np.float32) @ self.has.T > 0
            counts = shares_a_class | ~given[own].any(1, keepdims=True)
            cosines.append((vectors[own] @ self.vectors.T * counts).max(1, initial=0.0))
        return np.concatenate(cosines)

    def arrays(self) -> dict[str, np.ndarray]:
        return {"known": self.known, "has": self.has, "vectors": self.vectors, "centre": self.centre}

    def record(self) -> Mapping[str, Any]:
        return {
            "parts": self.parts,
            "least_familiar": self.least_familiar,
            "threshold": self.threshold,
            "out_of_scope": self.out_of_scope,
        }
