"""The hidden states of any model's body, with as little work on padding as that model allows."""

from collections.abc import Sequence
from typing import Any

import torch

from augcheck.nn import families, packed
from augcheck.nn.attention import without_cudnn_attention
from augcheck.nn.batching import similar_lengths


def token_states(base: Any, ids: Sequence[list[int]], types: Sequence[list[int]] | None, pad_id: int) -> torch.Tensor:
    """Return the last hidden states of all real tokens, row after row in the given order. Gradients flow through."""
    return layer_states(base, ids, types, pad_id)[-1]


def layer_states(
    base: Any,
    ids: Sequence[list[int]],
    types: Sequence[list[int]] | None,
    pad_id: int,
    layers: Sequence[int] = (),
    plain: bool = False,
) -> list[torch.Tensor]:
    """The same, after the states of the `layers` below the last. `plain` takes the model's own padded pass."""
    if families.has_walk(base.config) and not plain:
        return packed.encode_layers(base, ids, types, layers=layers)
    if base.config.is_encoder_decoder:
        base = base.get_encoder()
    by_row: dict[int, list[torch.Tensor]] = {}
    for group in [list(range(len(ids)))] if plain else similar_lengths([len(row) for row in ids], base.device.type):
        group_types = None if types is None else [types[i] for i in group]
        inputs = padded([ids[i] for i in group], group_types, pad_id, base.device)
        with without_cudnn_attention():
            output = base(**inputs, output_hidden_states=bool(layers))
        wanted = [*(output.hidden_states[layer] for layer in layers), output.last_hidden_state]
        for i, *states in zip(group, *(hidden.unbind() for hidden in wanted), strict=True):
            by_row[i] = [own[: len(ids[i])] for own in states]
    return [torch.cat(states) for states in zip(*(by_row[i] for i in range(len(ids))), strict=True)]


def padded(
    ids: Sequence[list[int]], types: Sequence[list[int]] | None, pad_id: int, device: torch.device, side: str = "right"
) -> dict[str, torch.Tensor]:
    """Return the inputs of a model's own forward pass."""
    width = max(map(len, ids))

    def pad(rows: Sequence[list[int]], value: int) -> torch.Tensor:
        if side == "left":
            table = [[value] * (width - len(row)) + row for row in rows]
        else:
            table = [row + [value] * (width - len(row)) for row in rows]
        return torch.tensor(table).to(device, non_blocking=True)

    inputs = {"input_ids": pad(ids, pad_id), "attention_mask": pad([[1] * len(row) for row in ids], 0)}
    if types is not None:
        inputs["token_type_ids"] = pad(types, 0)
    return inputs
