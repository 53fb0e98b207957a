"""An encoder's layers as an ONNX file."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun
from scipy.special import ndtr

from augcheck.learners.light.body import Body
from augcheck.learners.views import pooled_layers
from augcheck.serving.exported import INPUTS

_OPSETS = [helper.make_opsetid("", 21)]
_LARGEST_INLINE = 1024  # bytes
_PAGE = 4096
_BLOCK = 32


class _Recorder:
    """Has every operator as a method, which writes it down. A value is an array or the name of a result."""

    def __init__(self, weights_file: BinaryIO) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self._file = weights_file

    def __getattr__(self, operator: str) -> Callable[..., str]:
        return partial(self.record, operator)

    def record(self, operator: str, *values: str | np.ndarray, output: str = "", **attributes: Any) -> str:
        inputs = [value if isinstance(value, str) else self._constant(value) for value in values]
        output = output or f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def _constant(self, array: np.ndarray) -> str:
        """Large arrays go to a file of their own, which a runtime maps into memory instead of reading it."""
        tensor = numpy_helper.from_array(array, f"constant_{len(self.constants)}")
        if array.nbytes > _LARGEST_INLINE:
            self._file.write(bytes(-self._file.tell() % _PAGE))
            place = Path(self._file.name).name, self._file.tell(), array.nbytes
            self._file.write(tensor.raw_data)
            onnx.external_data_helper.set_external_data(tensor, *place)
            tensor.ClearField("raw_data")
        self.constants.append(TensorProto.FromString(tensor.SerializeToString()))  # a cleared field keeps its memory
        return tensor.name


class _Int8Recorder(_Recorder):
    """Stores the layers' matrices and the tables of embeddings in 8 bits. Each block or row has a scale of its own."""

    def MatMul(self, left: str, right: str | np.ndarray) -> str:
        if not isinstance(right, str) and len(right) % _BLOCK == 0:
            whole, scales = (part.reshape(right.shape[1], -1).T for part in _rounded(right.T.reshape(-1, _BLOCK)))
            right = self.record("DequantizeLinear", whole, scales, axis=0, block_size=_BLOCK)
        return self.record("MatMul", left, right)

    def Gather(self, table: str | np.ndarray, indices: str | np.ndarray, **attributes: Any) -> str:
        if isinstance(table, str) or table.ndim != 2 or attributes:
            return self.record("Gather", table, indices, **attributes)
        whole, scales = (self.record("Gather", part, indices) for part in _rounded(table))
        return self.record("Mul", self.record("Cast", whole, to=TensorProto.FLOAT), scales)


def _rounded(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whole numbers, and for each row the scale that turns them back."""
    scales = np.abs(rows).max(1, keepdims=True).clip(1e-12) / 127
    return np.rint(rows / scales).astype(np.int8), scales


def write_graph(body: Body, file: Path, int8: bool) -> None:
    """It takes a tokenizer's three arrays, and gives the tokens' states in each pooled layer, the last layer last."""
    names = [f"layer_{number}" for number in pooled_layers(body.depth)]
    with file.with_suffix(".onnx.data").open("wb") as weights_file:
        recorder = (_Int8Recorder if int8 else _Recorder)(weights_file)
        for name, states in zip(names, body.states(recorder, *INPUTS), strict=True):
            recorder.record("Identity", states, output=name)
    inputs = [helper.make_tensor_value_info(name, TensorProto.INT64, ["rows", "steps"]) for name in INPUTS]
    shape: list[str | int] = ["rows", "steps", body.positions.shape[1]]
    outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in names]
    graph = helper.make_graph(recorder.nodes, "encoder", inputs, outputs, recorder.constants)
    onnx.save(helper.make_model_gen_version(graph, opset_imports=_OPSETS, producer_name="augcheck"), file)


class Gelu(OpRun):
    """The evaluator's own calls Python's erf for each value."""

    def _run(self, x: np.ndarray, approximate: str = "none") -> tuple[np.ndarray]:
        return (x * ndtr(x),)


def evaluator(file: str) -> ReferenceEvaluator:
    """ONNX's own runtime, in NumPy. It is slow, but onnxruntime has no build for Python 3.15."""
    return ReferenceEvaluator(file, new_ops=[Gelu])
