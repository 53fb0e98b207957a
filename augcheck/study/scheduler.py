"""What a study runs next. It depends on the design and the results alone, never on the clock or the workers.

So a study that stopped goes on through the same rounds, and ends with the same numbers as one that did not.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import product, zip_longest
from statistics import fmean

from augcheck.arms.arm import BASELINE_ARM, Arm
from augcheck.evaluation.evidence import Run
from augcheck.evaluation.intervals import HELPS
from augcheck.evaluation.verdicts import DECISIVE, ArmResult, Comparison, Question, ask, seeds_to_decide
from augcheck.study.design import Design, Entrant, RunKey

Results = Mapping[RunKey, Run | None]  # None stands for a run that failed
Round = list[RunKey]

FINALISTS = 6  # the methods that go on from the cheap learners to a fine-tuned one
_SECOND_STRATEGY = 2  # of those, the best that are also tried under the other strategy
_MOST_SEEDS_CHEAP, _MOST_SEEDS_TUNED = 8, 4
_EARLY_FINALISTS = 2
_ARMS_A_ROUND = 3
_WORTH_A_RUN = 0.002  # more seeds must be able to lower an arm's bound by this much F1


def rounds(design: Design, results: Results) -> Iterator[Round]:
    """Yield each round's runs, the most useful first. `results` must hold them before the next is asked for."""
    if design.seeds:
        yield from _grid(design, results)
        return
    races = [
        _Race(design, task, fraction, results).rounds() for task, fraction in product(design.data, design.fractions)
    ]
    for together in zip_longest(*races, fillvalue=[]):
        yield [key for keys in together for key in keys]


def grid_runs(design: Design) -> Round:
    """Seed by seed, so that an interrupted study has every arm."""
    return [
        RunKey(task, fraction, entrant.model, arm, seed)
        for seed in range(1, (design.seeds or 0) + 1)
        for task, fraction, entrant in product(design.data, design.fractions, design.entrants)
        for arm in (BASELINE_ARM, *entrant.arms)
    ]


def likely_runs(design: Design) -> Round:
    """The runs to estimate a study's time by. Which arms a race pursues is not known before, but about how many is."""
    if design.seeds:
        return grid_runs(design)
    cheap = [entrant for entrant in design.entrants if entrant.is_cheap]
    likely_leader = cheap[-1] if cheap else design.entrants[0]
    keys = []
    for task, fraction, entrant in product(design.data, design.fractions, design.entrants):
        arms = [arm for arm in entrant.arms if arm.strategy == entrant.arms[0].strategy]
        if cheap and not entrant.is_cheap:
            arms = arms[:FINALISTS]
        seeds = _first_seeds(design, task)
        if entrant is likely_leader:
            seeds += 1  # some of its arms get several more seeds, and the others none
        every = product(range(1, seeds + 1), (BASELINE_ARM, *arms))
        keys += [RunKey(task, fraction, entrant.model, arm, seed) for seed, arm in every]
    return keys


def _first_seeds(design: Design, task: str) -> int:
    """One pass over the folds can give a verdict, but one split takes two seeds."""
    return 2 if task in design.on_one_split else 1


def _grid(design: Design, results: Results) -> Iterator[Round]:
    keys = grid_runs(design)
    yield keys
    questions = ask((run for key in keys if (run := results[key])), len(design.tried()))
    yield [key for question in questions for key in _curve_runs(design, question.leader())]


def _curve_runs(design: Design, leader: Comparison) -> Round:
    """The baseline on fewer rows. A study of several fractions has its curve already."""
    if not design.with_curve or len(design.fractions) > 1 or leader.failure or not leader.baseline:
        return []
    is_cheap = next(entrant.is_cheap for entrant in design.entrants if entrant.model == leader.model)
    shares = (0.5, 0.25) if is_cheap else (0.5,)
    return [RunKey(leader.task, leader.fraction * share, leader.model, BASELINE_ARM, 1) for share in shares]


class _Race:
    """The race for one task and fraction."""

    def __init__(self, design: Design, task: str, fraction: float, results: Results) -> None:
        self.design, self.task, self.fraction, self.results = design, task, fraction, results
        self.entrants = {entrant.model: entrant for entrant in design.entrants}
        self.first_seeds = _first_seeds(design, task)
        self.asked: dict[RunKey, None] = {}  # only these results are looked at, whatever else is on disk

    def rounds(self) -> Iterator[Round]:
        for keys in self._opening():
            if new := self._ask(keys):
                yield new
        while keys := self._next_round():
            yield keys

    def _ask(self, keys: Iterable[RunKey]) -> Round:
        new = [key for key in dict.fromkeys(keys) if key not in self.asked]
        self.asked |= dict.fromkeys(new)
        return new

    def _keys(self, model: str, arms: Iterable[Arm], seeds: int | None = None) -> Round:
        """These arms and their baseline, with the seeds from 1."""
        every = product((BASELINE_ARM, *arms), range(1, (seeds or self.first_seeds) + 1))
        return [RunKey(self.task, self.fraction, model, arm, seed) for arm, seed in every]

    def _opening(self) -> Iterator[Round]:
        """One full comparison on the cheapest learner, then every learner's baseline and the cheap learners' arms."""
        design, first = self.design, self.design.entrants[0]
        cheap = [entrant for entrant in design.entrants if entrant.is_cheap]

        def arms(entrant: Entrant, slow: bool) -> list[Arm]:
            timely = [arm for arm in entrant.arms if arm.method not in design.postponed_methods]
            return [arm for arm in timely if (arm.method in design.slow_methods) == slow]

        opening = arms(first, slow=False) or first.arms[:1]
        yield self._keys(first.model, opening if first.is_cheap else opening[:1])
        baselines = [key for entrant in design.entrants for key in self._keys(entrant.model, [])]
        yield baselines + [key for entrant in cheap for key in self._keys(entrant.model, arms(entrant, slow=False))]
        slow = [key for entrant in cheap for key in self._keys(entrant.model, arms(entrant, slow=True))]
        slowest_first = {method: place for place, method in enumerate(design.slow_methods)}
        slow.sort(key=lambda key: slowest_first.get(key.arm.method, 0))
        # The first finalists go beside the slow methods, so that no worker waits for the slowest.
        question = self._question()
        if question is None or not slow:
            yield slow
        elif self.entrants[question.leader().model].is_cheap:
            yield slow + self._finalists(question, _EARLY_FINALISTS)
        else:  # the answer is about the fine-tuned learner, so its arms come first if time is short
            yield self._finalists(question, _EARLY_FINALISTS) + slow

    def _question(self) -> Question | None:
        runs = [run for key in self.asked if key.fraction == self.fraction and (run := self.results[key])]
        return next(iter(ask(runs, len(self.design.tried()))), None)

    def _next_round(self) -> Round:
        """The first of these steps that has anything left to run."""
        question = self._question()
        if question is None:
            return []
        leader, min_gain = question.leader(), self.design.min_gain
        others = [c for c in question.comparisons if c is not leader and c.baseline and not c.failure]
        if leader.failure or not leader.baseline:
            return []
        decisive = max(DECISIVE, min_gain)

        def overtaking() -> Round:
            """Another learner's arm matters only if it could lift that learner well above the leader."""
            return [key for c in others for key in self._sharpen(c, leader.best_f1() - c.best_f1() + decisive)]

        steps = [
            lambda: self._sharpen(leader, decisive) + _curve_runs(self.design, leader) + self._finalists(question),
            lambda: self._sharpen(leader, min_gain),
            lambda: self._other_strategy(leader),
            overtaking,
            lambda: self._postponed(leader),
        ]
        if not self.entrants[leader.model].is_cheap:  # then the finalists are what the answer is about
            steps.insert(0, lambda: self._finalists(question))
        for step in steps:
            if new := self._ask(step()):
                return new
        return []

    def _has_run(self, model: str, arm: Arm) -> bool:
        return RunKey(self.task, self.fraction, model, arm, 1) in self.asked

    def _finalists(self, question: Question, count: int = FINALISTS) -> Round:
        """Bring each fine-tuned learner up to `count` methods: those that did best on the cheap learners.

        Without cheap learners to go by, every method is a finalist.
        """
        gains = defaultdict(list)
        for comparison in question.comparisons:
            if self.entrants[comparison.model].is_cheap:
                for result, difference in comparison.paired():
                    gains[result.arm.method].append(difference.delta)
        keys = []
        for comparison in sorted(question.comparisons, key=lambda comparison: comparison is not question.leader()):
            entrant = self.entrants[comparison.model]
            if entrant.is_cheap or not entrant.arms or not comparison.baseline or comparison.failure:
                continue
            strategy = min(arm.strategy for arm in entrant.arms)
            arms = [a for a in entrant.arms if a.strategy == strategy and a.method not in self.design.postponed_methods]
            if gains:
                methods = [arm for arm in arms if not arm.is_control and arm.method in gains]
                waiting = [arm for arm in methods if not self._has_run(entrant.model, arm)]
                waiting.sort(key=lambda arm: -fmean(gains[arm.method]))
                room = max(0, count - (len(methods) - len(waiting)))
                arms = waiting[:room] + [arm for arm in arms if arm.is_control]
            keys += self._keys(entrant.model, arms)
        return keys

    def _sharpen(self, comparison: Comparison, threshold: float) -> Round:
        """One more seed for the arms that could gain most, of those that may still gain more than `threshold`."""
        entrant = self.entrants[comparison.model]
        limit = _MOST_SEEDS_CHEAP if entrant.is_cheap else _MOST_SEEDS_TUNED + self.first_seeds - 1
        winner = comparison.winner()
        if winner and winner.difference:  # then the question is only whether another arm is clearly better
            threshold = max(threshold, winner.difference.delta + self.design.min_gain)
        open_arms = [
            result
            for result in comparison.arms
            if result is not winner
            and (_is_open(result, threshold, limit) or (not winner and _can_be_decided(result, threshold)))
            and not self._failed(comparison.model, result)
        ]
        open_arms.sort(key=lambda result: -(1.0 if result.gain_at_most is None else result.gain_at_most))
        chosen = open_arms[: 2 * _ARMS_A_ROUND if entrant.is_cheap else _ARMS_A_ROUND]
        return [key for result in chosen for key in self._keys(comparison.model, [result.arm], len(result.runs) + 1)]

    def _failed(self, model: str, result: ArmResult) -> bool:
        keys = self._keys(model, [result.arm], len(result.runs) + 1)
        return any(key in self.asked and self.results[key] is None for key in keys)

    def _other_strategy(self, leader: Comparison) -> Round:
        """Chosen once, so that the number of fine-tunes stays bounded."""
        best = list(dict.fromkeys(result.arm.method for result, _ in leader.paired() if not result.arm.is_control))
        if len({result.arm.strategy for result in leader.arms}) > 1:
            return []
        arms = self.entrants[leader.model].arms
        return self._keys(leader.model, [a for a in arms if a.method in best[:_SECOND_STRATEGY] or a.is_control])

    def _postponed(self, leader: Comparison) -> Round:
        entrants = [entrant for entrant in self.design.entrants if entrant.is_cheap or entrant.model == leader.model]
        keys = []
        for entrant in entrants:
            arms = [arm for arm in entrant.arms if arm.method in self.design.postponed_methods]
            keys += self._keys(entrant.model, [arm for arm in arms if arm.strategy == arms[0].strategy])
        return keys


def _is_open(result: ArmResult, threshold: float, most_seeds: int) -> bool:
    """Whether the arm may gain more than `threshold`, and more seeds could change what is said about it."""
    difference, bound = result.difference, result.gain_at_most
    if difference is None or len(result.runs) >= most_seeds:
        return False
    if bound is None:
        return True
    later = difference.with_seeds(most_seeds)
    could_win = difference.verdict != HELPS and later.verdict == HELPS
    return bound > threshold and (could_win or bound - (later.gain_at_most or 0) > _WORTH_A_RUN)


def _can_be_decided(result: ArmResult, threshold: float) -> bool:
    """An arm that keeps the answer at "cannot tell" gets more seeds than usual, if those would decide it."""
    difference, bound = result.difference, result.gain_at_most
    if difference is None or bound is None or not bound > threshold >= DECISIVE:
        return False
    return seeds_to_decide(difference, threshold) is not None
