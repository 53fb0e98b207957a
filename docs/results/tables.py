"""Print the tables of docs/results.md from the CSV files in this folder."""

import csv
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean

from scipy import stats

from augcheck.arms.arm import BASELINE, BASELINE_ARM, CONTROL, ONE_STEP, STRATEGIES, TWO_STEP, Arm
from augcheck.evaluation.comparisons import Comparison, method_order
from augcheck.report import imported
from augcheck.report.analysis import Report, analyse
from augcheck.report.tables import estimate_text

HERE = Path(__file__).parent
TASKS = {"mrpc": "MRPC", "sick": "SICK", "sst2": "SST-2"}
# The BERT columns of Table 2 in Okimura et al. (2022): sbert, bleu and bertscore.
PAPER_TABLE2 = {
    ("mrpc", ONE_STEP): (0.5540, 0.6574, 0.4879),
    ("mrpc", TWO_STEP): (0.2011, 0.2712, 0.2064),
    ("sick", ONE_STEP): (0.4790, 0.0392, 0.0483),
    ("sick", TWO_STEP): (-0.5216, -0.5645, -0.2592),
    ("sst2", ONE_STEP): (0.5897, 0.2015, 0.4524),
    ("sst2", TWO_STEP): (-0.4152, -0.2712, -0.4342),
}
Verdicts = dict[tuple[str, Arm], dict[str, str]]  # the rows of verdicts.csv, by task and arm


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def points(f1: float | str) -> str:
    return f"{round(100 * float(f1), 1) + 0:+.1f}".replace("-", "−")


def read(name: str) -> list[dict[str, str]]:
    with (HERE / name).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def ruled_out(ours: Report, verdicts: Verdicts) -> str:
    rows = []
    for comparison in ours.comparisons:
        own = [row for (task, _), row in verdicts.items() if task == comparison.task]
        found = [row["verdict"] for row in own]
        bounds = [[row["gain_at_most"] for row in own if row["strategy"] == strategy] for strategy in STRATEGIES]
        rows.append(
            [
                TASKS[comparison.task],
                f"{fmean(run.f1 for run in comparison.baseline.values()):.3f}",
                *(str(found.count(verdict)) for verdict in ("helps", "hurts", "unclear")),
                *(points(math.ceil(1000 * max(map(float, each))) / 1000) for each in bounds),  # a bound rounds up
            ]
        )
    return markdown(["Task", "Baseline F1", "Help", "Hurt", "Unclear", "1-step gains at most", "2-step"], rows)


def papers_gains() -> dict[Arm, float]:
    """Return the change in BERT-large's F1 at 10% of the rows, as the mean over the three tasks."""
    rows = [row for row in read("paper_table1.csv") if (row["model"], row["fraction"]) == ("bert-large", "0.1")]
    f1 = {Arm(row["strategy"], row["method"]): float(row["f1"]) for row in rows}
    return {arm: score - f1[BASELINE_ARM] for arm, score in f1.items() if arm != BASELINE_ARM}


def mean_gain(comparison: Comparison, strategy: str, seed: int) -> float | None:
    """Return the mean over the methods, or None if the strategy did not run with this seed."""
    runs = [result.runs.get(seed) for result in comparison.arms if result.arm.strategy == strategy]
    if not all(runs):
        return None
    return fmean(run.f1 for run in runs if run) - comparison.baseline[seed].f1


def contrasts(ours: Report) -> str:
    """Each task with each seed is one observation."""
    observed = defaultdict(list)
    for comparison in ours.comparisons:
        for seed in comparison.baseline:
            one, two = (mean_gain(comparison, strategy, seed) for strategy in STRATEGIES)
            if one is not None:
                observed["1-step − baseline"].append(one)
            if one is not None and two is not None:
                observed["2-step − baseline"].append(two)
                observed["2-step − 1-step"].append(two - one)
    one, two = (fmean(gain for arm, gain in papers_gains().items() if arm.strategy == s) for s in STRATEGIES)
    rows = []
    for (name, values), papers in zip(observed.items(), (one, two, two - one), strict=True):
        low, high = stats.ttest_1samp(values, 0).confidence_interval()
        rows.append([name, f"{points(fmean(values))} ({points(low)} to {points(high)})", points(papers)])
    return markdown(["Mean over the twelve methods", "Ours", "Paper"], rows)


def by_method(verdicts: Verdicts, strategy: str) -> str:
    def cell(row: dict[str, str]) -> str:
        interval = f" ({points(row['ci_low'])} to {points(row['ci_high'])})" if row["ci_low"] else ""
        return points(row["delta"]) + interval

    rows = []
    for arm in sorted({arm for _, arm in verdicts if arm.strategy == strategy}, key=lambda a: method_order(a.method)):
        own = [verdicts[task, arm] for task in TASKS]
        mean = fmean(float(row["delta"]) for row in own)
        rows.append([f"`{arm.method}`", *map(cell, own), points(mean), points(papers_gains()[arm])])
    return markdown([strategy, *TASKS.values(), "Mean", "Paper"], rows)


def correlations(ours: Report) -> str:
    cells = defaultdict(dict)
    for each in ours.correlations:
        if each.pearson:
            cells[each.task, each.strategy][each.metric] = estimate_text(each.pearson)
    rows = []
    for (task, strategy), theirs in PAPER_TABLE2.items():
        papers = ", ".join(f"{r:+.2f}".replace("-", "−") for r in theirs)
        rows.append([TASKS[task], strategy, *cells[task, strategy].values(), papers])
    return markdown(["Task", "Strategy", "sbert", "bleu", "bertscore", "Paper"], rows)


def longer_training() -> str:
    scores = defaultdict(lambda: defaultdict(list))
    for row in read("longer_training.csv"):
        scores[row["protocol"]][BASELINE if row["strategy"] == BASELINE else row["method"]].append(float(row["f1"]))
    methods = CONTROL, "word_deletion", "eda"
    rows = []
    for protocol, own in scores.items():
        baseline = fmean(own[BASELINE])
        rows.append([protocol, f"{baseline:.3f}", *(points(fmean(own[method]) - baseline) for method in methods)])
    return markdown(["Protocol", "Baseline F1", *(f"`{method}`" for method in methods)], rows)


def main() -> None:
    scores = imported.read_scores(str(HERE / "scores.csv"), "utf-8")
    imported.add_strength(scores, str(HERE / "strength.csv"), "utf-8")
    ours = analyse(scores)
    verdicts = {(row["task"], Arm(row["strategy"], row["method"])): row for row in read("verdicts.csv")}
    tables = [ruled_out(ours, verdicts), contrasts(ours), *(by_method(verdicts, strategy) for strategy in STRATEGIES)]
    print(*tables, correlations(ours), longer_training(), sep="\n\n")


if __name__ == "__main__":
    main()
