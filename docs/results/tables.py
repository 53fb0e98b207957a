"""Print the tables of docs/results.md from the CSV files in this folder."""

import csv
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from scipy import stats

from augcheck.arms.arm import BASELINE, BASELINE_ARM, CONTROL, ONE_STEP, STRATEGIES, TWO_STEP, Arm
from augcheck.evaluation.comparisons import method_order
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
FOLDERS = {0.1: "tenth", 1.0: "full"}  # of the runs on each share of the training rows


class Study(NamedTuple):
    fraction: float
    report: Report
    verdicts: dict[tuple[str, Arm], dict[str, str]]  # the rows of verdicts.csv, by task and arm


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def points(f1: float | str) -> str:
    return f"{round(100 * float(f1), 1) + 0:+.1f}".replace("-", "−")


def read(name: str) -> list[dict[str, str]]:
    with (HERE / name).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def read_study(fraction: float) -> Study:
    folder = FOLDERS[fraction]
    scores = imported.read_scores(str(HERE / folder / "scores.csv"), "utf-8")
    imported.add_strength(scores, str(HERE / folder / "strength.csv"), "utf-8")
    verdicts = {(row["task"], Arm(row["strategy"], row["method"])): row for row in read(f"{folder}/verdicts.csv")}
    return Study(fraction, analyse(scores), verdicts)


def ruled_out(studies: Sequence[Study]) -> str:
    def largest_bound(rows: Sequence[dict[str, str]], strategy: str) -> str:
        bounds = [float(row["gain_at_most"]) for row in rows if row["strategy"] == strategy and row["gain_at_most"]]
        return points(math.ceil(1000 * max(bounds)) / 1000) if bounds else "not run"  # a bound rounds up

    rows = []
    for study in studies:
        for comparison in study.report.comparisons:
            own = [row for (task, _), row in study.verdicts.items() if task == comparison.task]
            found = [row["verdict"] for row in own]
            rows.append(
                [
                    f"{TASKS[comparison.task]}, {study.fraction:.0%}",
                    f"{fmean(run.f1 for run in comparison.baseline.values()):.3f}",
                    *(str(found.count(verdict)) for verdict in ("helps", "hurts", "unclear")),
                    *(largest_bound(own, strategy) for strategy in STRATEGIES),
                ]
            )
    return markdown(["Task", "Baseline F1", "Help", "Hurt", "Unclear", "1-step gains at most", "2-step"], rows)


def papers_gains(fraction: float) -> dict[Arm, float]:
    """Return the change in BERT-large's F1, as the mean over the three tasks."""
    rows = [
        row for row in read("paper_table1.csv") if (row["model"], float(row["fraction"])) == ("bert-large", fraction)
    ]
    f1 = {Arm(row["strategy"], row["method"]): float(row["f1"]) for row in rows}
    return {arm: score - f1[BASELINE_ARM] for arm, score in f1.items() if arm != BASELINE_ARM}


def our_gains(ours: Report) -> list[dict[Arm, float]]:
    """Return the changes in F1 of each task with each seed, if every arm ran with that seed."""
    return [
        {result.arm: result.runs[seed].f1 - baseline.f1 for result in comparison.arms}
        for comparison in ours.comparisons
        for seed, baseline in comparison.baseline.items()
        if all(seed in result.runs for result in comparison.arms)
    ]


def mean_of(strategy: str, gains: dict[Arm, float]) -> float:
    return fmean(gain for arm, gain in gains.items() if arm.strategy == strategy)


def claims(ours: Report) -> str:
    observed = our_gains(ours)
    best = max(observed[0], key=lambda arm: fmean(gains[arm] for gains in observed))
    measures = {
        "1-step − baseline": partial(mean_of, ONE_STEP),
        "2-step − baseline": partial(mean_of, TWO_STEP),
        "2-step − 1-step": lambda gains: mean_of(TWO_STEP, gains) - mean_of(ONE_STEP, gains),
        f"Our best arm: `{best.method}`, {best.strategy}": lambda gains: gains[best],
    }
    rows = []
    for name, measure in measures.items():
        values = [measure(gains) for gains in observed]
        low, high = stats.ttest_1samp(values, 0).confidence_interval()
        papers = [points(measure(papers_gains(fraction))) for fraction in (0.1, 0.5, 1.0)]
        rows.append([name, f"{points(fmean(values))} ({points(low)} to {points(high)})", *papers])
    return markdown(["Change in F1", "Ours, 10%", "Paper, 10%", "Paper, 50%", "Paper, 100%"], rows)


def by_method(study: Study, strategy: str) -> str:
    def cell(row: dict[str, str]) -> str:
        interval = f" ({points(row['ci_low'])} to {points(row['ci_high'])})" if row["ci_low"] else ""
        return points(row["delta"]) + interval

    tasks, rows = [comparison.task for comparison in study.report.comparisons], []
    arms = {arm for _, arm in study.verdicts if arm.strategy == strategy}
    for arm in sorted(arms, key=lambda arm: method_order(arm.method)):
        own = [study.verdicts.get((task, arm)) for task in tasks]
        mean = points(fmean(float(row["delta"]) for row in own)) if all(own) else ""
        cells = [cell(row) if row else "not run" for row in own]
        rows.append([f"`{arm.method}`", *cells, mean, points(papers_gains(study.fraction)[arm])])
    return markdown([f"{strategy}, {study.fraction:.0%}", *map(TASKS.get, tasks), "Mean", "Paper"], rows)


def correlations(studies: Sequence[Study]) -> str:
    rows = []
    for study in studies:
        cells = defaultdict(dict)
        for each in study.report.correlations:
            if each.pearson:
                cells[each.task, each.strategy][each.metric] = estimate_text(each.pearson)
        for (task, strategy), ours in sorted(cells.items()):
            papers = ", ".join(f"{r:+.2f}".replace("-", "−") for r in PAPER_TABLE2[task, strategy])
            rows.append([f"{TASKS[task]}, {study.fraction:.0%}", strategy, *ours.values(), papers])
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
    tenth, full = studies = list(map(read_study, FOLDERS))
    each_method = [by_method(tenth, ONE_STEP), by_method(tenth, TWO_STEP), by_method(full, ONE_STEP)]
    print(ruled_out(studies), claims(tenth.report), *each_method, correlations(studies), longer_training(), sep="\n\n")


if __name__ == "__main__":
    main()
