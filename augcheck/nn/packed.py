"""BERT, RoBERTa and GPT-2 on real tokens only, through the models' own sub-modules.

transformers' attention interface could do the packing, but a layer must return as many tokens as it was given.
Walking the layers here lets the last one work on just the token that a head reads.
"""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import torch

from augcheck.nn.attention import Layout, attend

Ids = Sequence[Sequence[int]]
_TOKEN_STEP = 16


def supports(config: Any) -> bool:
    if getattr(config, "add_cross_attention", False):
        return False
    if config.model_type == "gpt2":
        return not config.reorder_and_upcast_attn
    return config.model_type in ("bert", "roberta", "xlm-roberta") and not config.is_decoder


def encode(base: Any, ids: Ids, types: Ids | None = None, read_at: Sequence[int] | None = None) -> torch.Tensor:
    """The last hidden states of all tokens, row after row, or of the one at `read_at` in each row."""
    # oneDNN compiles a kernel for each new shape. A filler row makes the number of tokens one of few.
    filler = -sum(map(len, ids)) % _TOKEN_STEP or _TOKEN_STEP
    ids, types = [[0] * filler, *ids], types and [[0] * filler, *types]
    return _encode(base, ids, types, read_at and [0, *read_at])[1 if read_at else filler :]


def _encode(base: Any, ids: Ids, types: Ids | None, read_at: Sequence[int] | None) -> torch.Tensor:
    device = base.device
    lengths = [len(row) for row in ids]
    layout = Layout(lengths, base.config.num_attention_heads, device)

    def flat(rows: Ids) -> torch.Tensor:
        return torch.from_numpy(np.fromiter(chain.from_iterable(rows), np.int64, layout.tokens)).to(device)

    positions = torch.from_numpy(np.arange(layout.tokens) - np.repeat(layout.starts, lengths)).to(device)
    read = None if read_at is None else torch.from_numpy(layout.starts + np.asarray(read_at)).to(device)
    if base.config.model_type == "gpt2":
        return _gpt2(base, base.drop(base.wte(flat(ids)) + base.wpe(positions)), layout, read)
    if base.config.model_type != "bert":
        positions = positions + base.config.pad_token_id + 1
    type_ids = torch.zeros_like(positions) if types is None else flat(types)
    hidden = base.embeddings(input_ids=flat(ids)[None], token_type_ids=type_ids[None], position_ids=positions[None])
    return _bert(base.encoder.layer, hidden[0], layout, read)


def _bert(layers: Any, hidden: torch.Tensor, layout: Layout, read: torch.Tensor | None) -> torch.Tensor:
    device = hidden.device.type
    for layer in layers:
        attention = layer.attention.self
        # Autocast would make, and keep for the backward pass, one copy for each of the three projections.
        cast = hidden.to(torch.get_autocast_dtype(device)) if torch.is_autocast_enabled(device) else hidden
        key, value = attention.key(cast), attention.value(cast)
        if read is not None and layer is layers[-1]:
            hidden = cast = hidden[read]
        p = attention.dropout.p * attention.training
        context = attend(layout, attention.query(cast), key, value, attention.scaling, p, causal=False)
        hidden = layer.feed_forward_chunk(layer.attention.output(context, hidden))
    return hidden


def _gpt2(base: Any, hidden: torch.Tensor, layout: Layout, read: torch.Tensor | None) -> torch.Tensor:
    for block in base.h:
        attention = block.attn
        query, key, value = attention.c_attn(block.ln_1(hidden)).chunk(3, dim=-1)
        if read is not None and block is base.h[-1]:
            hidden, query = hidden[read], query[read]
        p = attention.attn_dropout.p * attention.training
        context = attend(layout, query, key, value, attention.scaling, p, causal=True)
        hidden = hidden + attention.resid_dropout(attention.c_proj(context))
        hidden = hidden + block.mlp(block.ln_2(hidden))
    return base.ln_f(hidden)
