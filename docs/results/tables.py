"""Print the tables of docs/results.md from the CSV files in this folder."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from scipy import stats

from augcheck.arms import BASELINE, NO_METHOD, ONE_STEP, STRATEGIES, TWO_STEP
from augcheck.report import imported
from augcheck.report.advice import points
from augcheck.report.analysis import Report, analyse
from augcheck.report.correlations import POOLED
from augcheck.report.tables import estimate_text
from augcheck.report.verdicts import Comparison, method_order, percent

HERE = Path(__file__).parent
FRACTIONS = 1.0, 0.5, 0.1
# The BERT columns of Table 2 in Okimura et al. (2022): sbert, bleu and bertscore.
PAPER_TABLE2 = {
    ("mrpc", ONE_STEP): (0.5540, 0.6574, 0.4879),
    ("mrpc", TWO_STEP): (0.2011, 0.2712, 0.2064),
    ("sick", ONE_STEP): (0.4790, 0.0392, 0.0483),
    ("sick", TWO_STEP): (-0.5216, -0.5645, -0.2592),
    ("sst2", ONE_STEP): (0.5897, 0.2015, 0.4524),
    ("sst2", TWO_STEP): (-0.4152, -0.2712, -0.4342),
}


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def table1(ours: Report, paper: Report) -> str:
    means = {key[1:]: score.f1 for key, score in ours.scores["mean over 3 tasks"].items()}
    theirs = {key[1:]: score.f1 for key, score in paper.scores["mean"].items() if key[0] == "bert-large"}
    columns = [(fraction, strategy) for strategy in STRATEGIES for fraction in FRACTIONS]

    def cell(fraction: float, strategy: str, method: str) -> str:
        key = (fraction, BASELINE, NO_METHOD) if method == NO_METHOD else (fraction, strategy, method)
        return f"{means[key]:.3f}" + (f" ({theirs[key]:.3f})" if key in theirs else "")

    methods = [NO_METHOD, *sorted({key[2] for key in means} - {NO_METHOD}, key=method_order)]
    return markdown(
        ["Method", *(f"{strategy}, {percent(fraction)}" for fraction, strategy in columns)],
        ([BASELINE if m == NO_METHOD else f"`{m}`", *(cell(*column, m) for column in columns)] for m in methods),
    )


def table2(ours: Report) -> str:
    cells = defaultdict(list)
    for correlation in ours.correlations:
        if correlation.fraction == POOLED and correlation.pearson:
            cells[correlation.task, correlation.strategy].append(estimate_text(correlation.pearson))
    return markdown(
        ["Task", "Strategy", "sbert", "bleu", "bertscore", "Paper"],
        (
            [*key, *cells[key], ", ".join(f"{r:+.2f}".replace("-", "−") for r in theirs)]
            for key, theirs in PAPER_TABLE2.items()
        ),
    )


def contrasts(comparison: Comparison) -> Iterator[dict[str, float]]:
    """For each seed, differences between means over the twelve methods."""
    for seed, baseline in comparison.baseline.items():

        def mean(strategies: Sequence[str], control: bool = False, seed: int = seed) -> float:
            arms = (a for a in comparison.arms if a.arm.strategy in strategies and a.arm.is_control == control)
            return statistics.fmean(arm.runs[seed].f1 for arm in arms)

        yield {
            "Methods − baseline": mean(STRATEGIES) - baseline.f1,
            "Methods − `copy`": mean(STRATEGIES) - mean(STRATEGIES, control=True),
            "2-step − 1-step": mean([TWO_STEP]) - mean([ONE_STEP]),
        }


def with_interval(values: Sequence[float]) -> str:
    low, high = stats.ttest_1samp(values, 0).confidence_interval()
    return f"{points(statistics.fmean(values))} ({points(low)} to {points(high)})"


def summary(ours: Report) -> str:
    rows = []
    for fraction in FRACTIONS:
        comparisons = [c for c in ours.comparisons if c.fraction == fraction]
        units = [unit for comparison in comparisons for unit in contrasts(comparison)]
        deltas = [d.delta for c in comparisons for result, d in c.paired() if not result.arm.is_control]
        rows.append(
            [
                percent(fraction),
                str(len(comparisons[0].baseline)),
                f"{sum(delta > 1e-9 for delta in deltas)} of {len(deltas)}",
                *(with_interval([unit[name] for unit in units]) for name in units[0]),
            ]
        )
    return markdown(["Rows", "Seeds", "Arms above the baseline", *units[0]], rows)


def by_task(ours: Report) -> str:
    cells = defaultdict(list)
    for c in sorted(ours.comparisons, key=lambda c: -c.fraction):
        gain = statistics.fmean(unit["Methods − baseline"] for unit in contrasts(c))
        cells[c.task].append(f"{statistics.fmean(run.f1 for run in c.baseline.values()):.3f}, {points(gain)}")
    return markdown(["Task", *map(percent, FRACTIONS)], ([task, *row] for task, row in cells.items()))


def main() -> None:
    scores = imported.read_scores(str(HERE / "scores.csv"), "utf-8")
    imported.add_strength(scores, str(HERE / "strength.csv"), "utf-8")
    ours, paper = analyse(scores), analyse(imported.read_scores(str(HERE / "paper_table1.csv"), "utf-8"))
    print(summary(ours), by_task(ours), table1(ours, paper), table2(ours), sep="\n\n")


if __name__ == "__main__":
    main()
