"""Each learner learns, its quick paths equal the plain ones, and what it saves predicts the same again."""

import shutil
import weakref
from pathlib import Path

import numpy as np
import pytest
import torch
from datasets import load_from_disk
from helpers import labelled_file, logits, read_csv, reviews, runs, topics, write_csv
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Dense, Normalize, Pooling, Transformer
from sklearn.feature_extraction import FeatureHasher

from augcheck.data.corpus import Example
from augcheck.learners import linear, steps, tfidf
from augcheck.learners.encoder import SentenceEncoder
from augcheck.learners.interface import TrainingRows
from augcheck.learners.slots import fill_slots
from augcheck.nn.hardware import detect

STEPS = "--stopping", "steps", "--precision", "fp32"


@pytest.mark.parametrize("classes", [2, 4])
def test_the_regression_in_the_rows_span_equals_the_direct_one(classes):
    """One of four classes has no training row."""
    rows = [Example(i, text, i % min(classes, 3)) for i, (text, _) in enumerate(topics(90))]
    counts = tfidf.count_terms(rows)
    features = tfidf.Vocabulary.of(counts[:60])(counts)
    given = features[:60], [row.label for row in rows[:60]], np.linspace(0.5, 1.5, 60), classes, 10
    quick, plain = (softmax(fit(*given)(features), axis=1) for fit in (linear.fit_logistic, linear.fit_directly))
    np.testing.assert_allclose(quick, plain, atol=2e-3)
    assert quick.shape[1] == classes and quick[:, 3:].sum() < 1e-6


@given(st.lists(st.text("abAß é.\n", max_size=20), min_size=1, max_size=5))
def test_character_runs_counted_word_by_word_equal_those_counted_row_by_row(texts):
    def runs_in(text):
        words = [f" {word} " for word in text.casefold().split()]
        return [word[i : i + n] for word in words for n in range(2, 6) for i in range(len(word) - n + 1)]

    plain = FeatureHasher(2**22, input_type="string", alternate_sign=False).transform(map(runs_in, texts))
    plain.data = 1 + np.log(plain.data)
    assert (tfidf.count_terms([Example(0, text, 0) for text in texts])[:, 2**22 :] != plain).nnz == 0


@given(st.lists(st.integers(0, 3), min_size=2, max_size=12), st.sampled_from(["1-step", "2-step"]), st.integers(0, 9))
def test_an_arm_changes_only_the_texts_in_the_slots_and_no_class_gains_weight(copies, strategy, seed):
    originals = [Example(i, f"row {i}", int(i % 3 == 0)) for i in range(len(copies))]
    made = [row._replace(text=f"copy {k}") for row in originals for k in range(copies[row.source_index])]
    arm, baseline = TrainingRows(originals, made, strategy), TrainingRows(originals)
    ours, theirs = (fill_slots(rows, 30, 4, seed) for rows in (arm, baseline))
    assert [[row.source_index for row in batch] for batch in ours] == [[row.source_index for row in b] for b in theirs]
    assert {row for batch in ours for row in batch} == {*originals, *made}
    assert strategy == "1-step" or ours[15:] == theirs[15:]
    rows, weights = arm.weighted(2)
    np.testing.assert_allclose(np.bincount([row.label for row in rows], weights), len(originals) / 2)


@pytest.mark.parametrize("pooling", ["cls", "max", "mean"])
def test_a_sentence_encoder_is_pooled_as_it_was_trained_to_be(tiny, pooling):
    modules = [Transformer(tiny("bert")), Pooling(32, pooling), Dense(32, 8), Normalize()]
    model = SentenceTransformer(modules=modules, prompts={"q": "word: "}, default_prompt_name="q", device="cpu")
    model.save("encoder", create_model_card=False)
    texts = [text[: 10 + 3 * i] for i, (text, _) in enumerate(reviews(9))]
    texts += texts[4:1:-1]  # these are embedded once
    ours = SentenceEncoder("encoder", detect("fp32")).embed([Example(0, text, 0) for text in texts])
    np.testing.assert_allclose(ours, model.encode(texts), atol=1e-5)


@pytest.mark.parametrize("family", ["bert", "roberta", "mpnet"])
def test_stored_lower_layers_and_batches_in_parts_give_the_plain_result(call, tiny, data, family, monkeypatch):
    flags = "run_finetune", *data, *STEPS, "--model", tiny(family), "--trained_layers", 1, "--learning_rate", 1e-3
    call(*flags, "--max_steps", 8, "--plain", "--output_dir", "plain")
    call(*flags, "--max_steps", 1, "--output_dir", "short")
    monkeypatch.setattr(steps, "training_tokens", lambda model, device: 100)
    call(*flags, "--max_steps", 8, "--output_dir", "quick")
    quick, plain, short = (np.array(*logits(folder).values()) for folder in ("quick", "plain", "short"))
    assert np.abs(quick - plain).max() < 0.02 * np.abs(short - plain).max()


def test_a_worker_lets_one_pretrained_learner_go_before_it_loads_the_next(call, tiny, data, monkeypatch):
    alive, load = weakref.WeakSet(), SentenceEncoder.__init__

    def load_alone(encoder, *args):
        assert not alive
        load(encoder, *args)
        alive.add(encoder.body)

    monkeypatch.setattr(SentenceEncoder, "__init__", load_alone)
    models = "--model", f"frozen:{tiny('bert')}", tiny("roberta"), "--max_steps", 1, "--folds", 2
    call("augcheck", *data, *models, "--method", "aeda", "--seeds", 1, "--metrics", "bleu", "--workers", 1)
    assert {name.split("-")[1] for name in runs("study/results")} >= {"roberta"}


def pairs(count):
    """The label says whether the second text repeats the first one's words."""
    texts = [text for text, _ in topics(count + 1)]
    return [(texts[i], texts[i + i % 2][7:], ["same", "other"][i % 2]) for i in range(count)]


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("model", ["tfidf", "frozen:bert", "frozen:bert+roberta", "bert", "gpt2", "t5", "patience"])
def test_a_saved_model_gives_its_runs_predictions_and_holds_no_pickle(call, tiny, model, paired):
    header, rows = (("text1", "text2", "label"), pairs(120)) if paired else (("text", "label"), reviews(120))
    flags = ["--train_file", write_csv("f.csv", [header, *rows]), "--precision", "fp32", "--save_model"]
    if model == "patience":
        flags += "--model", tiny("bert"), "--num_train_epochs", 1
    elif model == "tfidf" or ":" in model:
        flags += "--model", model if model == "tfidf" else "frozen:" + "+".join(map(tiny, model[7:].split("+")))
    else:
        flags += "--model", tiny(model), *STEPS, "--max_steps", 5
    call("run_finetune", *flags)
    ((name, results),) = runs().items()
    folder, stored = shutil.move(f"results/runs/{name}/model", "moved"), load_from_disk(f"results/runs/{name}")
    assert results["test_f1"] > 0.9 or model != "tfidf"
    assert {file.suffix for file in Path(folder).rglob("*.*")} <= {".json", ".safetensors", ".txt", ".model"}

    tested = [rows[index][:-1] for index in stored["source_index"]]
    write_csv("new.csv", [header[:-1], *tested])
    call("augcheck", "predict", "--model", folder, "--input_file", "new.csv", "--output_file", "out.csv")
    classes, predicted = sorted({row[-1] for row in rows}), read_csv("out.csv")
    assert [row["prediction"] for row in predicted] == [classes[label] for label in stored["prediction"]]
    expected = softmax(list(stored["logits"]), axis=1).max(1)
    np.testing.assert_allclose([float(row["confidence"]) for row in predicted], expected, atol=1e-3)
    if model in ("bert", "gpt2", "t5") or (model == "frozen:bert" and not paired):
        alone = SentenceTransformer(folder).encode([texts if paired else texts[0] for texts in tested])
        np.testing.assert_allclose(alone, list(stored["logits"]), atol=2e-3)


def test_fine_tuning_learns_what_the_frozen_encoder_cannot_and_leaves_the_fixed_weights(call, tiny):
    data = "--train_file", labelled_file("f.csv", reviews(300)), "--precision", "fp32"
    call("run_finetune", *data, "--model", f"frozen:{tiny('bert')}", "--output_dir", "frozen")
    call("run_finetune", *data, *STEPS, "--model", tiny("bert"), "--learning_rate", 3e-3, "--save_model")
    (frozen,), ((name, tuned),) = runs("frozen").values(), runs().items()
    assert tuned["test_f1"] > max(0.95, frozen["test_f1"])
    before, after = (SentenceTransformer(f)[0].auto_model for f in (tiny("bert"), f"results/runs/{name}/model"))
    assert torch.equal(before.embeddings.word_embeddings.weight, after.embeddings.word_embeddings.weight)
    assert not torch.equal(before.encoder.layer[0].output.dense.weight, after.encoder.layer[0].output.dense.weight)


def test_predict_keeps_every_row_and_column_and_refuses_what_it_cannot_do(call, data):
    call("run_finetune", *data, "--model", "tfidf", "--save_model")
    predict = "augcheck", "predict", "--model", f"results/runs/{next(iter(runs()))}/model", "--input_file", "new.csv"
    write_csv("new.csv", [("ID", "Text", "prediction"), ("007", "=a superb film", "x"), ("8", "", "y")])
    call(*predict, "--output_file", "out.csv")
    rows = [(row["ID"], row["Text"], row["input_prediction"], row["prediction"]) for row in read_csv("out.csv")]
    assert rows == [("007", "'=a superb film", "x", "pos"), ("8", "", "y", "")]
    call(*predict, "--output_file", "new.csv", fails="is the input")
    call(*predict, "--output_file", "out.csv", "--model", "nowhere", fails="no folder nowhere")
    call("run_finetune", *data, "--model", "tfidf", "--folds", 3, "--save_model", fails="cannot go with --folds")
