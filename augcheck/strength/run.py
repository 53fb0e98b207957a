"""Score augmented sets, or a file of pairs, and store the scores."""

import statistics
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from augcheck.arms.sets import AugmentedSet
from augcheck.data import files
from augcheck.errors import listing, require
from augcheck.io import store
from augcheck.nn.loading import read_config
from augcheck.strength import scoring
from augcheck.strength.arguments import StrengthOptions
from augcheck.strength.diagnosis import diagnose
from augcheck.strength.scoring import Pair

KIND = "strength scores"


@dataclass
class Source:
    name: str
    identity: dict[str, Any]  # the augmented set's settings, or the file's fingerprint
    indices: list[int]
    pairs: list[Pair]
    facts: dict[str, Any] = field(default_factory=dict)  # the set's counts and time, which the report shows
    made: AugmentedSet | None = None  # a file of pairs has no set, and so no labels

    def sampled(self, size: int | None) -> Source:
        """The same source rows for every method."""
        if size is None:
            return self
        chosen = set(sorted(set(self.indices), key=store.fingerprint)[:size])
        rows = [row for row, index in enumerate(self.indices) if index in chosen]
        return replace(self, indices=[self.indices[i] for i in rows], pairs=[self.pairs[i] for i in rows])


def from_set(folder: Path) -> Source:
    made = AugmentedSet(folder)
    settings, pairs = made.manifest.settings, list(zip(made.originals, made.texts, strict=True))
    return Source(store.slug(settings["task"], made.method), settings, made.indices, pairs, made.manifest.info, made)


def from_file(file: str, encoding: str) -> Source:
    names = ["original", "augmented"]
    table = files.read_file(file, encoding, names)
    columns = [table.find(name) for name in names] if table.has_header else list(table.columns)
    require(
        len(columns) == 2 and all(columns),
        f"{file} needs a header with the columns original and augmented. It has: {listing(list(table.columns))}.",
    )
    pairs = list(zip(table.texts(columns[0] or ""), table.texts(columns[1] or ""), strict=True))
    return Source(store.slug(Path(file).stem), {"pairs": store.fingerprint(pairs)}, list(range(len(pairs))), pairs)


def score_sources(
    sources: Sequence[Source], options: StrengthOptions, precision: str, output_dir: str | Path
) -> list[Path]:
    """The folder of each source's scores. Where a set has grown, only its new rows are scored."""
    options.check()
    empty = [source.name for source in sources if not source.pairs]
    require(not empty, f"There is nothing to score in {listing(empty)}: the method wrote no row.")
    shared = {"metrics": options.settings(), "precision": precision, "sample": options.strength_rows}
    planned = {}
    for source in sources:
        settings = {"source": source.identity, **shared}
        folder = Path(output_dir) / "strength" / f"{source.name}-{store.fingerprint(settings)[:8]}"
        planned[folder] = source.sampled(options.strength_rows), settings
    with ExitStack() as locks:
        for folder in sorted(planned):  # in one order, or two commands could wait for each other
            locks.enter_context(store.locked(folder))
        found = {folder: store.find(folder, KIND) for folder in planned}
        inputs = {folder: store.fingerprint(source.pairs) for folder, (source, _) in planned.items()}
        todo = [
            folder for folder, manifest in found.items() if not manifest or manifest.info["input"] != inputs[folder]
        ]
        if not todo:
            return list(planned)
        for model in options.models():  # a wrong name is refused before any metric has run
            if not Path(model).is_dir():
                read_config(model)
        scores, signatures = {}, {}
        for name in options.settings():
            known = {pair: value for folder in todo if found[folder] for pair, value in _stored(folder, name)}
            metric = scoring.load_metric(name, options, precision)
            new = (pair for folder in todo for pair in planned[folder][0].pairs if pair not in known)
            scores[name], signatures[name] = known | scoring.score(metric, new), metric.signature
            del metric  # one model in memory at a time
        for folder in todo:
            source, settings = planned[folder]
            columns = {name: [values[pair] for pair in source.pairs] for name, values in scores.items()}
            means = {name: statistics.fmean(values) for name, values in columns.items()}
            info = {"input": inputs[folder], "rows": len(source.pairs), "means": means, "signatures": signatures}
            info["diagnosis"] = diagnose(source.made) if source.made else {}
            originals, augmented = zip(*source.pairs, strict=True)
            texts = {"source_index": source.indices, "original": list(originals), "augmented": list(augmented)}
            with store.writing(folder, KIND, settings, info | {"augmentation": source.facts}) as draft:
                store.write_table(pa.table(texts | columns), draft)
    return list(planned)


def _stored(folder: Path, metric: str) -> list[tuple[Pair, float]]:
    rows = store.read_table(folder).to_pydict()
    return list(zip(zip(rows["original"], rows["augmented"], strict=True), rows[metric], strict=True))
