"""Runs grouped into comparisons: for one task, model and fraction, every arm against the baseline."""

import statistics
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from augcheck.arms import BASELINE_ARM
from augcheck.augment.registry import METHODS
from augcheck.report.evidence import Run, is_control
from augcheck.report.intervals import Difference, Runs


@dataclass
class Arm:
    strategy: str
    method: str
    runs: Runs
    difference: Difference | None  # None where no seed has a baseline
    over_copy: Difference | None = None  # for an arm that helps

    @property
    def name(self) -> str:
        return f"{self.method} ({self.strategy})"

    @property
    def verdict(self) -> str:
        return self.difference.verdict if self.difference else "unclear"


@dataclass
class Comparison:
    task: str
    model: str
    fraction: float
    baseline: Runs
    arms: list[Arm]

    @property
    def title(self) -> str:
        rows = next((run.rows for run in self.baseline.values() if run.rows), None)
        return f"{self.task}, {self.model}, {percent(self.fraction)} of the training rows" + f" ({rows or 0:,})" * bool(
            rows
        )

    def paired(self) -> list[tuple[Arm, Difference]]:
        """Largest gain first."""
        return sorted(((arm, arm.difference) for arm in self.arms if arm.difference), key=lambda pair: -pair[1].delta)


def percent(fraction: float) -> str:
    return f"{fraction * 100:g}%"


def mean_f1(runs: Runs) -> float:
    return statistics.fmean(run.f1 for run in runs.values())


def method_order(method: str) -> tuple[int, str]:
    """The paper's order, then the others."""
    name = method.partition(" [")[0]
    return list(METHODS).index(name) if name in METHODS else len(METHODS), method


def compare(runs: Iterable[Run]) -> list[Comparison]:
    groups: dict[tuple[str, str, float], dict[tuple[str, str], dict[int, Run]]] = defaultdict(lambda: defaultdict(dict))
    for run in runs:
        groups[run.task, run.model, run.fraction][run.strategy, run.method][run.seed] = run
    comparisons = []
    for key, by_arm in sorted(groups.items()):
        baseline = by_arm.pop(BASELINE_ARM, {})
        arms = [
            Arm(
                strategy,
                method,
                by_arm[strategy, method],
                Difference.between(by_arm[strategy, method], baseline, len(by_arm)),
            )
            for strategy, method in sorted(by_arm, key=lambda arm: (arm[0], method_order(arm[1])))
        ]
        helping = [arm for arm in arms if arm.verdict == "helps" and not is_control(arm.method)]
        for arm in helping:
            controls = [other for other in arms if is_control(other.method) and other.strategy == arm.strategy]
            if controls:  # of several, the strongest
                control = max(controls, key=lambda other: mean_f1(other.runs))
                arm.over_copy = Difference.between(arm.runs, control.runs, len(helping))
        comparisons.append(Comparison(*key, baseline, arms))
    return comparisons
