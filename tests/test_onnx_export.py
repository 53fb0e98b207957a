"""An export answers as its original does, with nothing but the packages that it lists."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator
from serving import PAIRS, TEXTS, assert_same_answers, encoder_of, saved_blend, saved_stock_model

from augcheck.data.target import Tags
from augcheck.learners.classifier import Answer
from augcheck.learners.light import body
from augcheck.learners.saved import load_classifier
from augcheck.serving.exported import load_export

EXPORT = "augcheck", "export", "--model", "model", "--output_dir", "out"
# onnxruntime has no build for Python 3.15, so ONNX's own evaluator stands in for it.
RUN_ALONE = """
import os, runpy, sys
from unittest.mock import Mock
from onnx.reference import ReferenceEvaluator
sys.modules["onnxruntime"] = Mock(InferenceSession=lambda file, *args, **options: ReferenceEvaluator(file))
sys.modules.update(dict.fromkeys(["augcheck", "torch", "transformers", "sklearn"]))
runpy.run_path(sys.argv[1], run_name="__main__")
assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
"""


def exported_answers(call, texts):
    assert "answers as the original" in call(*EXPORT).out
    for file in Path("out").rglob("*.onnx"):
        onnx.checker.check_model(file, full_check=True)
    answers = load_export(Path("out"), ReferenceEvaluator).answers(texts)
    assert_same_answers(answers, load_classifier(Path("model")).answers(texts))
    return answers


@pytest.mark.parametrize("paired", [False, True])
def test_the_script_runs_alone_and_gives_the_originals_answers(call, tiny, paired):
    views = ["layers", "embedding"] + ["difference"] * paired
    saved_blend({encoder_of(tiny("mpnet")): views, encoder_of(tiny("bert")): ["embedding"]}, paired, out_of_scope=-1)
    texts = PAIRS if paired else TEXTS
    expected = exported_answers(call, texts)
    assert {answer.prediction for answer in expected} == {7, 10, 12, -1}

    Path("out").rename("moved")
    lines = "\n".join(map("\t".join, texts) if paired else texts)
    output = subprocess.check_output([sys.executable, "-c", RUN_ALONE, "moved/predict.py"], input=lines, text=True)
    assert_same_answers([Answer(**json.loads(line)) for line in output.splitlines()], expected)

    code = "\n".join(file.read_text() for file in Path("moved").rglob("*.py"))
    imported = set(re.findall(r"^(?:from|import) (\w+)", code, re.MULTILINE)) - sys.stdlib_module_names
    listed = set(re.findall(r"^\w+", Path("moved/requirements.txt").read_text(), re.MULTILINE))
    assert imported == listed | {"classifier_runtime"}
    assert not any(b"said guest" in file.read_bytes() for file in Path("moved").rglob("*") if file.is_file())


def test_tags_on_a_multilingual_encoder(call, tiny):
    saved_blend({encoder_of(tiny("xlm-roberta")): ["embedding"]}, target=Tags(["a", "b", "c"]), with_terms=False)
    answers = exported_answers(call, TEXTS)
    assert {len(answer.prediction) for answer in answers} >= {0, 1, 2}
    assert {answer.needs_review for answer in answers} == {True, False}


def test_a_stock_model_and_then_tfidf_alone_into_the_same_folder(call, tiny):
    saved_stock_model(tiny("roberta"))
    assert {answer.needs_review for answer in exported_answers(call, TEXTS)} == {None}
    Path("out/mine.txt").write_text("mine")
    saved_blend({})
    exported_answers(call, TEXTS)
    assert not list(Path("out").rglob("*.onnx*")) and Path("out/mine.txt").exists()


def test_an_export_that_differs_is_not_kept(call, tiny, monkeypatch):
    saved_blend({encoder_of(tiny("roberta")): ["embedding"]})
    monkeypatch.setitem(body.FAMILIES, "roberta", body.Family(key="attention.self.query"))
    call(*EXPORT, fails="differs from the original")
    assert not Path("out").exists()


def test_int8_is_smaller_and_close_or_else_is_not_kept(call, tiny, monkeypatch):
    saved_blend({encoder_of(tiny("mpnet")): ["embedding"]})
    call(*EXPORT, "--int8")
    ours, theirs = load_export(Path("out"), ReferenceEvaluator), load_classifier(Path("model"))
    assert 1e-4 < np.abs(ours.predict_proba(TEXTS) - theirs.predict_proba(TEXTS)).max() < 0.05
    weights = onnx.load("out/reader0/encoder.onnx").graph.initializer
    assert sum(tensor.data_type == onnx.TensorProto.INT8 for tensor in weights) == 2 + 2 * 6  # tables, and layers
    monkeypatch.setattr("augcheck.serving.export._INT8_TOLERANCE", 1e-4)
    call(*EXPORT, "--int8", fails="Leave out --int8")
    assert Path("out/reader0/encoder.onnx").exists()


def test_what_cannot_be_exported_gets_one_line(call, tiny):
    call(*EXPORT, fails="no folder model")
    saved_blend({encoder_of(tiny("gpt2")): ["embedding"]})
    call(*EXPORT, fails="cannot be exported, because it has a model of the type gpt2")
    call(*EXPORT[:-1], "model", fails="holds a classifier, not an export")
    assert not Path("out").exists()
