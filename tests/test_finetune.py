"""Training: that it learns, stops where it should, and sees only what it may."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from datasets import load_from_disk
from helpers import BERT_TINY, ROOT, finish, logits, reviews, runs, start, write_csv
from safetensors.torch import load_file, save_file
from sklearn.metrics import f1_score
from transformers import AutoModelForSequenceClassification, Trainer, TrainerCallback, TrainingArguments

from augcheck.data.corpus import Example
from augcheck.data.target import Target
from augcheck.errors import UserError
from augcheck.learners.finetune import lengths, patience, pretrained, train
from augcheck.learners.finetune.arguments import trainer_defaults
from augcheck.learners.finetune.batches import Collator, Route, labelled
from augcheck.learners.finetune.pretrained import PretrainedClassifier
from augcheck.learners.finetune.stopping import StopAtBest
from augcheck.learners.finetune.trainer import PartsTrainer
from augcheck.learners.learner import texts_of
from augcheck.nn import hardware

TWO = Target(["neg", "pos"])


def test_bert_tiny_learns_real_sentiment_and_the_stored_scores_are_right(call):
    call("run_finetune", "--model", BERT_TINY, "--task", "polarity", "--train_fraction", 0.1)
    ((name, results),) = runs().items()
    assert results["test_macro_f1"] > 0.63 and not results["flags"]
    assert (results["train_rows"], results["test_rows"]) == (746, 2132) and results["best_epoch"] < results["epochs"]
    stored = load_from_disk(f"results/runs/{name}")
    assert results["test_f1"] == pytest.approx(f1_score(stored["label"], stored["prediction"]))
    assert results["test_macro_f1"] == pytest.approx(f1_score(stored["label"], stored["prediction"], average="macro"))


@pytest.mark.parametrize("family", ["bert", "gpt2", "distilbert"])
def test_all_strategies_learn_three_classes_of_pairs(call, tiny, family):
    rows = [(f"guest {i}", text, "soup" if "soup" in text else label) for i, (text, label) in enumerate(reviews(900))]
    data = "--train_file", write_csv("pairs.csv", [("text1", "text2", "label"), *rows])
    call("run_augment", *data, "--method", "aeda")
    # A BERT with random weights stalls on this task for about one seed in three.
    model, rate = (BERT_TINY, 1e-3) if family == "bert" else (tiny(family), 4e-3)
    for strategy in [], ["--augmented_data", "aug/aeda"], ["--stage1_data", "aug/aeda"]:
        call("run_finetune", *data, "--model", model, "--learning_rate", rate, "--num_train_epochs", 12, *strategy)
    one_step, two_step, baseline = runs().values()
    assert all(results["test_f1"] == results["test_macro_f1"] > 0.8 for results in runs().values())
    assert one_step["train_rows"] == two_step["train_rows"] == 2 * baseline["train_rows"]
    assert [len(results["history"]) for results in runs().values()] == [1, 2, 1]
    assert two_step["history"][1][0]["train_loss"] < 0.7 * baseline["history"][0][0]["train_loss"]


def test_the_seed_decides_the_result_and_a_finished_run_is_reused(call, tiny, data):
    flags = "run_finetune", *data, "--model", tiny("bert"), "--num_train_epochs", 1
    for folder, seed in ("a", 1), ("b", 1), ("c", 2):
        call(*flags, "--output_dir", folder, "--seed", seed)
    assert logits("a") == logits("b") and list(logits("a").values()) != list(logits("c").values())
    assert "already finished" in call(*flags, "--output_dir", "a", "--do_train", "--weight_decay", 0).out
    call(*flags, "--output_dir", "a", "--weight_decay", 0.1)
    assert len(runs("a")) == 2


def test_each_seed_draws_its_own_head_on_the_same_body(tiny):
    classifier = PretrainedClassifier(tiny("roberta"), TWO, None)
    one, two, again = (
        classifier.new_model(seed, last).state_dict() for seed, last in [(1, False), (2, False), (1, True)]
    )
    assert {name for name in one if not torch.equal(one[name], two[name])} == {
        "classifier.dense.weight",
        "classifier.out_proj.weight",
    }
    torch.testing.assert_close(one, again, atol=0, rtol=0)


def test_only_copies_of_a_runs_own_rows_are_trained_on(call, tiny, monkeypatch):
    data = "--train_file", write_csv("f.csv", [("text", "label"), *reviews(143)])
    call("run_augment", *data, "--method", "copy", "--num_copies", 4)
    seen, real_train = [], patience.train

    def spy(model, stage, *args):
        seen.append(sorted(row["input_ids"] for row in stage.rows))
        return real_train(model, stage, *args)

    monkeypatch.setattr(patience, "train", spy)
    flags = *data, "--model", tiny("bert"), "--train_fraction", 0.1, "--seed", 3, "--num_train_epochs", 1
    for strategy in [], ["--augmented_data", "aug/copy"], ["--stage1_data", "aug/copy"]:
        call("run_finetune", *flags, *strategy)
    own, one_step, *two_step = seen
    assert len(own) == 10 and one_step == sorted(own * 5) and two_step == [sorted(own * 4), own]


@pytest.fixture
def old_names(tiny):
    """A checkpoint that calls LayerNorm's tensors gamma and beta, as bert-base-cased does."""
    shutil.copytree(tiny("bert"), "old")
    weights = load_file("old/model.safetensors")
    renamed = {
        k.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): v.clone() for k, v in weights.items()
    }
    save_file(renamed, "old/model.safetensors", {"format": "pt"})
    return "old"


class Snapshots(TrainerCallback):
    def __init__(self):
        self.weights = []

    def on_epoch_end(self, args, state, control, model, **kwargs):
        self.weights.append({name: tensor.clone() for name, tensor in model.state_dict().items()})


def scripted(folder, scores, stock=False, least_steps=0, **flags):
    """Train with these validation scores. Returns the model, its weights after each epoch, and the trainer."""
    classifier = PretrainedClassifier(folder, TWO, None)
    examples = [Example(i, text, i % 2) for i, (text, _) in enumerate(reviews(8))]
    rows = labelled(classifier.tokenise(texts_of(examples)), examples)
    model, snapshots, remaining = classifier.new_model(0, last_use=True), Snapshots(), iter(scores)
    defaults = trainer_defaults("patience") | {
        "save_strategy": "no",
        "remove_unused_columns": False,
        "use_cpu": True,
        "warmup_steps": 0,
    }
    options = {
        "args": TrainingArguments("out", num_train_epochs=len(scores), **defaults | flags),
        "compute_metrics": lambda _: dict.fromkeys(["f1", "macro_f1", "accuracy"], next(remaining)),
    }
    if stock:
        rows = [{"input_ids": row["input_ids"], "label": row["label"]} for row in rows]
        options |= {"processing_class": classifier.tokenizer, "callbacks": [snapshots]}
        trainer = Trainer(model, train_dataset=rows, eval_dataset=rows, **options)
    else:
        callbacks = [StopAtBest(3, least_steps, TWO.guesser([0, 1]), lambda entry: None), snapshots]
        trainer = PartsTrainer(
            model,
            Collator(Route.PLAIN, 1000, "cpu", TWO, classifier.tokenizer),
            train_dataset=rows,
            eval_dataset=rows,
            callbacks=callbacks,
            **options,
        )
    trainer.train()
    return model, snapshots.weights, trainer


def test_the_best_epoch_is_restored_exactly_without_checkpoints(old_names):
    model, weights, _ = scripted(old_names, [0.6, 0.8, 0.7, 0.7, 0.7, 0.9])
    assert len(weights) == 5 and not list(Path("out").iterdir())
    torch.testing.assert_close(model.state_dict(), weights[1], atol=0, rtol=0)


def test_trainers_own_restore_still_skips_layer_norm(old_names):
    model, weights, _ = scripted(old_names, [0.9, 0.1], stock=True, save_strategy="epoch", load_best_model_at_end=True)
    wrong = [name for name, tensor in model.state_dict().items() if not torch.equal(tensor, weights[0][name])]
    assert wrong and all("LayerNorm" in name for name in wrong)


def test_patience_waits_for_learning_to_start(tiny):
    model, weights, _ = scripted(tiny("bert"), [0.4, 0.33, 0.33, 0.33, 0.33, 0.7, 0.6, 0.6, 0.6, 0.9])
    assert len(weights) == 9
    torch.testing.assert_close(model.state_dict(), weights[5], atol=0, rtol=0)


def test_patience_waits_for_the_least_number_of_steps(tiny):
    scores = [0.8, 0.7, 0.7, 0.7, 0.7, 0.9, 0.7, 0.7, 0.7, 0.95]  # an epoch is one step here
    model, weights, _ = scripted(tiny("bert"), scores, least_steps=5)
    assert len(weights) == 9
    torch.testing.assert_close(model.state_dict(), weights[5], atol=0, rtol=0)


def test_the_lower_validation_loss_wins_a_tie(tiny):
    model, weights, trainer = scripted(tiny("bert"), [0.8] * 6, learning_rate=1e-3)
    losses = [entry["eval_loss"] for entry in trainer.state.log_history if "eval_loss" in entry]
    assert len(weights) == 4 and np.argmin(losses) > 0
    torch.testing.assert_close(model.state_dict(), weights[np.argmin(losses)], atol=0, rtol=0)


def test_a_small_file_gets_enough_steps_unless_epochs_are_given(call, tiny):
    file = write_csv("f.csv", [("text", "label"), *reviews(90)])  # two steps an epoch
    flags = "run_finetune", "--train_file", file, "--model", tiny("bert"), "--learning_rate", 2e-4
    call(*flags, "--output_dir", "chosen")
    call(*flags, "--output_dir", "given", "--num_train_epochs", 20)
    (chosen,), (given,) = runs("chosen").values(), runs("given").values()
    assert given["epochs"] == 20 and 2 * chosen["epochs"] >= lengths.LEAST_STEPS
    assert chosen["history"][0][-1]["train_loss"] < 0.5 * given["history"][0][-1]["train_loss"]


def test_accumulation_does_not_double_the_gradient(tiny):
    shutil.copytree(tiny("bert"), "still")
    config = json.loads(Path("still/config.json").read_text())
    Path("still/config.json").write_text(
        json.dumps(config | {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0})
    )
    whole, halves = (
        scripted("still", [0.5], per_device_train_batch_size=size, gradient_accumulation_steps=8 // size)[
            2
        ].state.log_history[0]
        for size in (8, 4)
    )
    assert (halves["loss"], halves["grad_norm"]) == pytest.approx((whole["loss"], whole["grad_norm"]), rel=1e-4)


def test_loss_scaling_as_on_a_v100_changes_no_step(call, tiny, data, monkeypatch):
    """accelerate scales only on a GPU, so here it is handed a scaler, and gets Trainer's optimiser as a GPU does."""
    scaler = torch.amp.GradScaler("cpu")

    class Scaled(PartsTrainer):
        def __init__(self, *args, **options):
            super().__init__(*args, **options)
            self.accelerator.scaler = scaler
            self.accelerator.unscale_gradients = lambda: scaler.unscale_(self.optimizer.optimizer)

    monkeypatch.setattr(pretrained, "training_tokens", lambda model, device: 150)
    flags = "run_finetune", *data, "--model", tiny("bert"), "--num_train_epochs", 2, "--precision", "fp32", "--use_cpu"
    flags += "--adam_epsilon", 0.1, "--learning_rate", 0.1  # so that a step follows the gradient's size
    call(*flags, "--output_dir", "unscaled")
    monkeypatch.setattr(train, "PartsTrainer", Scaled)
    monkeypatch.setattr(train, "is_adamw", lambda flags: False)
    call(*flags, "--output_dir", "scaled")
    assert scaler.get_scale() == 256
    np.testing.assert_allclose(*logits("scaled").values(), *logits("unscaled").values(), atol=1e-4)


def test_collapsed_runs_are_flagged(call, tiny, data):
    out = call("run_finetune", *data, "--model", tiny("bert"), "--learning_rate", 1e30, "--max_grad_norm", 0).out
    (results,) = runs().values()
    assert results["flags"] == ["loss not finite", "predicts one class"] and results["epochs"] == 1
    assert "flagged (loss not finite)" in out


def test_predictions_line_up_with_their_rows_and_the_saved_model_gives_them(call, tiny, data):
    from transformers import AutoTokenizer

    flags = "--train_sampling_strategy", "group_by_length", "--dataloader_drop_last", "--per_device_eval_batch_size", 7
    call(
        "run_finetune",
        *data,
        "--model",
        tiny("gpt2"),
        "--num_train_epochs",
        1,
        "--precision",
        "fp32",
        "--save_model",
        *flags,
    )
    folder = f"results/runs/{next(iter(runs()))}"
    model, stored = AutoModelForSequenceClassification.from_pretrained(f"{folder}/model"), load_from_disk(folder)
    texts = [reviews(200)[index][0] for index in stored["source_index"]]
    inputs = AutoTokenizer.from_pretrained(f"{folder}/model")(texts, padding=True, return_tensors="pt")
    assert len(texts) == 40 and model.config.id2label == {0: "neg", 1: "pos"}
    np.testing.assert_allclose(model(**inputs).logits.detach(), list(stored["logits"]), atol=1e-4)


def test_long_texts_are_counted_and_extra_metrics_added(call, tiny):
    Path("errors.py").write_text(
        "import datasets\nimport evaluate\nclass Errors(evaluate.Metric):\n    def _info(self):\n"
        "        features = datasets.Features(dict.fromkeys(['predictions', 'references'], datasets.Value('int32')))\n"
        "        return evaluate.MetricInfo('', '', features)\n    def _compute(self, predictions, references):\n"
        "        return {'errors': sum(p != r for p, r in zip(predictions, references)), 'f1': -1}\n"
    )
    file = write_csv("f.csv", [("text", "label"), ("word " * 600, "pos"), *reviews(60)])
    out = call(
        "run_finetune",
        "--train_file",
        file,
        "--model",
        tiny("roberta"),
        "--num_train_epochs",
        1,
        "--metric",
        "errors.py",
    ).out
    (results,) = runs().values()
    assert "whose end it has not seen: 1." in out and results["rows_at_max_length"] == 1
    assert (
        results["test_errors"] == round((1 - results["test_accuracy"]) * results["test_rows"])
        and results["test_f1"] >= 0
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--augmented_data nowhere", "no folder nowhere"),
        ("--augmented_data aug", "such as aug/copy"),
        ("--stage1_data aug/copy", "made from other data (polarity"),
        ("--train_fraction 10", "a share such as 0.1"),
        ("--lerning_rate 1", "Did you mean '--learning_rate'?"),
        ("--push_to_hub", "--save_model"),
        ("--model ./nowhere", "no model folder"),
        ("--max_seq_length 999", "130 tokens at most"),
    ],
)
def test_bad_input(call, tiny, data, flags, message):
    call("run_augment", "--task", "polarity", "--method", "copy")
    call("run_finetune", *data, "--model", tiny("bert"), *flags.split(), fails=message)
    assert not runs()


def test_a_model_without_its_tokenizer_is_refused(call, tiny, data):
    shutil.copytree(tiny("bert"), "bare", ignore=shutil.ignore_patterns("tokenizer*", "vocab*"))
    call("run_finetune", *data, "--model", "bare", fails="no tokenizer files")


def test_the_bare_launcher_uses_every_core_and_says_its_precision(tiny, data):
    command = "accelerate", "launch", ROOT / "run_finetune.py", *data, "--model", tiny("bert"), "--num_train_epochs", 1
    output = finish(start(*command, AUGCHECK_THREADS="", CUDA_VISIBLE_DEVICES=""))
    assert f"Hardware: CPU, {hardware.cores()} thread" in output and hardware.detect(use_cpu=True).precision in output


def test_two_processes_give_one_result_with_every_test_row_once(call, tiny):
    tested = reviews(246)[205:]
    data = "--train_file", write_csv("f.csv", [("text", "label"), *reviews(205)])
    data += "--test_file", write_csv("t.csv", [("text", "label"), *tested])
    call("run_augment", *data, "--method", "copy")
    flags = *data, "--model", tiny("bert"), "--stage1_data", "aug/copy", "--use_cpu", "--learning_rate", 4e-3
    flags += "--per_device_eval_batch_size", 8, "--precision", "fp32", "--save_model"
    launcher = (
        "torchrun",
        "--nproc_per_node",
        2,
        "--rdzv_backend",
        "c10d",
        "--rdzv_endpoint",
        "127.0.0.1:0",
        "--local_addr",
        "127.0.0.1",
    )
    finish(start(*launcher, ROOT / "run_finetune.py", *flags, GLOO_SOCKET_IFNAME="lo"))
    ((name, results),) = runs().items()
    stored = load_from_disk(f"results/runs/{name}")
    texts = [tested[index][0] for index in stored["source_index"]]
    assert len(texts) % 2 and results["test_rows"] == len(set(texts)) == len(texts) and results["test_f1"] > 0.8
    # The first process's weights give the second's predictions too, so both steps kept the two in step.
    classifier = PretrainedClassifier(f"results/runs/{name}/model", TWO, None)
    inputs = classifier.tokenizer(texts, padding=True, return_tensors="pt")
    np.testing.assert_allclose(
        classifier.new_model(0, True)(**inputs).logits.detach(), list(stored["logits"]), atol=1e-4
    )
    assert "already finished" in call("run_finetune", *flags).out


@pytest.mark.parametrize(
    ("capability", "built_for", "expected"),
    [
        ((7, 0), ["sm_50", "sm_70", "sm_90"], "fp16"),
        ((8, 0), ["sm_75", "sm_80"], "bf16"),
        ((7, 0), ["sm_75", "sm_100"], None),
    ],
)
def test_precision_follows_the_card_and_a_wrong_wheel_gets_the_install_line(
    monkeypatch, capability, built_for, expected
):
    answers = {
        "is_available": True,
        "get_device_name": "Card",
        "get_device_capability": capability,
        "get_arch_list": built_for,
    }
    for name, answer in answers.items():
        monkeypatch.setattr(torch.cuda, name, lambda *args, answer=answer: answer)
    if expected:
        assert hardware.detect().precision == expected
    else:
        with pytest.raises(UserError, match=r"pip install .*whl/cu126"):
            hardware.detect()
