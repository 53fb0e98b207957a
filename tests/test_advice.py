"""What a report recommends, and in which words."""

import numpy as np
import pytest

from augcheck.arms.arm import BASELINE_ARM, Arm
from augcheck.evaluation.evidence import Commitment, Evidence, Predictions, Run, Strength
from augcheck.evaluation.scores import scores
from augcheck.report.analysis import analyse
from augcheck.report.data_files import answer_entry

NOISE = np.array([1, -2, 2, 0, -1])


def runs_of(gains, model="m", f1=0.7, seeds=5, fraction=1.0, noise=0.001, rows=400):
    runs = [Run("t", model, fraction, BASELINE_ARM, seed, f1, rows=rows) for seed in range(seeds)]
    for number, (method, gain) in enumerate(gains.items()):
        for seed, f1_of_arm in enumerate(f1 + gain + noise * np.roll(NOISE, number)[:seeds]):
            runs.append(Run("t", model, fraction, Arm("1-step", method), seed, f1_of_arm))
    return runs


def words(evidence):
    answer = analyse(evidence).answers[0]
    return " ".join([answer.headline, answer.classifier, *answer.details, answer.command])


@pytest.mark.parametrize(
    ("runs", "phrases"),
    [
        (runs_of({"eda": 0.05, "copy": 0, "aeda": -0.05}), ["Use eda (1-step): it gains between 4.", "hurt: aeda"]),
        (runs_of({"eda": 0.051, "copy": 0.05}), ["merely training longer may do as well"]),
        (runs_of({"eda": 0.0, "copy": 0.05}), ["Train longer"]),
        (runs_of({"eda": 0.001}), ["Do not augment: nothing tried gains more than 0.5 points."]),
        (runs_of({"eda": 0.01}, noise=0.01), ["Cannot tell yet", "more seeds would decide", "augcheck -x --seeds "]),
        (runs_of({"eda": 0.25}, seeds=1), ["one seed on one split cannot tell", "augcheck -x --seeds 5"]),
        (runs_of({}), ["only the baseline was run"]),
    ],
)
def test_each_state_reads_differently(runs, phrases):
    text = words(Evidence(runs, commitment=Commitment(command="augcheck -x")))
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
    (answer,) = analyse(Evidence(runs_of({"eda": 0}, "frozen:e", 0.8) + runs_of({"eda": 0}, "tuned", f1))).answers
    assert answer.comparison.model == model and ("too little" in " ".join(answer.details)) == (model != "tuned")


def test_the_curve_says_what_more_rows_gain_and_what_an_arm_is_worth():
    """The error halves when the rows quadruple."""
    quarter = runs_of({}, f1=0.6, fraction=0.25, rows=100)
    text = words(Evidence(runs_of({"eda": 0.1}, f1=0.8), curve_runs=quarter))
    assert "twice as many rows would gain about 5.9 points. The best arm is worth about 1,200 more rows." in text


def predicted_run(arm, labels, predicted, model="m"):
    rows, support = np.arange(len(labels)), np.where(labels == predicted, 0.9, np.linspace(0.4, 0.01, len(labels)))
    predictions = Predictions(rows, labels, predicted, rows, rows % 5, ["a", "b", "rare"], None, support)
    return Run("t", model, 1.0, arm, 1, scores(labels, predicted, None)["f1"], [], 100, predictions)


def test_a_model_that_did_not_learn_gives_no_verdict_and_no_bound():
    labels = np.arange(135) % 3
    runs = [
        predicted_run(BASELINE_ARM, labels, np.zeros(135, int)),
        predicted_run(Arm("1-step", "eda"), labels, labels),
    ]
    report = analyse(Evidence(runs))
    assert "No verdict" in report.answers[0].headline and "predicts one class" in report.answers[0].headline
    assert (report.comparisons[0].arms[0].verdict, report.comparisons[0].gain_at_most) == ("unclear", None)


def test_a_rare_class_that_decides_the_interval_is_named():
    labels = np.array([0, 1] * 150 + [2] * 4)
    baseline, arm = labels.copy(), labels.copy()
    baseline[-2:] = 0
    text = words(
        Evidence([predicted_run(BASELINE_ARM, labels, baseline), predicted_run(Arm("1-step", "e"), labels, arm)])
    )
    assert "Cannot tell yet" in text and "the class 'rare', which has 4 test rows" in text


def test_likely_label_errors_are_the_rows_that_every_model_gets_wrong():
    labels = np.arange(60) % 2
    one, other = labels.copy(), labels.copy()
    one[[3, 7, 20]], other[[3, 9, 20]] = [0, 0, 1], [0, 0, 1]
    runs = [predicted_run(BASELINE_ARM, labels, one), predicted_run(BASELINE_ARM, labels, other, "n")]
    (section,) = analyse(Evidence(runs, texts={"t": {3: "three", 20: "twenty"}})).sections
    assert [(s.text, s.label, s.predicted) for s in section.suspects] == [("twenty", "a", "b"), ("three", "b", "a")]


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
