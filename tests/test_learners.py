"""Each learner learns, its quick paths equal the plain ones, and what it saves predicts the same again."""

import re
import shutil
import unicodedata
import weakref
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from datasets import load_from_disk
from helpers import labelled_file, logits, read_csv, reviews, runs, topics, write_csv
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file
from scipy.special import softmax
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import (
    Dense,
    Normalize,
    Pooling,
    StaticEmbedding,
    Transformer,
    WeightedLayerPooling,
)
from sklearn.feature_extraction import FeatureHasher
from transformers import AutoTokenizer

from augcheck import api
from augcheck.data.corpus import Example
from augcheck.data.target import Target
from augcheck.learners import embeddings, linear, tfidf
from augcheck.learners.encoder import TransformerEncoder, load_encoder
from augcheck.learners.finetune import equal_steps
from augcheck.learners.finetune.slots import fill_slots
from augcheck.learners.learner import TrainingRows, Weighted, texts_of
from augcheck.nn.hardware import detect

STEPS = "--stopping", "steps", "--precision", "fp32"


@pytest.mark.parametrize("classes", [2, 4])
def test_the_regression_in_the_rows_span_equals_the_direct_one(classes):
    """One of four classes has no training row."""
    rows = [Example(i, text, i % min(classes, 3)) for i, (text, _) in enumerate(topics(90))]
    target = Target(list("abcd")[:classes])
    features = tfidf.TfidfLearner(target).fit(TrainingRows(rows[:60])).parts[0].reader.features(texts_of(rows))["terms"]
    given = features[:60], Weighted(rows[:60], np.linspace(0.5, 1.5, 60), np.ones(60, bool)), target, 10
    quick, plain = (softmax(fit(*given)(features), axis=1) for fit in (linear.fit_head, linear.fit_directly))
    np.testing.assert_allclose(quick, plain, atol=2e-3)
    assert quick.shape[1] == classes and quick[:, 3:].sum() < 1e-6


@given(st.lists(st.text("abAß é.\n", max_size=20), min_size=1, max_size=5))
def test_character_runs_counted_word_by_word_equal_those_counted_row_by_row(texts):
    def runs_in(text):
        words = [f" {word} " for word in text.casefold().split()]
        return [word[i : i + n] for word in words for n in range(2, 6) for i in range(len(word) - n + 1)]

    plain = FeatureHasher(2**22, input_type="string", alternate_sign=False).transform(map(runs_in, texts))
    plain.data = 1 + np.log(plain.data)
    assert (tfidf.count_matrix([(None, text) for text in texts])[:, 2**22 :] != plain).nnz == 0


@given(st.lists(st.integers(0, 3), min_size=2, max_size=12), st.sampled_from(["1-step", "2-step"]), st.integers(0, 9))
def test_an_arm_changes_only_the_texts_in_the_slots_and_no_class_gains_weight(copies, strategy, seed):
    originals = [Example(i, f"row {i}", int(i % 3 == 0)) for i in range(len(copies))]
    made = [row._replace(text=f"copy {k}") for row in originals for k in range(copies[row.source_index])]
    arm, baseline = TrainingRows(originals, made, strategy=strategy), TrainingRows(originals)
    ours, theirs = (fill_slots(rows, 120, seed) for rows in (arm, baseline))
    assert [row.source_index for row in ours] == [row.source_index for row in theirs]
    assert set(ours) == {*originals, *made}
    assert strategy == "1-step" or ours[60:] == theirs[60:]
    rows, weights, _ = arm.weighted(Target(["a", "b"]))
    np.testing.assert_allclose(np.bincount([row.label for row in rows], weights), len(originals) / 2)


@pytest.mark.parametrize("strategy", ["1-step", "2-step"])
def test_with_four_copies_a_row_every_original_is_still_seen(strategy):
    originals = [Example(i, f"row {i}", i % 2) for i in range(400)]
    copies = [row._replace(text=f"copy {k}") for row in originals for k in range(4)]
    assert set(fill_slots(TrainingRows(originals, copies, strategy=strategy), 70 * 16, 1)) >= set(originals)


@pytest.mark.parametrize("pooling", ["cls", "max", "mean"])
def test_a_sentence_encoder_is_pooled_as_it_was_trained_to_be(tiny, pooling):
    modules = [Transformer(tiny("bert")), Pooling(32, pooling), Dense(32, 8), Normalize()]
    model = SentenceTransformer(modules=modules, prompts={"q": "word: "}, default_prompt_name="q", device="cpu")
    model.save("encoder", create_model_card=False)
    texts = [text[: 10 + 3 * i] for i, (text, _) in enumerate(reviews(9))]
    texts += texts[4:1:-1]  # these are embedded once
    ours = load_encoder("encoder", detect("fp32")).embed([(None, text) for text in texts])["embedding"]
    np.testing.assert_allclose(ours, model.encode(texts), atol=1e-5)


@pytest.mark.parametrize("kind", ["lower case", "without the prompt", "layer pooling", "static"])
def test_an_unusual_encoder_gives_what_its_own_encode_gives(call, tiny, data, kind):
    modules = {
        "lower case": lambda: [Transformer(tiny("roberta"), do_lower_case=True), Pooling(32)],
        "without the prompt": lambda: [Transformer(tiny("bert")), Pooling(32, include_prompt=False)],
        "layer pooling": lambda: [
            Transformer(tiny("bert"), config_kwargs={"output_hidden_states": True}),
            WeightedLayerPooling(32, num_hidden_layers=2, layer_start=1),
            Pooling(32),
        ],
        "static": lambda: [StaticEmbedding(AutoTokenizer.from_pretrained(tiny("bert")), embedding_dim=8)],
    }[kind]()
    SentenceTransformer(modules=modules, prompts={"q": "word: "}, default_prompt_name="q", device="cpu").save("encoder")
    texts = [text[: 10 + 3 * i].upper() for i, (text, _) in enumerate(reviews(9))]
    ours = load_encoder("encoder", detect("fp32")).embed([(None, text) for text in texts])["embedding"]
    np.testing.assert_allclose(ours, SentenceTransformer("encoder", device="cpu").encode(texts), atol=1e-5)
    call("run_finetune", *data, "--model", "frozen:encoder")


def test_an_encoder_with_misnamed_weights_is_refused(call, tiny, data):
    shutil.copytree(tiny("bert"), "misnamed")
    weights = load_file("misnamed/model.safetensors")
    save_file({f"other.{name}": tensor.clone() for name, tensor in weights.items()}, "misnamed/model.safetensors")
    call("run_finetune", *data, "--model", "frozen:misnamed", fails="misnamed")


def test_a_t5_encoder_does_not_run_in_fp16(tiny):
    assert load_encoder(tiny("t5"), replace(detect("fp32"), precision="fp16")).hardware.precision == "fp32"


def test_the_embeddings_cache_is_bounded_and_mends_itself(tiny, monkeypatch):
    reader, cache = embeddings.Embeddings(load_encoder(tiny("bert"), detect("fp32"))), Path("cache")
    batches = [[(None, text) for text, _ in reviews(50, seed)] for seed in range(6)]
    reader.remember(batches[:1], "embedding", cache)
    (file,), expected = cache.glob("*.safetensors"), reader.features(batches[0], ["embedding"])
    whole = file.read_bytes()
    file.write_bytes(whole[:-100])
    reader.remember(batches[:1], "embedding", cache)
    np.testing.assert_equal(reader.features(batches[0], ["embedding"]), expected)
    assert file.read_bytes() == whole

    monkeypatch.setattr("augcheck.learners.cache.CACHE_BYTES", 3.5 * len(whole))
    reader.remember(batches, "embedding", cache)
    assert len(list(cache.glob("*.safetensors"))) == 3


@pytest.mark.parametrize("family", ["bert", "roberta", "mpnet"])
def test_stored_lower_layers_and_batches_in_parts_give_the_plain_result(call, tiny, data, family, monkeypatch):
    flags = "run_finetune", *data, *STEPS, "--model", tiny(family), "--trained_layers", 1, "--learning_rate", 1e-3
    call(*flags, "--max_steps", 8, "--plain", "--output_dir", "plain")
    call(*flags, "--max_steps", 1, "--output_dir", "short")
    monkeypatch.setattr(equal_steps, "training_tokens", lambda model, device: 100)
    call(*flags, "--max_steps", 8, "--output_dir", "quick")
    quick, plain, short = (np.array(*logits(folder).values()) for folder in ("quick", "plain", "short"))
    assert np.abs(quick - plain).max() < 0.02 * np.abs(short - plain).max()


def test_a_worker_lets_one_pretrained_learner_go_before_it_loads_the_next(call, tiny, data, monkeypatch):
    alive, load = weakref.WeakSet(), TransformerEncoder.__init__

    def load_alone(encoder, *args):
        assert not alive
        load(encoder, *args)
        alive.add(encoder.body)

    monkeypatch.setattr(TransformerEncoder, "__init__", load_alone)
    models = "--model", f"frozen:{tiny('bert')}", tiny("roberta"), "--max_steps", 1, "--folds", 2
    call("augcheck", *data, *models, "--method", "aeda", "--seeds", 1, "--metrics", "bleu", "--workers", 1)
    assert {name.split("-")[1] for name in runs("study/results")} >= {"roberta"}


def pairs(count):
    """The label says whether the second text repeats the first one's words."""
    texts = [text for text, _ in topics(count + 1)]
    return [(texts[i], texts[i + i % 2][7:], ["same", "other"][i % 2]) for i in range(count)]


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize(
    "model", ["tfidf", "frozen:bert", "frozen:bert+roberta", "layers:bert", "bert", "gpt2", "t5", "patience"]
)
def test_a_saved_model_gives_its_runs_predictions_and_holds_no_pickle(call, tiny, model, paired):
    header, rows = (("text1", "text2", "label"), pairs(120)) if paired else (("text", "label"), reviews(120))
    flags = ["--train_file", write_csv("f.csv", [header, *rows]), "--precision", "fp32", "--save_model"]
    if model == "patience":
        flags += "--model", tiny("bert"), "--num_train_epochs", 1
    elif model == "tfidf" or ":" in model:
        flags += "--model", model if model == "tfidf" else model[:7] + "+".join(map(tiny, model[7:].split("+")))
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


def saved_model(call, *flags):
    call("run_finetune", *flags, "--save_model")
    return Path(f"results/runs/{next(iter(runs()))}/model")


def test_korean_in_decomposed_form_gets_the_predictions_of_the_composed_form(call):
    rows = [
        (f"{thing} {word} {i}", word) for i in range(9) for thing in ("음식", "영화") for word in ("좋아요", "별로예요")
    ]
    model = api.load(saved_model(call, "--train_file", labelled_file("f.csv", rows), "--model", "tfidf"))
    texts = ["책 좋아요", "책 별로예요"]
    assert model.predict([unicodedata.normalize("NFD", text) for text in texts]) == ["좋아요", "별로예요"]
    assert list(model.classes_) == ["별로예요", "좋아요"] and model.predict_proba([]).shape == (0, 2)


def test_predict_counts_the_texts_that_go_past_the_window(call, tiny, data):
    model = saved_model(call, *data, "--model", f"frozen:{tiny('bert')}")
    write_csv("new.csv", [("text",), ("the soup " * 200 + "great",), ("great",)])
    out = call("augcheck", "predict", "--model", model, "--input_file", "new.csv", "--output_file", "out.csv").out
    assert "1 of 2 texts go on past" in out


@pytest.mark.parametrize("damage", ["weights", "labels"])
def test_a_damaged_model_is_refused_in_one_line(call, data, damage):
    model = saved_model(call, *data, "--model", "tfidf")
    if damage == "weights":
        whole = (model / "heads.safetensors").read_bytes()
        (model / "heads.safetensors").write_bytes(whole[:1000] + bytes(40) + whole[1040:])
    else:
        (model / "augcheck.json").write_text(re.sub(r'"neg",\s*', "", (model / "augcheck.json").read_text()))
    call("augcheck", "predict", "--model", model, "--input_file", data[1], "--output_file", "out.csv", fails="damaged")
