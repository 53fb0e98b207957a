"""Substitution by neighbours in a word2vec or GloVe space."""

from collections.abc import Sequence
from pathlib import Path

import torch

from augcheck.arms.methods import english
from augcheck.arms.methods.vector_files import read_vectors
from augcheck.arms.spans import Edit, Editor, Row
from augcheck.arms.style import match_case, with_articles
from augcheck.io import resources
from augcheck.nn.hardware import detect

_SEARCHED = 30  # neighbours looked at
_KEPT = 5  # of which the nearest that fit are drawn from


class Neighbours:
    def __init__(self, path: Path) -> None:
        words, matrix = read_vectors(path)
        plain = [i for i, word in enumerate(words) if word.isalpha() and word == word.lower()]
        self._words = [words[i] for i in plain]
        self.index = {word: i for i, word in enumerate(self._words)}
        self._matrix = torch.nn.functional.normalize(torch.from_numpy(matrix[plain]), dim=1)
        self._rough = self._matrix.to(detect(use_cpu=True).dtype)
        self.of: dict[str, list[str]] = {}

    def search(self, words: set[str]) -> None:
        """One matrix product for all the words not met before."""
        new = sorted(words - self.of.keys())
        step = max(1, 2**23 // max(1, len(self._words)))
        for start in range(0, len(new), step):
            batch = new[start : start + step]
            for word, indices in zip(batch, self.nearest([self.index[word] for word in batch]).tolist(), strict=True):
                self.of[word] = self._fitting(word, [self._words[i] for i in indices])

    def nearest(self, rows: list[int]) -> torch.Tensor:
        """Half precision draws up a shortlist, and float32 orders it."""
        shortlist = (
            (self._rough[rows] @ self._rough.T).topk(min(_SEARCHED + 10, len(self._words)), sorted=False).indices
        )
        exact = (self._matrix[shortlist] @ self._matrix[rows, :, None])[..., 0]
        return shortlist.gather(1, exact.argsort(descending=True)[:, :_SEARCHED])

    @staticmethod
    def _fitting(word: str, nearest: list[str]) -> list[str]:
        """Other words that can stand in the same places, as far as the English dictionary knows them."""
        tags, kept = english.readings(word).keys(), []
        for other in nearest:
            own = english.readings(other).keys()
            # Without a tagger the word may be any of its readings, so the neighbour has to cover them all.
            if tags <= own and english.may_stand_in(other) and not english.related(word, other):
                kept.append(other)
            if len(kept) == _KEPT:
                break
        return kept


def substitution(rate: float, vectors: str | None) -> Editor:
    neighbours = Neighbours(Path(vectors or resources.nltk_package(resources.WORD2VEC) / "pruned.word2vec.txt"))
    english.readings("word")  # loads the dictionary

    def edit(rows: Sequence[Row]) -> list[list[Edit]]:
        known = (
            row.shuffled(w for w in row.words if w.text.lower() in neighbours.index and english.is_content(row, w))
            for row in rows
        )
        queues, wanted = list(known), [row.quota(rate, len(row.words)) for row in rows]
        edits: list[list[Edit]] = [[] for _ in rows]
        # In rounds, so that only drawn words are searched. One without a fitting neighbour makes way for the next.
        while drawn := [
            (i, queue.pop())
            for i, queue in enumerate(queues)
            for _ in range(min(len(queue), wanted[i] - len(edits[i])))
        ]:
            neighbours.search({word.text.lower() for _, word in drawn})
            for i, word in drawn:
                if options := neighbours.of[word.text.lower()]:
                    edits[i].append(Edit(word.start, word.end, match_case(rows[i].rng.choice(options), word.text)))
        return [with_articles(row.text, row_edits) for row, row_edits in zip(rows, edits, strict=True)]

    return edit
