"""Every prediction says whether it needs review, and texts that belong to no class do."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import answer, labelled_file, read_csv, reviews, topics
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score

from augcheck import api
from augcheck.data.target import Target
from augcheck.learners.review import Review
from augcheck.runs.stored_best import read_best
from augcheck.runs.threshold import _taught_threshold

ROWS, OTHERS = topics(300, vocabulary=20), [text for text, _ in topics(900, seed=1, vocabulary=20)]
STRANGERS = [(text, "other") for text, _ in topics(120, seed=2, classes=["weather", "music"])]
NONSENSE = ["qzxj jjqx zzyq", "Привет, как дела?", "今天天气很好"]


def study(call, *flags, rows=ROWS, model=("tfidf",)):
    call("augcheck", "--train_file", labelled_file("f.csv", rows), "--method", "none", "--model", *model, *flags)
    return api.load("study/best/model")


def flagged(classifier, texts):
    return np.mean([own.needs_review for own in classifier.answers(texts)])


@pytest.mark.parametrize("encoder", [None, "alone", "in a blend"])
def test_about_the_asked_share_of_ordinary_texts_is_flagged_and_all_nonsense(call, tiny, encoder):
    frozen = f"frozen:{tiny('bert')}" if encoder else None
    model = {None: ["tfidf"], "alone": [frozen], "in a blend": [frozen, "--blend"]}[encoder]
    rows, others = (ROWS, OTHERS) if not encoder else (reviews(300), [text for text, _ in reviews(900, 1)[300:]])
    # With many folds, the held-out rows are scored by nearly the final model.
    classifier = study(call, "--review_rate", 0.2, "--folds", 20, "--workers", 1, rows=rows, model=model)
    assert len(classifier.review.parts) == bool(encoder)
    assert flagged(classifier, others) == pytest.approx(0.2, abs=0.1) and flagged(classifier, NONSENSE) == 1
    assert read_best(Path("study/best")).review.chosen.answered == pytest.approx(0.8, abs=0.01)


def test_by_default_few_texts_are_flagged_and_at_a_rate_of_0_none(call):
    classifier = study(call, "--blend", "--folds", 20)
    assert 0.01 < flagged(classifier, OTHERS) < 0.08
    assert flagged(classifier, [text for text, _ in STRANGERS]) > 0.6
    assert set(classifier.predict(NONSENSE)) <= set(classifier.classes_)
    assert flagged(study(call, "--blend", "--review_rate", 0), OTHERS + NONSENSE) == 0
    call("augcheck", "--train_file", "f.csv", "--review_rate", 5, fails="--review_rate is a share")


def test_out_of_scope_rows_teach_the_threshold_are_scored_and_give_their_label(call):
    tested = [*topics(150, seed=3, vocabulary=20), *STRANGERS[60:]]
    flags = "--blend", "--out_of_scope_label", "other", "--test_file", labelled_file("test.csv", tested)
    classifier = study(call, *flags, rows=ROWS + STRANGERS[:60])
    assert list(classifier.classes_) == ["food", "sport", "travel"] and answer()["f1"] > 0.9

    call("augcheck", "predict", "--input_file", "test.csv", "--output_file", "out.csv")
    rows, facts = read_csv("out.csv"), read_best(Path("study/best")).review
    assert all((row["prediction"] == "other") == (row["needs_review"].lower() == "true") for row in rows)
    labels, predicted = ([row[name] for row in rows] for name in ("label", "prediction"))
    assert facts.on_test_file.weighted_f1 == pytest.approx(f1_score(labels, predicted, average="weighted"))
    assert (facts.taught_by, facts.on_test_file.rows) == (60, 60) and facts.on_test_file.flagged > 0.8


def test_a_runs_saved_model_flags_nonsense_too(call, data):
    call("run_finetune", *data, "--model", "tfidf", "--save_model")
    assert flagged(api.load(next(Path("results/runs").glob("*/model"))), NONSENSE) == 1


@given(st.lists(st.floats(0.01, 0.4), min_size=1), st.lists(st.floats(0.5, 0.99), min_size=1))
def test_a_taught_threshold_parts_rows_that_can_be_parted(of_strangers, trust):
    threshold = _taught_threshold(np.array(trust), np.ones(len(trust), bool), np.array(of_strangers))
    assert max(of_strangers) < threshold < min(trust)


def test_trust_is_confidence_times_the_cosine_within_the_class_unless_the_spelling_is_strange():
    has, embeddings = np.array([[True, False], [False, True]]), np.array([[1.0, 0.0], [-1.0, 0.0]], np.float32)
    review = replace(Review.of([(None, "abc"), (None, "de")], has, [embeddings], [0]), least_familiar=0.5)
    texts, vectors = [(None, "ABC xyz"), (None, "abc"), (None, "uvw xyz")], np.array([[3.0, 4.0]] * 3, np.float32)
    trust = review.trust(texts, 2 * np.log([[0.8, 0.2], [0.2, 0.8], [0.8, 0.2]]), [vectors], Target(["a", "b"]))
    np.testing.assert_allclose(trust, [0.8 * 0.6, 0, 0], atol=1e-6)
