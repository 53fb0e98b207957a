"""What a classifier predicts. Everything that depends on the kind of label is here."""

__lazy_modules__ = ["torch"]

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch

type Label = Any  # an index into `Target.names` or, for `Tags`, a sorted tuple of them
type Labels = Sequence[Label] | np.ndarray  # an array is in the form that `Target.array` gives


class Counts(NamedTuple):
    """What each row adds to each class's F1, as rows by classes."""

    true: np.ndarray  # the row has the class, and was given it
    false: np.ndarray  # it was given the class wrongly
    missed: np.ndarray  # it has the class, and was not given it

    @classmethod
    def of(cls, has: np.ndarray, given: np.ndarray) -> Counts:
        return cls(has & given, given & ~has, has & ~given)

    @property
    def sizes(self) -> np.ndarray:
        """How many rows have each class."""
        return (self.true + self.missed).sum(0)

    @property
    def is_right(self) -> np.ndarray:
        """Whether each row was given exactly its label."""
        return ~(self.false + self.missed).any(1)

    def of_classes(self, chosen: np.ndarray | list[int]) -> Counts:
        return Counts(*(counts[:, chosen] for counts in self))

    def of_present_classes(self) -> Counts:
        return self.of_classes(self.sizes > 0)

    def pooled(self) -> Counts:
        """All classes counted as one, whose F1 is the micro-F1."""
        return Counts(*(counts.sum(1, keepdims=True) for counts in self))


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
    positive: int | None = None  # the class whose F1 is the score

    is_multi_label: ClassVar[bool] = False

    @staticmethod
    def from_record(record: Mapping[str, Any]) -> Target:
        kind = Tags if record.get("multi_label") else Target
        return kind(record["labels"], record.get("values", []), positive=record.get("positive"))

    def record(self) -> dict[str, Any]:
        """What a manifest keeps of it."""
        kept = {"labels": self.names, "values": self.values, "positive": self.positive}
        return kept | {"multi_label": self.is_multi_label}

    def __len__(self) -> int:
        return len(self.names)

    @property
    def metric(self) -> str:
        """The name of the score."""
        return "macro-F1" if self.positive is None else "positive-class F1"

    def classes(self, label: Label) -> tuple[int, ...]:
        """The classes that a row with this label has."""
        return (label,)

    def label(self, classes: Sequence[Any]) -> Label:
        """The reverse of `classes`."""
        return classes[0]

    def name(self, label: Label) -> str:
        return self.names[label]

    def value(self, label: Label) -> Any:
        return (self.values or self.names)[label]

    def stored(self, label: Label) -> Any:
        """The label as its source stores it, which augmented sets follow."""
        return label if self.is_class_label else self.value(label)

    def array(self, labels: Labels) -> np.ndarray:
        """The labels in the form that `decide` gives."""
        return np.asarray(labels, np.int16)

    def labels(self, array: np.ndarray) -> list[Label]:
        """The reverse of `array`."""
        return array.tolist()

    def indicators(self, labels: Labels) -> np.ndarray:
        """Whether each row has each class."""
        return np.asarray(labels, int)[:, None] == np.arange(len(self))

    def decide(self, scores: np.ndarray) -> np.ndarray:
        """The label of each row of a classifier's scores."""
        return scores.argmax(1)

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        odds = np.exp(scores - scores.max(1, keepdims=True))
        return odds / odds.sum(1, keepdims=True)

    def confidence(self, scores: np.ndarray) -> np.ndarray:
        """The probability that the label which `decide` gives is exactly right."""
        return np.exp(-self.log_loss(scores.astype(np.float64), self.indicators(self.decide(scores))))

    def margins(self, scores: np.ndarray) -> np.ndarray:
        """How far each row's probabilities are from giving another label."""
        second, first = np.sort(self.probabilities(scores), axis=1)[:, -2:].T
        return first - second

    def counts(self, labels: Labels, predicted: Labels) -> Counts:
        return Counts.of(self.indicators(labels), self.indicators(predicted))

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

    def chance_by_a_slip(self, scores: np.ndarray, has: np.ndarray) -> np.ndarray:
        """The probability of each row's label, if it is another than the right one, picked at random."""
        return (1 - np.exp(-self.log_loss(scores, has))) / (len(self) - 1)

    def class_weights(self, labels: Sequence[Label]) -> np.ndarray:
        """Weights under which every class that has a row counts equally, and the mean row counts once."""
        sizes = np.bincount(labels, minlength=len(self))
        return len(labels) / np.count_nonzero(sizes) / np.maximum(sizes, 1)

    def row_weights(self, labels: Sequence[Label], class_weights: np.ndarray) -> np.ndarray:
        return class_weights[list(labels)]

    def tensor(self, labels: Sequence[Label]) -> torch.Tensor:
        """The labels as `loss` takes them."""
        return torch.tensor(labels)

    def loss(
        self, scores: torch.Tensor, labels: torch.Tensor, smoothing: float = 0.0, class_weights: Any = None
    ) -> torch.Tensor:
        """Each row's training loss."""
        losses = torch.nn.functional.cross_entropy(scores, labels, reduction="none", label_smoothing=smoothing)
        return losses if class_weights is None else losses * class_weights[labels]

    def likeness(self, labels: torch.Tensor) -> torch.Tensor:
        """For every two rows, how alike their labels are, from 0 to 1."""
        return (labels[:, None] == labels).float()

    def guesser(self, labels: Sequence[Label]) -> Guesser:
        shares = np.unique(labels, return_counts=True)[1] / len(labels)
        return Guesser(1 / len(shares), float(-shares @ np.log(shares)))


@dataclass(frozen=True)
class Tags(Target):
    """Any number of labels a row, none included. Each class has a probability of its own."""

    is_multi_label: ClassVar[bool] = True
    # A tag is given from this probability. The best cut for an F1 is half of that F1 (Lipton et al., 2014).
    cutoff: ClassVar[float] = 1 / 3

    @property
    def metric(self) -> str:
        return "micro-F1"

    def classes(self, label: Label) -> tuple[int, ...]:
        return tuple(label)

    def label(self, classes: Sequence[Any]) -> Label:
        return tuple(sorted(set(classes)))

    def name(self, label: Label) -> str:
        return ", ".join(self.names[tag] for tag in label)

    def value(self, label: Label) -> Any:
        return [(self.values or self.names)[tag] for tag in label]

    def stored(self, label: Label) -> Any:
        return list(label) if self.is_class_label else self.value(label)

    def array(self, labels: Labels) -> np.ndarray:
        return self.indicators(labels)

    def labels(self, array: np.ndarray) -> list[Label]:
        return [tuple(np.flatnonzero(row).tolist()) for row in array]

    def indicators(self, labels: Labels) -> np.ndarray:
        if isinstance(labels, np.ndarray):
            return labels.astype(bool)
        has = np.zeros((len(labels), len(self)), bool)
        for row, tags in enumerate(labels):
            has[row, list(tags)] = True
        return has

    def decide(self, scores: np.ndarray) -> np.ndarray:
        return scores > math.log(self.cutoff / (1 - self.cutoff))

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        return np.exp(-np.logaddexp(0, -scores))

    def margins(self, scores: np.ndarray) -> np.ndarray:
        return np.abs(self.probabilities(scores) - self.cutoff).min(1)

    def scored(self, counts: Counts) -> Counts:
        return counts.pooled()

    @property
    def chance(self) -> float:
        return 1 / (len(self) + 1)

    def log_loss(self, scores: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        return (np.logaddexp(0, scores) - wanted * scores).sum(1)

    def chance_by_a_slip(self, scores: np.ndarray, has: np.ndarray) -> np.ndarray:
        """A slip is one tag too many or, as often, one too few."""
        with_one_changed = np.exp(np.where(has, -scores, scores) - self.log_loss(scores, has)[:, None])
        tags = has.sum(1, keepdims=True)
        ways = np.where(has, len(self) - tags + 1, tags + 1)  # in which the right label could have slipped like that
        return (with_one_changed / ways).sum(1) / 2

    def class_weights(self, labels: Sequence[Label]) -> np.ndarray:
        """Micro-F1 counts every tag of every row once."""
        return np.ones(len(self))

    def row_weights(self, labels: Sequence[Label], class_weights: np.ndarray) -> np.ndarray:
        return np.ones(len(labels))

    def tensor(self, labels: Sequence[Label]) -> torch.Tensor:
        return torch.from_numpy(self.indicators(labels)).float()

    def loss(
        self, scores: torch.Tensor, labels: torch.Tensor, smoothing: float = 0.0, class_weights: Any = None
    ) -> torch.Tensor:
        wanted = labels * (1 - smoothing) + smoothing * self.chance
        return torch.nn.functional.binary_cross_entropy_with_logits(scores, wanted, reduction="none").sum(1)

    def likeness(self, labels: torch.Tensor) -> torch.Tensor:
        """The cosine of their sets of tags. Rows without any are alike."""
        with_none = torch.cat([labels, 1 - labels.amax(1, keepdim=True)], 1)
        units = torch.nn.functional.normalize(with_none)
        return units @ units.T

    def guesser(self, labels: Sequence[Label]) -> Guesser:
        """Its loss is the mean over the tags, as that of a model with its own head is."""
        shares = self.indicators(labels).mean(0).clip(1e-6, 1 - 1e-6)
        entropies = -shares * np.log(shares) - (1 - shares) * np.log1p(-shares)
        return Guesser(float(shares.mean()), float(entropies.mean()))
