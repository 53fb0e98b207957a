"""A saved classifier, loaded again. Its files are JSON and safetensors, so loading runs no pickled code."""

__lazy_modules__ = [
    "augcheck.learners.encoder",
    "augcheck.learners.frozen",
    "augcheck.nn.batching",
    "augcheck.nn.encoding",
    "augcheck.nn.forward",
    "augcheck.nn.hardware",
    "augcheck.nn.loading",
    "transformers",
]

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import softmax
from transformers import AutoModelForSequenceClassification

from augcheck.data.corpus import Columns, Corpus, Example
from augcheck.data.target import Target
from augcheck.errors import UserError, brief, require
from augcheck.io import store
from augcheck.learners.encoder import SentenceEncoder
from augcheck.learners.frozen import HEAD_FILE, SavedFrozen
from augcheck.learners.interface import MODEL_KIND
from augcheck.learners.tfidf import WEIGHTS_FILE, SavedTfidf
from augcheck.nn.batching import by_length
from augcheck.nn.encoding import Encoder
from augcheck.nn.forward import padded
from augcheck.nn.hardware import detect
from augcheck.nn.loading import load_classifier_tokenizer, load_for_inference, window

_ROWS_AT_ONCE = 5_000
_BATCH_TOKENS = 2048
Logits = Callable[[Sequence[Example]], np.ndarray]


@dataclass(frozen=True)
class SavedClassifier:
    target: Target
    columns: Columns | None  # of the file that it was trained on, if the folder records them
    logits: Logits

    def probabilities(self, examples: Sequence[Example]) -> np.ndarray:
        parts = [self.logits(examples[i : i + _ROWS_AT_ONCE]) for i in range(0, len(examples), _ROWS_AT_ONCE)]
        return softmax(np.concatenate(parts), axis=1) if parts else np.empty((0, len(self.target)))


def describe(corpus: Corpus) -> dict[str, object]:
    """What a model's manifest records, so that it can be applied to another file."""
    return {"labels": corpus.target.names, "values": corpus.target.values, "columns": list(corpus.columns)}


def load_classifier(folder: Path, precision: str = "fp32") -> SavedClassifier:
    """`folder` is a study's best/model, or the model/ of a run with --save_model."""
    if (folder / "config.json").is_file() and not (folder / store.MANIFEST).exists():
        names = json.loads((folder / "config.json").read_bytes()).get("id2label")
        require(names, f"{folder} is a model without a classifier's labels. Name a folder such as study/best/model.")
        return SavedClassifier(Target([names[str(i)] for i in range(len(names))]), None, _stock_head(folder, precision))
    require(not (folder / "best/model").is_dir(), f"{folder} is a study. Name its model: {folder / 'best/model'}")
    info = store.read(folder, MODEL_KIND).info
    try:
        return SavedClassifier(
            Target(info["labels"], info.get("values", [])), Columns(*info["columns"]), _logits(folder, precision)
        )
    except UserError, MemoryError:
        raise
    except Exception as error:  # safetensors and the model libraries each have their own types
        raise UserError(f"{folder} is damaged ({brief(error)}). Delete it and repeat the command.") from error


def _logits(folder: Path, precision: str) -> Logits:
    if (folder / WEIGHTS_FILE).exists():
        return SavedTfidf(folder)
    if (folder / "config.json").exists():
        return _stock_head(folder, precision)
    if (folder / HEAD_FILE).exists():
        return SavedFrozen(folder, detect(precision))
    return SentenceEncoder(str(folder), detect(precision)).embed


def _stock_head(folder: Path, precision: str) -> Logits:
    """A model that Trainer fine-tuned."""
    tokenizer = load_classifier_tokenizer(str(folder))
    model = load_for_inference(AutoModelForSequenceClassification, str(folder), detect(precision), use_safetensors=True)
    encode = Encoder(tokenizer, window(tokenizer, model.config))

    def logits(examples: Sequence[Example]) -> np.ndarray:
        rows = encode(examples)
        result = np.empty((len(rows), model.config.num_labels), np.float32)
        for batch in by_length([len(row["input_ids"]) for row in rows], _BATCH_TOKENS, padded=True):
            ids, types = ([rows[i][name] for i in batch] for name in ("input_ids", "token_type_ids"))
            typed = None if types[0] is None else types
            inputs = padded(ids, typed, tokenizer.pad_token_id, model.device, tokenizer.padding_side)
            result[batch] = model(**inputs).logits.float().cpu().numpy()
        return result

    return logits
