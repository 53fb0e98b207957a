"""Studies with a known truth. `python tests/simulation.py` prints the figures in docs/statistics.md."""

import zlib
from dataclasses import replace

import numpy as np
from scipy.stats import norm

from augcheck.arms.arm import BASELINE_ARM, STRATEGIES, Arm
from augcheck.data.target import Target
from augcheck.evaluation.decision import decide
from augcheck.evaluation.design import Design, LearnerDesign
from augcheck.evaluation.intervals import differences
from augcheck.evaluation.runs import Predictions, Run
from augcheck.evaluation.samples import Observation
from augcheck.evaluation.scores import scores
from augcheck.study import scheduler

METHODS = [f"m{number}" for number in range(12)]
ARMS = [Arm(strategy, method) for method in METHODS for strategy in STRATEGIES]


def seed_scores(rng, seeds, arms=24, gain=0.0, noisy=0):
    """A point of noise a run, baseline first. The first arm has the gain, and `noisy` arms four times the noise."""
    noise = rng.normal(0, 0.01, (arms + 1, seeds))
    noise[1 : 1 + noisy] *= 4
    noise[1] += gain
    return 0.8 + noise


def read(table, seeds):
    """Each arm's difference after the first so many seeds."""
    baseline, *arms = ({seed: Observation(f1) for seed, f1 in enumerate(row[:seeds])} for row in table)
    return differences(baseline, arms, len(arms))


def power(studies, seeds=5, gain=0.03):
    rng = np.random.default_rng(0)
    return np.mean([read(seed_scores(rng, seeds, gain=gain), seeds)[0].verdict == "helps" for _ in range(studies)])


def errors(studies, readings, **world):
    """Without any effect: how often some reading gives a verdict, and how often one bounds the gain below 0."""
    rng, found = np.random.default_rng(1), []
    for _ in range(studies):
        table = seed_scores(rng, max(readings), **world)
        looks = [read(table, seeds) for seeds in readings]
        has_verdict = any(difference.verdict != "unclear" for look in looks for difference in look)
        found.append((has_verdict, any(max(difference.gain_at_most for difference in look) < 0 for look in looks)))
    return np.mean(found, axis=0)


def run_of(labels, predicted, arm=BASELINE_ARM, model="m", seed=1, groups=None, folds=None, logits=None, **facts):
    """A run with these predictions, by default in five folds."""
    rows, target = np.arange(len(labels)), Target([f"c{label}" for label in range(max(*labels, *predicted) + 1)])
    groups = rows if groups is None else groups
    texts = [f"text {row}" for row in rows]
    folds = groups % 5 if folds is None else folds
    predictions = Predictions(target, rows, labels, predicted, groups, folds, logits, texts, list(rows + 2))
    return Run("t", model, 1.0, arm, seed, scores(target, labels, predicted)["f1"], [], 400, predictions, **facts)


class World:
    """Three learners on 500 rows of two classes, in five folds.

    A row is right if its margin is above 0. The margin adds the row's difficulty, the learner's and the arm's luck
    with that row, which are the same in every seed, and one run's noise. An arm's luck does not change its true F1.
    """

    ROWS = 500

    def __init__(self, number, gains=None, skills=(0.5, 0.85, 0.85), is_blend=False, min_gain=0.01):
        self.number, self.gains = number, gains or {}
        self.skills = dict(zip(["tfidf", "frozen:e", "tuned"], skills, strict=True))
        self.labels = np.arange(self.ROWS) % 2
        one_step = [arm for arm in ARMS if arm.strategy == "1-step"]
        learners = [LearnerDesign(model, False, one_step) for model in ("tfidf", "frozen:e")]
        learners.append(LearnerDesign("tuned", True, one_step if is_blend else ARMS))
        self.design = Design({"t": ""}, [1.0], learners, 5, seeds=None, min_gain=min_gain, is_blend=is_blend)

    def true_gain(self, model):
        """Of the best method. A margin has a deviation of 1."""
        return norm.cdf(self.skills[model] + max(self.gains.values(), default=0)) - norm.cdf(self.skills[model])

    def _normal(self, *name):
        return np.random.default_rng([self.number, zlib.crc32(repr(name).encode())]).normal(size=self.ROWS)

    def run(self, key):
        margin = self.skills[key.model] + 0.85 * self._normal() + 0.48 * self._normal(key.model)
        margin += 0.1 * self._normal(key.model, key.arm) + 0.12 * self._normal(key.model, key.arm, key.seed)
        margin += 0.15 * self._normal(key.model, key.seed) + self.gains.get(key.arm.method, 0)
        towards_one = margin * (2 * self.labels - 1)
        folds = np.random.default_rng(key.seed).permutation(self.ROWS) % 5
        run = run_of(
            self.labels,
            (towards_one > 0).astype(int),
            key.arm,
            key.model,
            key.seed,
            folds=folds,
            logits=np.stack([-towards_one, towards_one], 1),
            is_fine_tuned=key.model == "tuned",
            changed_share=1.0,
        )
        return replace(run, fraction=key.fraction)

    def play(self, seeds=None):
        """Returns the decision after each round, and every run's key in order."""
        design, results, decisions = replace(self.design, seeds=seeds), {}, []
        for keys in scheduler.rounds(design, results):
            results |= {key: self.run(key) for key in keys}
            decisions += scheduler.decisions(design, results)
        return decisions, list(results)


def race_errors(studies, **world):
    """Reading after every round: how often some arm gets a verdict, and how often the last bound is under the truth."""
    found = []
    for number in range(studies):
        own = World(number, **world)
        decisions, _ = own.play()
        has_verdict = any(arm.verdict != "unclear" for each in decisions for c in each.comparisons for arm in c.arms)
        last = decisions[-1]
        found.append((has_verdict, last.gain_at_most < (own.true_gain(last.leader.model) if own.gains else 0)))
    return np.mean(found, axis=0)


def rare_class_errors(studies, rare_rows=5):
    """How often the bound is under the gain of an arm that finds a fifth of a class which the baseline never finds."""
    rng, labels = np.random.default_rng(2), np.repeat(range(4), [60, 60, 60, rare_rows])

    def runs(labels):
        baseline = np.where((labels < 3) & (rng.random(len(labels)) < 0.95), labels, rng.integers(3, size=len(labels)))
        arm = np.where((labels == 3) & (rng.random(len(labels)) < 0.2), labels, baseline)
        return run_of(labels, baseline), run_of(labels, arm, ARMS[0])

    baseline, arm = runs(np.repeat(labels, 200))
    return np.mean([decide(runs(labels))[0].gain_at_most < arm.f1 - baseline.f1 for _ in range(studies)])


def one_seed_errors(studies, arms=12, shift=0.0, shift_of_arms=None, rows=1000):
    """As `errors`, for arms with one seed on one split beside three seeds of the baseline.

    Each run's margins have noise row by row, and one `shift` for all rows, which the rows' effects cannot show.
    """
    rng, labels, found = np.random.default_rng(3), np.arange(rows) % 2, []

    def observed(margins, deviation):
        is_right = margins + 0.15 * rng.normal(size=rows) + deviation * rng.normal() > 0
        return run_of(labels, np.where(is_right, labels, 1 - labels), folds=labels * 0, is_fine_tuned=True).observation

    for _ in range(studies):
        margins = 0.85 + rng.normal(size=rows)
        baseline = {seed: observed(margins, shift) for seed in (1, 2, 3)}
        look = differences(baseline, [{1: observed(margins, shift_of_arms or shift)} for _ in range(arms)], arms)
        found.append((any(own.verdict != "unclear" for own in look), max(own.gain_at_most for own in look) < 0))
    return np.mean(found, axis=0)


def race_against_grid(studies):
    """How often both recommend the same method, and the race's share of a five-seed grid's fine-tunes.

    In every second world one method gains about five points.
    """

    def outcome(world, seeds):
        decisions, keys = world.play(seeds)
        return decisions[-1].arm.method, sum(key.model == "tuned" for key in keys)

    found = []
    for number in range(studies):
        world = World(number, {"m3": 0.2} if number % 2 else {})
        (raced, race_runs), (full, grid_runs) = outcome(world, None), outcome(world, 5)
        found.append((raced == full, race_runs / grid_runs))
    return np.mean(found, axis=0)


if __name__ == "__main__":
    every_seed = range(2, 21)
    print(f"A gain of 3 points is found with five seeds: {power(2000):.1%}")
    for name, (verdicts, bounds) in {
        "24 arms, five seeds": errors(1000, [5]),
        "two of them four times as noisy": errors(1000, [5], noisy=2),
        "24 arms, read after every seed from 2 to 20": errors(300, every_seed),
        "one arm, read after every seed from 2 to 20": errors(2000, every_seed, arms=1),
        "12 arms with one seed on one split, in runs that shift": one_seed_errors(500, shift=0.06),
        "one such arm": one_seed_errors(2000, arms=1, shift=0.06),
        "one that shifts, beside a steady baseline": one_seed_errors(2000, arms=1, shift_of_arms=0.06),
        "the race, read after every round": race_errors(200),
        "the race of a blend": race_errors(200, is_blend=True),
    }.items():
        print(f"{name}: a false verdict in {verdicts:.1%}, a false bound in {bounds:.1%}")
    print(f"A gain of 3 points in the race: a false bound in {race_errors(200, gains={'m3': 0.11})[1]:.1%}")
    print(f"A gain on a class of five rows: a false bound in {rare_class_errors(1000):.1%}")
    print("The race agrees with the grid in {:.1%}, with {:.1%} of its fine-tunes".format(*race_against_grid(100)))
