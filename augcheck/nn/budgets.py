"""How many tokens may go through a model at once."""

from typing import Any

import torch

_HOST_TOKENS = 2048  # a base model's largest tensor then stays within what the allocator reuses
_USABLE = 0.85  # of a card's memory
_BYTES_PER_WEIGHT = 18  # the weight, its gradient, AdamW's two moments, and a copy in half precision
_BYTES_PER_UNIT = 100  # kept for the backward pass, for each token, layer and unit of the model's width
_STORES_SCORES = ("deberta", "mpnet", "xlnet", "t5")  # these also keep their attention scores, which doubles that
_HOST_GENERATION_TOKENS = 2048  # a base model's keys and values for these take about 300 MB
_FEWEST_GENERATION_TOKENS, _MOST_GENERATION_TOKENS = 256, 131_072


def _card_bytes() -> int:
    return torch.cuda.get_device_properties(torch.cuda.current_device()).total_memory


def training_tokens(model: Any, device: str) -> int:
    """Return the most tokens for one training pass. It depends on the card's size, never on what is free just now."""
    if device != "cuda":
        return _HOST_TOKENS
    config = model.config.get_text_config()
    per_token = getattr(config, "num_hidden_layers", 24) * getattr(config, "hidden_size", 1024) * _BYTES_PER_UNIT
    if any(family in config.model_type for family in _STORES_SCORES):
        per_token *= 2
    if model.config.is_encoder_decoder:
        per_token *= 2
    spare = _USABLE * _card_bytes() - _BYTES_PER_WEIGHT * model.num_parameters()
    return max(512, int(spare / per_token))


def inference_tokens(on_cpu: int, device: str) -> int:
    """Scale a budget that suits a CPU to the card: once for each 2 GB of its memory, up to 16 times."""
    if device != "cuda":
        return on_cpu
    return on_cpu * min(16, max(1, _card_bytes() // 2**31))


def generation_tokens(model: Any) -> int:
    """Return the most input tokens to decode from at once. On a GPU a batch may fill half of the free memory."""
    if model.device.type != "cuda":
        return _HOST_GENERATION_TOKENS
    free, _ = torch.cuda.mem_get_info(model.device)
    config = model.config.get_text_config()
    # Keys and values in every layer, for an output up to three times as long as the input; and float32 logits.
    cache = 8 * config.num_hidden_layers * config.hidden_size * model.dtype.itemsize
    logits = 4 * config.vocab_size
    return max(_FEWEST_GENERATION_TOKENS, min(_MOST_GENERATION_TOKENS, free // 2 // (cache + logits)))
