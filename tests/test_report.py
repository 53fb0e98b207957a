"""The report's files."""

import base64
import re
import sys
from collections import Counter
from pathlib import Path

import pytest
from helpers import ROOT, finish, read_csv, reviews, runs, start, write_csv
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from augcheck.arms import diff
from augcheck.io import cells
from augcheck.report import escaping

HEADER = "task", "model", "fraction", "strategy", "method", "seed", "f1"


def grid(tasks=("a", "b"), methods=("eda", "copy")):
    arms = [("baseline", "none"), *(("1-step", method) for method in methods)]
    return [
        (task, "bert", 0.1, *arm, seed, round(0.7 + t / 10 + i / 100 + (i * seed % 3) / 1000, 4))
        for t, task in enumerate(tasks)
        for i, arm in enumerate(arms)
        for seed in (1, 2, 3)
    ]


def test_the_papers_table_comes_back_and_without_a_verdict(call):
    source = ROOT / "docs/results/paper_table1.csv"
    call("run_correlate", "--scores_file", source)
    above_baseline = Counter(row["fraction"] for row in read_csv("report/table1.csv") if float(row["delta"] or 0) > 0)
    assert above_baseline == {"1.0": 1, "0.5": 17, "0.1": 23}

    def cells(file):
        return {(r["model"], float(r["fraction"]), r["strategy"], r["method"]): float(r["f1"]) for r in read_csv(file)}

    assert cells("report/table1.csv") == cells(source)
    assert {(row["verdict"], row["ci_low"]) for row in read_csv("report/verdicts.csv")} == {("unclear", "")}


def test_gaps_are_named_and_the_mean_needs_every_task(call):
    rows = [row for row in grid() if (row[0], row[4]) != ("b", "copy") and (row[0], row[4], row[5]) != ("a", "eda", 2)]
    out = call("run_correlate", "--scores_file", write_csv("s.csv", [HEADER, *rows])).out
    assert "seed 2: eda (1-step)." in out and "training rows: copy (1-step)." in out
    means = {row["method"]: float(row["f1"]) for row in read_csv("report/table1.csv") if row["task"].startswith("mean")}
    assert means == pytest.approx({"none": 0.75, "eda": (0.7105 + 0.811) / 2})


def test_all_formats_give_the_same_answer_without_torch():
    file = write_csv("s.csv", [HEADER, *grid(tasks=["a"])])
    out = finish(
        start(sys.executable, "-X", "importtime", ROOT / "run_correlate.py", "--scores_file", file, "--latex", "--pdf")
    )
    assert " torch\n" not in out
    headline = re.findall('class="lead">(.*?)</p>', page := Path("report/report.html").read_text())[1]
    assert headline in out and headline in Path("report/report.md").read_text()
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    assert "0.7110" in Path("report/tables.tex").read_text()
    assert next(Path("report").glob("*.pdf")).read_bytes().startswith(b"%PDF")


def test_a_scores_file_as_a_spreadsheet_saves_it(call):
    call("run_correlate", "--scores_file", write_csv("a.csv", [HEADER, *grid()]), "--output_dir", "clean")
    rows = [
        (t.upper() if s == 3 else t, m, "10%", y.title(), e, s, str(f).replace(".", ","))
        for t, m, _, y, e, s, f in grid()
    ]
    file = write_csv("b.csv", [("My runs",), [name.upper() for name in HEADER], *rows, ()], delimiter=";")
    call("run_correlate", "--scores_file", file, "--output_dir", ".")
    assert read_csv("verdicts.csv") == read_csv("clean/verdicts.csv") and Path("b.csv").exists()


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (grid()[0], "line 20 repeats"),
        (("a", "bert", 0.1, "1-step", "eda", 9, 85.2), "line 20: f1 is '85.2'"),
        (("a", "bert", 0.1, "1-step", "eda", 9, "nan"), "f1 is 'nan'"),
        (("a", "bert", 0.1, "3-step", "eda", 9, 0.5), "strategy is '3-step'"),
    ],
)
def test_bad_scores(call, row, message):
    call("run_correlate", "--scores_file", write_csv("s.csv", [HEADER, *grid(), row]), fails=message)
    assert not Path("report").exists()


def test_missing_results_and_a_users_own_files(call):
    call("run_correlate", fails="no folder results")
    file = write_csv("scores.csv", [HEADER, *grid()])
    call("run_correlate", "--scores_file", file, "--output_dir", ".", fails="has its own scores.csv")


def test_users_text_stays_text(call):
    nasty = ["=1+1", "<script>alert(1)</script>", r"$\input{x}$ a|b", "[x](http://e.org)"]
    scores = write_csv("s.csv", [HEADER, *grid(tasks=["@task"], methods=nasty)])
    strengths = write_csv("k.csv", [("task", "method", "bleu"), *(("@task", m, 10 * i) for i, m in enumerate(nasty))])
    call("run_correlate", "--scores_file", scores, "--strength_file", strengths, "--latex")
    page = Path("report/report.html").read_text()
    images = [base64.b64decode(image).decode() for image in re.findall(r'base64,([^"]+)', page)]
    assert images and all("<script" not in text for text in (page, *images)) and "&lt;script&gt;" in page
    assert not re.search(
        "<script|<a ", MarkdownIt("commonmark").enable("table").render(Path("report/report.md").read_text())
    )
    assert r"\input" not in Path("report/tables.tex").read_text()
    for file in Path("report").glob("*.csv"):
        assert all(row["task"] == "'@task" and row.get("method") != "=1+1" for row in read_csv(file))
    call(
        "run_correlate",
        "--scores_file",
        "report/scores.csv",
        "--strength_file",
        "report/strength.csv",
        "--output_dir",
        "again",
    )
    assert read_csv("again/correlations.csv") == read_csv("report/correlations.csv")


@given(st.text("ab _*`[]()<>&|\\#!'=+-@\t~$:/"), st.text("ab .\n'"))
def test_escaping_and_differences_lose_nothing(text, other):
    assert cells.from_csv_cell(cells.to_csv_cell(text)) == text
    inline = MarkdownIt().parseInline(escaping.markdown(text))[0].children or []
    assert {token.type for token in inline} <= {"text"} and "".join(t.content for t in inline) == " ".join(text.split())
    stretches = diff.marked(text, other)
    assert ["".join(part for kind, part in stretches if kind != hidden) for hidden in ("added", "removed")] == [
        text,
        other,
    ]


def test_real_runs_are_paired_only_with_their_like(call, tiny):
    rows = [(text + " <script>", label) for text, label in reviews(60)]
    data = "--train_file", write_csv("mine.csv", [("text", "label"), *rows])
    call("run_augment", *data, "--method", "word_deletion")
    call("run_augment", *data, "--method", "word_deletion", "--rate", 0.9, "--output_dir", "harsh")
    call("run_strength", "--augmented_data", "aug/word_deletion", "--metrics", "bleu")
    train = "run_finetune", *data, "--model", tiny("bert"), "--num_train_epochs", 1
    for flags in [], ["--augmented_data", "aug/word_deletion"], ["--augmented_data", "harsh/word_deletion"]:
        call(*train, *flags)
    call(*train, "--augmented_data", "aug/word_deletion", "--learning_rate", 1e30, "--max_grad_norm", 0)
    write_csv("mine.csv", [("text", "label"), *rows[1:]])
    call(*train)
    out = call("run_correlate").out

    verdicts = read_csv("report/verdicts.csv")
    assert sorted((row["method"], "1e+30" in row["model"], row["seeds"]) for row in verdicts) == [
        ("word_deletion [rate=0.25]", False, "1"),
        ("word_deletion [rate=0.25]", True, "0"),
        ("word_deletion [rate=0.9]", False, "1"),
    ]
    assert len({row["task"] for row in read_csv("report/scores.csv")}) == 2 and "Collapsed (loss not finite" in out
    assert [row["method"] for row in read_csv("report/strength.csv")] == ["word_deletion [rate=0.25]"]
    page = Path("report/report.html").read_text()
    assert "<del>" in page and "<script" not in page

    Path(f"results/runs/{next(iter(runs()))}/all_results.json").write_text("{")
    call("run_correlate", fails="is damaged")
