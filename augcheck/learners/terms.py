"""The TF-IDF features of a text: its words and its runs of characters, hashed.

It uses neither scikit-learn nor SciPy, since importing them takes longer than labelling thousands of texts.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import mmh3
import numpy as np
import regex
from safetensors.numpy import load_file, save_file

from augcheck.nn.encoding import Texts

TERMS = "terms"  # its one view of a text
VOCABULARY_FILE = "tfidf.safetensors"
_HASHED = 2**22  # terms are hashed into this many columns, so that a saved model needs no vocabulary
_WORD = regex.compile(r"\w+|[^\w\s]")


@dataclass(frozen=True)
class Entries:
    """A sparse matrix, as the places and values of its entries."""

    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    shape: tuple[int, int]

    def __matmul__(self, dense: np.ndarray) -> np.ndarray:
        sums = [np.bincount(self.rows, self.values * column[self.columns], self.shape[0]) for column in dense.T]
        return np.stack(sums, 1)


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


def _hashed(lists_of_terms: Iterable[list[str]]) -> tuple[np.ndarray, np.ndarray]:
    """Each term's column, as scikit-learn's FeatureHasher gives it, and the number of terms in each list."""
    hashes, sizes = list[int](), list[int]()
    for terms in lists_of_terms:
        hashes += map(mmh3.mmh3_32_sintdigest, map(str.encode, terms))
        sizes.append(len(terms))
    return np.abs(np.array(hashes, np.int64)) % _HASHED, np.array(sizes, np.int64)


def _occurrences(terms_by_row: Iterable[list[str]]) -> tuple[np.ndarray, np.ndarray]:
    """The row and the column of each term."""
    columns, sizes = _hashed(terms_by_row)
    return np.repeat(np.arange(len(sizes)), sizes), columns


def _occurrences_of_runs(texts: Sequence[Texts]) -> tuple[np.ndarray, np.ndarray]:
    """The same of the character runs. Each distinct word is cut up once."""
    words_by_row = [text.casefold().split() for _, text in texts]
    numbers: dict[str, int] = {}
    words = np.array([numbers.setdefault(word, len(numbers)) for own in words_by_row for word in own], np.int64)
    rows = np.repeat(np.arange(len(texts)), [len(own) for own in words_by_row])
    columns, sizes = _hashed(map(_character_runs, numbers))
    # How far each word's runs lie from where they go, once those of all words stand in the texts' order.
    shifts = np.cumsum(sizes)[words] - np.cumsum(sizes[words])
    places = np.repeat(shifts, sizes[words]) + np.arange(sizes[words].sum())
    return np.repeat(rows, sizes[words]), columns[places]


def count_terms(texts: Sequence[Texts]) -> Entries:
    """Each row's hashed terms: words in the first half of the columns, then character runs or a pair's overlap."""
    is_paired, width = texts[0][0] is not None, 2 * _HASHED
    rows, columns = _occurrences(map(_word_terms, texts))
    finer_rows, finer_columns = _occurrences(map(_overlap_terms, texts)) if is_paired else _occurrences_of_runs(texts)
    cells = np.concatenate([rows * width + columns, finer_rows * width + _HASHED + finer_columns])
    cells, counts = np.unique(cells, return_counts=True)
    return Entries(cells // width, cells % width, 1 + np.log(counts), (len(texts), width))


@dataclass(eq=False)
class Vocabulary:
    """The `Reader` of TF-IDF."""

    columns: np.ndarray  # the hashed terms that the training rows have, in order
    idf: np.ndarray

    @classmethod
    def load(cls, folder: Path) -> Vocabulary:
        arrays = load_file(folder / VOCABULARY_FILE)
        return cls(arrays["columns"], arrays["idf"])

    def save(self, folder: Path) -> None:
        folder.mkdir()
        save_file({"columns": self.columns, "idf": self.idf}, folder / VOCABULARY_FILE)

    def count_cut(self, texts: Sequence[Texts]) -> int:
        return 0

    def features(self, texts: Sequence[Texts], views: Collection[str] = ()) -> dict[str, Any]:
        return {TERMS: self.weighted(count_terms(texts))}

    def weighted(self, counts: Entries) -> Entries:
        """TF-IDF vectors, in which words and finer terms each have a length of 1."""
        places = np.searchsorted(self.columns, counts.columns).clip(max=len(self.columns) - 1)
        known = self.columns[places] == counts.columns
        rows, places = counts.rows[known], places[known]
        values = counts.values[known] * self.idf[places]
        halves = 2 * rows + (counts.columns[known] >= _HASHED)
        values /= np.sqrt(np.bincount(halves, values**2))[halves]
        return Entries(rows, places, values, (counts.shape[0], len(self.columns)))
