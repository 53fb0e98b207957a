"""Splits of a dataset on the Hub or in a saved folder."""

__lazy_modules__ = ["datasets"]

from functools import partial
from pathlib import Path
from typing import Any

import datasets

from augcheck.errors import UserError, brief, require
from augcheck.io.offline import offline_if_unreachable

_SPLIT_NAMES = {"train": ["train"], "validation": ["validation", "valid", "val", "dev"], "test": ["test"]}


def load_splits(name: str, config: str | None = None, revision: str | None = None, remedy: str = "") -> dict[str, Any]:
    path = Path(name)
    saved = (path / "state.json").is_file() or (path / "dataset_dict.json").is_file()
    require(not path.is_file(), f"{name} is a file. Give it as --train_file.")
    require(path.exists() or not name.startswith((".", "/")), f"There is no folder {name}. Check the path.")
    # Imported here: datasets would stay offline for good if it were first used while the Hub counts as unreachable.
    load = datasets.load_from_disk if saved else partial(datasets.load_dataset, name=config, revision=revision)
    try:
        with offline_if_unreachable(name):
            loaded = load(name)
    except Exception as error:  # datasets and its HTTP client raise a dozen unrelated types
        raise UserError(
            f"Could not load the dataset {name} ({brief(error)}). "
            + (remedy or "Check the name and the connection to the Hub, or give a local --train_file.")
        ) from error
    return standard_splits(loaded, name)


def standard_splits(loaded: Any, name: str) -> dict[str, Any]:
    if not isinstance(loaded, dict):
        return {"train": loaded}
    require("train" in loaded, f"{name} has no split called 'train', only: {', '.join(loaded)}.")
    found = {split: next((n for n in names if n in loaded), None) for split, names in _SPLIT_NAMES.items()}
    return {split: loaded[own] for split, own in found.items() if own}
