"""What a report recommends, and in which words."""

import base64
import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from markdown_it import MarkdownIt
from simulation import run_of

from augcheck.arms.arm import BASELINE_ARM, Arm
from augcheck.data.target import Tags
from augcheck.evaluation.design import Design, LearnerDesign
from augcheck.evaluation.label_errors import likely_label_errors
from augcheck.evaluation.runs import Evidence, Predictions, Run, Strength
from augcheck.evaluation.scores import scores
from augcheck.report import output
from augcheck.report.analysis import analyse
from augcheck.report.data_files import answer_entry
from augcheck.report.steps import Continuation
from augcheck.report.wording import at_most, gain_range
from augcheck.runs.stored_best import BestFacts, Choice, OutOfScopeScores, Previous, ReviewFacts, Trade

EDA = Arm("1-step", "eda")
NOISE = np.array([1, -2, 2, 0, -1])


def runs_of(gains, model="m", f1=0.7, seeds=5, fraction=1.0, noise=0.001, rows=400):
    runs = [Run("t", model, fraction, BASELINE_ARM, seed, f1, rows=rows) for seed in range(seeds)]
    for number, (method, gain) in enumerate(gains.items()):
        for seed, f1_of_arm in enumerate(f1 + gain + noise * np.roll(NOISE, number)[:seeds]):
            runs.append(Run("t", model, fraction, Arm("1-step", method), seed, f1_of_arm))
    return runs


def words(evidence, design=None):
    answer = analyse(evidence, design, Continuation(command="augcheck -x")).answers[0]
    steps = [part for step in answer.steps for part in step]
    return " ".join([answer.headline, *answer.details, answer.classifier, *answer.classifier_details, *steps])


@pytest.mark.parametrize(
    ("runs", "phrases"),
    [
        (runs_of({"eda": 0.05, "copy": 0, "aeda": -0.05}), ["Use eda: it gains between 4.", "hurt: aeda"]),
        (runs_of({"eda": 0.051, "copy": 0.05}), ["merely training longer may do as well"]),
        (runs_of({"eda": 0.0, "copy": 0.05}), ["Train longer"]),
        (runs_of({"eda": 0.001}), ["Do not augment: nothing tried gains more than 0.5 points."]),
        (runs_of({"eda": 0.01}, noise=0.01), ["Cannot tell yet", "more seeds would decide", "augcheck -x --seeds "]),
        (runs_of({"eda": 0.25}, seeds=1), ["one seed on one split cannot tell", "augcheck -x --seeds 5"]),
        (runs_of({}), ["only the baseline was run"]),
    ],
)
def test_each_state_reads_differently(runs, phrases):
    text = words(Evidence(runs))
    assert all(phrase in text for phrase in phrases), text


@pytest.mark.parametrize(
    ("weak_gains", "strong_gains", "expected"),
    [
        ({"eda": 0.05}, {"eda": 0.0}, ("strong", "baseline", "none", "do_not_augment")),
        ({"eda": 0.15}, {"eda": 0.0}, ("weak", "1-step", "eda", "use")),
        ({"eda": 0.05}, {"eda": 0.02, "aeda": 0.04}, ("strong", "1-step", "aeda", "use")),
    ],
)
def test_the_answer_is_about_the_best_classifier(weak_gains, strong_gains, expected):
    (answer,) = analyse(Evidence(runs_of(weak_gains, "weak", 0.7) + runs_of(strong_gains, "strong", 0.8))).answers
    entry = answer_entry(answer)
    assert (entry["model"], entry["strategy"], entry["method"], entry["decision"]) == expected
    gain = (weak_gains if entry["model"] == "weak" else strong_gains).get(entry["method"], 0)
    assert entry["f1"] == pytest.approx({"weak": 0.7, "strong": 0.8}[entry["model"]] + gain, abs=0.001)
    assert gain < entry["gain_at_most"] < gain + 0.01


@pytest.mark.parametrize(("f1", "model"), [(0.805, "frozen:e"), (0.815, "tuned")])
def test_fine_tuning_must_gain_a_point_to_be_preferred(f1, model):
    tuned = [replace(run, is_fine_tuned=True) for run in runs_of({"eda": 0}, "tuned", f1)]
    (answer,) = analyse(Evidence(runs_of({"eda": 0}, "frozen:e", 0.8) + tuned)).answers
    assert answer.decision.leader.model == model and ("too little" in " ".join(answer.details)) == (model != "tuned")


def test_the_curve_says_what_more_rows_gain_and_what_an_arm_is_worth():
    """The error halves when the rows quadruple."""
    quarter = runs_of({}, f1=0.6, fraction=0.25, rows=100)
    text = words(Evidence(runs_of({"eda": 0.1}, f1=0.8), curve_runs=quarter))
    assert "twice as many rows would gain about 5.9 points. About 1,200 more would gain about as much" in text


def test_more_rows_are_counted_against_the_whole_file_and_not_against_a_fold():
    labels = np.arange(500) % 2
    often_wrong, seldom_wrong = (labels ^ (np.arange(500) < errors) for errors in (100, 50))
    runs = [run_of(labels, often_wrong), run_of(labels, seldom_wrong, EDA)]  # their folds train on 400 rows
    text = words(Evidence(runs, curve_runs=runs_of({}, f1=0.6, fraction=0.25, rows=100)))
    assert "About 1,500 more would gain about as much" in text  # halving the error takes four times the rows


def test_the_bound_covers_an_arm_on_the_second_best_learner():
    runs = runs_of({"eda": 0.0}, "best", 0.8) + runs_of({"aeda": 0.012}, "second", 0.79, noise=0.005)
    entry = answer_entry(analyse(Evidence(runs)).answers[0])
    assert entry["model"] == "best" and entry["methods_covered"] == ["aeda", "eda"] and entry["gain_at_most"] > 0.01


def test_an_arm_that_changed_nothing_is_no_evidence():
    labels = np.arange(400) % 2
    predicted = np.where(np.arange(400) < 80, 1 - labels, labels)
    runs = [run_of(labels, predicted), run_of(labels, predicted, EDA, changed_share=0.01)]
    assert words(Evidence(runs)).startswith("No verdict: no method changed these texts.")
    runs.append(run_of(labels, predicted, Arm("1-step", "aeda"), changed_share=0.9))
    assert "Do not augment" in words(Evidence(runs)) and "every text as it was: eda." in words(Evidence(runs))
    assert answer_entry(analyse(Evidence(runs)).answers[0])["methods_covered"] == ["aeda"]


def test_the_answer_names_the_methods_that_did_not_run():
    design = Design(learners=[LearnerDesign("m", False, [EDA, Arm("1-step", "aeda")])])
    assert "does not cover what was not tried on the best classifier: aeda." in words(
        Evidence(runs_of({"eda": 0.001})), design
    )


@pytest.mark.parametrize(("min_gain", "start"), [(0.03, "Do not augment"), (0.01, "Cannot tell yet")])
def test_the_least_gain_is_the_threshold(min_gain, start):
    assert words(Evidence(runs_of({"eda": 0.005}, noise=0.003)), Design(min_gain=min_gain)).startswith(start)


def test_a_faultless_baseline_leaves_no_more_to_gain_than_its_own_interval():
    labels = np.arange(40) % 2
    (answer,) = analyse(Evidence([run_of(labels, labels), run_of(labels, labels, EDA)])).answers
    assert answer.decision.gain_at_most <= 1 - answer.decision.f1_interval[0] and answer.decision.f1_interval[1] == 1


def test_a_model_that_did_not_learn_gives_no_verdict_and_no_bound():
    labels = np.arange(135) % 3
    report = analyse(Evidence([run_of(labels, np.zeros(135, int)), run_of(labels, labels, EDA)]))
    assert "No verdict" in report.answers[0].headline and "predicts one class" in words(report.evidence)
    assert (report.comparisons[0].arms[0].verdict, report.comparisons[0].gain_at_most) == ("unclear", None)


def test_a_rare_class_that_decides_the_interval_is_named():
    labels = np.array([0, 1] * 150 + [2] * 4)
    baseline, arm = labels.copy(), labels.copy()
    baseline[-2:] = 0
    text = words(Evidence([run_of(labels, baseline), run_of(labels, arm, EDA)]))
    assert "Cannot tell yet" in text and "the class 'c2', which has 4 test rows" in text


@pytest.mark.parametrize("seed", range(10))
def test_no_range_that_is_shown_disagrees_with_the_headline_or_a_verdict(seed):
    rng = np.random.default_rng(seed)
    gains = {f"m{number}": gain for number, gain in enumerate(rng.uniform(-0.06, 0.01 + 0.04 * (seed % 2), 12))}
    (answer,) = analyse(Evidence(runs_of(gains, noise=0.003))).answers
    ranges = {result.name: gain_range(difference) for result, difference in answer.decision.leader.paired()}
    for result in answer.decision.leader.arms:
        low, high = ranges[result.name]
        assert low <= result.difference.delta <= high
        assert {"helps": low >= 0, "hurts": high <= 0, "unclear": low <= 0 <= high}[result.verdict]
    quoted = ranges[answer.decision.arm.name][1] if answer.decision.winner else max(high for _, high in ranges.values())
    assert f" {at_most(quoted)} points" in answer.headline


def test_the_first_sentence_counts_right_answers_beside_the_commonest_class():
    labels = np.array([0] * 160 + [1] * 40)
    text = words(Evidence([run_of(labels, np.where(np.arange(200) < 180, 0, 1))]))
    assert "gets about 90 of 100 texts like yours right." in text and "answering 'c0' would get 80 of 100" in text
    assert "F1 is about 0.80, and very likely between" in text and "are for texts like your own rows" in text


def test_tags_get_micro_f1_with_macro_f1_beside_it():
    target, rows = Tags(["common", "rare"]), np.arange(200)
    has = np.column_stack([rows < 100, rows < 20])
    given = np.column_stack([rows < 100, rows < 4])
    predictions = Predictions(target, rows, has, given, rows, rows % 5)
    evidence = Evidence([Run("t", "m", 1.0, BASELINE_ARM, 1, scores(target, has, given)["f1"], [], 160, predictions)])
    text, entry = words(evidence), answer_entry(analyse(evidence).answers[0])
    assert "finds about 87 of 100 tags" in text and "Of 100 tags that it gives, 100 are right." in text
    assert "micro-F1 is about 0.93" in text and "a common one, is 0.67." in text
    assert (entry["metric"], entry["macro_f1"], entry["accuracy"]) == pytest.approx(("micro-F1", 2 / 3, 0.92))


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [(0.01, 0.07, "better than"), (-0.01, 0.07, "not clearly"), (-0.07, -0.01, "worse than")],
)
def test_what_a_study_knows_of_its_model_is_in_every_format_and_stays_text(low, high, verdict):
    nasty = "<script>[x](http://e.org)"
    review = ReviewFacts(
        Trade(0.95, 0.93), [Trade(1, 0.9), Trade(0.5, 0.99)], 7, OutOfScopeScores(30, 0.8, 0.1, 0.77, 0.76)
    )
    choices = [Choice("recommended", 0.9, 547, 60, f"--model {nasty}"), Choice("small", 0.88, 133, 12, "--model e5")]
    facts = BestFacts(review, Previous(200, 0.81, 0.85, low, high), 40, {}, choices)
    run = scored(np.arange(200) % 2, np.arange(200) % 2)
    run.predictions.target.names[0] = nasty
    runs = [replace(run, fraction=0.5, rows=200), run]
    report = analyse(Evidence(runs), None, Continuation(models={"t": Path(f"a\n{nasty}")}), {"t": facts})
    output.write(report, Path("report"))
    page, markdown = Path("report/report.html").read_text(), Path("report/report.md").read_text()
    for phrase in f"It is {verdict}", "547 MB", "12 ms", "label_next.csv", "augcheck export", "marks about 5 of 100":
        assert phrase in page and phrase in markdown
    images = [base64.b64decode(image).decode() for image in re.findall(r'base64,([^"]+)', page)]
    assert not re.search('<script|<a href="http', "".join([page, *images, MarkdownIt().render(markdown)]))
    titles = re.findall("<figcaption>(.*?)</figcaption>", page)
    assert len(titles) == len(set(titles)) > 3 and "Table 1" not in page

    smaller, whole = json.loads(Path("report/answer.json").read_text())
    assert smaller["review"] is None and whole["review"]["out_of_scope"]["weighted_f1"] == 0.76
    assert (whole["review"]["answered"], whole["previous"]["f1_now"], whole["choices"][1]["megabytes"]) == (
        0.95,
        0.85,
        133,
    )


def test_the_papers_tables_appear_only_with_what_they_need():
    strengths = [Strength("t", method, {"bleu": 10 * number}) for number, method in enumerate("abcd")]
    runs = runs_of({"a": 0.01, "b": 0.02, "c": 0.0, "d": 0.03})
    grid, race = analyse(Evidence(runs, strengths)), analyse(Evidence(runs, strengths), Design(seeds=None))
    assert grid.table1 and grid.table2 and not race.table1 and race.table2
    few = analyse(Evidence(runs, strengths[:3]))
    assert not few.table2 and few.notes == ["No correlation: it needs 4 methods that differ in strength and in F1."]
    assert not analyse(Evidence(runs_of({}))).table1


def scored(labels, truth, seed=0):
    """A run whose scores favour each row's true class, and sometimes miss it."""
    logits = 4 * np.eye(max(labels) + 1)[truth] + np.random.default_rng(seed).gumbel(
        size=(len(labels), max(labels) + 1)
    )
    return run_of(labels, logits.argmax(1), logits=logits)


def test_likely_label_errors_are_mostly_the_flipped_rows_and_a_clean_file_has_few():
    truth, flipped = np.arange(600) % 6, set(range(0, 600, 19))
    labels = np.array([(label + 1) % 6 if row in flipped else label for row, label in enumerate(truth)])
    suspects = likely_label_errors(scored(labels, truth))
    listed = {suspect.source_index for suspect in suspects}
    assert len(listed & flipped) >= 0.75 * len(listed) and len(listed & flipped) > len(flipped) / 2
    assert all((s.text, s.line) == (f"text {s.source_index}", s.source_index + 2) for s in suspects)
    assert [s.score for s in suspects] == sorted((s.score for s in suspects), reverse=True)
    assert len(likely_label_errors(scored(truth, truth))) <= 3


def test_a_class_too_small_to_learn_is_not_accused():
    truth = np.arange(200) % 2
    labels = truth.copy()
    labels[:2], labels[[10, 11]] = 2, [1, 0]
    logits = 8.0 * np.eye(3)[truth] + np.random.default_rng(0).normal(size=(200, 3))
    assert {s.source_index for s in likely_label_errors(run_of(labels, truth, logits=logits))} == {10, 11}


def test_an_arm_without_a_baseline_gets_the_footnote_that_says_so():
    (grid,) = analyse(Evidence([run for run in runs_of({"eda": 0.05}) if run.arm == EDA])).table1
    assert "No baseline was run." in grid.note and "Other seeds" not in grid.note


def test_only_a_verdict_gets_an_arrow():
    (grid,) = analyse(Evidence(runs_of({"eda": 0.05, "aeda": 0.001}))).table1
    assert {row[0].text: (row[1].text[6:], row[1].stress) for row in grid.rows[1:]} == {
        "eda": ("▲", "up"),
        "aeda": ("", ""),
    }


def test_correlations_follow_the_papers_sign_and_leave_out_controls():
    gains, bleu = {"a": -0.03, "b": -0.01, "c": 0.02, "d": 0.0, "e": 0.04, "copy": -0.2}, [20, 40, 50, 70, 90, 100]
    strengths = [Strength("t", m, {"bleu": score, "sbert": 0.9}) for m, score in zip(gains, bleu, strict=True)]
    found = {(c.fraction, c.metric): c for c in analyse(Evidence(runs_of(gains), strengths)).correlations}
    assert found["all", "bleu"].spearman.value == pytest.approx(0.9)
    assert found["all", "sbert"].reason == "every method has the same strength"
    assert "needs 4 methods" in analyse(Evidence(runs_of(gains), strengths[:3])).correlations[0].reason


@pytest.mark.parametrize("with_method", [["a"], ["a", "b"]])
def test_an_answer_names_a_method_that_one_of_the_blends_frozen_members_has_not_run(with_method):
    rng, labels = np.random.default_rng(0), np.arange(400) % 2

    def run(model, arm):
        margin = 2 * labels - 1 + rng.normal(size=len(labels))
        return run_of(
            labels, (margin > 0).astype(int), arm, model, logits=np.stack([-margin, margin], 1), changed_share=1.0
        )

    runs = [run(model, BASELINE_ARM) for model in "ab"] + [run(model, EDA) for model in with_method]
    design = Design(learners=[LearnerDesign(model, False, [EDA]) for model in "ab"], is_blend=True)
    (answer,) = analyse(Evidence(runs), design).answers
    assert ("Tried on only a part of the classifier so far: eda." in answer.details) == (with_method == ["a"])
