"""Verdicts and correlations are right, and claim no more than the runs show."""

from dataclasses import replace

import numpy as np
import pytest
import simulation
from scipy import stats

from augcheck.finetune.metrics import scores
from augcheck.report.analysis import analyse
from augcheck.report.evidence import Evidence, Run, Strength
from augcheck.report.intervals import Difference, influence


@pytest.mark.parametrize("seeds", [3, 5, 10])
@pytest.mark.parametrize(("make", "studies"), [(simulation.independent, 1000), (simulation.shared_test_set, 200)])
def test_without_an_effect_at_most_one_study_in_twenty_gets_a_verdict(make, studies, seeds):
    assert simulation.false_alarms(make, seeds, studies) <= 0.05 + 2 * (0.05 * 0.95 / studies) ** 0.5


def test_one_erratic_arm_does_not_raise_false_alarms():
    assert simulation.false_alarms(simulation.independent, 5, 1000, spread=10) <= 0.064


def test_the_shared_test_set_would_fool_an_interval_over_seeds_alone():
    def without_predictions(rng, seeds):
        return [replace(run, predictions=None) for run in simulation.shared_test_set(rng, seeds)]

    assert simulation.false_alarms(without_predictions, 10, 30) > 0.5


def test_a_gain_of_six_points_is_found_with_five_seeds():
    assert simulation.power(5, 0.06, 1000) >= 0.8


def by_seed(values, **fields):
    return {
        seed: Run(
            **{"task": "t", "model": "m", "fraction": 1.0, "strategy": "1-step", "method": "a"} | fields,
            seed=seed,
            f1=f1,
        )
        for seed, f1 in enumerate(values)
    }


def test_the_interval_is_the_paired_t_interval_with_bonferroni():
    arm, baseline = [0.83, 0.80, 0.86, 0.84], [0.80, 0.79, 0.81, 0.82]
    expected = stats.ttest_rel(arm, baseline).confidence_interval(1 - 0.05 / 24)
    assert Difference.between(by_seed([*arm, 0.1]), by_seed(baseline), 24).interval == pytest.approx(expected)


def test_an_interval_holds_only_possible_differences():
    assert Difference.between(by_seed([0.9, 0.6]), by_seed([0.6, 0.7]), 24).interval == (-1, 1)


@pytest.mark.parametrize("positive", [None, 1])
def test_test_set_variance_agrees_with_a_bootstrap(positive):
    rng = np.random.default_rng(0)
    labels = rng.choice(3, 600, p=[0.6, 0.3, 0.1])
    predictions = np.where(rng.random(600) < 0.7, labels, rng.integers(3, size=600))
    resampled = [scores(labels[rows], predictions[rows], positive)["f1"] for rows in rng.integers(600, size=(600, 600))]
    run = by_seed([0], labels=labels, predictions=predictions, positive=positive)[0]
    assert np.square(influence(run)).sum() ** 0.5 == pytest.approx(np.std(resampled), rel=0.1)


NOISE = np.array([0.001, -0.002, 0.002, 0.0, -0.001])


def report_of(gains, seeds=5, fraction=0.1, strengths=(), more=()):
    runs = list(by_seed([0.7] * seeds, strategy="baseline", method="none", fraction=fraction).values())
    for method, gain in gains.items():
        runs += by_seed(
            0.7 + gain + np.roll(NOISE, len(runs) // seeds)[:seeds], method=method, fraction=fraction
        ).values()
    return analyse(Evidence(runs + list(more), list(strengths)))


@pytest.mark.parametrize(
    ("gains", "seeds", "words"),
    [
        ({"eda": 0.05, "copy": 0.0, "aeda": -0.05}, 5, ["Use eda (1-step).", "also beats copy", "These hurt: aeda"]),
        ({"eda": 0.051, "copy": 0.05}, 5, ["merely training longer may do as well"]),
        ({"eda": 0.0, "copy": 0.05}, 5, ["Train longer"]),
        ({"eda": 0.001}, 5, ["Do not augment", "Gains above 0.30 points are ruled out", "about 8 more seeds"]),
        ({"eda": 0.25}, 1, ["one seed cannot tell"]),
    ],
)
def test_advice(gains, seeds, words):
    (answer,) = report_of(gains, seeds).answers
    assert all(phrase in " ".join([answer.headline, *answer.details]) for phrase in words), answer


def test_the_best_gain_other_than_the_controls_is_set_beside_more_labels():
    answer = report_of(
        {"eda": 0.01, "copy": 0.02}, more=by_seed([0.78] * 5, strategy="baseline", method="none", fraction=0.5).values()
    ).answers[0]
    assert "from 10% to 50%, gives +8.00 points in 5 seeds; the best augmentation gave +1.00." in answer.details[-1]


def test_correlations_follow_the_papers_sign_and_leave_out_controls():
    gains, bleu = {"a": -0.03, "b": -0.01, "c": 0.02, "d": 0.0, "e": 0.04, "copy": -0.2}, [20, 40, 50, 70, 90, 100]
    strengths = [
        Strength("t", method, {"bleu": score, "sbert": 0.9}) for method, score in zip(gains, bleu, strict=True)
    ]
    found = {(c.fraction, c.metric): c for c in report_of(gains, strengths=strengths).correlations}
    expected = stats.pearsonr(bleu[:5], list(gains.values())[:5])
    assert found[0.1, "bleu"].pearson == pytest.approx((expected.statistic, *expected.confidence_interval()))
    assert found["all", "bleu"].spearman.value == pytest.approx(0.9)
    assert found["all", "sbert"].reason == "every method has the same strength"
    assert "needs 4 methods" in report_of(gains, strengths=strengths[:3]).correlations[0].reason
