"""Models and tokenizers by name or path, with failures as one line."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from augcheck.errors import UserError, brief, require
from augcheck.offline import offline_if_unreachable


@contextmanager
def fetching(name: str) -> Iterator[None]:
    require(Path(name).exists() or not name.startswith((".", "/")), f"There is no model folder {name}. Check the path.")
    try:
        with offline_if_unreachable(name):
            yield
    except (UserError, MemoryError):
        raise
    except Exception as error:  # the Hub client, its HTTP library and transformers each have their own types
        raise UserError(
            f"Could not load the model {name} ({brief(error)}). Check the name and the connection to the Hub, "
            "or give a local folder."
        ) from error


def read_config(name: str) -> dict[str, Any]:
    """A model's configuration without torch: the quick check that a name is right."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    with suppress(ValueError):  # not a Hub id
        if not Path(name).exists() and isinstance(cached := try_to_load_from_cache(name, "config.json"), str):
            return json.loads(Path(cached).read_bytes())
    with fetching(name):
        file = Path(name, "config.json") if Path(name).exists() else Path(hf_hub_download(name, "config.json"))
        return json.loads(file.read_bytes())


def load_tokenizer(name: str, **options: Any) -> Any:
    from transformers import AutoTokenizer

    with fetching(name):
        tokenizer = AutoTokenizer.from_pretrained(name, **options)
    # Without vocabulary files transformers builds an empty tokenizer, and every word becomes unknown.
    require(
        len(tokenizer) > len(tokenizer.all_special_ids) + 1,
        f"{name} has no tokenizer files. Save the tokenizer into that folder too.",
    )
    return tokenizer


def load_for_inference(auto_class: Any, name: str, hardware: Any, **options: Any) -> Any:
    with fetching(name):
        model = auto_class.from_pretrained(name, dtype=hardware.dtype, **options)
    return model.to(hardware.device).eval().requires_grad_(False)


def window(tokenizer: Any, config: Any) -> int:
    """How many tokens a model reads. Some tokenizers state no limit, and RoBERTa's first positions are unused."""
    positions = getattr(config, "max_position_embeddings", None) or 512
    reserved = 2 if "roberta" in config.model_type or config.model_type in ("mpnet", "camembert") else 0
    return int(min(tokenizer.model_max_length, positions - reserved if positions > 0 else 512))
