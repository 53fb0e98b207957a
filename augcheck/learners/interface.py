"""What every learner takes and gives."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from augcheck.arms.arm import BASELINE
from augcheck.data.corpus import Corpus, Example

MODEL_KIND = "a classifier"  # the kind of a saved model's folder


@dataclass(frozen=True)
class TrainingRows:
    originals: list[Example]
    copies: list[Example] = field(default_factory=list)  # each has the source_index of one of the originals
    strategy: str = BASELINE
    validation: list[Example] = field(default_factory=list)  # only for a learner that stops early

    def copies_by_source(self) -> dict[int, list[Example]]:
        by_source: dict[int, list[Example]] = defaultdict(list)
        for copy in self.copies:
            by_source[copy.source_index].append(copy)
        return by_source

    def class_weights(self, classes: int) -> np.ndarray:
        """Weights under which every class counts equally. Copies do not change them, so no arm gains by balancing."""
        sizes = np.bincount([row.label for row in self.originals], minlength=classes)
        return len(self.originals) / np.count_nonzero(sizes) / np.maximum(sizes, 1)

    def weighted(self, classes: int) -> tuple[list[Example], np.ndarray]:
        """The distinct rows with their weights. A row and its copies have one row's weight between them."""
        by_source, by_class = self.copies_by_source(), self.class_weights(classes)
        rows, weights = [], []
        for original in self.originals:
            variants = Counter([original, *by_source[original.source_index]])
            for row, count in variants.items():
                rows.append(row)
                weights.append(count / variants.total() * by_class[row.label])
        return rows, np.array(weights)


@dataclass
class Fitted:
    logits: np.ndarray  # of the rows that were asked for
    save: Callable[[Path], None]  # valid until the learner's next fit
    facts: dict[str, Any] = field(default_factory=dict)  # what all_results.json records of the training


@dataclass(frozen=True)
class Context:
    """What a learner is told once, for any number of runs."""

    corpus: Corpus
    results_dir: Path  # it may keep a cache or trackers' logs under this
    log: Callable[[str], None]
    single_use: bool = False  # whether it will fit only once, and so may spare memory by not keeping its first weights


class Learner(Protocol):
    def begin_run(self, name: str, batches: Sequence[Sequence[Example]]) -> None:
        """Announce the texts of a run's folds, so that work which they share is done once.

        Arithmetic rounds differently in different batches. Each of `batches` is therefore worked on apart, and the
        original rows come out the same whichever copies are beside them.
        """

    def fit(self, rows: TrainingRows, seed: int, to_predict: Sequence[Example]) -> Fitted:
        """Train a new classifier on `rows` alone, and predict."""
