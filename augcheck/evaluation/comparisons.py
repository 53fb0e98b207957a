"""One classifier's arms, each set against its baseline."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from augcheck.arms.arm import BASELINE_ARM, Arm
from augcheck.arms.catalogue import METHODS
from augcheck.evaluation.intervals import HELPS, UNCLEAR, Difference, differences, f1_interval
from augcheck.evaluation.runs import NOT_FINITE, ONE_CLASS, Run
from augcheck.evaluation.samples import Sample
from augcheck.evaluation.scores import beats_guessing

_LEAST_CHANGE = 0.05  # an arm that gave fewer of every class's rows another text is no evidence about its method

type Runs = Mapping[int, Run]  # by seed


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

    @property
    def changed_nothing(self) -> bool:
        shares = [run.changed_share for run in self.runs.values()]
        return not self.arm.is_control and all(share is not None and share < _LEAST_CHANGE for share in shares)


@dataclass(eq=False)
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
    def is_fine_tuned(self) -> bool:
        return any(run.is_fine_tuned for run in self.baseline.values())

    def bounded(self) -> list[ArmResult]:
        """The methods that have a bound or, if only the control ran, that."""
        methods = [result for result in self.arms if not result.arm.is_control] or self.arms
        return [result for result in methods if result.gain_at_most is not None]

    @property
    def gain_at_most(self) -> float | None:
        return max((result.gain_at_most or 0.0 for result in self.bounded()), default=None)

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


def compare(task: str, model: str, fraction: float, by_arm: Mapping[Arm, Runs], arms_tried: int) -> Comparison:
    """`arms_tried` may be more than the arms that have runs: one that was passed over or given up still counts."""
    baseline = by_arm.get(BASELINE_ARM, {})
    arms = sorted(by_arm.keys() - {BASELINE_ARM}, key=lambda arm: (arm.strategy, method_order(arm.method_label)))
    found = differences(sample(baseline), [sample(by_arm[arm]) for arm in arms], arms_tried)
    results = [ArmResult(arm, by_arm[arm], difference) for arm, difference in zip(arms, found, strict=True)]
    failure, interval = _failure_to_learn(baseline), f1_interval(sample(baseline))
    for result in results:
        if result.difference and (failure or result.changed_nothing):
            result.difference = replace(result.difference, noise=None)
        elif result.difference and interval:  # no F1 is above 1
            result.difference = replace(result.difference, room=1 - interval[0])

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
        if NOT_FINITE in run.flags:
            reasons.append("its loss was not finite")
        elif own is None:
            reasons += ["it collapsed"] if run.flags else []
        elif (own.predicted == own.predicted[0]).all():
            reasons.append(f"it {ONE_CLASS} for every row")
        elif not beats_guessing(own.counts, own.groups):
            reasons.append("it does not do clearly better than guessing")
    return max(reasons, key=reasons.count) if len(reasons) > len(baseline) / 2 else ""
