"""From evidence to everything that a report says."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from augcheck.arms import BASELINE, BASELINE_ARM
from augcheck.errors import some
from augcheck.report import advice, tables
from augcheck.report.correlations import Correlation, correlate
from augcheck.report.evidence import Evidence, is_control
from augcheck.report.verdicts import Comparison, compare, percent


@dataclass
class Report:
    evidence: Evidence
    comparisons: list[Comparison]
    answers: list[advice.Answer]
    correlations: list[Correlation]
    scores: dict[str, tables.Scores]
    table1: list[tables.Grid]
    table2: list[tables.Grid]
    strength_tables: dict[str, tables.Grid]
    notes: list[str]  # gaps, failures and collapsed runs


def analyse(evidence: Evidence) -> Report:
    comparisons = compare(evidence.runs)
    correlations = correlate(comparisons, evidence.strengths)
    scores = tables.scores_by_task(comparisons)
    collapsed = [
        f"Collapsed ({', '.join(run.flags)}): {run.task}, {run.model}, {percent(run.fraction)}, {run.method} "
        f"({run.strategy}), seed {run.seed}, F1 {run.f1:.4f}."
        for run in evidence.runs
        if run.flags
    ]
    return Report(
        evidence,
        comparisons,
        [advice.answer(comparison, comparisons) for comparison in comparisons],
        correlations,
        scores,
        [grid for task, cells in scores.items() for grid in tables.table1(task, cells)],
        tables.table2(correlations),
        {
            task: tables.strength_table(task, evidence.strengths)
            for task in sorted({s.task for s in evidence.strengths})
        },
        evidence.notes + _gaps(comparisons, evidence) + sorted(collapsed),
    )


def _gaps(comparisons: Sequence[Comparison], evidence: Evidence) -> list[str]:
    """What a full grid would have: every arm in every comparison, with each of that comparison's seeds."""
    all_arms = {BASELINE_ARM: BASELINE} | {(a.strategy, a.method): a.name for c in comparisons for a in c.arms}
    gaps = []
    for c in comparisons:
        runs = {BASELINE_ARM: c.baseline} | {(arm.strategy, arm.method): arm.runs for arm in c.arms}
        seeds = {seed for by_seed in runs.values() for seed in by_seed}
        lacking = defaultdict(list)
        for key, name in all_arms.items():
            lacking[tuple(sorted(seeds - runs.get(key, {}).keys()))].append(name)
        for missing, names in sorted(lacking.items()):
            if missing:
                gaps.append(f"Not run: {c.title}, seed{'s' * (len(missing) > 1)} {some(missing)}: {some(names, 30)}.")
    have = {(c.task, c.model, c.fraction) for c in comparisons}
    tasks, setups = sorted({key[0] for key in have}), sorted({key[1:] for key in have})
    if absent := [f"{t} with {m} at {percent(f)}" for t in tasks for m, f in setups if (t, m, f) not in have]:
        gaps.append(f"Not run, so left out of the mean over tasks: {some(absent, 30)}.")
    scored = {(strength.task, strength.method) for strength in evidence.strengths}
    unscored = sorted({(c.task, a.method) for c in comparisons for a in c.arms if not is_control(a.method)} - scored)
    if unscored and scored:
        gaps.append(f"No strength, so left out of Table 2: {some([' '.join(key) for key in unscored], 30)}.")
    elif unscored:
        gaps.append("No Table 2: there are no strength scores. Run run_strength.py, or give --strength_file.")
    return gaps
