"""What a classifier predicts. Everything that depends on the kind of label is here."""

__lazy_modules__ = ["torch"]

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch

type Label = int  # an index into `Target.names`


class Counts(NamedTuple):
    """What each row adds to each class's F1, as rows by classes."""

    true: np.ndarray  # the row has the class, and was given it
    false: np.ndarray  # it was given the class wrongly
    missed: np.ndarray  # it has the class, and was not given it

    @property
    def sizes(self) -> np.ndarray:
        """How many rows have each class."""
        return (self.true + self.missed).sum(0)

    def of_classes(self, chosen: np.ndarray | list[int]) -> Counts:
        return Counts(*(counts[:, chosen] for counts in self))

    def of_present_classes(self) -> Counts:
        return self.of_classes(self.sizes > 0)


class Guesser(NamedTuple):
    """How well a classifier does that knows only how often each class occurs."""

    macro_f1: float
    loss: float


@dataclass(frozen=True)
class Target:
    """One label a row."""

    names: list[str]
    values: list[Any] = field(default_factory=list)  # each class as a prediction gives it. By default its name
    is_class_label: bool = False  # whether the source stores the classes' numbers, as a ClassLabel column does
    positive: int | None = None  # the class whose F1 is the score; None means macro-F1

    def __len__(self) -> int:
        return len(self.names)

    def classes(self, label: Label) -> tuple[int, ...]:
        """The classes that a row with this label has."""
        return (label,)

    def name(self, label: Label) -> str:
        return self.names[label]

    def value(self, label: Label) -> Any:
        return (self.values or self.names)[label]

    def stored(self, label: Label) -> Any:
        """The label as its source stores it, which augmented sets follow."""
        return label if self.is_class_label else self.value(label)

    def array(self, labels: Sequence[Label]) -> np.ndarray:
        """The labels in the form that `decide` gives."""
        return np.asarray(labels, np.int16)

    def indicators(self, labels: Sequence[Label] | np.ndarray) -> np.ndarray:
        """Whether each row has each class."""
        return np.asarray(labels, int)[:, None] == np.arange(len(self))

    def decide(self, scores: np.ndarray) -> np.ndarray:
        """The label of each row of a classifier's scores."""
        return scores.argmax(1)

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        odds = np.exp(scores - scores.max(1, keepdims=True))
        return odds / odds.sum(1, keepdims=True)

    def counts(self, labels: np.ndarray, predicted: np.ndarray) -> Counts:
        has, given = self.indicators(labels), self.indicators(predicted)
        return Counts(has & given, given & ~has, has & ~given)

    def scored(self, counts: Counts) -> Counts:
        """The counts of the classes whose mean F1 is the score."""
        return counts.of_present_classes() if self.positive is None else counts.of_classes([self.positive])

    @property
    def chance(self) -> float:
        """The probability of a class when nothing is known."""
        return 1 / len(self)

    def log_loss(self, scores: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """Each row's, given the probability that it should give to each class."""
        return np.logaddexp.reduce(scores, axis=1) - (wanted * scores).sum(1)

    def class_weights(self, labels: Sequence[Label]) -> np.ndarray:
        """Weights under which every class that has a row counts equally, and the mean row counts once."""
        sizes = np.bincount(labels, minlength=len(self))
        return len(labels) / np.count_nonzero(sizes) / np.maximum(sizes, 1)

    def row_weights(self, labels: Sequence[Label], class_weights: np.ndarray) -> np.ndarray:
        return class_weights[list(labels)]

    def choices(self, labels: Sequence[Label]) -> list[tuple[np.ndarray, np.ndarray]]:
        """The separate choices that a classifier makes: the classes of each, and each row's answer. Here it is one."""
        return [(np.unique(labels), np.asarray(labels))]

    def tensor(self, labels: Sequence[Label]) -> torch.Tensor:
        """The labels as `loss` takes them."""
        return torch.tensor(labels)

    def loss(
        self, scores: torch.Tensor, labels: torch.Tensor, smoothing: float = 0.0, class_weights: Any = None
    ) -> torch.Tensor:
        """Each row's training loss."""
        losses = torch.nn.functional.cross_entropy(scores, labels, reduction="none", label_smoothing=smoothing)
        return losses if class_weights is None else losses * class_weights[labels]

    def are_alike(self, labels: torch.Tensor) -> torch.Tensor:
        """For every two rows, whether they have the same label."""
        return labels[:, None] == labels

    def guesser(self, labels: Sequence[Label]) -> Guesser:
        shares = np.unique(labels, return_counts=True)[1] / len(labels)
        return Guesser(1 / len(shares), float(-shares @ np.log(shares)))
