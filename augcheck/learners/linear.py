"""Fitting linear heads: the whole of the cheap learners' training, and a fine-tuned model's first and last step."""

__lazy_modules__ = ["scipy", "sklearn.linear_model"]

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import linalg
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV

from augcheck.data.target import Target
from augcheck.learners.classifier import LinearHead
from augcheck.learners.learner import Weighted

_ABSENT = -30.0  # the logit of a class that no training row has
_MOST_ROWS_FOR_GRAM = 2_500
_RIDGE_PENALTY = 1.0
_TAG_PENALTIES, _ROWS_FOR_PENALTY = (0.03, 0.1, 0.3, 1.0, 3.0), 1_000
# Ridge estimates a tag's probability, shrunk. This line makes a rough logit of it, which a blend then calibrates.
_TAG_SLOPE, _EVEN_ODDS = 10.0, 0.4


def fit_head(features: Any, rows: Weighted, target: Target, c: float) -> LinearHead:
    """`features` may be sparse. `c` is the inverse of a logistic regression's penalty."""
    count, columns = features.shape
    if columns <= 2 * count or count > _MOST_ROWS_FOR_GRAM:
        return fit_directly(features, rows, target, c)
    # The solution is a sum of training rows, so it can be found in their span, which has far fewer dimensions.
    gram = features @ features.T
    gram = gram.toarray() if hasattr(gram, "toarray") else gram
    factor = linalg.cholesky(gram + 1e-6 * np.eye(count), lower=True)
    small = fit_directly(factor, rows, target, c)
    per_row = linalg.solve_triangular(factor, small.weight.T, lower=True, trans="T")
    return LinearHead((features.T @ per_row).T, small.bias)


def fit_directly(features: Any, rows: Weighted, target: Target, c: float) -> LinearHead:
    if target.is_multi_label:
        return _fit_tags(features, rows, target)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")  # a few rows a class is what users have
        model = LogisticRegression(alpha=1 / c, max_iter=1_000, tol=1e-5).fit(features, rows.labels, rows.weights)
    classes, weight, bias = model.classes_, np.zeros((len(target), features.shape[1])), np.full(len(target), _ABSENT)
    if len(classes) == len(model.coef_):
        weight[classes], bias[classes] = model.coef_, model.intercept_
    else:  # for two classes scikit-learn gives one logit, the difference of our two
        weight[classes] = np.concatenate([-model.coef_, model.coef_]) / 2
        bias[classes] = np.concatenate([-model.intercept_, model.intercept_]) / 2
    return LinearHead(weight, bias)


def _fit_tags(features: Any, rows: Weighted, target: Target) -> LinearHead:
    """One ridge regression serves every tag. Its penalty is chosen by leaving out each original row in turn."""
    originals = np.random.default_rng(0).permutation(np.flatnonzero(rows.is_original))[:_ROWS_FOR_PENALTY]
    has = target.indicators(rows.labels)[originals].astype(float)
    penalty = RidgeCV(_TAG_PENALTIES).fit(features[originals], has).alpha_
    return _fit_ridge(features, rows, target, penalty).times(_TAG_SLOPE, -_TAG_SLOPE * _EVEN_ODDS)


def _fit_ridge(features: Any, rows: Weighted, target: Target, penalty: float, may_change: bool = False) -> LinearHead:
    """Least squares on the classes' indicators. It suits many more features than rows, and takes one linear solve."""
    has = target.indicators(rows.labels).astype(features.dtype)
    model = Ridge(penalty, copy_X=not may_change).fit(features, has, rows.weights)
    return LinearHead(model.coef_.reshape(len(target), -1), np.atleast_1d(model.intercept_))


def fit_on_embeddings(blocks: Sequence[np.ndarray], rows: Weighted, target: Target, ridge: bool = False) -> LinearHead:
    """A head for the blocks side by side.

    For the fit, the original rows are centred and get a mean length of 1, to which each block adds equally. So one
    penalty suits every encoder.
    """
    ridge = ridge and not target.is_multi_label  # the head for tags is one already
    scaled = np.hstack(blocks, dtype=np.float32 if ridge else np.float64)
    mean = scaled[rows.is_original].mean(0)
    spreads = [np.sqrt(block[rows.is_original].var(0, dtype=np.float64).sum() * len(blocks)) + 1e-8 for block in blocks]
    spread = np.repeat(spreads, [block.shape[1] for block in blocks]).astype(scaled.dtype)
    scaled -= mean
    scaled /= spread
    if ridge:
        head = _fit_ridge(scaled, rows, target, _RIDGE_PENALTY, may_change=True)
    else:  # many close classes need sharper boundaries than two broad ones
        head = fit_head(scaled, rows, target, c=len(target) / 2)
    weight = head.weight / spread
    return LinearHead(weight, head.bias - weight @ mean)


def head_from_names(vectors: np.ndarray, names: np.ndarray, rows: Weighted, target: Target) -> LinearHead:
    """A head that points at each class's embedded name. The rows only centre and scale its logits."""
    weight = names / (np.linalg.norm(names, axis=1, keepdims=True) + 1e-12)
    weight = weight - weight.mean(0)
    logits = vectors @ weight.T
    mean = np.average(logits, axis=0, weights=rows.weights)
    head = LinearHead(weight, -mean).times(1 / ((logits - mean).std() + 1e-8))
    if not target.is_multi_label:
        return head
    with_tag = target.indicators(rows.labels).sum(0)
    return head.times(1, np.log((with_tag + 1) / (len(vectors) - with_tag + 1)))
