"""Intervals, bounds and correlations are right, and claim no more than the runs show."""

from dataclasses import replace

import numpy as np
import pytest
import simulation
from scipy import stats
from sklearn.metrics import f1_score

from augcheck.data.target import Target
from augcheck.evaluation.correlation import pearson, spearman
from augcheck.evaluation.intervals import differences, f1_interval
from augcheck.evaluation.samples import Observation
from augcheck.evaluation.scores import beats_guessing, influence, scores
from augcheck.evaluation.selection import score_after_choosing

THREE = Target(["a", "b", "c"])


def at_most_one_in_twenty(share, studies):
    return share <= 0.05 + 2 * (0.05 * 0.95 / studies) ** 0.5


@pytest.mark.parametrize(
    ("studies", "readings", "world"),
    [(200, [5], {}), (200, [5], {"noisy": 2}), (150, range(2, 21), {"arms": 4}), (300, range(2, 21), {"arms": 1})],
)
def test_without_an_effect_at_most_one_study_in_twenty_gets_a_verdict_or_a_false_bound(studies, readings, world):
    assert all(at_most_one_in_twenty(share, studies) for share in simulation.errors(studies, readings, **world))


def test_a_gain_of_three_points_is_mostly_found_with_five_seeds():
    assert simulation.power(200) > 0.7


def sample(values):
    return {seed: Observation(f1) for seed, f1 in enumerate(values)}


def test_one_arm_gets_the_paired_t_interval_at_the_level_of_its_reading():
    arm, baseline = [0.83, 0.80, 0.86, 0.84], [0.80, 0.79, 0.81, 0.82]
    (found,) = differences(sample(baseline), [sample([*arm, 0.1])], arms_tried=3)
    assert found.interval == pytest.approx(stats.ttest_rel(arm, baseline).confidence_interval(1 - 0.05 / 3 / 8))
    bound = stats.ttest_rel(arm, baseline, alternative="less").confidence_interval(1 - 0.05 / 8).high
    assert found.gain_at_most == pytest.approx(bound)


def test_an_interval_holds_only_possible_differences():
    assert differences(sample([0.6, 0.7]), [sample([0.9, 0.6])], 24)[0].interval == (-1, 1)


def test_two_seeds_that_move_in_step_prove_nothing():
    assert differences(sample([0.80, 0.84]), [sample([0.81, 0.85])], 1)[0].verdict == "unclear"


def test_a_noisy_arm_neither_borrows_the_others_calm_nor_widens_their_intervals():
    table = simulation.seed_scores(np.random.default_rng(0), 5)
    calm = simulation.read(table, 5)
    table[1] = [0.9, 0.9, 0.9, 0.9, 0.5]
    noisy, other, *_ = simulation.read(table, 5)
    assert noisy.verdict == "unclear" and np.ptp(noisy.interval) > 0.5
    assert np.ptp(other.interval) == pytest.approx(np.ptp(calm[1].interval), rel=0.1)


def observed(labels, predicted, groups=None, folds=5):
    groups = np.arange(len(labels)) if groups is None else groups
    return {
        1: simulation.run_of(labels, predicted, groups=groups, folds=groups % folds, is_fine_tuned=True).observation
    }


def two_classifiers(rows, mended):
    labels = np.arange(rows) % 2
    baseline = np.where(np.arange(rows) < rows // 4, 1 - labels, labels)
    return labels, baseline, np.where(np.arange(rows) < mended, labels, baseline)


def test_one_pass_over_the_folds_can_give_a_verdict_and_one_split_cannot():
    labels, baseline, arm = two_classifiers(400, 40)
    assert differences(observed(labels, baseline), [observed(labels, arm)], 24)[0].verdict == "helps"
    assert differences(observed(labels, baseline, folds=1), [observed(labels, arm, folds=1)], 1)[0].interval is None


def test_on_one_split_three_seeds_of_the_baseline_give_an_interval_to_an_arm_with_one():
    labels, baseline, arm = two_classifiers(400, 80)

    def margin(baselines, **facts):
        runs = [
            simulation.run_of(labels, own, folds=labels * 0, is_fine_tuned=True, **facts) for own in (arm, *baselines)
        ]
        of_arm, *of_baseline = (run.observation for run in runs)
        (found,) = differences(dict(enumerate(of_baseline, 1)), [{1: of_arm}], 1)
        return found.interval and found.delta - found.interval[0]

    assert margin([baseline] * 2) is None and margin([baseline] * 3, stops_early=True) is None
    # The arm wins by as many rows as the baseline's seeds differ by, once they are unsteady.
    assert margin([baseline] * 3) < 0.2 < margin([baseline, arm, baseline])


@pytest.mark.parametrize("world", [{"shift": 0.06}, {"shift": 0.15, "arms": 1}, {"shift_of_arms": 0.06, "arms": 1}])
def test_one_seed_on_one_split_seldom_errs(world):
    assert all(at_most_one_in_twenty(share, 150) for share in simulation.one_seed_errors(150, **world))


def test_copies_of_a_test_row_count_once():
    labels, baseline, arm = two_classifiers(100, 5)
    (once,) = differences(observed(labels, baseline), [observed(labels, arm)], 1)
    labels, baseline, arm, groups = (np.repeat(array, 10) for array in (labels, baseline, arm, np.arange(100)))
    (tenfold,) = differences(observed(labels, baseline, groups), [observed(labels, arm, groups)], 1)
    assert tenfold.interval == pytest.approx(once.interval) and tenfold.verdict == "unclear"
    assert differences(observed(labels, baseline), [observed(labels, arm)], 1)[0].verdict == "helps"


def test_agreeing_on_a_few_rows_does_not_rule_out_every_gain():
    labels, baseline, _ = two_classifiers(100, 0)
    (found,) = differences(observed(labels, baseline), [observed(labels, baseline)], 1)
    assert found.delta == 0 and 0.02 < found.gain_at_most < 0.03


def test_the_bound_allows_for_a_rare_class_that_the_baseline_never_finds():
    assert simulation.rare_class_errors(200) <= 0.05


def test_a_few_large_groups_can_decide_if_their_rows_err_apart():
    rng, labels = np.random.default_rng(0), np.arange(6000) % 2
    baseline = np.where(rng.random(6000) < 0.85, labels, 1 - labels)
    arm, groups = np.where(rng.random(6000) < 0.01, 1 - baseline, baseline), np.arange(6000) // 200
    (found,) = differences(observed(labels, baseline, groups), [observed(labels, arm, groups)], 1)
    assert found.gain_at_most < 0.005


def test_two_seeds_that_disagree_by_three_points_get_an_interval_of_about_that_size():
    rng, labels = np.random.default_rng(0), np.arange(400) % 2
    baseline = np.where(rng.random(400) < 0.8, labels, 1 - labels)
    seeds = {1: np.where(np.arange(400) < 40, labels, baseline), 2: np.where(np.arange(400) < 6, 1 - labels, baseline)}
    arm = {seed: observed(labels, predicted, folds=1)[1] for seed, predicted in seeds.items()}
    (found,) = differences(dict.fromkeys(seeds, observed(labels, baseline, folds=1)[1]), [arm], 12)
    assert found.verdict == "unclear" and found.gain_at_most < 0.1


def test_more_rows_never_give_a_vaguer_answer_though_only_one_fold_is_tested():
    def bound(rows, folds):
        rng, labels = np.random.default_rng(0), np.arange(rows) % 2
        baseline = np.where(rng.random(rows) < 0.85, labels, 1 - labels)
        runs = [
            simulation.run_of(labels, predicted, folds=np.arange(rows) % folds).observation
            for predicted in (baseline, np.where(rng.random(rows) < 0.03, rng.integers(2, size=rows), baseline))
        ]
        found = differences({1: runs[0]}, [{1: runs[1]}], 12)[0]
        return found.gain_at_most - found.delta

    assert bound(10_000, 1) < bound(2_000, 2) < bound(500, 5)


def test_the_interval_of_an_f1_covers_the_true_one():
    rng, labels = np.random.default_rng(0), np.repeat(range(3), [200, 90, 10])

    def guessed(labels):
        return observed(labels, np.where(rng.random(len(labels)) < 0.75, labels, rng.choice(labels, len(labels))))

    truth = guessed(np.repeat(labels, 200))[1].f1
    intervals = [f1_interval(guessed(labels)) for _ in range(200)]
    assert np.mean([low <= truth <= high for low, high in intervals]) >= 0.92


@pytest.mark.parametrize("positive", [None, 1])
def test_f1_is_scikit_learns_and_its_variance_agrees_with_a_bootstrap(positive):
    rng = np.random.default_rng(0)
    labels = rng.choice(3, 600, p=[0.6, 0.3, 0.1])
    predicted = np.where(rng.random(600) < 0.7, labels, rng.integers(3, size=600))
    expected = f1_score(labels, predicted, labels=[positive] if positive else None, average="macro")
    target = replace(THREE, positive=positive)
    assert scores(target, labels, predicted)["f1"] == pytest.approx(expected)
    resampled = [scores(target, labels[rows], predicted[rows])["f1"] for rows in rng.integers(600, size=(600, 600))]
    effects = influence(target.scored(target.counts(labels, predicted))).mean(1)
    assert np.square(effects).sum() ** 0.5 == pytest.approx(np.std(resampled), rel=0.1)


def test_macro_f1_averages_the_classes_of_the_split():
    assert scores(THREE, np.array([0, 0, 1, 1]), np.array([0, 2, 1, 1]))["f1"] == pytest.approx((2 / 3 + 1) / 2)


def test_a_guesser_is_told_from_a_classifier_even_among_unequal_classes():
    rng, rows = np.random.default_rng(0), np.arange(300)
    labels = rng.choice(3, 300, p=[0.8, 0.15, 0.05])
    assert np.mean([beats_guessing(THREE.counts(labels, rng.permutation(labels)), rows) for _ in range(300)]) < 0.03
    assert not beats_guessing(THREE.counts(labels, np.zeros(300, int)), rows)
    assert beats_guessing(THREE.counts(labels, np.where(rng.random(300) < 0.6, labels, 0)), rows)


def test_the_winner_among_equals_is_not_flattered_and_a_clear_winner_keeps_its_score():
    rng, labels, best, claimed = np.random.default_rng(0), np.arange(300) % 2, [], []
    for _ in range(100):
        equals = [observed(labels, np.where(rng.random(300) < 0.8, labels, 1 - labels)) for _ in range(8)]
        best.append(max(candidate[1].f1 for candidate in equals))
        claimed.append(score_after_choosing(equals))
    assert np.mean(best) > 0.825 and np.mean(claimed) == pytest.approx(0.8, abs=0.004)
    clear = observed(labels, np.where(rng.random(300) < 0.97, labels, 1 - labels))
    assert score_after_choosing([*equals, clear]) == clear[1].f1
    assert [score_after_choosing([alone]) for alone in equals] == [alone[1].f1 for alone in equals]


def test_correlations_agree_with_scipy():
    x, y = [20, 40, 50, 70, 90], [-0.03, -0.01, 0.02, 0.0, 0.04]
    expected = stats.pearsonr(x, y)
    assert pearson(x, y, 5) == pytest.approx((expected.statistic, *expected.confidence_interval()))
    assert spearman(x, y, 5).value == pytest.approx(stats.spearmanr(x, y).statistic)
