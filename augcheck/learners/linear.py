"""Fitting linear heads: the whole of the cheap learners' training, and a fine-tuned model's first and last step."""

__lazy_modules__ = ["scipy", "sklearn.linear_model"]

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import linalg
from sklearn.linear_model import LogisticRegression, Ridge

from augcheck.data.target import Label, Target
from augcheck.learners.classifier import LinearHead

_ABSENT = -30.0  # the logit of a class that no training row has
_MOST_ROWS_FOR_GRAM = 2_500
_RIDGE_PENALTY = 1.0
# Ridge estimates a tag's probability, shrunk. This line makes a rough logit of it, which a blend then calibrates.
_TAG_SLOPE, _EVEN_ODDS = 10.0, 0.4

type Fit = Callable[[Any, Sequence[Label], np.ndarray, Target], LinearHead]


def fit_logistic(features: Any, labels: Sequence[Label], weights: np.ndarray, target: Target, c: float) -> LinearHead:
    """`features` may be sparse. `c` is the inverse of the penalty."""
    rows, columns = features.shape
    if columns <= 2 * rows or rows > _MOST_ROWS_FOR_GRAM:
        return fit_directly(features, labels, weights, target, c)
    # The solution is a sum of training rows, so it can be found in their span, which has far fewer dimensions.
    gram = features @ features.T
    gram = gram.toarray() if hasattr(gram, "toarray") else gram
    factor = linalg.cholesky(gram + 1e-6 * np.eye(rows), lower=True)
    small = fit_directly(factor, labels, weights, target, c)
    per_row = linalg.solve_triangular(factor, small.weight.T, lower=True, trans="T")
    return LinearHead((features.T @ per_row).T, small.bias)


def fit_directly(features: Any, labels: Sequence[Label], weights: np.ndarray, target: Target, c: float) -> LinearHead:
    if target.is_multi_label:  # one solve serves every tag, where each would need a regression of its own
        return fit_ridge(features, labels, weights, target)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")  # a few rows a class is what users have
        model = LogisticRegression(alpha=1 / c, max_iter=1_000, tol=1e-5).fit(features, labels, weights)
    classes, weight, bias = model.classes_, np.zeros((len(target), features.shape[1])), np.full(len(target), _ABSENT)
    if len(classes) == len(model.coef_):
        weight[classes], bias[classes] = model.coef_, model.intercept_
    else:  # for two classes scikit-learn gives one logit, the difference of our two
        weight[classes] = np.concatenate([-model.coef_, model.coef_]) / 2
        bias[classes] = np.concatenate([-model.intercept_, model.intercept_]) / 2
    return LinearHead(weight, bias)


def fit_ridge(features: Any, labels: Sequence[Label], weights: np.ndarray, target: Target) -> LinearHead:
    """Least squares on the classes' indicators. It suits many more features than rows, and takes one linear solve."""
    model = Ridge(_RIDGE_PENALTY, copy_X=False).fit(features, target.indicators(labels).astype(features.dtype), weights)
    head = LinearHead(model.coef_.reshape(len(target), -1), np.atleast_1d(model.intercept_))
    return head.times(_TAG_SLOPE, -_TAG_SLOPE * _EVEN_ODDS) if target.is_multi_label else head


def fit_on_embeddings(
    blocks: Sequence[np.ndarray],
    is_original: np.ndarray,
    labels: Sequence[Label],
    weights: np.ndarray,
    target: Target,
    fit: Fit | None = None,
) -> LinearHead:
    """A head for the blocks side by side. By default it is a logistic regression.

    For the fit, the original rows are centred and get a mean length of 1, to which each block adds equally. So one
    penalty suits every encoder.
    """
    scaled = np.hstack(blocks, dtype=np.float64 if fit is None else np.float32)
    mean = scaled[is_original].mean(0)
    spreads = [np.sqrt(block[is_original].var(0, dtype=np.float64).sum() * len(blocks)) + 1e-8 for block in blocks]
    spread = np.repeat(spreads, [block.shape[1] for block in blocks]).astype(scaled.dtype)
    scaled -= mean
    scaled /= spread
    # Many close classes need sharper boundaries than two broad ones.
    head = (
        fit(scaled, labels, weights, target) if fit else fit_logistic(scaled, labels, weights, target, len(target) / 2)
    )
    weight = head.weight / spread
    return LinearHead(weight, head.bias - weight @ mean)
