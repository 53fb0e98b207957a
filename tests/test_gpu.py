"""Whole runs on a GPU. They need no network and no language data."""

import pytest
import torch
from helpers import logits, reviews, runs, write_csv
from transformers import AutoConfig, AutoModel, AutoTokenizer

from augcheck.nn import budgets

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")]


@pytest.fixture(autouse=True)
def determinism_ends_with_the_test():
    yield
    torch.use_deterministic_algorithms(False)


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_models_of_the_papers_size_fit_16_gb(call, tiny, family, monkeypatch):
    monkeypatch.setattr(budgets, "_card_bytes", lambda: 16 * 2**30)
    sizes = {"hidden_size": 1024, "num_hidden_layers": 24, "num_attention_heads": 16, "max_position_embeddings": 512}
    config = AutoConfig.from_pretrained(tiny(family))
    config.update(sizes | {"intermediate_size": 4096, "n_inner": 4096, "vocab_size": 50257, "initializer_range": 0.02})
    with torch.device("cuda"):
        AutoModel.from_config(config).half().save_pretrained("large")
    AutoTokenizer.from_pretrained(tiny(family)).save_pretrained("large")
    file = write_csv("f.csv", [("text", "label"), *((text * 50, label) for text, label in reviews(100))])
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    call("run_finetune", "--train_file", file, "--model", "large", "--num_train_epochs", 1, "--precision", "fp16")
    assert torch.cuda.max_memory_allocated() - before < 14 * 2**30


@pytest.mark.parametrize("precision", ["fp16", "auto"])
@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_runs_learn_and_repeat(call, tiny, data, family, precision):
    flags = *data, "--model", tiny(family), "--learning_rate", 4e-3, "--num_train_epochs", 20, "--precision", precision
    for folder in "ab":
        call("run_finetune", *flags, "--full_determinism", "--output_dir", folder)
    (results,) = runs("a").values()
    assert results["test_f1"] > 0.8 and not results["flags"] and not results["hardware"].startswith("CPU")
    assert logits("a") == logits("b")
