"""What every learner takes: rows, in the roles that an arm gives them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol, Self

import numpy as np

from augcheck.arms.added import NO_SOURCE
from augcheck.arms.arm import BASELINE
from augcheck.data.corpus import Corpus, Example
from augcheck.data.target import Label, Target
from augcheck.learners.classifier import Classifier, composed
from augcheck.nn.encoding import Texts

SAMPLED_ROWS = 3_000


def texts_of(rows: Iterable[Example]) -> list[Texts]:
    """What a learner reads of each row."""
    return composed((row.first, row.text) for row in rows)


def sample_of(rows: list[Example], target: Target) -> list[Example]:
    """All the rows or, of very many, a sample that has every class."""
    if len(rows) <= SAMPLED_ROWS:
        return rows
    drawn = np.random.default_rng(0).permutation(len(rows))[:SAMPLED_ROWS]
    of_each_class = {number: row for row in rows for number in target.classes(row.label)}.values()
    return list(dict.fromkeys([*(rows[i] for i in drawn), *of_each_class]))


class Weighted(NamedTuple):
    """Distinct rows, as a linear head is fitted to them."""

    examples: list[Example]
    weights: np.ndarray
    is_original: np.ndarray

    @property
    def labels(self) -> list[Label]:
        return [row.label for row in self.examples]


@dataclass(frozen=True)
class TrainingRows:
    originals: list[Example]
    copies: list[Example] = field(default_factory=list)  # each has the source_index of one of the originals
    new_rows: list[Example] = field(default_factory=list)  # added rows that are no copy of an original
    strategy: str = BASELINE
    validation: list[Example] = field(default_factory=list)  # only for a learner that stops early

    @classmethod
    def of(cls, originals: list[Example], added: Sequence[Example], strategy: str, validation: list[Example]) -> Self:
        copies = [row for row in added if row.source_index != NO_SOURCE]
        return cls(originals, copies, [row for row in added if row.source_index == NO_SOURCE], strategy, validation)

    @property
    def added(self) -> list[Example]:
        return self.copies + self.new_rows

    def copies_by_source(self) -> dict[int, list[Example]]:
        by_source: dict[int, list[Example]] = defaultdict(list)
        for copy in self.copies:
            by_source[copy.source_index].append(copy)
        return by_source

    def class_weights(self, target: Target) -> np.ndarray:
        """Weights under which every class counts equally. Copies do not change them, so no arm gains by balancing."""
        return target.class_weights([row.label for row in self.originals + self.new_rows])

    def weighted(self, target: Target) -> Weighted:
        """A row and its copies have one row's weight between them."""
        by_source = self.copies_by_source()
        rows, shares = list[Example](), list[float]()
        for original in self.originals:
            variants = Counter([original, *by_source[original.source_index]])
            rows += variants
            shares += [count / variants.total() for count in variants.values()]
        rows += self.new_rows
        shares += [1.0] * len(self.new_rows)
        weights = np.array(shares) * target.row_weights([row.label for row in rows], self.class_weights(target))
        originals = set(self.originals)
        return Weighted(rows, weights, np.array([row in originals for row in rows]))


@dataclass(frozen=True)
class Context:
    """What a learner is told once, for any number of runs."""

    corpus: Corpus
    results_dir: Path  # it may keep a cache or trackers' logs under this
    log: Callable[[str], None]
    single_use: bool = False  # whether it will fit only once, and so may spare memory by not keeping its first weights


class Learner(Protocol):
    def prepare(self, batches: Sequence[Sequence[Texts]]) -> None:
        """Announce the texts of a run's folds, originals first, so that work which the folds share is done once.

        Arithmetic rounds differently in different batches. Each of `batches` is therefore worked on apart, and the
        original rows come out the same whichever copies are beside them.
        """

    def fit(self, rows: TrainingRows, seed: int = 0, name: str = "") -> Classifier:
        """Train a new classifier on `rows` alone. `name` is what experiment trackers call it."""
