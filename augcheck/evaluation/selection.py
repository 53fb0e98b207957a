"""What the best of several candidates will really score, given that it was chosen for scoring best."""

from collections.abc import Sequence

import numpy as np

from augcheck.evaluation.samples import Sample

_DRAWS = 4_000


def covariance(samples: Sequence[Sample]) -> np.ndarray:
    """Of the samples' mean scores: over test rows where there are predictions, and otherwise over seeds."""
    effects = [[seed.effects for seed in sample.values() if seed.effects is not None] for sample in samples]
    if all(effects) and len({len(own[0]) for own in effects}) == 1:
        means = np.array([np.mean(own, axis=0) for own in effects])
        return means @ means.T
    scores = [[seed.f1 for seed in sample.values()] for sample in samples]
    return np.diag([np.var(own, ddof=1) / len(own) if len(own) > 1 else 0.0 for own in scores])


def score_after_choosing(candidates: Sequence[Sample]) -> float:
    """The winner's score without the luck that made it win.

    Adding noise to the scores and subtracting the same noise gives two independent readings of them (data fission).
    One picks a winner and the other scores it. A clear winner keeps its score; among equals the result is their mean.
    """
    means = np.array([np.mean([seed.f1 for seed in sample.values()]) for sample in candidates])
    half = np.random.default_rng(0).multivariate_normal(np.zeros(len(means)), covariance(candidates), _DRAWS // 2)
    noise = np.concatenate([half, -half])
    winners = (means + noise).argmax(1)
    luck = (means.max() - means + noise)[np.arange(_DRAWS), winners].mean()
    return float(means.max() - max(luck, 0))
