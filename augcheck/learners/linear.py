"""Logistic regression: the whole of the two cheap learners' training, and the fine-tuned one's first head."""

__lazy_modules__ = ["sklearn.linear_model"]

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg
from sklearn.linear_model import LogisticRegression

_ABSENT = -30.0  # the logit of a class that no training row has
_MOST_ROWS_FOR_GRAM = 2_500


@dataclass(frozen=True)
class LinearHead:
    weight: np.ndarray  # classes by features
    bias: np.ndarray

    def __call__(self, features: Any) -> np.ndarray:
        return np.asarray(features @ self.weight.T + self.bias, np.float32)


def fit_logistic(features: Any, labels: Sequence[int], weights: np.ndarray, classes: int, c: float) -> LinearHead:
    """`features` may be sparse. `c` is the inverse of the penalty."""
    rows, columns = features.shape
    if columns <= 2 * rows or rows > _MOST_ROWS_FOR_GRAM:
        return fit_directly(features, labels, weights, classes, c)
    # The solution is a sum of training rows, so it can be found in their span, which has far fewer dimensions.
    gram = features @ features.T
    gram = gram.toarray() if hasattr(gram, "toarray") else gram
    factor = linalg.cholesky(gram + 1e-6 * np.eye(rows), lower=True)
    small = fit_directly(factor, labels, weights, classes, c)
    per_row = linalg.solve_triangular(factor, small.weight.T, lower=True, trans="T")
    return LinearHead((features.T @ per_row).T, small.bias)


def fit_directly(features: Any, labels: Sequence[int], weights: np.ndarray, classes: int, c: float) -> LinearHead:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")  # a few rows a class is what users have
        model = LogisticRegression(alpha=1 / c, max_iter=1_000, tol=1e-5).fit(features, labels, sample_weight=weights)
    weight, bias = np.zeros((classes, features.shape[1])), np.full(classes, _ABSENT)
    if len(model.classes_) == 2:  # scikit-learn then gives one logit, the difference of our two
        weight[model.classes_] = np.concatenate([-model.coef_, model.coef_]) / 2
        bias[model.classes_] = np.concatenate([-model.intercept_, model.intercept_]) / 2
    else:
        weight[model.classes_], bias[model.classes_] = model.coef_, model.intercept_
    return LinearHead(weight, bias)


@dataclass(frozen=True)
class Scaling:
    """Centres embeddings and gives them a mean length of 1, so that one penalty suits every encoder."""

    mean: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, features: np.ndarray, block_widths: Sequence[int]) -> Scaling:
        """Each block of columns is scaled apart, so that blocks count equally whatever their width."""
        variances = np.split(features.var(0, dtype=np.float64), np.cumsum(block_widths)[:-1])
        spreads = [np.sqrt(block.sum() * len(block_widths)) + 1e-8 for block in variances]
        return cls(features.mean(0, dtype=np.float64), np.repeat(spreads, block_widths))

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return (features - self.mean) / self.spread

    def absorbed_into(self, head: LinearHead) -> LinearHead:
        """The head that gives the same logits from features that are not scaled."""
        weight = head.weight / self.spread
        return LinearHead(weight, head.bias - weight @ self.mean)


def embedding_c(classes: int) -> float:
    """Many close classes need sharper boundaries than two broad ones. docs/protocol.md has the measurements."""
    return classes / 2
