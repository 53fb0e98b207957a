"""A forward pass that spends no work on padding, for the models that `families.has_walk` accepts."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import torch

from augcheck.nn import families
from augcheck.nn.attention import Attention, without_cudnn_attention
from augcheck.nn.layout import choose_layout

Ids = Sequence[Sequence[int]]


def encode(base: Any, ids: Ids, types: Ids | None = None, read_at: Sequence[int] | None = None) -> torch.Tensor:
    """Return the last hidden states of all tokens, row after row, or of the one at `read_at` in each row."""
    return encode_layers(base, ids, types, read_at)[-1]


def encode_layers(
    base: Any, ids: Ids, types: Ids | None, read_at: Sequence[int] | None = None, layers: Collection[int] = ()
) -> list[torch.Tensor]:
    """The same, after the states of the `layers` below the last. Layer 0 is the embeddings."""
    device = base.device
    lengths = np.array([len(row) for row in ids])
    order = np.argsort(lengths, kind="stable")
    back = np.argsort(order)
    half = base.dtype != torch.float32 or torch.is_autocast_enabled(device.type)
    layout = choose_layout(lengths[order], base.config, device, half)

    attention = last_attention = Attention(layout)
    if read_at is None:
        # Each token's place is its row's start in the layout plus its position in the row.
        wanted = np.arange(lengths.sum()) + np.repeat(layout.starts[back] - (np.cumsum(lengths) - lengths), lengths)
    else:
        wanted = back
        positions = np.asarray(read_at)[order]
        last_attention = Attention(layout, layout.to_device(positions), layout.to_device(layout.starts + positions))
    flat_ids = layout.spread([ids[i] for i in order.tolist()])
    flat_types = torch.zeros_like(flat_ids) if types is None else layout.spread([types[i] for i in order.tolist()])
    tokens = families.Tokens(flat_ids, flat_types, layout.positions(), attention, last_attention)
    with without_cudnn_attention():
        kept = []
        for number, hidden in enumerate(families.WALKS[base.config.model_type](base, tokens)):
            if number in layers:
                kept.append(hidden)
    places = layout.to_device(wanted)
    return [states.index_select(0, places) for states in (*kept, hidden)]
