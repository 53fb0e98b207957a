"""From evidence to everything that a report says."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from augcheck.arms.arm import BASELINE, BASELINE_ARM, Arm
from augcheck.errors import some
from augcheck.evaluation import classes
from augcheck.evaluation.curve import Curve, learning_curve
from augcheck.evaluation.evidence import Evidence
from augcheck.evaluation.verdicts import Comparison, Question, ask, percent
from augcheck.report import advice, tables
from augcheck.report.correlations import Correlation, correlate
from augcheck.runs.sources import is_made_per_run


@dataclass
class Section:
    """What the report says about one task at one fraction."""

    answer: advice.Answer
    curve: Curve | None
    class_results: list[classes.ClassResult]
    suspects: list[classes.Suspect]


@dataclass
class Report:
    evidence: Evidence
    sections: list[Section]
    comparisons: list[Comparison]
    correlations: list[Correlation]
    scores: dict[str, tables.Scores]
    table1: list[tables.Grid]
    table2: list[tables.Grid]
    strength_tables: dict[str, tables.Grid]
    notes: list[str]  # gaps, failures and collapsed runs

    @property
    def answers(self) -> list[advice.Answer]:
        return [section.answer for section in self.sections]


def analyse(evidence: Evidence) -> Report:
    questions = ask(evidence.runs, evidence.commitment.arms_tried)
    comparisons = [comparison for question in questions for comparison in question.comparisons]
    correlations = correlate(comparisons, evidence.strengths)
    scores = tables.scores_by_task(comparisons)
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
        [_section(question, evidence) for question in questions],
        comparisons,
        correlations,
        scores,
        [grid for task, cells in scores.items() for grid in tables.table1(task, cells)],
        tables.table2(correlations),
        {task: tables.strength_table(task, evidence.strengths) for task in scored_tasks},
        evidence.notes + not_learned + _gaps(comparisons, evidence) + sorted(collapsed),
    )


def _section(question: Question, evidence: Evidence) -> Section:
    leader = question.leader()
    curve = learning_curve(leader, evidence.runs + evidence.curve_runs)
    return Section(
        advice.answer(question, evidence.commitment, curve),
        curve,
        classes.class_results(leader),
        classes.likely_label_errors(question, evidence.texts.get(question.task, {})),
    )


def _gaps(comparisons: Sequence[Comparison], evidence: Evidence) -> list[str]:
    """Name the arms that did not run and, unless a race gave them different numbers on purpose, the missing seeds."""
    commitment, gaps = evidence.commitment, []
    arms_of: dict[str, dict[Arm, None]] = defaultdict(lambda: {BASELINE_ARM: None})
    for model, arms in commitment.arms.items():
        arms_of[model] |= dict.fromkeys(arms)
    for comparison in comparisons:
        arms_of[comparison.model] |= dict.fromkeys(result.arm for result in comparison.arms)

    for comparison in comparisons:
        runs = {BASELINE_ARM: comparison.baseline} | {result.arm: result.runs for result in comparison.arms}
        if never := [arm for arm in arms_of[comparison.model] if not runs.get(arm)]:
            gaps.append(f"Not run on {comparison.title}: {_by_strategy(never, list(arms_of[comparison.model]))}.")
        seeds = {seed for by_seed in runs.values() for seed in by_seed}
        lacking = defaultdict(list)
        for arm, by_seed in runs.items():
            if by_seed and seeds - by_seed.keys() and not commitment.is_race:
                lacking[tuple(sorted(seeds - by_seed.keys()))].append(arm.name)
        for missing, names in sorted(lacking.items()):
            noun = "seed" if len(missing) == 1 else "seeds"
            gaps.append(f"Not run on {comparison.title}, {noun} {some(missing)}: {some(names, 40)}.")

    have = {(c.task, c.model, c.fraction) for c in comparisons}
    tasks, fractions = sorted({c.task for c in comparisons}), sorted({c.fraction for c in comparisons})
    setups = sorted({(c.model, c.fraction) for c in comparisons} | {(m, f) for m in commitment.arms for f in fractions})
    if absent := [f"{t} with {m} at {percent(f)}" for t in tasks for m, f in setups if (t, m, f) not in have]:
        gaps.append(f"Not run at all: {some(absent, 30)}.")
    return gaps + _strength_gaps(comparisons, evidence)


def _by_strategy(arms: Sequence[Arm], planned: Sequence[Arm]) -> str:
    parts = []
    for strategy in dict.fromkeys(arm.strategy for arm in arms):
        methods = [arm.method_label for arm in arms if arm.strategy == strategy]
        is_all = len(methods) == sum(arm.strategy == strategy for arm in planned) > 2
        parts.append(
            strategy if strategy == BASELINE else f"{'any method' if is_all else some(methods, 40)} ({strategy})"
        )
    return "; ".join(parts)


def _strength_gaps(comparisons: Sequence[Comparison], evidence: Evidence) -> list[str]:
    scored = {(strength.task, strength.method) for strength in evidence.strengths}
    ran = {(c.task, result.arm.method_label) for c in comparisons for result in c.arms if not result.arm.is_control}
    unscored = sorted((task, method) for task, method in ran - scored if not is_made_per_run(method))
    if unscored and scored:
        return [f"No strength, so left out of Table 2: {some([' '.join(key) for key in unscored], 30)}."]
    if unscored and not evidence.commitment.arms:
        return ["No Table 2: there are no strength scores. Run run_strength.py, or give --strength_file."]
    return []
