"""Whole runs on a GPU, which need no network and no language data. A CPU rehearses some of them at a tiny size."""

import gc
import re

import pytest
import torch
from helpers import answer, labelled_file, logits, read_csv, reviews, runs
from transformers import AutoConfig, AutoModel, AutoTokenizer

from augcheck.arms.catalogue import PAPER
from augcheck.nn import budgets
from augcheck.nn.hardware import release_memory
from augcheck.study import defaults

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
CUDA = pytest.param("cuda", marks=[pytest.mark.gpu, needs_gpu])

V100_BYTES = 16_160 * 2**20  # what a card of 16 GB reports
CONTEXT_BYTES = 600 * 2**20  # CUDA takes about this much of it before the first tensor
LARGE = {"hidden_size": 1024, "num_hidden_layers": 24, "num_attention_heads": 16, "initializer_range": 0.02}
PAPERS_MODELS = {  # BERT-large and GPT-2 medium
    "bert": LARGE | {"intermediate_size": 4096, "vocab_size": 28996, "max_position_embeddings": 512},
    "gpt2": LARGE | {"n_inner": 4096, "vocab_size": 50257, "max_position_embeddings": 1024},
}


@pytest.fixture(autouse=True)
def determinism_ends_with_the_test():
    yield
    torch.use_deterministic_algorithms(False)


@pytest.fixture
def as_on_a_v100(device, monkeypatch):
    """Plan for 16 GB, and let any allocation beyond that fail."""
    if device == "cpu":
        yield
        return
    monkeypatch.setattr(budgets, "_card_bytes", lambda: V100_BYTES)
    gc.unfreeze()  # a command that has ended leaves its model to the collector
    release_memory()
    whole_card = torch.cuda.get_device_properties(0).total_memory
    torch.cuda.set_per_process_memory_fraction(min(1.0, (V100_BYTES - CONTEXT_BYTES) / whole_card))
    yield
    torch.cuda.set_per_process_memory_fraction(1.0)
    gc.unfreeze()
    release_memory()


@pytest.mark.parametrize("device", ["cpu", CUDA])
@pytest.mark.parametrize("family", PAPERS_MODELS)
def test_the_papers_models_train_in_two_steps_within_16_gb(call, tiny, family, device, as_on_a_v100):
    """Every text fills the window, which is the most that a batch can need."""
    config, precision = AutoConfig.from_pretrained(tiny(family)), "bf16"
    if device == "cuda":
        config.update(PAPERS_MODELS[family])
        precision = "fp16"
    with torch.device(device):
        AutoModel.from_config(config).save_pretrained("model")
    AutoTokenizer.from_pretrained(tiny(family)).save_pretrained("model")
    data = "--train_file", labelled_file("long.csv", [(text * 50, label) for text, label in reviews(100)])
    call("run_augment", *data, "--method", "copy")
    flags = "--stage1_data", "aug/copy", "--num_train_epochs", 2, "--precision", precision, "--use_cpu", device == "cpu"
    call("run_finetune", *data, "--model", "model", *flags)
    (results,) = runs().values()
    assert results["precision"] == precision and results["hardware"].startswith("CPU") == (device == "cpu")
    assert results["epochs"] == 4 and "loss not finite" not in results["flags"]


@pytest.fixture
def tiny_defaults(tiny, monkeypatch):
    """A study chooses as it does on a GPU, and then gets a tiny model for each of the Hub's."""
    choose = defaults.choose_defaults

    def stand_in(name):
        return tiny("mpnet" if "mpnet" in name[0] else "bert")

    def choose_tiny(*args):
        chosen = choose(*args)
        chosen["model"] = [re.sub(r"[\w-]+/[\w.-]+", stand_in, learner) for learner in chosen["model"]]
        chosen |= {"bert_model": tiny("bert"), "sbert_model": tiny("mpnet"), "bertscore_model": tiny("roberta")}
        return chosen | {"forward_model": tiny("t5"), "backward_model": tiny("t5")}

    monkeypatch.setattr(defaults, "choose_defaults", choose_tiny)


@pytest.mark.parametrize("device", ["cpu", CUDA])
def test_a_default_study_ends_with_an_answer_and_a_classifier(call, tiny_defaults, device):
    file = labelled_file("reviews.csv", reviews(400 if device == "cuda" else 40))
    if device == "cuda":  # three workers share the card
        flags = "--workers", 3, "--method", *(entry.name for entry in PAPER if not entry.language_data)
    else:
        flags = "--use_cpu", "--recipe", "base", "--max_steps", 2, "--folds", 2, "--method", "bert_substitution"
        flags += "--min_gain", 50
    call("augcheck", "--train_file", file, *flags)

    finished = runs("study/results").values()
    with_models = [results for results in finished if results["precision"] != "fp64"]  # which is TF-IDF's
    assert {"steps" in results for results in with_models} == {True, False}  # fine-tuned and frozen
    assert {results["hardware"].startswith("CPU") for results in with_models} == {device == "cpu"}
    assert not any("loss not finite" in results["flags"] for results in finished)
    assert answer()["gain_at_most"] is not None

    call("augcheck", "predict", "--input_file", labelled_file("new.csv", reviews(50, 1)), "--output_file", "out.csv")
    assert sum(row["prediction"] == row["label"] for row in read_csv("out.csv")) > 45


@pytest.mark.gpu
@needs_gpu
@pytest.mark.parametrize("precision", ["fp16", "auto"])
@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_runs_learn_and_repeat(call, tiny, data, family, precision):
    flags = *data, "--model", tiny(family), "--learning_rate", 4e-3, "--num_train_epochs", 20, "--precision", precision
    for folder in "ab":
        call("run_finetune", *flags, "--full_determinism", "--output_dir", folder)
    (results,) = runs("a").values()
    assert results["test_f1"] > 0.8 and not results["flags"] and not results["hardware"].startswith("CPU")
    assert logits("a") == logits("b")
