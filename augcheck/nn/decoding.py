"""Greedy or top-k decoding in which a finished row leaves its batch.

`generate` carries every row until the longest ends, and draws all rows' samples from one generator, so that a row's
output would depend on its batch.
"""

import random
from collections.abc import Collection, Sequence
from typing import Any

import torch
from transformers.modeling_outputs import BaseModelOutput

from augcheck.nn import private
from augcheck.nn.attention import without_cudnn_attention

_TOP_K = 10
_TEMPERATURE = 0.7


def pack_weights(model: Any) -> None:
    """Lay out bf16 weights as a CPU's kernels read them. Otherwise each step of decoding does that again."""
    if model.device.type != "cpu" or not torch.cpu.get_capabilities().get("avx512_bf16"):
        return
    for module in model.modules():
        if type(module) is torch.nn.Linear and module.weight.dtype == torch.bfloat16:
            private.PackedLinear.convert(module)


@torch.inference_mode()
@without_cudnn_attention()
def decode(
    model: Any,
    ids: torch.Tensor,
    mask: torch.Tensor,
    seeds: Sequence[int | None],
    budgets: Sequence[int],
    ends: Collection[int],
) -> list[list[int]]:
    """Each row's new tokens, up to its budget or with an end token last. A row without a seed takes the likeliest.

    Inputs are padded on the right for an encoder-decoder and on the left for a decoder alone.
    """
    config = model.generation_config
    banned = [words[0] for words in config.bad_words_ids or () if len(words) == 1]  # Marian's padding token
    generators = [None if seed is None else random.Random(seed) for seed in seeds]
    outputs: list[list[int]] = [[] for _ in seeds]
    rows, done, cache, encoded = list(range(len(seeds))), set(), None, None
    if model.config.is_encoder_decoder:
        encoded = model.get_encoder()(input_ids=ids, attention_mask=mask, return_dict=True).last_hidden_state
        ids = torch.full_like(ids[:, :1], config.decoder_start_token_id)
    for step in range(max(budgets)):
        if encoded is None:
            positions = (mask.cumsum(1) - 1).clamp(min=0)[:, -ids.shape[1] :]
            inputs = {"input_ids": ids, "position_ids": positions, "logits_to_keep": 1}
        else:
            inputs = {"decoder_input_ids": ids, "encoder_outputs": BaseModelOutput(last_hidden_state=encoded)}
        result = model(**inputs, attention_mask=mask, cache=cache, use_cache=True)
        logits, cache = result.logits[:, -1], result.cache
        logits[:, banned] = -torch.inf
        tokens = _choose(logits, [generators[row] for row in rows])
        if step == 0 and config.forced_bos_token_id is not None:  # BART
            tokens = [config.forced_bos_token_id] * len(rows)
        for row, token in zip(rows, tokens, strict=True):
            if row not in done:
                outputs[row].append(token)
                if token in ends or step + 1 == budgets[row]:
                    done.add(row)
        ids = torch.tensor(tokens, device=mask.device)[:, None]
        if encoded is None:
            mask = torch.cat([mask, torch.ones_like(ids)], dim=1)
        alive = [i for i, row in enumerate(rows) if row not in done]
        if not alive:
            break
        if len(alive) <= 0.75 * len(rows):  # not at every exit: moving the cache costs about a step
            index = torch.tensor(alive, device=mask.device)
            cache.reorder_cache(index)
            rows, ids, mask = [rows[i] for i in alive], ids[index], mask[index]
            encoded = None if encoded is None else encoded[index]
    return outputs


def _choose(logits: torch.Tensor, generators: Sequence[random.Random | None]) -> list[int]:
    tokens = logits.max(-1).indices.tolist()
    if sampled := {i: rng for i, rng in enumerate(generators) if rng}:
        scores, candidates = logits[list(sampled)].float().topk(min(_TOP_K, logits.shape[-1]))
        weights = (scores / _TEMPERATURE).softmax(-1).tolist()
        for (i, rng), options, weight in zip(sampled.items(), candidates.tolist(), weights, strict=True):
            tokens[i] = rng.choices(options, weight)[0]
    return tokens
