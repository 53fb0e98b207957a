"""Embeddings on disk, so that no run embeds a text that another has.

Arithmetic rounds differently in different batches. So a study shares whole batches only, and its numbers do not depend
on which run came first. Single texts are taken only from a study of earlier data, which no longer changes.
"""

__lazy_modules__ = ["augcheck.learners.encoder"]

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save_file

from augcheck.io import store
from augcheck.learners.encoder import Encoder
from augcheck.nn.encoding import Texts

CACHE_DIR = ".embeddings"  # in a results folder
CACHE_BYTES = 2 * 10**9
_EARLIER, _KEYS = "earlier", "keys"


def embed(encoder: Encoder, texts: Sequence[Texts], with_layers: bool, folder: Path) -> dict[str, np.ndarray]:
    """What `encoder.embed` gives."""
    hardware, names = encoder.hardware, ["embedding", "layers"] if with_layers else ["embedding"]
    setting = store.identify(encoder.name), encoder.max_length, encoder.prefix, hardware.precision, hardware.device
    file = folder / f"{store.fingerprint([setting, texts])}.safetensors"
    folder.mkdir(parents=True, exist_ok=True)
    with store.locked(file):
        with suppress(FileNotFoundError, SafetensorError, KeyError):  # a file that is cut short is made again
            stored = load_file(file)
            os.utime(file)
            return {name: stored[name] for name in names}
        keys = [int(store.fingerprint([setting, text]), 16) for text in texts]
        found = _from_earlier_data(keys, names, folder)
        if new := {key: text for key, text in zip(keys, texts, strict=True) if key not in found}:
            vectors = encoder.embed(list(new.values()), with_layers)
            found |= zip(new, zip(*(vectors[name] for name in names), strict=True), strict=True)
        vectors = {name: np.stack([found[key][number] for key in keys]) for number, name in enumerate(names)}
        with store.replacing(file) as draft:
            save_file(vectors | {_KEYS: np.array(keys, np.uint64)}, draft)
    _drop_oldest(folder)
    return vectors


def retire(folder: Path) -> None:
    """The data has changed: from now on, these batches serve text by text."""
    for file in list(folder.glob("*.safetensors")):
        (folder / _EARLIER).mkdir(exist_ok=True)
        file.replace(folder / _EARLIER / file.name)


def _from_earlier_data(keys: Sequence[int], names: Sequence[str], folder: Path) -> dict[int, tuple[np.ndarray, ...]]:
    found: dict[int, tuple[np.ndarray, ...]] = {}
    for file in sorted((folder / _EARLIER).glob("*.safetensors")):
        with suppress(FileNotFoundError, SafetensorError), safe_open(file, "numpy") as stored:
            own = stored.get_tensor(_KEYS)
            wanted = np.isin(own, np.array([key for key in keys if key not in found], np.uint64))
            if wanted.any():
                rows = zip(*(stored.get_tensor(name)[wanted] for name in names), strict=True)
                found |= zip(own[wanted].tolist(), rows, strict=True)
    return found


def _drop_oldest(folder: Path) -> None:
    """Keep the cache within its size, by the files that were used last."""
    with suppress(FileNotFoundError):  # another worker is doing the same
        files = sorted(folder.rglob("*.safetensors"), key=lambda file: -file.stat().st_mtime)
        total = 0
        for file in files:
            total += file.stat().st_size
            if total > CACHE_BYTES:
                file.unlink()
