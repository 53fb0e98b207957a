"""What a study runs next. It depends on the design and the results alone, never on the clock or the workers.

So a study that stopped goes on through the same rounds, and ends with the same numbers as one that did not.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import product, zip_longest
from statistics import fmean
from typing import NamedTuple

from augcheck.arms.arm import BASELINE_ARM, Arm
from augcheck.evaluation.comparisons import ArmResult, Comparison
from augcheck.evaluation.decision import Decision, decide
from augcheck.evaluation.design import BLEND, Design, LearnerDesign
from augcheck.evaluation.intervals import HELPS
from augcheck.evaluation.noise import BASELINE_SEEDS
from augcheck.evaluation.runs import Run
from augcheck.learners.finetune.arguments import STEPS

FINALISTS = 6  # the methods that go on from the frozen learners to a fine-tuned one
_FINALISTS_OF_A_BLEND = 2  # of which the second only if its bound on the frozen members leaves the answer open
_SECOND_STRATEGY = 2  # of those, the best that are also tried under the other strategy
_MOST_SEEDS_FROZEN, _MOST_SEEDS_TUNED = 8, 4
_ARMS_A_ROUND = 3


class RunKey(NamedTuple):
    """One run of a study: all the folds of one arm on one learner, with one seed."""

    task: str
    fraction: float
    model: str
    arm: Arm
    seed: int
    without_test_file: bool = False  # a blend's weights are fitted in folds of the training rows

    @property
    def name(self) -> str:
        return f"{self.task}, {self.model}, {self.fraction:g}, {self.arm.name}, seed {self.seed}"


type Results = Mapping[RunKey, Run | None]  # None stands for a run that failed
type Round = list[RunKey]


def decisions(design: Design, results: Results) -> list[Decision]:
    runs = [(key, run) for key, run in results.items() if run and key.fraction in design.fractions]
    in_folds = [run for key, run in runs if key.without_test_file]
    return decide([run for key, run in runs if not key.without_test_file], design, in_folds)


def rounds(design: Design, results: Results) -> Iterator[Round]:
    """Yield each round's runs, the most useful first. `results` must hold them before the next is asked for."""
    if not design.is_race:
        yield grid_runs(design)
        found = decisions(design, {key: results[key] for key in grid_runs(design)})
        yield [key for decision in found for key in _curve_runs(design, decision)]
        return
    races = [_Race(design, *place, results).rounds() for place in product(design.data, design.fractions)]
    for together in zip_longest(*races, fillvalue=[]):
        yield [key for keys in together for key in keys]


def grid_runs(design: Design) -> Round:
    """Seed by seed, so that an interrupted study has every arm."""
    every = list(product(design.data, design.fractions, design.learners))
    compared = [
        RunKey(task, fraction, learner.model, arm, seed)
        for seed in range(1, (design.seeds or 0) + 1)
        for task, fraction, learner in every
        for arm in (BASELINE_ARM, *learner.arms)
    ]
    in_folds = [key for place in every for key in _fold_runs(design, *place)]
    return in_folds + compared + [key for place in every for key in _noise_runs(design, *place)]


def likely_runs(design: Design) -> Round:
    """The runs to estimate a study's time by. Which arms a race pursues is not known before, but about how many is."""
    if not design.is_race:
        return grid_runs(design)
    keys = []
    for task, fraction, learner in product(design.data, design.fractions, design.learners):
        arms = [arm for arm in learner.arms if arm.strategy == learner.arms[0].strategy]
        if learner.is_fine_tuned and not design.learners[0].is_fine_tuned:
            arms = arms[: 1 if design.is_blend else FINALISTS]
        every = product(range(1, _first_seeds(design, task, learner) + 1), (BASELINE_ARM, *arms))
        keys += [RunKey(task, fraction, learner.model, arm, seed) for seed, arm in every]
        keys += _fold_runs(design, task, fraction, learner)
    return keys


def _first_seeds(design: Design, task: str, learner: LearnerDesign) -> int:
    """One pass over the folds shows how noisy fine-tuning is, but one split takes two seeds."""
    return 2 if learner.is_fine_tuned and task in design.on_one_split else 1


def _fold_runs(design: Design, task: str, fraction: float, learner: LearnerDesign) -> Round:
    needs_folds = design.is_blend and task in design.with_test_file
    return [RunKey(task, fraction, learner.model, BASELINE_ARM, 1, without_test_file=True)] if needs_folds else []


def _noise_runs(design: Design, task: str, fraction: float, learner: LearnerDesign) -> Round:
    """One seed on one split does not show all of the training's noise, so the baseline alone gets some more."""
    together = design.learners if design.is_blend else [learner]
    has_equal_steps = any(own.arms and own.settings.get("stopping") == STEPS for own in together)
    if not (design.seeds == 1 and task in design.on_one_split and has_equal_steps):
        return []
    return [RunKey(task, fraction, learner.model, BASELINE_ARM, seed) for seed in range(2, BASELINE_SEEDS + 1)]


def _curve_runs(design: Design, decision: Decision) -> Round:
    """The baseline on fewer rows. A study of several fractions has its curve already."""
    learner = decision.curve_learner
    if not design.with_curve or len(design.fractions) > 1 or not decision.has_classifier or learner.model == BLEND:
        return []
    shares = (0.5,) if learner.is_fine_tuned else (0.5, 0.25)
    return [RunKey(decision.task, decision.fraction * share, learner.model, BASELINE_ARM, 1) for share in shares]


class _Race:
    """The race for one task and fraction."""

    def __init__(self, design: Design, task: str, fraction: float, results: Results) -> None:
        self.design, self.task, self.fraction, self.results = design, task, fraction, results
        self.frozen = [learner for learner in design.learners if not learner.is_fine_tuned]
        self.asked: dict[RunKey, None] = {}  # only these results are looked at, whatever else is on disk

    def rounds(self) -> Iterator[Round]:
        """After the baselines, each round is the first of the steps that has anything left to run."""
        first, timely = self.design.learners[0], self._timely(self.design.learners[0].arms)
        quickest = [arm for arm in timely if arm.method not in self.design.slow_methods] or first.arms
        yield self._ask(self._keys(first, quickest[:1]) + self._baselines(self.frozen))
        while found := decisions(self.design, {key: self.results[key] for key in self.asked}):
            if not (keys := next(filter(None, map(self._ask, self._steps(found[0]))), None)):
                return
            yield keys

    def _steps(self, decision: Decision) -> Iterator[Round]:
        design, leader = self.design, decision.leader
        frozen = [learner for learner in self.frozen if _counts(learner.model, decision)]
        if design.postponed_methods and frozen:  # a large file may have time for its cheapest learner only
            yield self._keys(frozen[0], [arm for arm in frozen[0].arms if arm.method not in design.slow_methods])
        screening = [key for learner in frozen for key in self._keys(learner, self._timely(learner.arms))]
        if not design.postponed_methods:  # then all will fit, and no worker should be left to wait for the slowest
            place = {method: number for number, method in enumerate(design.slow_methods)}
            screening.sort(key=lambda key: place.get(key.arm.method, len(place)))
        curve = _curve_runs(design, decision) if design.is_blend and design.postponed_methods else []
        yield self._baselines(design.learners) + screening + curve
        if not decision.has_classifier:
            return
        yield self._finalists(decision) + _curve_runs(design, decision)
        yield self._sharpen(leader, decision)
        if leader.is_fine_tuned:
            yield self._other_strategy(leader)
        yield [key for other in decision.comparisons if other is not leader for key in self._sharpen(other, decision)]
        late = frozen + [learner for learner in design.learners if learner.model == leader.model]
        yield [key for learner in late for key in self._keys(learner, self._postponed(learner))]

    def _ask(self, keys: Iterable[RunKey]) -> Round:
        new = [key for key in dict.fromkeys(keys) if key not in self.asked]
        self.asked |= dict.fromkeys(new)
        return new

    def _keys(self, learner: LearnerDesign, arms: Iterable[Arm], seeds: int | None = None) -> Round:
        """These arms and their baseline, with the seeds from 1."""
        every = product((BASELINE_ARM, *arms), range(1, (seeds or _first_seeds(self.design, self.task, learner)) + 1))
        return [RunKey(self.task, self.fraction, learner.model, arm, seed) for arm, seed in every]

    def _baselines(self, learners: Iterable[LearnerDesign]) -> Round:
        place = self.design, self.task, self.fraction
        return [key for learner in learners for key in self._keys(learner, []) + _fold_runs(*place, learner)]

    def _timely(self, arms: Iterable[Arm]) -> list[Arm]:
        return [arm for arm in arms if arm.method not in self.design.postponed_methods]

    def _postponed(self, learner: LearnerDesign) -> list[Arm]:
        arms = [arm for arm in learner.arms if arm.method in self.design.postponed_methods]
        return [arm for arm in arms if arm.strategy == arms[0].strategy]

    def _finalists(self, decision: Decision) -> Round:
        """The first arms of each fine-tuned learner. Without frozen learners, every method is a finalist."""
        keys, methods = [], self._promising_methods(decision)
        for comparison in sorted(decision.members or decision.comparisons, key=lambda own: own is not decision.leader):
            if comparison.is_fine_tuned and not comparison.failure and _counts(comparison.model, decision):
                learner = self.design.learner(comparison.model)
                arms = [arm for arm in self._timely(learner.arms) if arm.strategy == min(learner.arms).strategy]
                if any(own.arms for own in self.frozen):
                    is_chosen = any(not result.arm.is_control for result in comparison.arms)  # they are chosen once
                    chosen = [] if is_chosen else [arm for method in methods for arm in arms if arm.method == method]
                    arms = chosen + [arm for arm in arms if arm.is_control]
                keys += self._keys(learner, arms)
        return keys

    def _promising_methods(self, decision: Decision) -> list[str]:
        """Those with the highest bounds on the frozen learners. By their gains, those that change least would lead."""
        bounds, frozen_have_a_say = defaultdict(list), decision.blend and not decision.blend.is_mostly_fine_tuned
        for comparison in decision.comparisons if frozen_have_a_say else decision.members or decision.comparisons:
            for result in comparison.arms if not comparison.is_fine_tuned else ():
                if result.difference and not result.changed_nothing and not result.arm.is_control:
                    bounds[result.arm.method].append(result.gain_at_most or result.difference.delta)
        ranked = sorted(bounds, key=lambda method: -fmean(bounds[method]))
        if not frozen_have_a_say:
            return ranked[:FINALISTS]
        return ranked[:1] + [
            own for own in ranked[1:_FINALISTS_OF_A_BLEND] if fmean(bounds[own]) > self.design.min_gain
        ]

    def _sharpen(self, comparison: Comparison, decision: Decision) -> Round:
        """One more seed for the arms that could add most, of those that leave the answer open."""
        winner, threshold = decision.winner, self.design.min_gain
        if winner and winner.difference:  # then the question is only whether another arm is clearly better
            threshold += winner.difference.delta
        lifts = {bound.result.arm: bound.lift for bound in decision.bounds if bound.comparison is comparison}
        chosen = []
        for result in sorted(comparison.arms, key=lambda result: -lifts.get(result.arm, 1.0)):
            keys = self._one_more_seed(comparison, result, decision)
            has_failed = any(key in self.asked and self.results[key] is None for key in keys)
            if result is not winner and lifts.get(result.arm, 1.0) > threshold and not has_failed:
                chosen += [keys] if not comparison.failure and _could_be_settled(result, threshold) else []
        is_tuned = any(run.is_fine_tuned for result in comparison.arms for run in result.runs.values())
        return [key for keys in chosen[: _ARMS_A_ROUND if is_tuned else 2 * _ARMS_A_ROUND] for key in keys]

    def _one_more_seed(self, comparison: Comparison, result: ArmResult, decision: Decision) -> Round:
        arms = {comparison.model: result.arm}
        if decision.blend:
            arms = dict.fromkeys(decision.blend.weights, BASELINE_ARM) | decision.blend.changed[result.arm]
        seeds = len(result.runs) + 1
        return [key for model, arm in arms.items() for key in self._keys(self.design.learner(model), [arm], seeds)]

    def _other_strategy(self, leader: Comparison) -> Round:
        """Chosen once, so that the number of fine-tunes stays bounded."""
        best = list(dict.fromkeys(result.arm.method for result, _ in leader.paired() if not result.arm.is_control))
        if len({result.arm.strategy for result in leader.arms}) > 1:
            return []
        learner = self.design.learner(leader.model)
        return self._keys(
            learner, [arm for arm in learner.arms if arm.method in best[:_SECOND_STRATEGY] or arm.is_control]
        )


def _counts(model: str, decision: Decision) -> bool:
    """Whether an arm on this learner could change the answer. One that a blend has left out cannot."""
    return decision.blend is None or model in decision.blend.weights


def _could_be_settled(result: ArmResult, threshold: float) -> bool:
    """Whether more seeds could change what is said about the arm."""
    difference, bound = result.difference, result.gain_at_most
    most_seeds = _MOST_SEEDS_TUNED if any(run.is_fine_tuned for run in result.runs.values()) else _MOST_SEEDS_FROZEN
    if difference is None or result.changed_nothing:
        return False
    if bound is None:
        return len(result.runs) < most_seeds
    if difference.verdict == HELPS:
        return False
    return difference.seeds_to_decide(threshold) is not None
