"""The layers of the common model families, walked over flat tokens through the models' own sub-modules.

transformers' attention interface could do the packing, but MPNet and DeBERTa do not use it, and a layer must return
as many tokens as it was given. Walking the layers here lets the last one work on just the token that a head reads.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from transformers.models.deberta_v2.modeling_deberta_v2 import make_log_bucket_position

from augcheck.nn.attention import Attention, Block

type States = Iterator[torch.Tensor]  # as in `hidden_states`: the embeddings, and then each layer's output


@dataclass
class Tokens:
    """A batch as flat tensors, with its attention."""

    ids: torch.Tensor
    types: torch.Tensor
    positions: torch.Tensor
    attention: Attention
    last_attention: Attention  # the last layer's, which may have just one query a row

    def through(self, layers: Any) -> Iterator[tuple[Any, Attention]]:
        for number, layer in enumerate(layers, 1):
            yield layer, self.last_attention if number == len(layers) else self.attention


def _rate(dropout: torch.nn.Dropout) -> float:
    return dropout.p if dropout.training else 0.0


def _project(hidden: torch.Tensor, attend: Attention, query: Any, key: Any, value: Any) -> tuple[Any, Any, Any]:
    device = hidden.device.type
    if torch.is_autocast_enabled(device):
        # Autocast would make, and keep for the backward pass, one copy for each of the three projections.
        hidden = hidden.to(torch.get_autocast_dtype(device))
    return query(attend.asking(hidden)), key(hidden), value(hidden)


def _bert(base: Any, tokens: Tokens) -> States:
    positions = tokens.positions
    if base.config.model_type != "bert":  # RoBERTa counts from after its padding index
        positions = positions + base.embeddings.padding_idx + 1
    inputs = {"input_ids": tokens.ids[None], "token_type_ids": tokens.types[None], "position_ids": positions[None]}
    hidden = base.embeddings(**inputs).squeeze(0)
    for layer, attend in tokens.through(base.encoder.layer):
        yield hidden
        own = layer.attention.self
        context = attend(*_project(hidden, attend, own.query, own.key, own.value), _rate(own.dropout))
        hidden = layer.attention.output(context, attend.asking(hidden))
        hidden = layer.output(layer.intermediate(hidden), hidden)
    yield hidden


def _distilbert(base: Any, tokens: Tokens) -> States:
    hidden = base.embeddings(tokens.ids[None], position_ids=tokens.positions[None]).squeeze(0)
    for layer, attend in tokens.through(base.transformer.layer):
        yield hidden
        own = layer.attention
        context = attend(*_project(hidden, attend, own.q_lin, own.k_lin, own.v_lin), _rate(own.dropout))
        hidden = layer.sa_layer_norm(own.out_lin(context) + attend.asking(hidden))
        hidden = layer.output_layer_norm(layer.ffn.ff_chunk(hidden) + hidden)
    yield hidden


def _mpnet(base: Any, tokens: Tokens) -> States:
    biases: dict[Block, torch.Tensor] = {}

    def bias(block: Block, query: torch.Tensor, key: torch.Tensor) -> torch.Tensor:
        if block not in biases:  # all layers share it
            buckets = base.encoder.relative_position_bucket(-block.offsets.squeeze(1))
            biases[block] = base.encoder.relative_attention_bias(buckets).permute(0, 3, 1, 2).contiguous()
        return biases[block]

    positions = tokens.positions + base.embeddings.padding_idx + 1
    hidden = base.embeddings(tokens.ids[None], position_ids=positions[None]).squeeze(0)
    for layer, attend in tokens.through(base.encoder.layer):
        yield hidden
        own = layer.attention.attn
        context = attend(*_project(hidden, attend, own.q, own.k, own.v), _rate(own.dropout), bias=bias)
        hidden = layer.attention.LayerNorm(layer.attention.dropout(own.o(context)) + attend.asking(hidden))
        hidden = layer.output(layer.intermediate(hidden), hidden)
    yield hidden


def _deberta(base: Any, tokens: Tokens) -> States:
    encoder, layout = base.encoder, tokens.attention.layout
    span, longest = encoder.position_buckets, layout.groups[-1].steps
    # Which row of the table of relative positions each offset takes. Only the rows that occur are projected.
    buckets = make_log_bucket_position(torch.arange(1 - longest, longest), span, encoder.max_relative_positions)
    rows = (buckets.long() + span).clamp(0, 2 * span - 1).numpy()
    table = encoder.get_rel_embedding()[rows[0] : rows[-1] + 1]
    row_of_offset = layout.to_device(rows - rows[0])
    scale = (3 * encoder.layer[0].attention.self.attention_head_size) ** -0.5
    indices: dict[Block, torch.Tensor] = {}

    def bias(as_query: Any, as_key: Any, block: Block, query: torch.Tensor, key: torch.Tensor) -> torch.Tensor:
        if block not in indices:
            indices[block] = row_of_offset[block.offsets + (longest - 1)]
        index = indices[block].expand(len(key), layout.heads, -1, -1)
        content_to_position = torch.einsum("rhqw,phw->rhqp", query, as_key).gather(-1, index)
        position_to_content = torch.einsum("rhkw,phw->rhkp", key, as_query).gather(-1, index.mT).mT
        return content_to_position + position_to_content

    hidden = base.embeddings(tokens.ids[None], tokens.types[None], tokens.positions[None]).squeeze(0)
    for layer, attend in tokens.through(encoder.layer):
        yield hidden
        own = layer.attention.self
        dropped = own.pos_dropout(table)
        relative = [(p(dropped) * scale).view(len(table), layout.heads, -1) for p in (own.query_proj, own.key_proj)]
        projected = _project(hidden, attend, own.query_proj, own.key_proj, own.value_proj)
        context = attend(*projected, _rate(own.dropout), scale, bias=partial(bias, *relative))
        hidden = layer.attention.output(context, attend.asking(hidden))
        hidden = layer.output(layer.intermediate(hidden), hidden)
    yield hidden


def _modernbert(base: Any, tokens: Tokens) -> States:
    hidden = base.embeddings(tokens.ids)
    heads = base.config.num_attention_heads
    angles = {}
    for kind in dict.fromkeys(base.config.layer_types):
        cos, sin = (part[0, :, None] for part in base.rotary_emb(hidden, tokens.positions[None], kind))
        first, second = sin.chunk(2, dim=-1)
        angles[kind] = cos, torch.cat([-first, second], dim=-1)

    def rotate(x: torch.Tensor, cos: torch.Tensor, signed_sin: torch.Tensor) -> torch.Tensor:
        x = x.unflatten(1, (heads, -1))
        return torch.addcmul(x * cos, x.roll(x.shape[-1] // 2, -1), signed_sin).to(x.dtype).flatten(1)

    for layer, attend in tokens.through(base.layers):
        yield hidden
        own = layer.attn
        query, key, value = own.Wqkv(layer.attn_norm(hidden)).chunk(3, dim=-1)
        query, key = (rotate(x, *angles[layer.attention_type]) for x in (query, key))
        reach = base.config.sliding_window if layer.attention_type == "sliding_attention" else None
        context = attend(attend.asking(query), key, value, own.attention_dropout if own.training else 0.0, reach=reach)
        hidden = attend.asking(hidden) + own.out_drop(own.Wo(context))
        hidden = hidden + layer.mlp(layer.mlp_norm(hidden))
    yield base.final_norm(hidden)


def _gpt2(base: Any, tokens: Tokens) -> States:
    hidden = base.drop(base.wte(tokens.ids) + base.wpe(tokens.positions))
    for block, attend in tokens.through(base.h):
        yield hidden
        own = block.attn
        query, key, value = own.c_attn(block.ln_1(hidden)).chunk(3, dim=-1)
        context = attend(attend.asking(query), key, value, _rate(own.attn_dropout), own.scaling, causal=True)
        hidden = attend.asking(hidden) + own.resid_dropout(own.c_proj(context))
        hidden = hidden + block.mlp(block.ln_2(hidden))
    yield base.ln_f(hidden)


WALKS: dict[str, Callable[[Any, Tokens], States]] = {
    "bert": _bert,
    "roberta": _bert,
    "xlm-roberta": _bert,
    "distilbert": _distilbert,
    "mpnet": _mpnet,
    "deberta-v2": _deberta,
    "modernbert": _modernbert,
    "gpt2": _gpt2,
}


def has_walk(config: Any) -> bool:
    """Tell whether the model is of one of these families, with no option that its walk leaves out."""
    unusual = ("add_cross_attention", "reorder_and_upcast_attn", "conv_kernel_size")
    if config.model_type not in WALKS or any(getattr(config, option, False) for option in unusual):
        return False
    if config.model_type == "deberta-v2":  # as DeBERTa-v3 is set up
        both_ways = sorted(config.pos_att_type or []) == ["c2p", "p2c"]
        shared, buckets = getattr(config, "share_att_key", False), getattr(config, "position_buckets", 0)
        return config.relative_attention and both_ways and shared and buckets > 0
    return config.model_type == "gpt2" or not getattr(config, "is_decoder", False)
