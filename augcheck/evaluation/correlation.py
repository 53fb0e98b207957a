"""Pearson's and Spearman's correlation, with intervals by Fisher's z."""

__lazy_modules__ = ["scipy.stats"]

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.stats import rankdata

from augcheck.evaluation.intervals import ALPHA


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def pearson(x: Sequence[float], y: Sequence[float], sample_size: int) -> Estimate:
    return _fisher(np.corrcoef(x, y)[0, 1], 1 / (sample_size - 3))


def spearman(x: Sequence[float], y: Sequence[float], sample_size: int) -> Estimate:
    # Rounded, or values that are equal but for floating-point error would get different ranks.
    rho = np.corrcoef(rankdata(np.round([x, y], 10), axis=1))[0, 1]
    return _fisher(rho, (1 + rho**2 / 2) / (sample_size - 3))


def _fisher(r: float, variance: float) -> Estimate:
    z = math.atanh(np.clip(r, -1 + 1e-12, 1 - 1e-12))
    margin = special.ndtri(1 - ALPHA / 2) * math.sqrt(variance)
    return Estimate(float(r), math.tanh(z - margin), math.tanh(z + margin))
