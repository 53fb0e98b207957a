"""How many tokens a method's model takes in one batch."""

from typing import Any

_FEWEST, _MOST = 256, 131_072


def batch_tokens(model: Any, on_cpu: int) -> int:
    """On a CPU, larger batches are no faster. On a GPU they are, so a batch may fill half of its free memory."""
    import torch

    if model.device.type != "cuda":
        return on_cpu
    free, _ = torch.cuda.mem_get_info(model.device)
    config = model.config.get_text_config()
    # Keys and values in every layer, for an output up to three times as long as the input; and float32 logits.
    cache = 8 * config.num_hidden_layers * config.hidden_size * model.dtype.itemsize
    logits = 4 * config.vocab_size
    return max(_FEWEST, min(_MOST, free // 2 // (cache + logits)))
