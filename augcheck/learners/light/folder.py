"""Read an encoder or a stock classifier that augcheck saved, if it has nothing but what a `LightEncoder` computes."""

import json
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController
from tokenizers import Tokenizer

from augcheck.learners.classifier import LinearHead
from augcheck.learners.light import operators
from augcheck.learners.light.body import FAMILIES, Body
from augcheck.learners.light.encoder import POOLINGS, EncoderSettings, LightEncoder, Step
from augcheck.learners.views import Vectors
from augcheck.nn.encoding import Tokenised

_BLAS = ThreadpoolController().select(user_api="blas")
_WEIGHTS_FILE = "model.safetensors"
# Options that change what a model computes. Each must have this value, or be absent.
_USUAL = {
    "hidden_act": "gelu",
    "activation": "gelu",
    "position_embedding_type": "absolute",
    "is_decoder": False,
    "relative_attention_num_buckets": 32,
    "transformer_task": "feature-extraction",
    "do_lower_case": False,
    "include_prompt": True,
    "use_residual": False,
    "module_input_name": "sentence_embedding",
}
# Whether each class of tokenizer gives the model token types.
_HAS_TYPES = {"BertTokenizer": True} | dict.fromkeys(
    ["DistilBertTokenizer", "MPNetTokenizer", "RobertaTokenizer", "TokenizersBackend", "XLMRobertaTokenizer"], False
)
_ACTIVATIONS: dict[str, list[Step]] = {"Identity": [], "Tanh": ["tanh"], "ReLU": ["relu"]}
# A stock head reads the first token through a layer, a function and another layer.
_STOCK_HEADS = {"bert": ("pooler.dense", "tanh", "classifier"), "distilbert": ("pre_classifier", "relu", "classifier")}
_ROBERTA_HEAD = "classifier.dense", "tanh", "classifier.out_proj"


class NeedsTorch(Exception):
    """The message says what is unusual about the model."""


class SavedEncoder(LightEncoder):
    def __init__(self, folder: Path, body: Body, prefix: str, pooling: str, steps: list[Step]) -> None:
        """`folder` has the tokenizer's files."""
        config = _read(folder / "tokenizer_config.json")
        kind = config.get("tokenizer_class")
        _expect(kind in _HAS_TYPES and "unk_token" in config, f"its tokenizer is a {kind}")
        names = config.get("model_input_names")
        settings = EncoderSettings(
            prefix=prefix,
            max_length=min(config["model_max_length"], len(body.positions)),
            cut_side=config.get("truncation_side", "right"),
            unknown_token=config["unk_token"],
            has_types="token_type_ids" in names if names else _HAS_TYPES[kind],
            pooling=pooling,
        )
        super().__init__(Tokenizer.from_file(str(folder / "tokenizer.json")), settings, steps)
        self.body = body

    def states(self, ids: np.ndarray, mask: np.ndarray, types: np.ndarray) -> list[np.ndarray]:
        return self.body.states(operators, ids, mask, types)

    def of_batches(self, batches: list[list[Tokenised]], with_layers: bool) -> list[Vectors]:
        """NumPy spreads only its matrix products over the cores. With enough batches, each core takes whole ones."""
        threads = max((library["num_threads"] for library in _BLAS.info()), default=1)
        if len(batches) < threads:
            return super().of_batches(batches, with_layers)
        with _BLAS.limit(limits=1), ThreadPoolExecutor(threads) as pool:
            return list(pool.map(partial(self.of_batch, with_layers=with_layers), batches))

    def take_head(self) -> LinearHead:
        """Remove the last step, which is a classifier's head, and return it."""
        head = self.steps.pop()
        assert isinstance(head, LinearHead)
        return head


def read_encoder(folder: Path) -> SavedEncoder:
    """A folder in the layout of sentence-transformers."""
    modules = [(entry["type"].rpartition(".")[2], folder / entry["path"]) for entry in _read(folder / "modules.json")]
    kinds = [kind for kind, _ in modules]
    is_usual = kinds[:2] == ["Transformer", "Pooling"] and set(kinds[2:]) <= {"Dense", "Normalize"}
    _expect(is_usual, f"its encoder is made of {', '.join(kinds)}")
    (_, transformer), (_, pooler), *others = modules
    _usual_config(transformer / "sentence_bert_config.json")
    body = _body(transformer)
    pooling = _usual_config(pooler / "config.json").get("pooling_mode", "")
    _expect(pooling in POOLINGS, f"its encoder pools by {pooling}")
    steps = [step for kind, place in others for step in (_dense(place) if kind == "Dense" else ["normalize"])]
    config = _read(folder / "config_sentence_transformers.json")
    return SavedEncoder(transformer, body, config["prompts"].get(config["default_prompt_name"], ""), pooling, steps)


def read_stock_model(folder: Path) -> SavedEncoder:
    """A folder in the layout of transformers."""
    body = _body(folder)
    first, function, last = _STOCK_HEADS.get(_read(folder / "config.json")["model_type"], _ROBERTA_HEAD)
    return SavedEncoder(folder, body, "", "cls", [_layer(body.weights, first), function, _layer(body.weights, last)])


def _body(folder: Path) -> Body:
    kind = _read(folder / "config.json")["model_type"]
    _expect(kind in FAMILIES, f"it has a model of the type {kind}")
    config, family = _usual_config(folder / "config.json"), FAMILIES[kind]
    _expect((folder / _WEIGHTS_FILE).exists() and (folder / "tokenizer.json").exists(), "its files are unusual")
    weights = {}
    for name, array in _mapped(folder / _WEIGHTS_FILE):
        name = name.removeprefix(kind.removeprefix("xlm-") + ".")  # a stock classifier's name for its body
        weights[name.replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias")] = array
    if kind == "distilbert":
        return Body(family, weights, config["n_layers"], config["n_heads"], 1e-12)
    # RoBERTa counts positions from after the number of its padding token, and MPNet from 2.
    first_position = config["pad_token_id"] + 1 if "roberta" in kind else 2 if kind == "mpnet" else 0
    sizes = config["num_hidden_layers"], config["num_attention_heads"]
    return Body(family, weights, *sizes, config["layer_norm_eps"], first_position)


def _dense(folder: Path) -> list[Step]:
    activation = _usual_config(folder / "config.json")["activation_function"].rpartition(".")[2]
    _expect(activation in _ACTIVATIONS, f"its encoder ends in {activation}")
    return [_layer(dict(_mapped(folder / _WEIGHTS_FILE)), "linear"), *_ACTIVATIONS[activation]]


def _layer(weights: dict[str, np.ndarray], name: str) -> LinearHead:
    weight = weights[f"{name}.weight"]
    return LinearHead(weight, weights.get(f"{name}.bias", np.zeros(len(weight), np.float32)))


def _mapped(file: Path) -> Iterable[tuple[str, np.ndarray]]:
    """The arrays of a safetensors file. Its library would copy them all, where most of a vocabulary is never read."""
    content = np.asarray(np.memmap(file, mode="r"))
    header_end = 8 + int.from_bytes(content[:8].tobytes(), "little")
    header = json.loads(content[8:header_end].tobytes())
    header.pop("__metadata__", None)
    for name, entry in header.items():
        _expect(entry["dtype"] == "F32", f"its weights are in {entry['dtype']}")
        start, end = entry["data_offsets"]
        yield name, content[header_end + start : header_end + end].view(np.float32).reshape(entry["shape"])


def _read(file: Path) -> Any:
    return json.loads(file.read_bytes())


def _usual_config(file: Path) -> dict[str, Any]:
    config = _read(file)
    for option, value in _USUAL.items():
        _expect(config.get(option, value) == value, f"its {option} is {config.get(option)}")
    return config


def _expect(condition: object, otherwise: str) -> None:
    if not condition:
        raise NeedsTorch(otherwise)
