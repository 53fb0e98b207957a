"""Each family of classifier trains rightly, or is refused with the real cause."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers as tf
from datasets import load_from_disk
from helpers import ENV, reviews, runs, write_csv
from tiny_models import CLASSIFIER_FAMILIES

from augcheck.data.corpus import Columns, Corpus, Example
from augcheck.data.target import Target
from augcheck.errors import UserError
from augcheck.learners.build import build_learner
from augcheck.learners.finetune.arguments import Hyperparameters
from augcheck.learners.finetune.pretrained import PretrainedClassifier
from augcheck.learners.learner import Context, TrainingRows, texts_of
from augcheck.learners.spec import resolve_learner
from augcheck.nn import budgets, forward
from augcheck.nn.loading import load_classifier_tokenizer, require_readable


def examples(count, seed=0, pairs=False):
    """Rows of unequal length, so that padding matters."""
    return [
        Example(i, text[: text.index(",") + i % 25], int(label == "pos"), f"guest {'so ' * (i % 4)}" if pairs else None)
        for i, (text, label) in enumerate(reviews(count, seed))
    ]


def trained(folder, rows, epochs, precision="fp32"):
    hyper = Hyperparameters(learning_rate=3e-3, num_train_epochs=epochs, precision=precision)
    spec = resolve_learner(folder, hyper, {"per_device_train_batch_size": 16, "use_cpu": True})
    corpus = Corpus("c", Columns("text", "label"), Target(["neg", "pos"]), rows, [], [])
    learner = build_learner(spec, Context(corpus, Path("results"), lambda line: None, single_use=True))
    return learner.fit(TrainingRows(rows, validation=rows[:20]), seed=1)


@pytest.mark.parametrize("family", CLASSIFIER_FAMILIES)
def test_a_pair_model_learns_and_pipeline_gives_its_predictions_row_by_row(tiny, family):
    test = examples(30, seed=1, pairs=True)
    test[0] = test[0]._replace(text=test[0].text + " </s> [SEP] <pad>")
    classifier = trained(tiny(family), examples(160, pairs=True), epochs=12)
    logits = classifier.scores(texts_of(test))
    assert np.mean(logits.argmax(1) == [row.label for row in test]) > 0.8
    classifier.save(Path("saved"))
    pipeline = tf.pipeline("text-classification", "saved", device="cpu", top_k=None, function_to_apply="none")
    for batch_size in 1, 8:
        answers = pipeline([{"text": e.first, "text_pair": e.text} for e in test[1:]], batch_size=batch_size)
        scores = [[entry["score"] for entry in sorted(answer, key=lambda entry: entry["label"])] for answer in answers]
        np.testing.assert_allclose(scores, logits[1:], atol=1e-4)


@pytest.mark.parametrize("family", CLASSIFIER_FAMILIES)
def test_a_run_in_bf16_stays_near_one_in_float32(tiny, family):
    test = texts_of(examples(8, 1))
    full, half = (trained(tiny(family), examples(16), 1, name).scores(test) for name in ("fp32", "bf16"))
    assert 0 < np.abs(full - half).max() < 0.2


def test_a_trained_model_takes_ordinary_inputs(tiny):
    classifier = trained(tiny("bert"), examples(32), epochs=1)
    inputs = load_classifier_tokenizer(tiny("bert"))("fine", return_tensors="pt")
    assert not classifier.facts["flags"] and classifier.model(**inputs).logits.shape == (1, 2)


def test_a_saved_gpt2_tokenizer_parts_pairs_by_itself(tiny):
    load_classifier_tokenizer(tiny("gpt2")).save_pretrained("saved")
    tokenizer = tf.AutoTokenizer.from_pretrained("saved")
    first, second = tokenizer("The film")["input_ids"], tokenizer("was great")["input_ids"]
    assert tokenizer("The film", "was great")["input_ids"] == [*first, tokenizer.eos_token_id, *second]


@pytest.mark.parametrize(("family", "layer"), [("t5", "classification_head.out_proj"), ("modernbert", "classifier")])
def test_a_new_head_starts_as_the_models_own_does(tiny, family, layer):
    classifier = PretrainedClassifier(tiny(family), Target([str(label) for label in range(200)]), None)
    own = tf.AutoModelForSequenceClassification.from_config(classifier.config).get_submodule(layer).weight
    one, two = (classifier.new_model(seed, False).get_submodule(layer).weight for seed in (1, 2))
    assert one.std().item() == pytest.approx(own.std().item(), rel=0.05) and not torch.equal(one, two)


@pytest.mark.parametrize("family", ["distilbert", "roberta", "gpt2"])
def test_an_existing_head_is_matched_by_name_or_made_anew(tiny, family):
    old = PretrainedClassifier(tiny(family), Target(["POSITIVE", "NEGATIVE"]), None)
    model = old.new_model(0, True).eval()
    model.save_pretrained("tuned")
    old.tokenizer.save_pretrained("tuned")
    inputs = old.tokenizer("The soup was fine", return_tensors="pt")
    assert not old.notes

    same = PretrainedClassifier("tuned", Target(["negative", "positive"]), None)
    torch.testing.assert_close(same.new_model(1, True)(**inputs).logits, model(**inputs).logits.flip(1))
    assert "kept, matched by name" in same.notes[0]

    for labels in ["ham", "spam"], ["a", "b", "c"]:
        other = PretrainedClassifier("tuned", Target(labels), None)
        assert not torch.allclose(*(other.new_model(seed, False)(**inputs).logits for seed in (1, 2)))
        assert "other classes (POSITIVE, NEGATIVE). A new head is made" in other.notes[0]


def test_a_model_without_a_classification_head_is_refused(call, tiny, data):
    call("run_finetune", *data, "--model", tiny("marian"), fails="marian model, for which transformers has no text")


def test_a_model_that_cannot_read_the_text_is_refused(call, tiny):
    rows = [(f"อาหารอร่อยมากและบริการดี {i}", i % 2) for i in range(40)]
    file = write_csv("thai.csv", [("text", "label"), *rows])
    call("run_finetune", "--train_file", file, "--model", tiny("bert"), fails="cannot read this text")
    tokenizer = load_classifier_tokenizer(tiny("bert"))
    require_readable(tokenizer, ["The soup was great 😀 😀"], "bert")
    with pytest.raises(UserError, match="100% of it"):
        require_readable(tokenizer, ["汤很好喝"], "bert")


def tracked(folder):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    events = EventAccumulator(str(folder)).Reload()
    return {tag: events.Scalars(tag)[-1].value for tag in events.Tags()["scalars"]}


def test_tensorboard_logs_are_kept_by_run_with_the_test_scores(call, tiny, data):
    call("run_finetune", *data, "--model", tiny("bert"), "--num_train_epochs", 1, "--report_to", "tensorboard")
    ((name, results),) = runs().items()
    scalars = tracked(next(folder for folder in Path("results").rglob(name) if any(folder.glob("events.*"))))
    assert scalars["test/macro_f1"] == pytest.approx(results["test_macro_f1"]) and "eval/macro_f1" in scalars


def test_scores_are_tracked_without_a_trainer():
    from augcheck.learners.finetune.tracking import log_scores

    log_scores(["none"], Path("logs"), "quiet", {"test_f1": 0.5})
    log_scores("tensorboard", Path("logs"), "tfidf", {"test_f1": 0.75})
    assert tracked("logs/tfidf") == {"test/f1": 0.75} and not Path("logs/quiet").exists()


@pytest.mark.parametrize(("name", "message"), [("swanlab", "pip install swanlab"), ("tensorbord", "'tensorboard'?")])
def test_a_missing_tracker_is_named_before_any_work(call, tiny, data, name, message):
    assert "Step 1" not in call("run_finetune", *data, "--model", tiny("bert"), "--report_to", name, fails=message).out


def test_logging_flags_do_not_change_a_result(call, tiny):
    """With random labels only the training loss shows that learning has started, which patience waits for."""
    rows = [(text, i % 2) for i, (text, _) in enumerate(reviews(60))]
    flags = "--train_file", write_csv("f.csv", [("text", "label"), *rows]), "--model", tiny("bert")
    outcomes = []
    for strategy in "no", "epoch":
        call("run_finetune", *flags, "--learning_rate", 1e-2, "--logging_strategy", strategy, "--output_dir", strategy)
        ((name, results),) = runs(strategy).items()
        outcomes.append((results["history"], list(load_from_disk(f"{strategy}/runs/{name}")["logits"])))
    assert outcomes[0] == outcomes[1]


def test_only_tune_process_changes_the_process():
    script = """
import ctypes, json, torch
from augcheck.nn import hardware
opened, original = [], ctypes.CDLL
ctypes.CDLL = lambda name, *rest, **options: opened.append(name) or original(name, *rest, **options)
def state():
    return [torch.get_num_threads(), torch.backends.cuda.cudnn_sdp_enabled(), opened.count(None)]
torch.set_num_threads(1)
before = state()
hardware.choose_hardware("auto", True)
after = state()
hardware.tune_process()
print(json.dumps([before, after, state()]))
"""
    output = subprocess.check_output([sys.executable, "-c", script], env=ENV | {"AUGCHECK_THREADS": "2"})
    before, after, tuned = json.loads(output)
    assert before == after == [1, True, 0] and tuned[:2] == [2, False]


@pytest.mark.parametrize("family", ["bert", "llama"])
def test_cudnn_attention_is_off_during_a_pass_only(tiny, family):
    base, seen = tf.AutoModel.from_pretrained(tiny(family)), []
    base.get_input_embeddings().register_forward_hook(lambda *_: seen.append(torch.backends.cuda.cudnn_sdp_enabled()))
    torch.backends.cuda.enable_cudnn_sdp(True)
    forward.token_states(base, [[5, 6]], None, 0)
    assert seen == [False] and torch.backends.cuda.cudnn_sdp_enabled()


def test_token_budgets_follow_the_cards_memory(monkeypatch):
    with torch.device("meta"):
        large = tf.BertModel(
            tf.BertConfig(hidden_size=1024, num_hidden_layers=24, num_attention_heads=16, intermediate_size=4096)
        )
    found = []
    for gigabytes in 16, 80:
        monkeypatch.setattr(budgets, "_card_bytes", lambda size=gigabytes: size * 2**30)
        found.append((budgets.training_tokens(large, "cuda"), budgets.inference_tokens(1024, "cuda")))
    assert 2048 < found[0][0] < 4096 and found[1][0] > 32 * 512 and 1024 < found[0][1] < found[1][1]
