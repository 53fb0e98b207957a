"""An augmented set on disk, as the later stages read it."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from augcheck import store
from augcheck.data.corpus import Corpus, Example
from augcheck.errors import require

KIND = "augmented data"


class AugmentedSet:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.manifest = store.read(folder, KIND)
        self.method: str = self.manifest.settings["method"]
        # The method's own settings: what makes two runs with it the same arm.
        self.recipe: dict[str, Any] = self.manifest.settings["recipe"]

    @cached_property
    def table(self) -> pa.Table:
        return store.read_table(self.folder)

    @property
    def indices(self) -> list[int]:
        return self.table["source_index"].to_pylist()

    @property
    def texts(self) -> list[str]:
        return self.table[self.manifest.settings["text_column"]].to_pylist()

    @property
    def originals(self) -> list[str]:
        return self.table["original_text"].to_pylist()

    def texts_by_source(self) -> dict[int, list[str]]:
        texts = defaultdict(list)
        for index, text in zip(self.indices, self.texts, strict=True):
            texts[index].append(text)
        return texts

    def copies_of(self, examples: Sequence[Example], corpus: Corpus) -> list[Example]:
        """The augmented rows of these examples and no others, so that nothing leaks into a run's subset."""
        require(
            self.manifest.settings["train_data"] == corpus.train_fingerprint,
            f"{self.folder} was made from other data ({self.manifest.settings['task']}, as it was then) than this "
            f"run's ({corpus.name}). Run run_augment.py with the same data flags as here.",
        )
        texts = self.texts_by_source()
        require(
            all(example.source_index in texts for example in examples),
            f"{self.folder} covers only some of this run's rows. Run run_augment.py on it to add the rest.",
        )
        return [example._replace(text=text) for example in examples for text in texts[example.source_index]]
