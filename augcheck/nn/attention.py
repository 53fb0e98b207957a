"""Self-attention over the flat tokens of a `Layout`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from augcheck.nn.dropout import dropout
from augcheck.nn.layout import Group, Layout


def without_cudnn_attention() -> Any:
    """Keep torch from cuDNN's attention, which has known faults on H100 and B200 and plans anew for each shape."""
    return sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH])


@dataclass(eq=False)
class Block:
    """The scores of one group: its queries against its keys. All layers share the masks that it makes."""

    group: Group
    query_at: torch.Tensor | None  # the position of each row's one query, or None if every token asks

    def __post_init__(self) -> None:
        self._masks: dict[tuple[torch.dtype, bool, int | None], torch.Tensor] = {}

    @cached_property
    def offsets(self) -> torch.Tensor:
        """The query's position minus the key's, as (rows or 1, 1, queries, keys)."""
        keys = torch.arange(self.group.steps, device=self.group.real.device)
        queries = keys[None] if self.query_at is None else self.query_at[:, None]
        return queries[:, None, :, None] - keys

    def mask(self, dtype: torch.dtype, causal: bool, reach: int | None) -> torch.Tensor:
        """Return what to add to the scores, so that a query sees only real keys, and only those that it may."""
        if (dtype, causal, reach) not in self._masks:
            visible = self.group.real
            if causal:
                visible = visible & (self.offsets >= 0)
            if reach is not None and reach < self.group.steps:
                # A padding query may have no real key within reach. It sees itself, or its softmax would be NaN.
                visible = (visible & (self.offsets.abs() <= reach)) | (self.offsets == 0)
            self._masks[dtype, causal, reach] = torch.where(visible, 0.0, -math.inf).to(dtype)
        return self._masks[dtype, causal, reach]


Bias = Callable[[Block, torch.Tensor, torch.Tensor], torch.Tensor]  # from a block's queries and keys to extra scores


class Attention:
    """Attention for one batch. It may have just one query in each row: at position `read_at`, place `read`."""

    def __init__(self, layout: Layout, read_at: torch.Tensor | None = None, read: torch.Tensor | None = None) -> None:
        self.layout, self._read = layout, read
        self.blocks = [Block(group, None if read_at is None else read_at[group.rows]) for group in layout.groups]

    def asking(self, x: torch.Tensor) -> torch.Tensor:
        """Return those of all tokens that have a query."""
        return x if self._read is None else x.index_select(0, self._read)

    def __call__(
        self,
        query: torch.Tensor,
        key: torch.Tensor,
        value: torch.Tensor,
        p: float,
        scale: float | None = None,
        causal: bool = False,
        reach: int | None = None,
        bias: Bias | None = None,
    ) -> torch.Tensor:
        """Attend with dropout rate `p`. A query sees keys up to `reach` positions away."""
        layout = self.layout
        if self._read is None:
            queries = layout.pad(query)
        else:
            queries = [query[group.rows].view(len(group.real), layout.heads, 1, -1) for group in layout.groups]
        outputs = []
        for block, q, k, v in zip(self.blocks, queries, layout.pad(key), layout.pad(value), strict=True):
            added = block.mask(q.dtype, causal, reach)
            if bias is not None:
                added = added + bias(block, q, k).to(q.dtype)
            outputs.append(_attend(q, k, v, added, scale or q.shape[-1] ** -0.5, p))
        return layout.unpad(outputs) if self._read is None else torch.cat(outputs).flatten(1)


def _attend(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, added: torch.Tensor, scale: float, p: float
) -> torch.Tensor:
    trains_in_half = query.requires_grad and query.dtype != torch.float32
    if query.device.type != "cpu" or not (p or added.requires_grad or trains_in_half):
        return torch.nn.functional.scaled_dot_product_attention(query, key, value, added, p, scale=scale)
    # With dropout or a trained bias, torch's CPU kernel falls back to float32 and to its slow random numbers.
    # Its backward pass in bf16 takes about three times as long as these plain products.
    scores = ((query * scale) @ key.mT).add_(added)
    return dropout(scores.softmax(-1), p) @ value
