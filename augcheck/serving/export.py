"""Write a saved classifier as ONNX with a short script, so that it runs without torch and without augcheck.

augcheck export --model study/best/model --output_dir exported
"""

import importlib.metadata
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save_file

from augcheck.data import files, outside
from augcheck.data.arguments import DataArguments
from augcheck.data.corpus import Columns
from augcheck.data.target import Tags
from augcheck.errors import UserError, require
from augcheck.io import store
from augcheck.learners.classifier import Classifier, LinearClassifier, LinearHead
from augcheck.learners.light.folder import NeedsTorch
from augcheck.learners.saved import NUMPY, arrays_of, load_classifier
from augcheck.learners.views import Views
from augcheck.serving import exported
from augcheck.serving.graph import evaluator, write_graph
from augcheck.serving.hub import model_folder
from augcheck.terminal.console import say
from augcheck.terminal.flags import flag

EXPORT_USAGE = __doc__
KIND = "an export"
_PACKAGE = Path(__file__).parents[1]
# An export gets these modules as they are, so it answers by augcheck's own code. They import only each other.
_RUNTIME = (
    "errors.py",
    "learners/classifier.py",
    "learners/light/encoder.py",
    "learners/review.py",
    "learners/terms.py",
    "learners/views.py",
    "nn/batching.py",
    "nn/encoding.py",
    "serving/exported.py",
)
_LIBRARIES = "mmh3", "numpy", "regex", "safetensors", "tokenizers"
_AWKWARD_TEXTS = (
    "ok",
    "Where is my ORDER? It's been 3 weeks :(",
    "Ça ne marche pas. 很好 😀 [SEP] </s> <mask>",
    "This one goes on for much longer than the others, and has to be cut. " * 40,
)
_CHECKED_ROWS = 50
_TOLERANCE, _INT8_TOLERANCE = 0.002, 0.05  # of a probability


@dataclass
class ExportArguments:
    _argument_group_name = "export"

    model: str = flag("study/best/model", "A study's best/model, the model of a run with --save_model, or a Hub id.")
    output_dir: str = flag("exported", "Gets the ONNX files, the tokenizers, requirements.txt and predict.py.")
    int8: bool = flag(False, "Round the encoders' weights to 8 bits, for a quarter of the size.")


def write_export(args: ExportArguments) -> None:
    source, folder = model_folder(args.model), Path(args.output_dir)
    store.require_output_folder(folder)
    store.find(folder, KIND)
    try:
        classifier = load_classifier(source, NUMPY)
    except NeedsTorch as reason:
        raise UserError(
            f"{args.model} cannot be exported, because {reason}. An export takes BERT, DistilBERT, RoBERTa, XLM-R and "
            "MPNet as they usually are. Serve this one with api.load."
        ) from None
    assert isinstance(classifier, LinearClassifier) and classifier.columns is not None
    texts = _texts_to_check(source, classifier.columns)
    with store.locked(folder), store.writing(folder, KIND, {}, {}) as draft:
        _write_classifier(classifier, draft, args.int8)
        _write_code(draft)
        original = load_classifier(source)  # on torch, which shares no arithmetic with the export
        gap = _check(exported.load_export(draft, evaluator), original, texts, args.int8)
    megabytes = sum((folder / name).stat().st_size for name in store.own_files(folder)) / 1e6
    say(f"Wrote {folder} ({megabytes:,.0f} MB).")
    say(f"On {len(texts)} texts it answers as the original does. No probability differs by more than {gap:.4f}.")
    say(f"To use it, install {folder / 'requirements.txt'} and see the top of {folder / 'predict.py'}.")


def _write_classifier(classifier: LinearClassifier, folder: Path, int8: bool) -> None:
    heads: list[LinearHead] = []

    def number_of(head: LinearHead) -> int:
        heads.append(head)
        return len(heads) - 1

    names = {reader: f"reader{number}" for number, reader in enumerate(classifier.by_reader())}
    readers: dict[str, Any] = dict.fromkeys(names.values())
    for reader, name in names.items():
        if not isinstance(reader, Views):
            reader.save(folder / name)
            continue
        encoder = reader.encoder
        (folder / name).mkdir()
        write_graph(encoder.body, folder / name / exported.GRAPH_FILE, int8)
        encoder.tokenizer.save(str(folder / name / exported.TOKENIZER_FILE), pretty=False)
        steps = [step if isinstance(step, str) else number_of(step) for step in encoder.steps]
        readers[name] = {"settings": encoder.settings._asdict(), "steps": steps}

    target, review = classifier.target, classifier.review
    description = {
        "classes": target.values or target.names,
        "cutoff": target.cutoff if isinstance(target, Tags) else None,
        "text_columns": classifier.text_columns,
        "learned_composed_texts": classifier.learned_composed_texts,
        "readers": readers,
        "parts": [{"reader": names[p.reader], "view": p.view, "head": number_of(p.head)} for p in classifier.parts],
        "review": review and review.record(),
    }
    store.write_json(folder / exported.DESCRIPTION_FILE, description)
    save_file(arrays_of(heads), folder / exported.HEADS_FILE)
    if review:
        save_file(review.arrays(), folder / exported.REVIEW_FILE)


def _write_code(folder: Path) -> None:
    runtime = folder / "classifier_runtime"
    runtime.mkdir()
    (runtime / "__init__.py").write_text('"""What predict.py runs on. These modules are copies of augcheck\'s."""\n')
    for module in _RUNTIME:
        code = re.sub(r"^from augcheck[\w.]*\.", "from .", (_PACKAGE / module).read_text("utf-8"), flags=re.MULTILINE)
        (runtime / Path(module).name).write_text(code, "utf-8")
    (folder / "predict.py").write_bytes((_PACKAGE / "serving/templates/predict.py.txt").read_bytes())
    # The versions that the check ran with. tokenizers, for one, changes its interface between releases.
    pinned = [f"{name}=={importlib.metadata.version(name)}" for name in _LIBRARIES]
    (folder / "requirements.txt").write_text("\n".join(["onnxruntime>=1.32", *pinned]) + "\n")


def _texts_to_check(model: Path, columns: Columns) -> list[Any]:
    """A few awkward texts and, if the model is still in its study, a sample of its training rows."""
    pairs = list(zip(reversed(_AWKWARD_TEXTS), _AWKWARD_TEXTS, strict=True))
    if (file := model.parent / "train.csv").is_file() and (model.parent / store.MANIFEST).is_file():
        table = files.read_unlabelled(str(file), DataArguments(), columns)
        rows = outside.texts_of(table, DataArguments(), columns)
        pairs += [(row.first or "", row.text) for row in rows[:: len(rows) // _CHECKED_ROWS + 1]]
    return [text for _, text in pairs] if columns.first is None else pairs


def _check(copy: Classifier, original: Classifier, texts: list[Any], int8: bool) -> float:
    """Returns the largest difference in a probability. Two answers may differ, as near-ties do."""
    gap = float(np.abs(copy.predict_proba(texts) - original.predict_proba(texts)).max())
    differing = 0
    for ours, theirs in zip(copy.answers(texts), original.answers(texts), strict=True):
        differing += (ours.prediction, ours.needs_review) != (theirs.prediction, theirs.needs_review)
    remedy = "Leave out --int8." if int8 else "Serve this model with api.load."
    require(
        gap <= (_INT8_TOLERANCE if int8 else _TOLERANCE) and differing <= 2,
        f"The export was not kept, because it differs from the original: by {gap:.3f} in a probability, and in "
        f"{differing} of {len(texts)} answers. {remedy}",
    )
    return gap
