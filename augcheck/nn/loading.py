"""Models and tokenizers by name or path, with failures as one line."""

__lazy_modules__ = ["huggingface_hub", "tokenizers", "transformers"]

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from tokenizers import processors
from transformers import AutoTokenizer

from augcheck.errors import UserError, brief, require
from augcheck.io.offline import offline_if_unreachable

_SAMPLED_TEXTS = 500
_MOST_UNKNOWN = 0.2  # of a text's characters. Emoji and rare signs in English stay far below it


@contextmanager
def fetching(name: str) -> Iterator[None]:
    require(Path(name).exists() or not name.startswith((".", "/")), f"There is no model folder {name}. Check the path.")
    try:
        with offline_if_unreachable(name):
            yield
    except UserError, MemoryError:
        raise
    except Exception as error:  # the Hub client, its HTTP library and transformers each have their own types
        raise UserError(
            f"Could not load the model {name} ({brief(error)}). Check the name and the connection to the Hub, "
            "or give a local folder."
        ) from error


def read_config(name: str) -> dict[str, Any]:
    """A model's configuration without torch: the quick check that a name is right."""
    with suppress(ValueError):  # not a Hub id
        if not Path(name).exists() and isinstance(cached := try_to_load_from_cache(name, "config.json"), str):
            return json.loads(Path(cached).read_bytes())
    with fetching(name):
        file = Path(name, "config.json") if Path(name).exists() else Path(hf_hub_download(name, "config.json"))
        return json.loads(file.read_bytes())


def load_tokenizer(name: str, **options: Any) -> Any:
    with fetching(name):
        tokenizer = AutoTokenizer.from_pretrained(name, **options)
    # Without vocabulary files transformers builds an empty tokenizer, and every word becomes unknown.
    require(
        len(tokenizer) > len(tokenizer.all_special_ids) + 1,
        f"{name} has no tokenizer files. Save the tokenizer into that folder too.",
    )
    return tokenizer


def load_classifier_tokenizer(name: str) -> Any:
    """Load a tokenizer that can pad, and that marks where the second text of a pair starts."""
    tokenizer = load_tokenizer(name)
    if tokenizer.pad_token is None:
        spare = tokenizer.eos_token or tokenizer.sep_token or tokenizer.unk_token
        require(spare, f"The tokenizer of {name} has no token to pad with. Give it a pad_token and save it again.")
        tokenizer.pad_token = spare
    if tokenizer.is_fast and not tokenizer.num_special_tokens_to_add(pair=True):
        # GPT-2's tokenizer joins a pair with nothing between. The template is saved with the tokenizer.
        separator = tokenizer.sep_token or tokenizer.eos_token or tokenizer.pad_token
        tokenizer.backend_tokenizer.post_processor = processors.TemplateProcessing(
            single=["$A:0"],
            pair=["$A:0", "separator:0", "$B:0"],
            special_tokens=[
                {"id": "separator", "ids": [tokenizer.convert_tokens_to_ids(separator)], "tokens": [separator]}
            ],
        )
    return tokenizer


def require_readable(tokenizer: Any, texts: Sequence[str], name: str) -> None:
    """Refuse a model that turns much of the text into unknown tokens, as an English BERT does with Thai."""
    sample = [text[:2000] for text in texts[:: max(1, len(texts) // _SAMPLED_TEXTS)]]
    if tokenizer.unk_token_id is None or not sample:
        return
    options = {"add_special_tokens": False, "split_special_tokens": True, "verbose": False}
    encoded = tokenizer(sample, return_offsets_mapping=tokenizer.is_fast, **options)
    unknown = total = 0
    for row, ids in enumerate(encoded["input_ids"]):
        # Characters count where the tokenizer tells them, since one unknown token may swallow a whole sentence.
        sizes = [end - start for start, end in encoded["offset_mapping"][row]] if tokenizer.is_fast else [1] * len(ids)
        total += sum(sizes)
        unknown += sum(size for token, size in zip(ids, sizes, strict=True) if token == tokenizer.unk_token_id)
    share = unknown / max(total, 1)
    require(
        share <= _MOST_UNKNOWN,
        f"{name} cannot read this text: {share:.0%} of it becomes unknown tokens. "
        "Choose a model for its language, or a multilingual one such as FacebookAI/xlm-roberta-base.",
    )


def load_for_inference(auto_class: Any, name: str, hardware: Any, **options: Any) -> Any:
    with fetching(name):
        model = auto_class.from_pretrained(name, dtype=hardware.dtype, **options)
    return model.to(hardware.device).eval().requires_grad_(False)


def window(tokenizer: Any, config: Any) -> int:
    """How many tokens a model reads. Some tokenizers state no limit, and RoBERTa's first positions are unused."""
    config = config.get_text_config()
    positions = getattr(config, "max_position_embeddings", None) or 512
    reserved = 2 if "roberta" in config.model_type or config.model_type in ("mpnet", "camembert") else 0
    return int(min(tokenizer.model_max_length, positions - reserved if positions > 0 else 512))
