"""Models load whole, on the device and in the precision that suit them, or are refused with the true cause."""

import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pandas as pd
import pytest
import torch
from augmenting import augmenter_for
from helpers import ROOT, write_csv
from hub_stand_in import REPO, Hub
from huggingface_hub import constants
from safetensors.torch import load_file, save_file
from sentence_transformers import SentenceTransformer
from tiny_models import CLASSIFIER_FAMILIES
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer

from augcheck import api
from augcheck.errors import UserError
from augcheck.nn import hardware, loading
from augcheck.nn.hardware import Hardware
from augcheck.strength.bertscore import BertScore

CPU = Hardware("cpu", "CPU", "fp32", "")
LOADERS = {
    "bertscore": ("bert", lambda name: BertScore(name, None, CPU)),
    "sbert": ("mpnet", lambda name: loading.load_sentence_model(name, "cpu")),
    "sentence-t5": ("t5", lambda name: loading.load_sentence_model(name, "cpu")),
    "masked": ("roberta", lambda name: augmenter_for("bert_substitution", bert_model=name).load()),
    "summaries": ("marian", lambda name: augmenter_for("summarization", summary_model=name).load()),
}


def edit_weights(folder, change):
    file = Path(folder, "model.safetensors")
    weights = change({name: weight.clone() for name, weight in load_file(file).items()})
    save_file(weights, file, {"format": "pt"})


@pytest.mark.parametrize("loader", LOADERS)
@pytest.mark.parametrize("damage", ["misnamed", "one missing"])
def test_weights_that_would_be_random_are_refused(tiny, loader, damage):
    family, load = LOADERS[loader]
    load(tiny(family))
    shutil.copytree(tiny(family), "model")
    lost = next(name for name in load_file("model/model.safetensors") if "encoder." in name and ".0." in name)
    if damage == "misnamed":
        edit_weights("model", lambda weights: {f"module_{n}": w for n, w in enumerate(weights.values())})
    else:
        edit_weights("model", lambda weights: {name: w for name, w in weights.items() if name != lost})
    with pytest.raises(UserError, match="model lacks weights that a"):
        load("model")


@pytest.mark.parametrize("family", CLASSIFIER_FAMILIES)
def test_a_whole_model_of_any_family_loads_in_half_precision(tiny, family):
    saved = AutoModelForSequenceClassification.from_pretrained(tiny(family))
    saved.save_pretrained("model")
    loaded = loading.load_for_inference(AutoModelForSequenceClassification, "model", Hardware("cpu", "CPU", "bf16", ""))
    for (name, weight), original in zip(loaded.named_parameters(), saved.parameters(), strict=True):
        assert torch.equal(weight, original.to(weight.dtype)), name


def test_a_pooler_may_be_missing_only_where_it_is_unused(tiny):
    AutoModelForSequenceClassification.from_pretrained(tiny("bert")).save_pretrained("model")
    edit_weights("model", lambda weights: {name: w for name, w in weights.items() if "pooler" not in name})
    loading.load_for_inference(AutoModel, "model", CPU)
    with pytest.raises(UserError, match=r"bert\.pooler"):
        loading.load_for_inference(AutoModelForSequenceClassification, "model", CPU)


@pytest.mark.parametrize("name", ["model", "model/config.json", "model/a/b", "~/model", "/nowhere", "empty"])
def test_a_local_fault_is_not_blamed_on_the_connection(tiny, name):
    shutil.copytree(tiny("bert"), "model", ignore=shutil.ignore_patterns("*.safetensors"))
    Path("empty").mkdir()
    with pytest.raises(UserError, match="folder") as refusal:
        loading.load_for_inference(AutoModel, name, CPU)
    assert "connection" not in str(refusal.value)


@pytest.mark.parametrize(
    ("config", "offered", "chosen"),
    [
        ({"model_type": "llama", "dtype": "bfloat16"}, "bf16", "bf16"),
        ({"model_type": "llama", "torch_dtype": "bfloat16"}, "fp16", "fp32"),
        ({"model_type": "umt5", "dtype": "float32"}, "fp16", "fp32"),
        ({"model_type": "bert", "dtype": "float32"}, "fp16", "fp16"),
    ],
)
def test_a_model_that_was_trained_in_bf16_never_runs_in_fp16(config, offered, chosen):
    assert hardware.without_overflow(config, Hardware("cuda", "card", offered, "")).precision == chosen


def test_bertscore_keeps_t5_from_fp16(tiny):
    assert BertScore(tiny("t5"), None, Hardware("cpu", "card", "fp16", "")).signature.endswith("|fp32")


def test_use_cpu_keeps_methods_and_strength_from_the_gpu_and_leaves_no_trace(tiny, call, data, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.delenv("ACCELERATE_USE_CPU", raising=False)
    devices, move = [], torch.nn.Module.to

    def recording(module, target):
        if isinstance(target, str):
            devices.append(target)
        return move(module, "cpu" if target == "mps" else target)

    monkeypatch.setattr(torch.nn.Module, "to", recording)
    model, rows = tiny("bert"), pd.DataFrame({"text": ["The film was great.", "Dogs bark."], "label": ["a", "b"]})
    pairs = write_csv("pairs.csv", [("original", "augmented"), ("Dogs bark.", "Dogs howl.")])
    for flags in (), ("--preview", 1):
        call("run_augment", *data, "--method", "bert_substitution", "--bert_model", model, "--use_cpu", *flags)
    call("run_strength", "--pairs_file", pairs, "--sbert_model", model, "--bertscore_model", model, "--use_cpu")
    api.augment(rows, "bert_substitution", bert_model=model, use_cpu=True)
    api.score_strength(["Dogs bark."], ["Dogs howl."], metrics="bertscore", bertscore_model=model, use_cpu=True)
    assert set(devices) == {"cpu"} and hardware.detect().device == "mps" and "ACCELERATE_USE_CPU" not in os.environ


def test_a_process_that_starts_in_the_block_keeps_to_the_cpu():
    code = "from augcheck.nn.hardware import is_cpu_only; print(is_cpu_only())"
    with hardware.cpu_only(True), hardware.cpu_only(False):
        assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).strip() == "True"


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with Hub() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        server.private = False
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr("huggingface_hub.hf_api.api.endpoint", server.url)
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        yield server
        server.shutdown()


@pytest.mark.parametrize("weights", ["whole", "shards", "pickled"])
def test_a_downloaded_model_loads_without_a_request(hub, tiny, capsys, weights):
    SentenceTransformer(tiny("mpnet"), device="cpu", local_files_only=True).save("repo", create_model_card=False)
    unwanted = ["onnx/model.onnx", "onnx/config.json", "tf_model.h5", "flax_model.msgpack", "model.fp16.safetensors"]
    body = AutoModel.from_pretrained(tiny("mpnet"))
    if weights != "whole":
        Path("repo/model.safetensors").unlink()
    if weights == "shards":
        body.save_pretrained("repo", max_shard_size="20KB")
    if weights == "pickled":
        torch.save(body.state_dict(), "repo/pytorch_model.bin")
    else:
        unwanted.append("pytorch_model.bin")
    files = {f.relative_to("repo").as_posix(): f.read_bytes() for f in Path("repo").rglob("*") if f.is_file()}
    hub.files = files | {name: name.encode() for name in unwanted}

    loading.download_model(REPO)
    fetched = {path.split("/resolve/")[1].partition("/")[2] for path in hub.requests if "/resolve/" in path}
    assert fetched == files.keys() and f"Downloading {REPO}" in capsys.readouterr().out
    hub.requests.clear()
    loading.download_model(REPO)
    expected = SentenceTransformer("repo", device="cpu", local_files_only=True).encode(["Dogs bark."])
    assert (loading.load_sentence_model(REPO, "cpu").encode(["Dogs bark."]) == expected).all()
    assert loading.load_tokenizer(REPO).get_vocab() == AutoTokenizer.from_pretrained("repo").get_vocab()
    assert not hub.requests and "Downloading" not in capsys.readouterr().out

    Path(loading.located(REPO), "tokenizer.json").unlink()
    loading.download_model(REPO)
    assert Path(loading.located(REPO), "tokenizer.json").is_file()
