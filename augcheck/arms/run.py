"""Make an augmented set on disk: reuse it, extend it, or resume it."""

import json
import re
import shutil
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from augcheck.arms import catalogue, layout, protection
from augcheck.arms.arguments import MethodOptions
from augcheck.arms.engine import Augmenter, Copy
from augcheck.arms.sets import COVERED, KIND, AugmentedSet
from augcheck.data.corpus import Corpus, Example
from augcheck.errors import require
from augcheck.io import store
from augcheck.terminal.console import progress, say

EARLIER = ".earlier"  # where the sets of earlier releases go, inside the output folder


def folder_for(output_dir: str | Path, method: str) -> Path:
    """The folder of the method with this name. A slug loses brackets and signs, so such names also get a hash."""
    if re.fullmatch(r"[\w.:]{1,60}", method):
        return Path(output_dir) / store.slug(method)
    return Path(output_dir) / store.slug(method, store.fingerprint(method)[:8])


def settings_for(corpus: Corpus, augmenter: Augmenter) -> dict[str, Any]:
    settings = {
        "task": corpus.name,
        "train_data": corpus.train_fingerprint,
        "text_column": corpus.columns.text,
        "method": augmenter.method.name,
        "recipe": augmenter.method.recipe(augmenter.options, augmenter.seed),
    }
    return settings | {"tags": asdict(corpus.tag_layout)} if corpus.target.is_multi_label else settings


def reusable(folder: Path, settings: dict[str, Any], overwrite: bool) -> AugmentedSet | None:
    """The set that is already there, if it has these settings.

    One with other settings is an error without `overwrite`. One that an earlier release made is not: see `make_set`.
    """
    found = store.find(folder, KIND)
    if found is None:
        return None
    if found.settings == settings and found.format_version > 1:
        return AugmentedSet(folder)
    old, new = _comparable(found, settings)
    what = "from other data" if old.get("train_data") != new.get("train_data") else "with other settings"
    require(
        overwrite or old == new,
        f"{folder} was made {what} ({store.differences(old, new)}). Choose another --output_dir, or add --overwrite.",
    )
    return None


def _comparable(found: store.Manifest, settings: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The stored and the wanted settings, without those that differ merely because the release does."""
    old, new = (given | given["recipe"] for given in (found.settings, settings))
    ignored = {"recipe", "version"}
    if found.format_version == 1:  # it had fewer settings, and took these two fingerprints of less
        ignored |= {"train_data", "code", *(new.keys() - old.keys())}
    return (
        {name: value for name, value in old.items() if name not in ignored},
        {name: value for name, value in new.items() if name not in ignored},
    )


def unmatched_phrases(corpus: Corpus, options: MethodOptions) -> list[str]:
    """The --protect phrases that occur in no row, and so are probably mistyped."""
    patterns = {phrase: protection.phrase_pattern(phrase) for phrase in options.protect}
    return [phrase for phrase, pattern in patterns.items() if not any(pattern.search(row.text) for row in corpus.train)]


def augment_rows(corpus: Corpus, augmenter: Augmenter) -> pa.Table:
    """The copies of every source row, in the layout of a set, without writing one."""
    tables = []
    with progress(augmenter.method.name, len(corpus.train)) as advance:
        for chunk in augmenter.chunks(corpus.train):
            tables.append(_table_of(chunk, corpus, augmenter))
            advance(len(chunk))
    return layout.without_repeats(pa.concat_tables(tables), corpus.columns.text)


def _table_of(examples: Sequence[Example], corpus: Corpus, augmenter: Augmenter) -> pa.Table:
    with_shown = any(step.entry.shows_other_rows for step in augmenter.method.steps)
    return layout.as_table(corpus, augmenter(examples, corpus), with_shown)


def make_set(
    corpus: Corpus,
    augmenter: Augmenter,
    output_dir: str | Path,
    examples: Sequence[Example] | None = None,
    overwrite: bool = False,
    remake: bool = False,
) -> AugmentedSet:
    """Afterwards the set covers `examples`, by default all source rows, and whatever it covered before.

    Without `examples`, the rows that a chat server skipped are asked for again. A study names its rows, and so its
    runs keep the copies that they were planned with.

    `overwrite` replaces a set that has other settings. `remake` replaces any set, but of one that was made from other
    data, the unchanged texts keep their copies. A set that differs only because an earlier release made it is kept
    under `.earlier` and made anew.
    """
    folder, settings = folder_for(output_dir, augmenter.method.name), settings_for(corpus, augmenter)
    with store.locked(folder):
        old = reusable(folder, settings, overwrite or remake)
        partial = store.hidden_sibling(folder, "partial")
        if remake:
            old = _carry_over(folder, settings, corpus, augmenter)
            shutil.rmtree(partial, ignore_errors=True)
        covered = old.covered if old else frozenset()
        done = covered - skipped_rows(old) if old and not examples else covered
        todo = [row for row in examples or corpus.train if row.source_index not in done]
        if old and not todo:
            return old
        chunks = _write_chunks(corpus, augmenter, todo, partial / store.fingerprint(settings))
        _keep_if_outdated(folder, settings)
        _save(folder, settings, corpus, chunks, old, {row.source_index for row in todo})
        shutil.rmtree(partial, ignore_errors=True)  # only now: Windows does not delete what `_save` still maps
    return AugmentedSet(folder)


def _carry_over(folder: Path, settings: dict[str, Any], corpus: Corpus, augmenter: Augmenter) -> AugmentedSet | None:
    """Turn a set of the same method on other data into one that covers the texts which both have."""
    found, entries = store.find(folder, KIND), [step.entry for step in augmenter.method.steps]
    if found is None or found.settings["train_data"] == settings["train_data"] or found.format_version == 1:
        return None
    if found.settings["recipe"] != settings["recipe"] or any(entry.shows_other_rows for entry in entries):
        return None
    old, sees_labels = AugmentedSet(folder), catalogue.FUNCTION in entries
    copies: dict[tuple[str, str], dict[int, list[str]]] = defaultdict(dict)  # by what the method saw, and by old row
    skipped = skipped_rows(old)
    for index, original, label, text in zip(old.indices, old.originals, old.label_names, old.texts, strict=True):
        if index not in skipped:
            copies[original, label if sees_labels else ""].setdefault(index, []).append(text)
    kept = []
    for row in corpus.train:
        if by_row := copies[row.text, corpus.target.name(row.label) if sees_labels else ""]:
            kept += [Copy(row, text, number) for number, text in enumerate(by_row.pop(min(by_row)))]
    covered = {copy.source.source_index for copy in kept}
    _write(folder, settings, corpus, layout.as_table(corpus, kept, False), covered, set(), found.info["seconds"])
    return AugmentedSet(folder)


def skipped_rows(made: AugmentedSet) -> set[int]:
    """The source rows that lack copies because a chat server gave no reply."""
    return set(made.manifest.info.get("skipped", ()))


def _write_chunks(corpus: Corpus, augmenter: Augmenter, todo: Sequence[Example], folder: Path) -> list[Path]:
    """Augment piece by piece, each into a file that a later command can take up if this one is killed."""
    files = []
    with progress(augmenter.method.name, len(todo)) as advance:
        for chunk in augmenter.chunks(todo):
            file = folder / f"{store.fingerprint([example.source_index for example in chunk])}.arrow"
            if not file.exists():
                for writer in augmenter.load():
                    writer.skipped.clear()
                started = time.perf_counter()
                table = _table_of(chunk, corpus, augmenter)
                skipped = [index for writer in augmenter.load() for index in writer.skipped]
                facts = {"seconds": str(time.perf_counter() - started), "skipped": json.dumps(skipped)}
                metadata = table.schema.metadata | facts
                with (
                    store.replacing(file) as draft,
                    pa.ipc.new_file(draft, table.schema.with_metadata(metadata)) as out,
                ):
                    out.write_table(table)
            advance(len(chunk))
            files.append(file)
    return files


def _keep_if_outdated(folder: Path, settings: dict[str, Any]) -> None:
    """Results may rest on the rows of an earlier release, and this release cannot make those rows again."""
    found = store.find(folder, KIND)
    if found is None or found.settings["recipe"].get("version") == settings["recipe"]["version"]:
        return
    kept = folder.parent / EARLIER / f"{folder.name}-{store.fingerprint(found.settings)[:8]}"
    store.copy_own_files(folder, kept)
    say(f"An earlier release made {folder}, so it is made anew. The earlier rows are now in {kept}")


def _save(
    folder: Path,
    settings: dict[str, Any],
    corpus: Corpus,
    chunks: Sequence[Path],
    old: AugmentedSet | None,
    new_rows: set[int],
) -> None:
    tables = [pa.ipc.open_file(pa.memory_map(str(file))).read_all() for file in chunks]  # mapped: they stay on disk
    seconds = sum(float(table.schema.metadata[b"seconds"]) for table in tables)
    skipped = {index for table in tables for index in json.loads(table.schema.metadata.get(b"skipped", "[]"))}
    covered = set(new_rows)
    if old:
        seconds += old.manifest.info["seconds"]
        skipped |= skipped_rows(old) - new_rows
        covered |= old.covered
        kept = old.table.filter(~pc.field("source_index").isin(new_rows))
        kept = kept.cast(tables[0].schema) if tables else kept  # older sets had fewer types of labels
        tables.insert(0, kept)  # first, so that a row which runs have used is never dropped as a repeat
    table = layout.without_repeats(pa.concat_tables(tables), corpus.columns.text)
    if old:
        table = table.sort_by("source_index")  # stable, so copies keep their order
    _write(folder, settings, corpus, table, covered, skipped, seconds)


def _write(
    folder: Path,
    settings: dict[str, Any],
    corpus: Corpus,
    table: pa.Table,
    covered: set[int],
    skipped: set[int],
    seconds: float,
) -> None:
    info = layout.count(table, corpus.columns.text) | {
        "without_copy": len(covered) - pc.count_distinct(table["source_index"]).as_py(),
        "skipped": sorted(skipped),
        "seconds": round(seconds, 2),
        "labels": corpus.target.names,
        "source_rows": len(corpus.train),
    }
    with store.writing(folder, KIND, settings, info) as draft:
        store.write_table(table, draft)
        (draft / COVERED).write_text(json.dumps(sorted(covered)), "utf-8")


def summary(made: AugmentedSet) -> str:
    info = made.manifest.info
    counts = "{rows:,} rows: {changed:,} changed, {unchanged:,} unchanged, {repeats:,} repeat another copy".format(
        **info
    )
    if info.get("without_copy"):
        counts += f"; {info['without_copy']:,} source rows got no copy"
    if skipped := skipped_rows(made):
        counts += f"; {len(skipped):,} source rows lack a reply, which the same command asks for again"
    return f"{made.method}: {counts}. In {made.folder}"
