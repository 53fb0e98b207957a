"""Models and tokenizers by name or path, with failures as one line."""

__lazy_modules__ = [
    "augcheck.nn.private",
    "huggingface_hub",
    "huggingface_hub.errors",
    "sentence_transformers",
    "tokenizers",
    "torch",
    "transformers",
]

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path, PurePosixPath
from typing import Any

import torch
from huggingface_hub import (
    get_cached_repo_tree,
    hf_hub_download,
    list_repo_files,
    snapshot_download,
    try_to_load_from_cache,
)
from huggingface_hub.errors import CachedRepoTreeNotFoundError
from sentence_transformers import SentenceTransformer
from tokenizers import processors
from transformers import AutoTokenizer, PreTrainedModel, modeling_utils

from augcheck.errors import UserError, brief, listing, require
from augcheck.io.offline import offline_if_unreachable
from augcheck.nn.hardware import Hardware
from augcheck.nn.private import was_loaded
from augcheck.terminal.console import say

_SAMPLED_TEXTS = 500
_MOST_UNKNOWN = 0.2  # of a text's characters. Emoji and rare signs in English stay far below it
_SMALL_FILES = ".json", ".txt", ".model", ".spm", ".codes", ".jinja", ".tiktoken"  # settings and vocabularies
_NO_MODULE = re.compile(r"\..*|onnx|openvino|coreml|eval|runs|(last-)?checkpoint.*")  # folders that are never loaded
_SAFETENSORS = re.compile(r"model([-.].*\d-of-\d+)?\.safetensors(\.index\.json)?")
_PICKLED = re.compile(r"pytorch_model(-\d+-of-\d+)?\.bin(\.index\.json)?")


@contextmanager
def fetching(name: str) -> Iterator[None]:
    path = Path(name)
    is_hub_id = not path.exists() and re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", name)
    require(is_hub_id or not path.is_file(), f"{name} is a file. Name the model's folder.")
    require(is_hub_id or path.is_dir(), f"There is no model folder {name}. Check the path.")
    try:
        with offline_if_unreachable(name):
            yield
    except UserError, MemoryError:
        raise
    except Exception as error:  # the Hub client, its HTTP library and transformers each have their own types
        if not is_hub_id:
            remedy = "A file in that folder is missing or damaged. Save or copy the model there again."
        elif len(path.parts) > 1 and path.parent.is_dir():
            remedy = f"There is no such folder in {path.parent} either. Check the path."
        else:
            remedy = "Check the name and the connection to the Hub, or give a local folder."
        raise UserError(f"Could not load the model {name} ({brief(error)}). {remedy}") from error


def download_model(name: str) -> None:
    """Fetch all that loading the model needs, so that it then loads without a connection."""
    if Path(located(name)).exists():
        return
    with fetching(name):
        needed = _needed_files(list_repo_files(name))
        if not all(isinstance(try_to_load_from_cache(name, file), str) for file in needed):
            say(f"Downloading {name}")
        snapshot_download(name, allow_patterns=needed)  # it also keeps the list of files, which `located` reads


def located(name: str) -> str:
    """The cache's folder if the whole model is there, and else the name. Loading from a folder makes no request."""
    if Path(name).exists():
        return name
    with suppress(ValueError, OSError, CachedRepoTreeNotFoundError):  # not a Hub id, or never fetched
        needed = _needed_files([file.path for file in get_cached_repo_tree(name)])
        config = try_to_load_from_cache(name, "config.json")
        if isinstance(config, str) and all((Path(config).parent / file).is_file() for file in needed):
            return str(Path(config).parent)
    return name


def _needed_files(files: Sequence[str]) -> list[str]:
    """Of a repository's files, the settings, the vocabulary, and each module's weights in one format."""
    has_modules = "modules.json" in files  # only sentence-transformers reads subfolders
    paths = [PurePosixPath(file) for file in files if has_modules or "/" not in file]
    paths = [path for path in paths if not any(map(_NO_MODULE.fullmatch, path.parent.parts))]
    with_safetensors = {path.parent for path in paths if _SAFETENSORS.fullmatch(path.name)}
    needed = []
    for path in paths:
        weights = _SAFETENSORS if path.parent in with_safetensors else _PICKLED
        if weights.fullmatch(path.name) or (path.suffix in _SMALL_FILES and ".index." not in path.name):
            needed.append(str(path))
    return needed


def from_pretrained(auto_class: Any, name: str, **options: Any) -> Any:
    source = located(name)
    with fetching(source):
        return auto_class.from_pretrained(source, **options)


def read_config(name: str, file_name: str = "config.json") -> dict[str, Any]:
    """A model's configuration without torch: the quick check that a name is right."""
    with suppress(ValueError):  # not a Hub id
        if not Path(name).exists() and isinstance(cached := try_to_load_from_cache(name, file_name), str):
            return json.loads(Path(cached).read_bytes())
    with fetching(name):
        file = Path(name, file_name) if Path(name).exists() else Path(hf_hub_download(name, file_name))
        return json.loads(file.read_bytes())


def load_tokenizer(name: str, **options: Any) -> Any:
    tokenizer = from_pretrained(AutoTokenizer, name, **options)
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


def load_for_inference(auto_class: Any, name: str, hardware: Hardware, **options: Any) -> Any:
    with nullcontext() if hardware.precision == "fp32" else _read_without_mapping():
        model = from_pretrained(auto_class, name, dtype=hardware.dtype, **options)
    require_weights(model, name)
    return model.to(hardware.device).eval().requires_grad_(False)


@contextmanager
def _read_without_mapping() -> Iterator[None]:
    """Have transformers read weights one by one, as it does on Windows. It has no option for that.

    A mapped float32 file stays in memory until all of it is converted, which triples the peak of a model in bf16.
    """
    safe_open = modeling_utils.safe_open
    modeling_utils.safe_open = lambda file, **options: safe_open(file, **options | {"backend": "pread"})
    try:
        yield
    finally:
        modeling_utils.safe_open = safe_open


def load_sentence_model(name: str, device: str) -> Any:
    """A `SentenceTransformer` in float32."""
    source = located(name)
    with fetching(source):
        model = SentenceTransformer(source, device="cpu", model_kwargs={"dtype": torch.float32})
    require_weights(model, name)
    return model.to(device).eval().requires_grad_(False)


def require_weights(model: Any, name: str) -> None:
    """Refuse a newly loaded model, or a module that holds some, if transformers drew any weight at random."""
    if not isinstance(model, PreTrainedModel):
        for child in model.children():
            require_weights(child, name)
        return
    missing = []
    for key, weight in model.named_parameters():
        is_computed = "Sinusoidal" in type(model.get_submodule(key.rpartition(".")[0])).__name__
        is_unused = key.startswith("pooler.") and model.base_model is model
        if not (was_loaded(weight) or is_computed or is_unused):
            missing.append(key)
    require(
        not missing,
        f"{name} lacks weights that a {type(model).__name__} needs ({listing(missing, 2)}), so it would compute at "
        "random. Name a model of that kind, or save this one again with save_pretrained.",
    )


def window(tokenizer: Any, config: Any) -> int:
    """How many tokens a model reads. Some tokenizers state no limit, and RoBERTa's first positions are unused."""
    config = config.get_text_config()
    positions = getattr(config, "max_position_embeddings", None) or 512
    reserved = 2 if "roberta" in config.model_type or config.model_type in ("mpnet", "camembert") else 0
    return int(min(tokenizer.model_max_length, positions - reserved if positions > 0 else 512))
