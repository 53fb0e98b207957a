"""An augmented set on disk, as the later stages read it."""

import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from augcheck.arms.added import Added, usable
from augcheck.data.corpus import Corpus, Example
from augcheck.data.tags import TagLayout
from augcheck.errors import UserError, brief, require
from augcheck.io import store

KIND = "augmented data"
COVERED = "covered.json"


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

    @cached_property
    def covered(self) -> frozenset[int]:
        """The source rows that the method was applied to, including those for which it gave no copy."""
        if self.manifest.format_version == 1:
            return frozenset(self.indices)
        try:
            return frozenset(json.loads((self.folder / COVERED).read_bytes()))
        except (OSError, ValueError, TypeError) as error:
            raise UserError(f"{self.folder} is damaged ({brief(error)}). Delete it to redo it.") from error

    @property
    def indices(self) -> list[int]:
        return self.table["source_index"].to_pylist()

    @property
    def texts(self) -> list[str]:
        return self.table[self.manifest.settings["text_column"]].to_pylist()

    @property
    def originals(self) -> list[str]:
        return self.table["original_text"].to_pylist()

    @property
    def has_tags(self) -> bool:
        return "tags" in self.manifest.settings

    @property
    def class_names(self) -> list[list[str]]:
        """For each copy, the names of its classes."""
        layout = TagLayout(**self.manifest.settings.get("tags", {}))
        if layout.columns:
            return [[name for name, has in row.items() if has] for row in self.table.select(layout.columns).to_pylist()]
        position = self.table.column_names.index("source_index") - 1  # the labels stand just before that column
        cells = self.table.column(position).to_pylist()
        if layout.separator:
            return [cell.split(layout.separator) if cell else [] for cell in cells]
        features = json.loads(self.table.schema.metadata[b"huggingface"])["info"]["features"]
        feature = features[self.table.column_names[position]]
        names = feature.get("feature", feature).get("names")
        listed = cells if self.has_tags else [[cell] for cell in cells]
        return [[names[value] if names else str(value) for value in values] for values in listed]

    @property
    def label_names(self) -> list[str]:
        """Each copy's label, as `Target.name` gives it."""
        return [", ".join(names) for names in self.class_names]

    @property
    def shown(self) -> list[list[int]]:
        """For each copy, the source rows that it was made from: its own, and any other that its prompt showed."""
        if "shown" in self.table.column_names[self.table.column_names.index("source_index") :]:
            return self.table["shown"].to_pylist()
        return [[index] for index in self.indices]

    def is_from(self, corpus: Corpus) -> bool:
        """Whether the set was made from this data."""
        if self.manifest.format_version > 1:
            return self.manifest.settings["train_data"] == corpus.train_fingerprint
        # Format 1 recorded the fingerprint of a 70% cut of the file, so the rows themselves are compared.
        source = {row.source_index: (row.text, corpus.target.name(row.label)) for row in corpus.train}
        stored = zip(self.indices, self.originals, self.label_names, strict=True)
        matches = [source[index] == (text, label) for index, text, label in stored if index in source]
        return bool(matches) and all(matches)

    def copies_of(self, examples: Sequence[Example], corpus: Corpus) -> list[Example]:
        """The copies that a run which trains on `examples` may use: those made from these rows and from no other."""
        require(
            self.is_from(corpus),
            f"{self.folder} was made from other data ({self.manifest.settings['task']}, as it was then) than this "
            f"run's ({corpus.name}). Run run_augment.py with the same data flags as here.",
        )
        training = {example.source_index for example in examples}
        # A format 1 set has the rows of a cut that ignored near-copies, so today's cut has some that it lacks.
        is_mostly_covered = self.manifest.format_version == 1 and len(training & self.covered) > len(training) / 2
        require(
            training <= self.covered or is_mostly_covered,
            f"{self.folder} covers only some of this run's rows. Run run_augment.py on it to add the rest.",
        )
        return usable(self._added(corpus), examples)

    def _added(self, corpus: Corpus) -> list[Added]:
        """A copy has its source row's label, which `is_from` has shown to be the stored one."""
        source = {row.source_index: row for row in corpus.train}
        copies = zip(self.indices, self.texts, self.shown, strict=True)
        return [
            Added(source[index]._replace(text=text), tuple(shown)) for index, text, shown in copies if index in source
        ]
