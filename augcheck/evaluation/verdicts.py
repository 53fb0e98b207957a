"""Runs grouped into questions and comparisons, and the classifier that each question should end with.

A question is one task at one fraction. It has a comparison for each model: every arm against that model's baseline.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from augcheck.arms.arm import BASELINE_ARM, Arm
from augcheck.arms.registry import METHODS
from augcheck.evaluation import selection
from augcheck.evaluation.evidence import Run
from augcheck.evaluation.intervals import HELPS, UNCLEAR, Difference, differences
from augcheck.evaluation.samples import Sample
from augcheck.evaluation.scores import beats_guessing
from augcheck.learners.spec import FROZEN_PREFIX, TFIDF

DECISIVE = 0.03  # once no arm can gain more F1 than this, the answer is "do not augment"
_MOST_SEEDS_TO_DECIDE = 12
# A fine-tuned model is slower to train, and noisier to judge. It is recommended only if it is this much better.
_FINE_TUNING_MARGIN = 0.01
Runs = Mapping[int, Run]  # by seed


@dataclass
class ArmResult:
    arm: Arm
    runs: Runs
    difference: Difference | None  # None where no seed has a baseline
    over_control: Difference | None = None  # for an arm that helps, where the control ran

    @property
    def name(self) -> str:
        return self.arm.name

    @property
    def verdict(self) -> str:
        return self.difference.verdict if self.difference else UNCLEAR

    @property
    def gain_at_most(self) -> float | None:
        return self.difference.gain_at_most if self.difference else None


@dataclass
class Comparison:
    task: str
    model: str
    fraction: float
    baseline: Runs
    arms: list[ArmResult]
    failure: str  # how the baseline failed to learn, if it did; then no arm has a verdict or a bound

    @property
    def title(self) -> str:
        if self.fraction == 1:
            return f"{self.task}, {self.model}"
        return f"{self.task}, {self.model}, {percent(self.fraction)} of the training rows"

    @property
    def rows(self) -> int | None:
        return next((run.rows for run in self.baseline.values() if run.rows), None)

    @property
    def gain_at_most(self) -> float | None:
        """No method that has a bound gains more than this."""
        methods = [result for result in self.arms if not result.arm.is_control] or self.arms
        return max((bound for result in methods if (bound := result.gain_at_most) is not None), default=None)

    def paired(self) -> list[tuple[ArmResult, Difference]]:
        """Largest gain first."""
        found = [(result, result.difference) for result in self.arms if result.difference]
        return sorted(found, key=lambda pair: -pair[1].delta)

    def winner(self) -> ArmResult | None:
        """The arm to use with this model: rather one that also beats the control than one with a larger mean."""
        helping = [result for result, difference in self.paired() if difference.verdict == HELPS]
        beating = [result for result in helping if result.over_control and result.over_control.verdict == HELPS]
        return next(iter(beating or helping), None)

    def best_f1(self) -> float:
        """The baseline's F1, plus the winner's gain if there is one."""
        winner = self.winner()
        return mean_f1(self.baseline) + (winner.difference.delta if winner and winner.difference else 0.0)


@dataclass
class Question:
    task: str
    fraction: float
    comparisons: list[Comparison]

    @property
    def title(self) -> str:
        return self.task if self.fraction == 1 else f"{self.task}, {percent(self.fraction)} of the training rows"

    def leader(self) -> Comparison:
        """The comparison of the best model that learned or, failing that, of the best that has a baseline."""
        with_baseline = [comparison for comparison in self.comparisons if comparison.baseline]
        if not with_baseline:
            return self.comparisons[0]

        def standing(comparison: Comparison) -> tuple[bool, float]:
            is_cheap = comparison.model == TFIDF or comparison.model.startswith(FROZEN_PREFIX)
            return not comparison.failure, comparison.best_f1() - (0 if is_cheap else _FINE_TUNING_MARGIN)

        return max(with_baseline, key=standing)

    def honest_f1(self) -> float | None:
        """The leader's F1, less the luck that it had in being chosen."""
        leader = self.leader()
        if not leader.baseline:
            return None
        rivals = [comparison for comparison in self.comparisons if comparison.baseline]
        candidates = [sample(comparison.baseline) for comparison in rivals]
        if leader.winner():
            candidates += [sample(result.runs) for comparison in rivals for result in comparison.arms]
        return min(selection.score_after_choosing(candidates), leader.best_f1())


def decides(difference: Difference, threshold: float) -> bool:
    """Whether the arm is known to help, or known to gain no more than `threshold`."""
    bound = difference.gain_at_most
    return difference.verdict == HELPS or (bound is not None and bound <= threshold)


def seeds_to_decide(difference: Difference, threshold: float) -> int | None:
    """How many seeds in all would decide this arm if its mean and its noise stayed. None if it takes too many."""
    more = range(difference.seeds + 1, _MOST_SEEDS_TO_DECIDE + 1)
    return next((seeds for seeds in more if decides(difference.with_seeds(seeds), threshold)), None)


def percent(fraction: float) -> str:
    return f"{fraction * 100:g}%"


def sample(runs: Runs) -> Sample:
    return {seed: run.observation for seed, run in runs.items()}


def mean_f1(runs: Runs) -> float:
    return sum(run.f1 for run in runs.values()) / len(runs)


def method_order(method: str) -> tuple[int, str]:
    """The paper's order, then the others."""
    name = method.partition(" [")[0].partition("(")[0]
    return list(METHODS).index(name) if name in METHODS else len(METHODS), method


def ask(runs: Iterable[Run], arms_tried: int = 0) -> list[Question]:
    """`arms_tried` may be more than the arms that have runs: one that was passed over or given up still counts."""
    grouped: dict[tuple[str, float], dict[str, dict[Arm, dict[int, Run]]]] = defaultdict(dict)
    for run in runs:
        grouped[run.task, run.fraction].setdefault(run.model, {}).setdefault(run.arm, {})[run.seed] = run
    questions = []
    for (task, fraction), by_model in sorted(grouped.items()):
        tried = max(arms_tried, sum(len(by_arm.keys() - {BASELINE_ARM}) for by_arm in by_model.values()))
        comparisons = [_compare(task, model, fraction, by_model[model], tried) for model in sorted(by_model)]
        questions.append(Question(task, fraction, comparisons))
    return questions


def _compare(task: str, model: str, fraction: float, by_arm: Mapping[Arm, Runs], arms_tried: int) -> Comparison:
    baseline = by_arm.get(BASELINE_ARM, {})
    arms = sorted(by_arm.keys() - {BASELINE_ARM}, key=lambda arm: (arm.strategy, method_order(arm.method_label)))
    found = differences(sample(baseline), [sample(by_arm[arm]) for arm in arms], arms_tried)
    if failure := _failure_to_learn(baseline):
        found = [difference and replace(difference, noise=None) for difference in found]
    results = [ArmResult(arm, by_arm[arm], difference) for arm, difference in zip(arms, found, strict=True)]

    helping = [result for result in results if result.verdict == HELPS and not result.arm.is_control]
    for result in helping:
        controls = [other for other in results if other.arm.is_control and other.arm.strategy == result.arm.strategy]
        if controls:  # of several, the strongest
            control = max(controls, key=lambda other: mean_f1(other.runs))
            (result.over_control,) = differences(sample(control.runs), [sample(result.runs)], len(helping))
    return Comparison(task, model, fraction, baseline, results, failure)


def _failure_to_learn(baseline: Runs) -> str:
    """Why most of these runs are no classifier, or nothing."""
    reasons = []
    for run in baseline.values():
        own = run.predictions
        if "loss not finite" in run.flags:
            reasons.append("its loss was not finite")
        elif own is None:
            reasons += ["it collapsed"] if run.flags else []
        elif len(set(own.predicted.tolist())) == 1:
            reasons.append("it predicts one class for every row")
        elif not beats_guessing(own.labels, own.predicted, own.groups):
            reasons.append("it does not do clearly better than guessing")
    return max(reasons, key=reasons.count) if len(reasons) > len(baseline) / 2 else ""
