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

    def loss(self, scores: torch.Tensor, labels: torch.Tensor, smoothing: float = 0.0) -> torch.Tensor:
        """Each row's training loss."""
        return torch.nn.functional.cross_entropy(scores, labels, reduction="none", label_smoothing=smoothing)
