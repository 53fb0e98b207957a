"""What to do about one task at one fraction: a pure function of the design and the runs.

The scheduler reads it to learn what is still open, and the report puts it into words.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from augcheck.arms.arm import BASELINE_ARM, Arm
from augcheck.evaluation import selection
from augcheck.evaluation.blend import Blend, ByArm, blend_of
from augcheck.evaluation.comparisons import ArmResult, Comparison, compare, mean_f1, percent, sample
from augcheck.evaluation.design import BLEND, Design
from augcheck.evaluation.intervals import differences, f1_interval
from augcheck.evaluation.runs import Run

# A fine-tuned model is slower to train, and noisier to judge. It is recommended only if it is this much better.
_FINE_TUNING_MARGIN = 0.01


class Action(Enum):
    USE = "use"
    DO_NOT = "do_not_augment"
    CANNOT_TELL = "cannot_tell"


class Bound(NamedTuple):
    """The most that one arm can add to the recommended classifier."""

    lift: float
    comparison: Comparison
    result: ArmResult


@dataclass
class Decision:
    task: str
    fraction: float
    min_gain: float
    comparisons: list[Comparison]  # of the classifiers that could be recommended: the learners, or their blend
    members: list[Comparison]  # of a blend's learners, each alone. They only guide the race
    blend: Blend | None

    @property
    def title(self) -> str:
        return self.task if self.fraction == 1 else f"{self.task}, {percent(self.fraction)} of the training rows"

    @cached_property
    def leader(self) -> Comparison:
        """The comparison of the best classifier that learned or, failing that, of the best that has a baseline."""

        def standing(comparison: Comparison) -> tuple[bool, float]:
            return not comparison.failure, comparison.best_f1() - _FINE_TUNING_MARGIN * comparison.is_fine_tuned

        return max((own for own in self.comparisons if own.baseline), key=standing, default=self.comparisons[0])

    def ranked(self) -> list[Comparison]:
        """Every classifier and member that has a baseline, best first."""
        return sorted(
            (own for own in self.comparisons + self.members if own.baseline), key=lambda own: -mean_f1(own.baseline)
        )

    @property
    def has_classifier(self) -> bool:
        return bool(self.leader.baseline) and not self.leader.failure

    @property
    def curve_learner(self) -> Comparison:
        """The learner whose baseline on fewer rows gives the learning curve: of a blend, its main frozen member."""
        main = self.blend and self.blend.main_frozen
        return next((member for member in self.members if member.model == main), self.leader)

    @property
    def winner(self) -> ArmResult | None:
        return self.leader.winner()

    @property
    def arm(self) -> Arm:
        """The arm that the recommended classifier is trained with."""
        return self.winner.arm if self.winner else BASELINE_ARM

    def recipe(self) -> list[tuple[str, Arm, float]]:
        """The learners of the recommended classifier, each with its arm and its weight."""
        if self.blend is None:
            return [(self.leader.model, self.arm, 1.0)]
        changed = self.blend.changed[self.arm]
        return [(model, changed.get(model, BASELINE_ARM), weight) for model, weight in self.blend.weights.items()]

    @cached_property
    def bounds(self) -> list[Bound]:
        """Of every arm that ran, on any learner, highest first.

        An arm on another learner adds no more than it gains there, and no more than it has over the leader's baseline.
        """
        bounds = []
        for comparison in self.comparisons if self.has_classifier else ():
            results = comparison.bounded()
            against_leader = differences(sample(self.leader.baseline), [sample(result.runs) for result in results], 1)
            for result, difference in zip(results, against_leader, strict=True):
                lift = result.gain_at_most or 0.0
                if comparison is not self.leader and difference and difference.gain_at_most is not None:
                    lift = min(lift, difference.gain_at_most)
                bounds.append(Bound(lift, comparison, result))
        return sorted(bounds, key=lambda bound: -bound.lift)

    @property
    def gain_at_most(self) -> float | None:
        """None until some arm has a bound on the recommended classifier itself."""
        return None if self.leader.gain_at_most is None else self.bounds[0].lift

    @property
    def covered(self) -> list[str]:
        """The methods that the bound is about."""
        return sorted({bound.result.arm.method for bound in self.bounds}) if self.gain_at_most is not None else []

    @property
    def action(self) -> Action:
        if self.winner:
            return Action.USE
        is_decided = self.gain_at_most is not None and self.gain_at_most <= self.min_gain
        return Action.DO_NOT if is_decided else Action.CANNOT_TELL

    @cached_property
    def f1(self) -> float | None:
        """The leader's F1, less the luck that it had in being chosen."""
        if not self.leader.baseline:
            return None
        rivals = [comparison for comparison in self.comparisons if comparison.baseline]
        candidates = [sample(comparison.baseline) for comparison in rivals]
        if self.winner:
            candidates += [sample(result.runs) for comparison in rivals for result in comparison.arms]
        return min(selection.score_after_choosing(candidates), self.leader.best_f1())

    @property
    def f1_interval(self) -> tuple[float, float] | None:
        """Of the classifier that is trained on every row, on other rows like them."""
        runs = self.winner.runs if self.winner else self.leader.baseline
        interval = f1_interval(sample(runs))
        if interval is None or self.f1 is None:
            return None
        return max(0.0, interval[0] - max(0.0, mean_f1(runs) - self.f1)), max(interval[1], self.f1)


def decide(runs: Iterable[Run], design: Design | None = None, fold_runs: Iterable[Run] = ()) -> list[Decision]:
    """One decision for each task and fraction."""
    design, fold_runs = design or Design(), list(fold_runs)
    grouped: dict[tuple[str, float], dict[str, dict[Arm, dict[int, Run]]]] = defaultdict(dict)
    for run in sorted(runs, key=lambda run: run.seed):  # so that no sum depends on which run finished first
        grouped[run.task, run.fraction].setdefault(run.model, {}).setdefault(run.arm, {})[run.seed] = run
    decisions = []
    for key, by_model in sorted(grouped.items()):
        in_folds = {run.model: run for run in fold_runs if (run.task, run.fraction) == key}
        decisions.append(
            _decide(*key, by_model, design, blend_of(design, by_model, in_folds) if design.is_blend else None)
        )
    return decisions


def _decide(task: str, fraction: float, by_model: Mapping[str, ByArm], design: Design, blend: Blend | None) -> Decision:
    members = {learner.model for learner in design.learners} if blend else set()
    rivals = {model: by_arm for model, by_arm in by_model.items() if model not in members}
    if blend:
        rivals[BLEND] = blend.runs
    tried = max(len(design.tried()), sum(len(by_arm.keys() - {BASELINE_ARM}) for by_arm in rivals.values()))
    return Decision(
        task,
        fraction,
        design.min_gain,
        [compare(task, model, fraction, rivals[model], tried) for model in sorted(rivals)],
        [compare(task, model, fraction, by_model[model], tried) for model in by_model if model in members],
        blend,
    )
