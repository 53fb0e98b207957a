"""The layers of BERT and its relatives, in ONNX's operators. NumPy computes them, or an export writes them down."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from augcheck.learners.views import pooled_layers


class Family(NamedTuple):
    """What a family calls the parts of a layer. The defaults are BERT's."""

    layer: str = "encoder.layer"
    query: str = "attention.self.query"
    key: str = "attention.self.key"
    value: str = "attention.self.value"
    attention_output: str = "attention.output.dense"
    attention_norm: str = "attention.output.LayerNorm"
    intermediate: str = "intermediate.dense"
    output: str = "output.dense"
    output_norm: str = "output.LayerNorm"


FAMILIES = {
    "bert": Family(),
    "roberta": Family(),
    "xlm-roberta": Family(),
    "mpnet": Family(
        query="attention.attn.q",
        key="attention.attn.k",
        value="attention.attn.v",
        attention_output="attention.attn.o",
        attention_norm="attention.LayerNorm",
    ),
    "distilbert": Family(
        layer="transformer.layer",
        query="attention.q_lin",
        key="attention.k_lin",
        value="attention.v_lin",
        attention_output="attention.out_lin",
        attention_norm="sa_layer_norm",
        intermediate="ffn.lin1",
        output="ffn.lin2",
        output_norm="output_layer_norm",
    ),
}
_BY_MASK = np.array([-1e9, 0], np.float32)  # added to the attention score of padding, and of a token


@dataclass(frozen=True)
class Body:
    family: Family
    weights: dict[str, np.ndarray]
    depth: int
    heads: int
    epsilon: float
    first_position: int = 0

    @property
    def positions(self) -> np.ndarray:
        return self.weights["embeddings.position_embeddings.weight"][self.first_position :]

    def states(self, op: Any, ids: Any, mask: Any, types: Any) -> list[Any]:
        """The tokens' states in each of the `pooled_layers`, as rows by steps by width. `op` has the operators."""
        weights = self.weights
        steps = op.Range(np.array(0), op.Gather(op.Shape(ids), np.array(1)), np.array(1))
        hidden = op.Add(op.Gather(weights["embeddings.word_embeddings.weight"], ids), op.Gather(self.positions, steps))
        if (by_type := weights.get("embeddings.token_type_embeddings.weight")) is not None:
            hidden = op.Add(hidden, op.Gather(by_type, types))
        hidden = self._norm(op, "embeddings.LayerNorm", hidden)

        bias = op.Unsqueeze(op.Gather(_BY_MASK, mask), np.array([1, 2]))
        if (by_bucket := weights.get("encoder.relative_attention_bias.weight")) is not None:
            reach = len(self.positions)
            by_offset = by_bucket[relative_buckets(np.arange(-reach, reach))].T
            offsets = op.Sub(op.Add(steps, np.array(reach)), op.Unsqueeze(steps, np.array([1])))
            bias = op.Add(bias, op.Gather(by_offset, offsets, axis=1))

        kept = []
        for number in range(self.depth):
            hidden = self._layer(op, f"{self.family.layer}.{number}.", hidden, bias)
            if number + 1 in pooled_layers(self.depth):
                kept.append(hidden)
        return kept

    def _layer(self, op: Any, layer: str, hidden: Any, bias: Any) -> Any:
        names = self.family

        def by_head(name: str, order: list[int]) -> Any:
            projected = self._linear(op, layer + name, hidden)
            return op.Transpose(op.Reshape(projected, np.array([0, 0, self.heads, -1])), perm=order)

        scale = np.array((self.positions.shape[1] / self.heads) ** -0.5, np.float32)
        scores = op.MatMul(by_head(names.query, [0, 2, 1, 3]), by_head(names.key, [0, 2, 3, 1]))
        shares = op.Softmax(op.Add(op.Mul(scores, scale), bias))
        context = op.Transpose(op.MatMul(shares, by_head(names.value, [0, 2, 1, 3])), perm=[0, 2, 1, 3])
        attended = self._linear(op, layer + names.attention_output, op.Reshape(context, np.array([0, 0, -1])))
        hidden = self._norm(op, layer + names.attention_norm, op.Add(attended, hidden))

        inner = op.Gelu(self._linear(op, layer + names.intermediate, hidden))
        return self._norm(op, layer + names.output_norm, op.Add(self._linear(op, layer + names.output, inner), hidden))

    def _linear(self, op: Any, name: str, hidden: Any) -> Any:
        return op.Add(op.MatMul(hidden, self.weights[f"{name}.weight"].T), self.weights[f"{name}.bias"])

    def _norm(self, op: Any, name: str, hidden: Any) -> Any:
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return op.LayerNormalization(hidden, weight, bias, epsilon=self.epsilon)


def relative_buckets(offsets: np.ndarray) -> np.ndarray:
    """MPNet's 32 classes of a key's position minus the query's: 16 each way, which widen from a distance of 8."""
    distances = np.abs(offsets)
    far = 8 + (2 * np.log2(distances.clip(8) / 8)).astype(int)
    return 16 * (offsets > 0) + np.where(distances < 8, distances, far.clip(max=15))
