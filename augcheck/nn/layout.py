"""Where the tokens of a batch lie in one flat tensor, and how attention gets them back as padded rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import torch

from augcheck.nn.batching import similar_spans

_GROUP_COST = 30_000  # the overhead of one more attention group on a CPU, in attention scores
_STEP = 8  # half-precision kernels are compiled for each new shape, or want aligned ones, so shapes are rounded
_TOKEN_STEP, _ROW_STEP = 16, 4
# While tokens times the model's width squared stay below this, a GPU waits for kernel launches, not for arithmetic.
_LAUNCH_BOUND = 2048 * 768**2


@dataclass(frozen=True)
class Group:
    """Consecutive rows that attention pads to one length."""

    rows: slice
    steps: int
    real: torch.Tensor  # (rows, 1, 1, steps): which steps hold a token


class Layout:
    """Rows lie one after the other in `tokens` places, each from its entry in `starts`."""

    def __init__(self, lengths: np.ndarray, starts: np.ndarray, tokens: int, heads: int, device: torch.device) -> None:
        self.starts, self.tokens, self.heads, self.device = starts, tokens, heads, device
        self.groups: list[Group] = []
        self._lengths = lengths
        self._positions = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        self.places = np.repeat(starts, lengths) + self._positions  # of the real tokens

    def to_device(self, array: np.ndarray) -> torch.Tensor:
        """Copy without waiting for the device to finish its work."""
        return torch.from_numpy(array).to(self.device, non_blocking=True)

    def spread(self, rows: Sequence[Sequence[int]]) -> torch.Tensor:
        """Put each token's value at its place. Places without a token get 0."""
        return self._placed(np.fromiter(chain.from_iterable(rows), np.int64, len(self.places)))

    def positions(self) -> torch.Tensor:
        return self._placed(self._positions)

    def _placed(self, values: np.ndarray) -> torch.Tensor:
        flat = np.zeros(self.tokens, np.int64)
        flat[self.places] = values
        return self.to_device(flat)

    def _add_group(self, rows: slice, steps: int) -> np.ndarray:
        real = np.arange(steps) < self._lengths[rows, None]
        self.groups.append(Group(rows, steps, self.to_device(real[:, None, None, :])))
        return real

    def pad(self, x: torch.Tensor) -> list[torch.Tensor]:
        """Turn (tokens, width) into one (rows, heads, steps, width / heads) for each group."""
        raise NotImplementedError

    def unpad(self, groups: Sequence[torch.Tensor]) -> torch.Tensor:
        """Undo `pad`."""
        raise NotImplementedError


class PaddedLayout(Layout):
    """All rows have the same room. That costs arithmetic, but `pad` launches no kernel."""

    def __init__(self, lengths: np.ndarray, heads: int, device: torch.device) -> None:
        steps = _round_up(int(lengths.max()), _STEP)
        super().__init__(lengths, np.arange(len(lengths)) * steps, len(lengths) * steps, heads, device)
        self._add_group(slice(0, len(lengths)), steps)

    def pad(self, x: torch.Tensor) -> list[torch.Tensor]:
        return [x.view(len(self.starts), self.groups[0].steps, self.heads, -1).transpose(1, 2)]

    def unpad(self, groups: Sequence[torch.Tensor]) -> torch.Tensor:
        return groups[0].transpose(1, 2).reshape(self.tokens, -1)


class PackedLayout(Layout):
    """Rows lie end to end, from short to long. Only attention sees padding, within groups of similar length."""

    def __init__(self, lengths: np.ndarray, heads: int, device: torch.device, rounded: bool) -> None:
        real_tokens = int(lengths.sum())
        tokens = _round_up(real_tokens, _TOKEN_STEP) if rounded else real_tokens
        super().__init__(lengths, np.cumsum(lengths) - lengths, tokens, heads, device)
        room = _round_up(lengths, _STEP) if rounded else lengths
        spans = [slice(0, len(lengths))]
        if device.type == "cpu":
            spans = similar_spans(heads * room**2, _GROUP_COST, _ROW_STEP if rounded else 1)

        # A vector is one head of one token. A slot is one (group, row, head, step) and takes its vector from `source`.
        sources = []
        for rows in spans:
            steps = int(room[rows].max())
            real = self._add_group(rows, steps)
            token = self.starts[rows, None] + np.arange(steps)
            vector = token[:, None, :] * heads + np.arange(heads)[:, None]
            sources.append(np.where(real[:, None, :], vector, -1).ravel())
        source = np.concatenate(sources)
        slot = np.zeros(tokens * heads, np.int64)
        slot[source[source >= 0]] = np.flatnonzero(source >= 0)
        # Padding slots borrow vector 0, and the tokens added by rounding borrow slot 0.
        self._source, self._slot = self.to_device(source.clip(0)), self.to_device(slot)
        self._padding = self.to_device(np.flatnonzero(source < 0))
        self._added = self.to_device(np.arange(real_tokens * heads, tokens * heads))

    def pad(self, x: torch.Tensor) -> list[torch.Tensor]:
        slots = _Move.apply(x.reshape(len(x) * self.heads, -1), self._source, self._slot, self._added)
        shapes = [(len(group.real), self.heads, group.steps) for group in self.groups]
        parts = slots.split([math.prod(shape) for shape in shapes]) if len(shapes) > 1 else [slots]
        return [part.view(*shape, -1) for part, shape in zip(parts, shapes, strict=True)]

    def unpad(self, groups: Sequence[torch.Tensor]) -> torch.Tensor:
        flat = [group.reshape(-1, group.shape[-1]) for group in groups]
        slots = torch.cat(flat) if len(flat) > 1 else flat[0]
        return _Move.apply(slots, self._slot, self._source, self._padding).view(self.tokens, -1)


def choose_layout(lengths: np.ndarray, config: Any, device: torch.device, half: bool) -> Layout:
    """Return the quickest layout for rows of these lengths, which are sorted from short to long."""
    heads = config.num_attention_heads
    if device.type == "cpu":
        return PackedLayout(lengths, heads, device, rounded=half)
    if len(lengths) * int(lengths[-1]) * config.hidden_size**2 < _LAUNCH_BOUND:
        return PaddedLayout(lengths, heads, device)
    return PackedLayout(lengths, heads, device, rounded=True)


def _round_up(number: Any, step: int) -> Any:
    return -(-number // step) * step


class _Move(torch.autograd.Function):
    """A gather whose gradient is the inverse gather, far cheaper than the scatter-add that autograd would use.

    That is exact because no gradient flows through padding. `unread` lists the rows of `x` that nothing takes.
    """

    @staticmethod
    def forward(ctx: Any, x: torch.Tensor, index: torch.Tensor, back: torch.Tensor, unread: Any) -> torch.Tensor:
        ctx.back, ctx.unread = back, unread
        return x.index_select(0, index)

    @staticmethod
    def backward(ctx: Any, grad: torch.Tensor) -> tuple[torch.Tensor, None, None, None]:
        grad = grad.index_select(0, ctx.back)
        if len(ctx.unread):
            grad.index_fill_(0, ctx.unread, 0)
        return grad, None, None, None
