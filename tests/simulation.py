"""Studies with a known truth. `python tests/simulation.py` prints the figures in docs/statistics.md."""

import numpy as np

from augcheck.report.evidence import Run
from augcheck.report.verdicts import compare

ARMS = [("baseline", "none"), *((strategy, f"m{i}") for strategy in ("1-step", "2-step") for i in range(12))]


def independent(rng, seeds, gain=0.0, spread=1.0):
    """Noise of one point a run. The first arm has the gain, and its noise is `spread` times as large."""
    scores = 0.8 + rng.normal(0, 0.01, (len(ARMS), seeds))
    scores[1] = 0.8 + gain + (scores[1] - 0.8) * spread
    return [Run("t", "m", 1.0, *arm, seed, scores[i, seed]) for i, arm in enumerate(ARMS) for seed in range(seeds)]


def shared_test_set(rng, seeds, rows=400):
    """All arms are equally good, but each has its own luck with these test rows, the same in every seed."""
    labels = np.arange(rows) % 2
    margin = (
        1.2
        + rng.normal(0, 1, rows)
        + rng.normal(0, 0.8, (len(ARMS), 1, rows))
        + rng.normal(0, 0.2, (len(ARMS), seeds, rows))
    )
    predictions = np.where(margin > 0, labels, 1 - labels)
    f1 = 2 * (predictions & labels).sum(-1) / (predictions.sum(-1) + labels.sum())
    return [
        Run("t", "m", 1.0, *arm, seed, f1[i, seed], labels=labels, predictions=predictions[i, seed], positive=1)
        for i, arm in enumerate(ARMS)
        for seed in range(seeds)
    ]


def false_alarms(make, seeds, studies, **options):
    rng = np.random.default_rng(seeds)
    verdicts = ({arm.verdict for arm in compare(make(rng, seeds, **options))[0].arms} for _ in range(studies))
    return sum(found != {"unclear"} for found in verdicts) / studies


def power(seeds, gain, studies):
    rng = np.random.default_rng(seeds)
    found = (compare(independent(rng, seeds, gain))[0].arms for _ in range(studies))
    return sum(any((a.strategy, a.method, a.verdict) == (*ARMS[1], "helps") for a in arms) for arms in found) / studies


if __name__ == "__main__":
    for seeds in 3, 5, 10:
        alarms = [false_alarms(make, seeds, 2000) for make in (independent, shared_test_set)]
        print(seeds, "seeds: false alarms", alarms, "power", {gain: power(seeds, gain, 2000) for gain in (0.03, 0.06)})
