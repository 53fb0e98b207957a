"""TF-IDF over words and characters, under logistic regression. It needs no download and suits any language."""

__lazy_modules__ = ["sklearn.feature_extraction", "sklearn.preprocessing"]

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import regex
from safetensors.numpy import load_file, save_file
from scipy import sparse
from sklearn.feature_extraction import FeatureHasher
from sklearn.preprocessing import normalize

from augcheck.data.target import Target
from augcheck.learners.classifier import LinearClassifier, Part
from augcheck.learners.learner import TrainingRows, texts_of
from augcheck.learners.linear import fit_head
from augcheck.nn.encoding import Texts

TERMS = "terms"  # its one view of a text
VOCABULARY_FILE = "tfidf.safetensors"
_C = 10.0
_HASHED = 2**22  # terms are hashed into this many columns, so that a saved model needs no vocabulary
_WORD = regex.compile(r"\w+|[^\w\s]")


def _word_terms(texts: Texts) -> list[str]:
    """Words and pairs of words. In a pair of texts, what counts is which of the two has each."""
    terms = _words_and_bigrams(texts[1])
    if texts[0] is None:
        return terms
    first, second = set(_words_and_bigrams(texts[0])), set(terms)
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


def _overlap_terms(texts: Texts) -> list[str]:
    """How far the two texts of a pair overlap."""
    first, second = (set(_words_and_bigrams(text or "")) for text in texts)
    terms = []
    for side, own in ("first", first), ("second", second):
        tenths = 10 * len(first & second) // max(len(own), 1)
        terms += [f"{side} {'above' if tenths > step else 'up to'} {step}" for step in range(10)]
    return terms


def _hashed(terms_by_row: Iterable[list[str]]) -> sparse.csr_matrix:
    return FeatureHasher(_HASHED, input_type="string", alternate_sign=False).transform(terms_by_row)


def _count_character_runs(texts: Sequence[Texts]) -> sparse.csr_matrix:
    """Each distinct word is cut up once. A row's counts are the sum of its words'."""
    numbers: dict[str, int] = {}
    words: list[int] = []
    row_ends = [0]
    for _, text in texts:
        words += [numbers.setdefault(word, len(numbers)) for word in text.casefold().split()]
        row_ends.append(len(words))
    if not words:
        return sparse.csr_matrix((len(texts), _HASHED))
    words_by_row = sparse.csr_matrix((np.ones(len(words)), words, row_ends), (len(texts), len(numbers)))
    # The product leaves out the empty columns, since its time goes by their number.
    runs = _hashed(map(_character_runs, numbers))
    columns, places = np.unique(runs.indices, return_inverse=True)
    counts = (words_by_row @ sparse.csr_matrix((runs.data, places, runs.indptr))).sorted_indices()
    return sparse.csr_matrix((counts.data, columns[counts.indices], counts.indptr), (len(texts), _HASHED))


def count_terms(texts: Sequence[Texts]) -> sparse.csr_matrix:
    """Each row's hashed terms: words in the first half of the columns, then character runs or a pair's overlap."""
    is_paired = texts[0][0] is not None
    finer = _hashed(map(_overlap_terms, texts)) if is_paired else _count_character_runs(texts)
    counts = sparse.hstack([_hashed(map(_word_terms, texts)), finer], "csr")
    counts.data = 1 + np.log(counts.data)
    return counts


@dataclass(eq=False)
class Vocabulary:
    """The `Reader` of TF-IDF."""

    columns: np.ndarray  # the hashed terms that the training rows have, in order
    idf: np.ndarray
    count: Callable[[Sequence[Texts]], sparse.csr_matrix] = count_terms  # or a look-up of the same counts

    @classmethod
    def load(cls, folder: Path) -> Vocabulary:
        arrays = load_file(folder / VOCABULARY_FILE)
        return cls(arrays["columns"], arrays["idf"])

    def save(self, folder: Path) -> None:
        folder.mkdir()
        save_file({"columns": self.columns, "idf": self.idf}, folder / VOCABULARY_FILE)

    def count_cut(self, texts: Sequence[Texts]) -> int:
        return 0

    def features(self, texts: Sequence[Texts], views: Collection[str] = ()) -> dict[str, sparse.csr_matrix]:
        return {TERMS: self._weighted(self.count(texts))}

    def _weighted(self, counts: sparse.csr_matrix) -> sparse.csr_matrix:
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
    def __init__(self, target: Target) -> None:
        self._target = target
        self._row_of: dict[Texts, int] = {}

    def prepare(self, batches: Sequence[Sequence[Texts]]) -> None:
        distinct = list(dict.fromkeys(texts for batch in batches for texts in batch))
        self._row_of = {texts: number for number, texts in enumerate(distinct)}
        self._counts = count_terms(distinct)

    def _count(self, texts: Sequence[Texts]) -> sparse.csr_matrix:
        if all(pair in self._row_of for pair in texts):
            return self._counts[[self._row_of[pair] for pair in texts]]
        return count_terms(texts)

    def fit(self, rows: TrainingRows, seed: int = 0, name: str = "") -> LinearClassifier:
        weighted = rows.weighted(self._target)
        texts = texts_of(weighted.examples)
        columns, rows_with_term = np.unique(self._count(texts).indices, return_counts=True)
        vocabulary = Vocabulary(columns, 1 + np.log((1 + len(texts)) / (1 + rows_with_term)), self._count)
        features = vocabulary.features(texts)[TERMS]
        head = fit_head(features, weighted, self._target, _C)
        classifier = LinearClassifier(self._target, [Part(vocabulary, TERMS, head)])
        classifier.facts = {"hardware": "CPU", "precision": "fp64"}
        return classifier
