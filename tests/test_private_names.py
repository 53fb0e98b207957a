"""The libraries' private names: all are used in one module, and each still does what that module expects."""

import ast

import torch
from accelerate import Accelerator
from helpers import ROOT
from transformers import AutoModel, TrainingArguments

from augcheck.nn import private


def test_no_other_model_code_touches_a_private_name():
    files = [
        *ROOT.glob("augcheck/nn/*.py"),
        *ROOT.glob("augcheck/learners/finetune/*.py"),
        *ROOT.glob("augcheck/strength/*.py"),
    ]
    uses = {
        (file.name, node.attr)
        for file in files
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.Attribute) and node.attr.startswith("_") and not node.attr.startswith("__")
        if ast.unparse(node.value) != "self" and node.attr not in ("_replace",)  # the standard library's
    }
    assert {name for name, _ in uses} == {"private.py"}, uses


def test_only_the_named_parameters_are_drawn_anew(tiny):
    model = AutoModel.from_pretrained(tiny("bert"))
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.fill_(7)
    private.initialise(model, {"pooler.dense.weight"})
    assert [name for name, parameter in model.named_parameters() if (parameter != 7).any()] == ["pooler.dense.weight"]


def test_several_gpus_do_not_multiply_the_batch():
    args = TrainingArguments("out", per_device_train_batch_size=8, use_cpu=True)
    args._n_gpu = 4
    assert args.train_batch_size == 32
    private.use_one_gpu(args)
    assert args.train_batch_size == 8


def test_a_model_can_be_prepared_again():
    TrainingArguments("out", use_cpu=True)  # this resets accelerate's global state
    model = Accelerator(cpu=True).prepare(torch.nn.Linear(1, 1))
    assert model._is_accelerate_prepared  # test_two_processes_give_one_result_with_every_test_row_once shows its effect
    private.mark_unprepared(model)
    assert not model._is_accelerate_prepared
