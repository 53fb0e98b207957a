"""TF-IDF over words and characters, under logistic regression. It needs no download and suits any language."""

__lazy_modules__ = ["sklearn.feature_extraction", "sklearn.preprocessing"]

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import regex
from safetensors.numpy import load_file, save_file
from scipy import sparse
from sklearn.feature_extraction import FeatureHasher
from sklearn.preprocessing import normalize

from augcheck.data.corpus import Example
from augcheck.learners.interface import Fitted, TrainingRows
from augcheck.learners.linear import LinearHead, fit_logistic

WEIGHTS_FILE = "tfidf.safetensors"
_C = 10.0
_HASHED = 2**22  # terms are hashed into this many columns, so that a saved model needs no vocabulary
_WORD = regex.compile(r"\w+|[^\w\s]")


def _word_terms(example: Example) -> list[str]:
    """Words and pairs of words. In a pair of texts, what counts is which of the two has each."""
    terms = _words_and_bigrams(example.text)
    if example.first is None:
        return terms
    first, second = set(_words_and_bigrams(example.first)), set(terms)
    sides = {"both": first & second, "first": first - second, "second": second - first}
    return [f"{side}\t{term}" for side, own in sides.items() for term in own]


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def _words_and_bigrams(text: str) -> list[str]:
    words = words_of(text)
    return words + [f"{a} {b}" for a, b in pairwise(words)]


def _character_runs(word: str) -> list[str]:
    """The runs of two to five characters, with a space before and after the word."""
    spaced = f" {word} "
    return [spaced[i : i + n] for n in range(2, 6) for i in range(len(spaced) - n + 1)]


def _overlap_terms(example: Example) -> list[str]:
    """How far the two texts of a pair overlap."""
    first, second = (set(_words_and_bigrams(text or "")) for text in (example.first, example.text))
    terms = []
    for side, own in ("first", first), ("second", second):
        tenths = 10 * len(first & second) // max(len(own), 1)
        terms += [f"{side} {'above' if tenths > step else 'up to'} {step}" for step in range(10)]
    return terms


def _hashed(terms_by_row: Iterable[list[str]]) -> sparse.csr_matrix:
    return FeatureHasher(_HASHED, input_type="string", alternate_sign=False).transform(terms_by_row)


def _count_character_runs(examples: Sequence[Example]) -> sparse.csr_matrix:
    """Each distinct word is cut up once. A row's counts are the sum of its words'."""
    numbers: dict[str, int] = {}
    words: list[int] = []
    row_ends = [0]
    for example in examples:
        words += [numbers.setdefault(word, len(numbers)) for word in example.text.casefold().split()]
        row_ends.append(len(words))
    if not words:
        return sparse.csr_matrix((len(examples), _HASHED))
    words_by_row = sparse.csr_matrix((np.ones(len(words)), words, row_ends), (len(examples), len(numbers)))
    return (words_by_row @ _hashed(map(_character_runs, numbers))).sorted_indices()


def count_terms(examples: Sequence[Example]) -> sparse.csr_matrix:
    """Each row's hashed terms: words in the first half of the columns, then character runs or a pair's overlap."""
    is_paired = examples[0].first is not None
    finer = _hashed(map(_overlap_terms, examples)) if is_paired else _count_character_runs(examples)
    counts = sparse.hstack([_hashed(map(_word_terms, examples)), finer], "csr")
    counts.data = 1 + np.log(counts.data)
    return counts


@dataclass(frozen=True)
class Vocabulary:
    columns: np.ndarray  # the hashed terms that the training rows have, in order
    idf: np.ndarray

    @classmethod
    def of(cls, counts: sparse.csr_matrix) -> Vocabulary:
        columns, rows_with_term = np.unique(counts.indices, return_counts=True)
        return cls(columns, 1 + np.log((1 + counts.shape[0]) / (1 + rows_with_term)))

    def __call__(self, counts: sparse.csr_matrix) -> sparse.csr_matrix:
        """TF-IDF vectors, in which words and finer terms each have a length of 1."""
        entries = counts.tocoo()
        places = np.searchsorted(self.columns, entries.col).clip(max=len(self.columns) - 1)
        known = self.columns[places] == entries.col
        values = entries.data[known] * self.idf[places[known]]
        shape = counts.shape[0], len(self.columns)
        vectors = sparse.csr_matrix((values, (entries.row[known], places[known])), shape)
        words = np.searchsorted(self.columns, _HASHED)
        return sparse.hstack([normalize(vectors[:, :words]), normalize(vectors[:, words:])], "csr")


class TfidfLearner:
    def __init__(self, classes: int) -> None:
        self._classes = classes

    def begin_run(self, name: str, batches: Sequence[Sequence[Example]]) -> None:
        distinct = {(row.first, row.text): row for batch in batches for row in batch}
        self._row_of = {texts: number for number, texts in enumerate(distinct)}
        self._counts = count_terms(list(distinct.values()))

    def _counts_of(self, examples: Sequence[Example]) -> sparse.csr_matrix:
        return self._counts[[self._row_of[row.first, row.text] for row in examples]]

    def fit(self, rows: TrainingRows, seed: int, to_predict: Sequence[Example]) -> Fitted:
        examples, weights = rows.weighted(self._classes)
        counts = self._counts_of(examples)
        vocabulary = Vocabulary.of(counts)
        head = fit_logistic(vocabulary(counts), [row.label for row in examples], weights, self._classes, _C)

        def save(folder: Path) -> None:
            arrays = {"columns": vocabulary.columns, "idf": vocabulary.idf, "weight": head.weight, "bias": head.bias}
            save_file({name: np.ascontiguousarray(array) for name, array in arrays.items()}, folder / WEIGHTS_FILE)

        logits = head(vocabulary(self._counts_of(to_predict))) if to_predict else np.empty((0, self._classes))
        return Fitted(logits, save, {"hardware": "CPU", "precision": "fp64"})


class SavedTfidf:
    def __init__(self, folder: Path) -> None:
        arrays = load_file(folder / WEIGHTS_FILE)
        self._vocabulary = Vocabulary(arrays["columns"], arrays["idf"])
        self._head = LinearHead(arrays["weight"], arrays["bias"])

    def __call__(self, examples: Sequence[Example]) -> np.ndarray:
        return self._head(self._vocabulary(count_terms(examples)))
