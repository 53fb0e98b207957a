"""TF-IDF over words and characters, under logistic regression. It needs no download and suits any language."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import batched

import numpy as np
from scipy import sparse

from augcheck.data.target import Target
from augcheck.learners.classifier import LinearClassifier, Part
from augcheck.learners.learner import TrainingRows, texts_of
from augcheck.learners.linear import fit_head
from augcheck.learners.terms import TERMS, Entries, Vocabulary, count_terms
from augcheck.nn.encoding import Texts

_C = 10.0
_ROWS_AT_ONCE = 2_000


def _matrix(entries: Entries) -> sparse.csr_matrix:
    return sparse.csr_matrix((entries.values, (entries.rows, entries.columns)), entries.shape)


def count_matrix(texts: Sequence[Texts]) -> sparse.csr_matrix:
    return sparse.vstack([_matrix(count_terms(part)) for part in batched(texts, _ROWS_AT_ONCE, strict=False)], "csr")


@dataclass(eq=False)
class _TrainedVocabulary(Vocabulary):
    """It looks up the counts that its learner has, and gives its features as SciPy's matrix."""

    count: Callable[[Sequence[Texts]], sparse.csr_matrix]

    def features(self, texts: Sequence[Texts], views: Collection[str] = ()) -> dict[str, sparse.csr_matrix]:
        counts = self.count(texts).tocoo()
        return {TERMS: _matrix(self.weighted(Entries(counts.row, counts.col, counts.data, counts.shape)))}


class TfidfLearner:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._row_of: dict[Texts, int] = {}

    def prepare(self, batches: Sequence[Sequence[Texts]]) -> None:
        distinct = list(dict.fromkeys(texts for batch in batches for texts in batch))
        self._row_of = {texts: number for number, texts in enumerate(distinct)}
        self._counts = count_matrix(distinct)

    def _count(self, texts: Sequence[Texts]) -> sparse.csr_matrix:
        if all(pair in self._row_of for pair in texts):
            return self._counts[[self._row_of[pair] for pair in texts]]
        return count_matrix(texts)

    def fit(self, rows: TrainingRows, seed: int = 0, name: str = "") -> LinearClassifier:
        weighted = rows.weighted(self._target)
        texts = texts_of(weighted.examples)
        columns, rows_with_term = np.unique(self._count(texts).indices, return_counts=True)
        vocabulary = _TrainedVocabulary(columns, 1 + np.log((1 + len(texts)) / (1 + rows_with_term)), self._count)
        features = vocabulary.features(texts)[TERMS]
        head = fit_head(features, weighted, self._target, _C)
        classifier = LinearClassifier(self._target, [Part(vocabulary, TERMS, head)])
        classifier.facts = {"hardware": "CPU", "precision": "fp64"}
        return classifier
