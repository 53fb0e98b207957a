"""A model's configuration and size, read without torch."""

from contextlib import suppress
from typing import Any, NamedTuple

from augcheck.errors import UserError
from augcheck.nn.loading import read_config

BODY = "0_Transformer"  # where a saved sentence encoder may keep its transformer


class Shape(NamedTuple):
    layers: int
    width: int

    @property
    def work_per_token(self) -> float:
        """The arithmetic operations of one token's forward pass."""
        return 24.0 * self.layers * self.width**2


def config_of(name: str) -> dict[str, Any]:
    """That of the model's transformer, or nothing for a sentence encoder that has none."""
    try:
        return read_config(name)
    except UserError:
        for file in f"{BODY}/config.json", "config_sentence_transformers.json":
            with suppress(UserError):
                return read_config(name, file)
        raise


def shape_of(name: str) -> Shape:
    config = config_of(name)
    layers = (config[key] for key in ("num_hidden_layers", "n_layer", "n_layers", "num_layers") if key in config)
    widths = (config[key] for key in ("hidden_size", "n_embd", "dim", "d_model") if key in config)
    return Shape(next(layers, 12), next(widths, 768))
