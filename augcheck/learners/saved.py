"""A classifier on disk. Its files are JSON and safetensors, so loading it runs no pickled code."""

__lazy_modules__ = [
    "augcheck.learners.encoder",
    "augcheck.learners.finetune.pretrained",
    "augcheck.learners.light.folder",
    "augcheck.nn.hardware",
]

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file

from augcheck.data.corpus import Columns
from augcheck.data.target import Target
from augcheck.errors import UserError, brief, require
from augcheck.io import store
from augcheck.learners.classifier import EMBEDDING, Classifier, LinearClassifier, LinearHead, Part, Reader
from augcheck.learners.encoder import load_encoder
from augcheck.learners.finetune.pretrained import StockClassifier
from augcheck.learners.light.folder import NeedsTorch, read_encoder, read_stock_model
from augcheck.learners.review import Review
from augcheck.learners.terms import TERMS, VOCABULARY_FILE, Vocabulary
from augcheck.learners.views import DIFFERENCE, Views
from augcheck.nn.hardware import detect

KIND = "a classifier"
NO_MODEL = "no_model"  # in the manifest of the folder above: why a study offers none
NUMPY = "numpy"  # the engine that needs no torch
_HEADS_FILE, _REVIEW_FILE = "heads.safetensors", "review.safetensors"
# The layouts of a folder. The first two are those that sentence-transformers and transformers load by themselves.
_ENCODER_WITH_HEAD, _STOCK, _PARTS = "sentence-transformers", "transformers", "parts"


def save_classifier(classifier: Classifier, folder: Path, columns: Columns, settings: dict[str, Any]) -> None:
    info: dict[str, Any] = classifier.target.record() | {"columns": list(columns)}
    with store.writing(folder, KIND, settings, info) as draft:
        if isinstance(classifier, LinearClassifier):
            info |= _write_parts(classifier, draft)
        else:
            assert isinstance(classifier, StockClassifier)
            classifier.save(draft)
            info["layout"] = _STOCK
        if classifier.review:
            info["review"] = classifier.review.record()
            save_file(classifier.review.arrays(), draft / _REVIEW_FILE)


def _write_parts(classifier: LinearClassifier, folder: Path) -> dict[str, Any]:
    first, *others = classifier.parts
    if not others and first.view == EMBEDDING:
        assert isinstance(first.reader, Views)
        first.reader.encoder.save(folder, first.head)
        return {"layout": _ENCODER_WITH_HEAD}
    names = {reader: f"reader{number}" for number, reader in enumerate(classifier.by_reader())}
    for reader, name in names.items():
        reader.save(folder / name)
    save_file(arrays_of([part.head for part in classifier.parts]), folder / _HEADS_FILE)
    return {"layout": _PARTS, "parts": [{"reader": names[part.reader], "view": part.view} for part in classifier.parts]}


def arrays_of(heads: Sequence[LinearHead]) -> dict[str, np.ndarray]:
    arrays = {}
    for number, head in enumerate(heads):
        arrays[f"{number}.weight"] = np.ascontiguousarray(head.weight, np.float32)
        arrays[f"{number}.bias"] = head.bias.astype(np.float32)
    return arrays


def load_classifier(folder: Path, engine: str = "fp32") -> Classifier:
    """`folder` is a study's best/model, or the model/ of a run with --save_model.

    `engine` is a precision for torch, or NUMPY, which raises `NeedsTorch` for a model that it cannot run.
    """
    if (folder / "config.json").is_file() and not (folder / store.MANIFEST).exists():
        return _load_format_1(folder, engine)
    if not (folder / store.MANIFEST).exists() and (folder.parent / store.MANIFEST).exists():
        reason = store.read(folder.parent).info.get(NO_MODEL)
        require(not reason, f"There is no model in {folder}. {reason}")
    require(not (folder / "best/model").is_dir(), f"{folder} is a study. Name its model: {folder / 'best/model'}")
    manifest = store.read(folder, KIND)
    store.verify(folder)
    try:
        target, columns = Target.from_record(manifest.info), manifest.info["columns"]
        if manifest.format_version == 2:
            classifier = _load_format_2(folder, target, Columns(*columns), engine)
        else:
            classifier = _load(folder, manifest.info, target, engine)
        classifier.columns = Columns(*columns)
        classifier.text_columns = [name for name in (classifier.columns.first, classifier.columns.text) if name]
        if "review" in manifest.info:
            classifier.review = Review(**manifest.info["review"] | load_file(folder / _REVIEW_FILE))
        classifier.scores([(classifier.columns.first and "a", "a")])  # fails unless it has a score for each label
    except UserError, NeedsTorch, MemoryError:
        raise
    except Exception as error:  # safetensors and the model libraries each have their own types
        raise UserError(f"{folder} is damaged ({brief(error)}). Delete it and repeat the command.") from error
    classifier.learned_composed_texts = manifest.format_version > 2
    return classifier


def _load(folder: Path, info: Mapping[str, Any], target: Target, engine: str) -> Classifier:
    if info["layout"] == _STOCK and engine != NUMPY:
        return StockClassifier.load(folder, target, detect(engine))
    if info["layout"] != _PARTS:
        reader = Views(read_stock_model(folder)) if info["layout"] == _STOCK else _embeddings(folder, engine)
        return LinearClassifier(target, [Part(reader, EMBEDDING, reader.encoder.take_head())])
    arrays, parts = load_file(folder / _HEADS_FILE), []
    readers: dict[str, Reader] = {}
    for number, listed in enumerate(info["parts"]):
        name, view = listed["reader"], listed["view"]
        if name not in readers:
            readers[name] = Vocabulary.load(folder / name) if view == TERMS else _embeddings(folder / name, engine)
        parts.append(Part(readers[name], view, LinearHead(arrays[f"{number}.weight"], arrays[f"{number}.bias"])))
    return LinearClassifier(target, parts)


def _embeddings(folder: Path, engine: str) -> Views:
    return Views(read_encoder(folder) if engine == NUMPY else load_encoder(str(folder), detect(engine)))


def _load_format_1(folder: Path, engine: str) -> Classifier:
    """A model that Trainer fine-tuned, without a manifest."""
    names = json.loads((folder / "config.json").read_bytes()).get("id2label")
    require(names, f"{folder} is a model without a classifier's labels. Name a folder such as study/best/model.")
    if engine == NUMPY:
        raise NeedsTorch("it does not say whether it takes pairs of texts")
    classifier = StockClassifier.load(folder, Target([names[str(i)] for i in range(len(names))]), detect(engine))
    classifier.learned_composed_texts = False
    return classifier


def _load_format_2(folder: Path, target: Target, columns: Columns, engine: str) -> Classifier:
    """Its manifest does not name the layout, which the files show."""
    if (folder / VOCABULARY_FILE).exists():
        arrays = load_file(folder / VOCABULARY_FILE)
        head = LinearHead(arrays["weight"], arrays["bias"])
        return LinearClassifier(target, [Part(Vocabulary.load(folder), TERMS, head)])
    if not (folder / "head.safetensors").exists():
        layout = _STOCK if (folder / "config.json").exists() else _ENCODER_WITH_HEAD
        return _load(folder, {"layout": layout}, target, engine)
    view, count = EMBEDDING if columns.first is None else DIFFERENCE, len(list(folder.glob("encoder[0-9]*")))
    readers = [_embeddings(folder / f"encoder{number}", engine) for number in range(count)]
    widths = [reader.features([(columns.first and "a", "a")], [view])[view].shape[1] for reader in readers]
    heads = LinearHead(**load_file(folder / "head.safetensors")).split(widths)
    return LinearClassifier(target, [Part(reader, view, head) for reader, head in zip(readers, heads, strict=True)])
