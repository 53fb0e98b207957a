"""From evidence to everything that a report says."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from augcheck.arms.arm import BASELINE, BASELINE_ARM, Arm
from augcheck.arms.catalogue import FILE_PREFIX, LABEL_NAMES, PSEUDO_LABEL
from augcheck.errors import listing
from augcheck.evaluation import classes
from augcheck.evaluation.comparisons import Comparison, mean_f1, percent
from augcheck.evaluation.curve import Curve, learning_curve
from augcheck.evaluation.decision import Decision, decide
from augcheck.evaluation.design import BLEND, Design
from augcheck.evaluation.label_errors import Suspect, likely_label_errors
from augcheck.evaluation.runs import Evidence
from augcheck.report import advice, quality, steps, tables
from augcheck.report.correlations import FEWEST_METHODS, Correlation, correlate
from augcheck.report.quality import Quality
from augcheck.report.steps import Continuation, Step
from augcheck.runs.stored_best import BestFacts


@dataclass
class Answer:
    """What the report says about one task at one fraction."""

    decision: Decision
    classifier: str  # how good it is
    classifier_details: list[str]
    headline: str  # whether to augment
    details: list[str]
    steps: list[Step]  # what to do next
    quality: Quality | None
    curve: Curve | None
    class_results: list[classes.ClassResult]
    suspects: list[Suspect]
    facts: BestFacts | None  # where a study has saved this classifier


@dataclass
class Report:
    evidence: Evidence
    design: Design
    answers: list[Answer]
    comparisons: list[Comparison]
    correlations: list[Correlation]
    scores: dict[str, tables.Scores]
    table1: list[tables.Grid]
    table2: list[tables.Grid]
    notes: list[str]  # gaps, failures and collapsed runs


def analyse(
    evidence: Evidence,
    design: Design | None = None,
    continuation: Continuation | None = None,
    best: Mapping[str, BestFacts] | None = None,
) -> Report:
    """`best` is what a study knows of each task's saved classifier, which is that of its largest fraction."""
    design, continuation = design or Design(), continuation or Continuation()
    decisions = decide(evidence.runs, design, evidence.fold_runs)
    comparisons = [comparison for decision in decisions for comparison in decision.comparisons]
    members = [member for decision in decisions for member in decision.members]
    correlations = correlate(comparisons, evidence.strengths)
    scores = tables.scores_by_task(comparisons + members)
    not_learned = [f"No verdict for {c.title}: {c.failure}." for c in comparisons if c.failure]
    collapsed = [
        f"Collapsed ({', '.join(run.flags)}): {run.task}, {run.model}, {percent(run.fraction)}, {run.arm.name}, "
        f"seed {run.seed}, F1 {run.f1:.4f}."
        for run in evidence.runs
        if run.flags
    ]
    largest = {decision.task: decision for decision in decisions}
    answers = []
    for decision in decisions:
        facts = (best or {}).get(decision.task) if decision is largest[decision.task] else None
        answers.append(_answer(decision, evidence, design, continuation, facts))
    # The paper's first table needs a grid of methods and seeds, and a race gives each method as few as it can.
    in_a_grid = [] if design.is_race or not any(comparison.arms for comparison in comparisons) else comparisons
    table1 = [grid for task, cells in tables.scores_by_task(in_a_grid).items() for grid in tables.table1(task, cells)]
    table2 = tables.table2(correlations)
    notes = evidence.notes + not_learned + _gaps(comparisons, design)
    notes += _strength_gaps(comparisons, evidence, design, bool(table2)) + sorted(collapsed)
    return Report(evidence, design, answers, comparisons, correlations, scores, table1, table2, notes)


def _answer(
    decision: Decision, evidence: Evidence, design: Design, continuation: Continuation, facts: BestFacts | None
) -> Answer:
    leader, curve, suspects = decision.leader, None, []
    if decision.has_classifier:
        curve = learning_curve(decision.curve_learner, evidence.runs + evidence.curve_runs, mean_f1(leader.baseline))
        baseline = leader.baseline[min(leader.baseline)]
        suspects = likely_label_errors(baseline)
        if decision.blend and baseline.is_on_a_test_file:
            suspects = likely_label_errors(decision.blend.in_folds) + suspects
    measured, advised = quality.measure(decision), advice.advise(decision, design, continuation.is_finished)
    untried = {learner.model for learner in design.learners} - {own.model for own in decision.ranked()}
    to_do = [
        *steps.to_sharpen(continuation, advised.seeds, len(untried)),
        *steps.to_improve(decision, curve, suspects, facts),
        *steps.to_use(decision, continuation.models.get(decision.task), facts, quality.has_tags(measured)),
    ]
    return Answer(
        decision,
        *quality.describe(decision, measured, facts),
        advised.headline,
        advised.details,
        to_do,
        measured,
        curve,
        classes.class_results(leader),
        suspects,
        facts,
    )


def _gaps(comparisons: Sequence[Comparison], design: Design) -> list[str]:
    """Name the arms that did not run and, unless a race gave them different numbers on purpose, the missing seeds."""
    gaps, models = [], [BLEND] if design.is_blend else [learner.model for learner in design.learners]
    arms_of: dict[str, dict[Arm, None]] = defaultdict(lambda: {BASELINE_ARM: None})
    for model in models:  # a blend's fine-tuned member is meant to get only the methods that could matter
        arms_of[model] |= dict.fromkeys(arm for arm in design.arms(model) if model != BLEND or not arm.variant)
    for comparison in comparisons:
        arms_of[comparison.model] |= dict.fromkeys(result.arm for result in comparison.arms)

    for comparison in comparisons:
        runs = {BASELINE_ARM: comparison.baseline} | {result.arm: result.runs for result in comparison.arms}
        if never := [arm for arm in arms_of[comparison.model] if not runs.get(arm)]:
            gaps.append(f"Not run on {comparison.title}: {_by_strategy(never, list(arms_of[comparison.model]))}.")
        seeds = {seed for by_seed in runs.values() for seed in by_seed}
        if design.seeds == 1 and comparison.task in design.on_one_split:  # the baseline's others only show the noise
            seeds = {1} | {seed for result in comparison.arms for seed in result.runs}
        lacking = defaultdict(list)
        for arm, by_seed in runs.items():
            if by_seed and seeds - by_seed.keys() and not design.is_race:
                lacking[tuple(sorted(seeds - by_seed.keys()))].append(arm.name)
        for missing, names in sorted(lacking.items()):
            noun = "seed" if len(missing) == 1 else "seeds"
            gaps.append(f"Not run on {comparison.title}, {noun} {listing(missing)}: {listing(names, 40)}.")

    have = {(c.task, c.model, c.fraction) for c in comparisons}
    tasks, fractions = sorted({c.task for c in comparisons}), sorted({c.fraction for c in comparisons})
    setups = sorted({(c.model, c.fraction) for c in comparisons} | {(m, f) for m in models for f in fractions})
    if absent := [f"{t} with {m} at {percent(f)}" for t in tasks for m, f in setups if (t, m, f) not in have]:
        gaps.append(f"Not run at all: {listing(absent, 30)}.")
    return gaps


def _by_strategy(arms: Sequence[Arm], planned: Sequence[Arm]) -> str:
    parts = []
    for strategy in dict.fromkeys(arm.strategy for arm in arms):
        methods = [arm.method_label for arm in arms if arm.strategy == strategy]
        is_all = len(methods) == sum(arm.strategy == strategy for arm in planned) > 2
        parts.append(
            strategy if strategy == BASELINE else f"{'any method' if is_all else listing(methods, 40)} ({strategy})"
        )
    return "; ".join(parts)


def _strength_gaps(
    comparisons: Sequence[Comparison], evidence: Evidence, design: Design, is_correlated: bool
) -> list[str]:
    scored = {(strength.task, strength.method) for strength in evidence.strengths}
    arms = [(c, result.arm) for c in comparisons for result in c.arms if not result.arm.is_control]
    ran = {(c.task, arm.method if c.model == BLEND else arm.method_label) for c, arm in arms}
    without_originals = FILE_PREFIX, LABEL_NAMES, PSEUDO_LABEL
    unscored = sorted((task, method) for task, method in ran - scored if not method.startswith(without_originals))
    if is_correlated:
        names = listing([" ".join(key) for key in unscored], 30)
        return [f"Left out of the correlation, for want of a strength score: {names}."] if unscored else []
    if design.learners or not ran:  # a study's user has not asked for one
        return []
    if scored:
        return [f"No correlation: it needs {FEWEST_METHODS} methods that differ in strength and in F1."]
    return ["No correlation: there are no strength scores. Run run_strength.py, or give --strength_file."]
