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
from augcheck.report import advice, tables
from augcheck.report.correlations import Correlation, correlate
from augcheck.runs.stored_best import BestFacts


@dataclass
class Section:
    """What the report says about one task at one fraction."""

    answer: advice.Answer
    curve: Curve | None
    class_results: list[classes.ClassResult]
    suspects: list[Suspect]


@dataclass
class Report:
    evidence: Evidence
    design: Design
    sections: list[Section]
    comparisons: list[Comparison]
    correlations: list[Correlation]
    scores: dict[str, tables.Scores]
    table1: list[tables.Grid]
    table2: list[tables.Grid]
    strength_tables: dict[str, tables.Grid]
    notes: list[str]  # gaps, failures and collapsed runs
    best: Mapping[str, BestFacts]  # by task, where a study has saved its recommended classifier

    @property
    def answers(self) -> list[advice.Answer]:
        return [section.answer for section in self.sections]


def analyse(
    evidence: Evidence,
    design: Design | None = None,
    continuation: advice.Continuation | None = None,
    best: Mapping[str, BestFacts] | None = None,
) -> Report:
    design, continuation = design or Design(), continuation or advice.Continuation()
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
    scored_tasks = sorted({strength.task for strength in evidence.strengths})
    return Report(
        evidence,
        design,
        [_section(decision, evidence, design, continuation) for decision in decisions],
        comparisons,
        correlations,
        scores,
        [grid for task, cells in scores.items() for grid in tables.table1(task, cells)],
        tables.table2(correlations),
        {task: tables.strength_table(task, evidence.strengths) for task in scored_tasks},
        evidence.notes
        + not_learned
        + _gaps(comparisons, design)
        + _strength_gaps(comparisons, evidence, design)
        + sorted(collapsed),
        best or {},
    )


def _section(decision: Decision, evidence: Evidence, design: Design, continuation: advice.Continuation) -> Section:
    leader, curve, suspects = decision.leader, None, []
    if decision.has_classifier:
        curve = learning_curve(decision.curve_learner, evidence.runs + evidence.curve_runs, mean_f1(leader.baseline))
        baseline = leader.baseline[min(leader.baseline)]
        suspects = likely_label_errors(baseline)
        if decision.blend and baseline.is_on_a_test_file:
            suspects = likely_label_errors(decision.blend.in_folds) + suspects
    return Section(advice.answer(decision, design, continuation, curve), curve, classes.class_results(leader), suspects)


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


def _strength_gaps(comparisons: Sequence[Comparison], evidence: Evidence, design: Design) -> list[str]:
    scored = {(strength.task, strength.method) for strength in evidence.strengths}
    arms = [(c, result.arm) for c in comparisons for result in c.arms if not result.arm.is_control]
    ran = {(c.task, arm.method if c.model == BLEND else arm.method_label) for c, arm in arms}
    without_originals = FILE_PREFIX, LABEL_NAMES, PSEUDO_LABEL
    unscored = sorted((task, method) for task, method in ran - scored if not method.startswith(without_originals))
    if unscored and scored:
        return [f"No strength, so left out of Table 2: {listing([' '.join(key) for key in unscored], 30)}."]
    if unscored and not design.learners:
        return ["No Table 2: there are no strength scores. Run run_strength.py, or give --strength_file."]
    return []
