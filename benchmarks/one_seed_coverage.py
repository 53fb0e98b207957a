"""Does the interval of an arm with one seed hold on real runs? It reads studies that ran many seeds on a test file.

Each trial takes one seed of every arm, three seeds of the baseline, and as many test rows as there are, drawn with
replacement. The truth is the arm's mean gain on all test rows over the other seeds. It has noise too, which counts
against the intervals.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from timing import header, row

from augcheck.evaluation.comparisons import sample
from augcheck.evaluation.decision import decide
from augcheck.evaluation.intervals import differences
from augcheck.evaluation.noise import BASELINE_SEEDS
from augcheck.evaluation.runs import Predictions
from augcheck.evaluation.scores import class_f1
from augcheck.io import store
from augcheck.runs.stored import read_run

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("studies", nargs="+", type=Path, help="Folders of studies with --seeds 10 or so.")
parser.add_argument("--trials", type=int, default=500, help="For each task.")


def on_rows(run, rows):
    """The run as if these had been its test rows, each on its own."""
    own, places = run.predictions, np.arange(len(rows))
    drawn = Predictions(own.target, places, own.labels[rows], own.predicted[rows], places, places * 0)
    return replace(run, predictions=drawn, f1=float(class_f1(own.target.scored(drawn.counts)).mean()))


def trial(comparison, rng):
    """For each arm: whether its interval misses the truth, whether its bound is under it, and the bound's margin."""
    baseline, results = comparison.baseline, comparison.arms
    seed, *others = rng.permutation(list(baseline)).tolist()
    rows = rng.integers(count := len(baseline[seed].predictions.labels), size=count)
    reference = sample({own: on_rows(baseline[own], rows) for own in [seed, *others][:BASELINE_SEEDS]})
    arms = [sample({seed: on_rows(result.runs[seed], rows)}) for result in results]
    for result, found in zip(results, differences(reference, arms, len(arms)), strict=True):
        truth = np.mean([result.runs[own].f1 - baseline[own].f1 for own in others])
        low, high = found.interval
        yield not low <= truth <= high, found.gain_at_most < truth, found.gain_at_most - found.delta


args = parser.parse_args()
header("task", "arms", "seeds", "some interval misses, %", "the worst arm's bound is too low, %", "margin, points")
for study in args.studies:
    runs = [read_run(folder).run for folder in store.children(study / "results/runs")]
    for comparison in (decision.leader for decision in decide(runs) if decision.leader.arms):
        rng = np.random.default_rng(0)
        misses, too_low, margins = 100 * np.array([list(trial(comparison, rng)) for _ in range(args.trials)]).T
        sizes = len(comparison.arms), len(comparison.baseline)
        row(comparison.task, *sizes, misses.max(0).mean(), too_low.mean(1).max(), margins.mean())
