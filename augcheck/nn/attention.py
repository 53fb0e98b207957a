"""Self-attention over rows that lie end to end, without padding between them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from augcheck.nn.dropout import dropout

_GROUP_COST = 60_000  # the overhead of one more group on a CPU, in attention scores
_FEW_HEADS = 4  # up to here, compiling half-precision kernels costs more time and memory than they save
_STEP = 8  # oneDNN compiles a kernel for each new shape, so groups come in few shapes


class Layout:
    """Where each row's tokens are. Attention alone needs padding, so it pads groups of rows of similar length.

    Rows should come sorted from short to long; any order is correct, only slower.
    """

    def __init__(self, lengths: Sequence[int], heads: int, device: torch.device) -> None:
        self.heads = heads
        sizes = np.asarray(lengths)
        self.starts = np.cumsum(sizes) - sizes
        self.tokens = int(sizes.sum())
        spans = _groups(sizes, 0, len(sizes), heads) if device.type == "cpu" else [(0, len(sizes))]
        self.shapes, self.real, sources = [], [], []
        for start, end in spans:
            steps = np.arange(_round_up(sizes[start:end].max()))
            real = steps < sizes[start:end, None]
            token = np.where(real, self.starts[start:end, None] + steps, -1)[:, None, :]
            sources.append(np.where(token < 0, -1, token * heads + np.arange(heads)[:, None]).ravel())
            self.shapes.append((end - start, heads, len(steps)))
            self.real.append(torch.from_numpy(real[:, None, None, :]).to(device))
        # Slots run over (group, row, head, step); vectors over (token, head). Padding borrows vector 0.
        source = np.concatenate(sources)
        slot = np.empty(self.tokens * heads, np.int64)
        slot[source[source >= 0]] = np.flatnonzero(source >= 0)
        self.source, self.slot, self.padding = (
            torch.from_numpy(index).to(device) for index in (source.clip(0), slot, np.flatnonzero(source < 0))
        )

    def pad(self, x: torch.Tensor) -> list[torch.Tensor]:
        """(tokens, width) as one (rows, heads, steps, width / heads) per group."""
        slots = _Move.apply(x.reshape(len(x) * self.heads, -1), self.source, self.slot, None)
        parts = slots.split([math.prod(shape) for shape in self.shapes])
        return [part.view(*shape, -1) for part, shape in zip(parts, self.shapes, strict=True)]

    def unpad(self, groups: Sequence[torch.Tensor]) -> torch.Tensor:
        flat = [group.reshape(-1, group.shape[-1]) for group in groups]
        slots = torch.cat(flat) if len(flat) > 1 else flat[0]
        return _Move.apply(slots, self.slot, self.source, self.padding).view(self.tokens, -1)


def _round_up(length: Any) -> Any:
    return -(-length // _STEP) * _STEP


def _groups(sizes: np.ndarray, start: int, end: int, heads: int) -> list[tuple[int, int]]:
    longest, rows = _round_up(np.maximum.accumulate(sizes[start:end])), np.arange(1, end - start + 1)
    saved = rows * (rows % 4 == 0) * (longest[-1] ** 2 - longest**2) * heads
    if saved.max() < _GROUP_COST:
        return [(start, end)]
    middle = start + int(saved.argmax()) + 1
    return _groups(sizes, start, middle, heads) + _groups(sizes, middle, end, heads)


class _Move(torch.autograd.Function):
    """A gather whose gradient is the inverse gather, far cheaper than the scatter-add that autograd would use.

    That is exact because no gradient flows through a padding slot.
    """

    @staticmethod
    def forward(ctx: Any, x: torch.Tensor, index: torch.Tensor, back: torch.Tensor, zero: Any) -> torch.Tensor:
        ctx.back, ctx.zero = back, zero
        return x.index_select(0, index)

    @staticmethod
    def backward(ctx: Any, grad: torch.Tensor) -> tuple[torch.Tensor, None, None, None]:
        grad = grad.index_select(0, ctx.back)
        return grad if ctx.zero is None else grad.index_fill_(0, ctx.zero, 0), None, None, None


def attend(
    layout: Layout, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, scale: float, p: float, causal: bool
) -> torch.Tensor:
    """`query` has every token, or one per row. With `causal`, that one must be the row's last."""
    per_row = len(query) != layout.tokens
    if per_row:
        queries = list(query.view(len(query), layout.heads, 1, -1).split([shape[0] for shape in layout.shapes]))
    else:
        queries = layout.pad(query)
    groups = zip(queries, layout.pad(key), layout.pad(value), layout.real, strict=True)
    # Under a causal mask no real token sees the padding after it.
    outputs = [_attention(q, k, v, None if causal and not per_row else real, scale, p) for q, k, v, real in groups]
    return torch.cat(outputs).flatten(1) if per_row else layout.unpad(outputs)


def _attention(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, real: torch.Tensor | None, scale: float, p: float
) -> torch.Tensor:
    if not p or query.device.type != "cpu":
        return torch.nn.functional.scaled_dot_product_attention(query, key, value, real, p, real is None, scale=scale)
    # With dropout, torch's CPU kernel falls back to float32 and to its slow random numbers.
    rows, heads, steps, _ = key.shape
    if heads <= _FEW_HEADS and query.dtype != torch.float32:
        with torch.autocast("cpu", enabled=False):
            return _attention(query.float(), key.float(), value.float(), real, scale, p).to(query.dtype)
    visible = torch.ones(steps, steps, dtype=torch.bool).tril() if real is None else real.expand(-1, heads, -1, -1)
    bias = torch.where(visible, 0.0, -math.inf).to(query.dtype).view(-1, *visible.shape[-2:])
    scores = torch.baddbmm(bias, query.flatten(0, 1), key.flatten(0, 1).mT, alpha=scale)
    return (dropout(scores.softmax(-1), p) @ value.flatten(0, 1)).view(rows, heads, -1, value.shape[-1])
