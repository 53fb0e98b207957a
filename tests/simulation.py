"""Studies with a known truth. `python tests/simulation.py` prints the figures in docs/statistics.md."""

import zlib
from dataclasses import replace

import numpy as np

from augcheck.arms.arm import BASELINE_ARM, STRATEGIES, Arm
from augcheck.evaluation.evidence import Predictions, Run
from augcheck.evaluation.intervals import differences
from augcheck.evaluation.samples import Observation
from augcheck.evaluation.scores import scores
from augcheck.evaluation.verdicts import ask
from augcheck.study import scheduler
from augcheck.study.design import Design, Entrant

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


class World:
    """Three learners on 500 rows of two classes, in five folds.

    A row is right if its margin is above 0. The margin adds the row's difficulty, the learner's and the arm's luck
    with that row, which are the same in every seed, and one run's noise. An arm's luck does not change its true F1.
    """

    ROWS = 500

    def __init__(self, number, gains=None, skills=(0.5, 0.85, 0.85)):
        self.number, self.gains = number, gains or {}
        self.skills = dict(zip(["tfidf", "frozen:e", "tuned"], skills, strict=True))
        self.labels = np.arange(self.ROWS) % 2
        one_step = [arm for arm in ARMS if arm.strategy == "1-step"]
        entrants = [Entrant(model, model != "tuned", ARMS if model == "tuned" else one_step) for model in self.skills]
        self.design = Design({"t": ""}, [1.0], entrants, 5, [], None, 0.01)

    def _normal(self, *name):
        return np.random.default_rng([self.number, zlib.crc32(repr(name).encode())]).normal(size=self.ROWS)

    def run(self, key):
        margin = self.skills[key.model] + 0.85 * self._normal() + 0.48 * self._normal(key.model)
        margin += 0.1 * self._normal(key.model, key.arm) + 0.12 * self._normal(key.model, key.arm, key.seed)
        margin += 0.15 * self._normal(key.model, key.seed) + self.gains.get(key.arm.method, 0)
        predicted, rows = np.where(margin > 0, self.labels, 1 - self.labels), np.arange(self.ROWS)
        folds = np.random.default_rng(key.seed).permutation(rows) % 5
        predictions = Predictions(rows, self.labels, predicted, rows, folds, ["a", "b"], None)
        f1 = scores(self.labels, predicted, None)["f1"]
        return Run("t", key.model, key.fraction, key.arm, key.seed, f1, [], 400, predictions)

    def play(self, seeds=None):
        """Returns the question after each round, and every run's key in order."""
        design, results, questions = replace(self.design, seeds=seeds), {}, []
        for keys in scheduler.rounds(design, results):
            results |= {key: self.run(key) for key in keys}
            runs = [run for key, run in results.items() if key.fraction == 1]
            questions += ask(runs, len(design.tried()))
        return questions, list(results)


def race_errors(studies):
    """Without any effect, reading after every round: false verdicts, and bounds below the true gain of 0."""
    found = []
    for number in range(studies):
        questions, _ = World(number).play()
        has_verdict = any(arm.verdict != "unclear" for q in questions for c in q.comparisons for arm in c.arms)
        found.append((has_verdict, any((question.leader().gain_at_most or 0) < 0 for question in questions)))
    return np.mean(found, axis=0)


def race_against_grid(studies):
    """How often both recommend the same method, and the race's share of a five-seed grid's fine-tunes.

    In every second world one method gains about five points.
    """

    def outcome(world, seeds):
        questions, keys = world.play(seeds)
        winner = questions[-1].leader().winner()
        return (winner.arm if winner else BASELINE_ARM).method, sum(key.model == "tuned" for key in keys)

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
        "the race, read after every round": race_errors(200),
    }.items():
        print(f"{name}: a false verdict in {verdicts:.1%}, a false bound in {bounds:.1%}")
    print("The race agrees with the grid in {:.1%}, with {:.1%} of its fine-tunes".format(*race_against_grid(100)))
