"""Several labels a row, from the learners to the answer."""

import json
import random
from pathlib import Path

import numpy as np
import pytest
import torch
from datasets import load_from_disk
from helpers import answer, read_csv, runs, verdicts
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.metrics import f1_score, log_loss

from augcheck import api
from augcheck.data.target import Tags
from augcheck.evaluation.scores import influence, scores

WORDS = {"food": ["soup", "bread"], "room": ["room", "bed"], "staff": ["guest", "waiter"], "rare": ["film", "song"]}
TARGET = Tags(list("abc"))


def tagged(count, seed=0):
    """A row has a tag if it has one of that tag's words. Some have none."""
    rng, rows = random.Random(seed), []
    for _ in range(count):
        tags = [tag for tag in WORDS if rng.random() < (0.06 if tag == "rare" else 0.35)]
        words = [rng.choice(WORDS[tag]) for tag in tags] + [str(rng.randrange(1000)) for _ in range(3)]
        rows.append({"text": " ".join(rng.sample(words, len(words))), "labels": tags})
    return rows


def as_file(rows):
    Path("f.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return "--train_file", "f.jsonl"


@given(arrays(bool, (12, 3)), arrays(float, (12, 3), elements=st.floats(-8, 8)))
def test_scores_and_losses_equal_scikit_learns(has, logits):
    has[0, 0], given = True, TARGET.decide(logits)
    found, present = scores(TARGET, has, given), np.flatnonzero(has.any(0))
    assert found["f1"] == pytest.approx(f1_score(has, given, average="micro"))
    assert found["macro_f1"] == pytest.approx(f1_score(has, given, average="macro", labels=present))
    assert (TARGET.array(TARGET.labels(has)) == has).all()
    expected = log_loss(has.ravel(), TARGET.probabilities(logits).ravel(), labels=[False, True])
    assert TARGET.log_loss(logits, has).mean() / 3 == pytest.approx(expected)
    assert TARGET.loss(torch.tensor(logits), torch.tensor(has).double()).mean().item() / 3 == pytest.approx(expected)


def test_the_rows_effects_give_the_variance_of_micro_f1_under_the_bootstrap():
    """The tags of one row err together, so they are no separate evidence."""
    rng = np.random.default_rng(0)
    has = rng.random((400, 3)) < [0.5, 0.3, 0.02]
    given = has ^ (rng.random((400, 1)) < 0.2)
    drawn = [scores(TARGET, has[rows], given[rows])["f1"] for rows in rng.integers(400, size=(1500, 400))]
    assert np.linalg.norm(influence(TARGET.scored(TARGET.counts(has, given)))) == pytest.approx(np.std(drawn), rel=0.06)


@pytest.mark.parametrize("model", ["tfidf", "frozen:", "layers:", "steps", "patience", "plain"])
def test_every_learner_learns_tags_and_its_saved_model_gives_lists(call, tiny, model):
    rows, trained = tagged(400), ("--model", tiny("bert"), "--learning_rate", 3e-3)
    flags = {
        "tfidf": ("--model", "tfidf"),
        "steps": (*trained, "--stopping", "steps", "--max_steps", 150),
        "patience": (*trained, "--num_train_epochs", 30, "--per_device_train_batch_size", 16),
        "plain": (*trained, "--num_train_epochs", 30, "--per_device_train_batch_size", 16, "--plain"),
    }.get(model, ("--model", model + tiny("bert")))
    call("run_finetune", *as_file(rows), *flags, "--precision", "fp32", "--save_model")
    ((name, results),) = runs().items()
    assert results["test_f1"] > (0.6 if ":" in model else 0.85)  # the frozen encoder has random weights
    stored, classifier = load_from_disk(f"results/runs/{name}"), api.load(f"results/runs/{name}/model")
    expected = [[classifier.classes_[tag] for tag in tags] for tags in stored["prediction"]]
    assert classifier.predict([rows[index]["text"] for index in stored["source_index"]]) == expected
    assert [] in expected and max(map(len, expected)) > 1


def test_a_study_of_tags_is_decided_finds_a_wrong_tag_and_predicts_lists(call):
    rows = tagged(400)
    wrong = [number for number, row in enumerate(rows) if row["labels"] == ["food", "room"]][:2]
    rows[wrong[0]]["labels"], rows[wrong[1]]["labels"] = ["food"], ["food", "room", "staff"]
    methods = "--method", "aeda", "word_deletion(filter=true)", "label_names", "--metrics", "bleu"
    call("augcheck", *as_file(rows), "--model", "tfidf", "--blend", *methods, "--workers", 1)
    found = answer()
    assert found["decision"] == "do_not_augment" and len(verdicts()) == 3
    assert found["f1_interval"][0] < found["f1"] and found["f1"] > 0.95
    suspects = read_csv("study/report/label_errors.csv")
    assert {(int(row["source_index"]), row["suggested_label"]) for row in suspects} == {
        (i, "food, room") for i in wrong
    }

    new = tagged(100, seed=1)
    call("augcheck", "predict", "--input_file", as_file(new)[1], "--output_file", "out.jsonl")
    predicted = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    right = [sorted(row["prediction"]) == sorted(row["labels"]) for row in predicted]
    assert np.mean(right) > 0.9 and np.mean([row["confidence"] for row in predicted]) == pytest.approx(
        np.mean(right), abs=0.06
    )
