"""Make an augmented set on disk: reuse it, extend it, or resume it."""

import shutil
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from augcheck import store
from augcheck.augment.engine import Augmenter
from augcheck.console import progress
from augcheck.data.augmented import KIND, AugmentedSet
from augcheck.data.corpus import Corpus, Example
from augcheck.errors import require


def folder_for(output_dir: str | Path, method: str) -> Path:
    return Path(output_dir) / store.slug(method)


def settings_for(corpus: Corpus, augmenter: Augmenter) -> dict[str, Any]:
    return {
        "task": corpus.name,
        "train_data": corpus.train_fingerprint,
        "text_column": corpus.columns.text,
        "method": augmenter.method.name,
        "recipe": augmenter.method.recipe(augmenter.options, augmenter.seed),
    }


def reusable(folder: Path, settings: dict[str, Any], overwrite: bool) -> AugmentedSet | None:
    """The set that is already there, if it has these settings. One with others needs `overwrite`."""
    found = store.find(folder, KIND)
    if found is None or found.settings == settings:
        return AugmentedSet(folder) if found else None
    old, new = ({**s, **s["recipe"], "recipe": None} for s in (found.settings, settings))
    what = "from other data" if old["train_data"] != new["train_data"] else "with other settings"
    require(
        overwrite,
        f"{folder} was made {what} ({store.differences(old, new)}). Choose another --output_dir, or add --overwrite.",
    )
    return None


def as_table(corpus: Corpus, examples: Sequence[Example], texts: Sequence[str]) -> pa.Table:
    from datasets import ClassLabel, Features, Value

    require(
        not {"source_index", "original_text"} & set(corpus.columns),
        "The columns source_index and original_text are reserved in augmented sets. Rename yours.",
    )
    rows = [example for example in examples for _ in range(len(texts) // len(examples))]
    label_types = {"class": ClassLabel(names=corpus.labels), "integer": Value("int64"), "string": Value("string")}
    columns = {
        corpus.columns.first: (Value("string"), [row.first for row in rows]),
        corpus.columns.text: (Value("string"), texts),
        corpus.columns.label: (label_types[corpus.label_type], corpus.label_values(row.label for row in rows)),
        "source_index": (Value("int64"), [row.source_index for row in rows]),
        "original_text": (Value("string"), [row.text for row in rows]),
    }
    columns.pop(None, None)
    schema = Features({name: feature for name, (feature, _) in columns.items()}).arrow_schema
    return pa.table([values for _, values in columns.values()], schema=schema)


def make_set(
    corpus: Corpus,
    augmenter: Augmenter,
    output_dir: str | Path,
    examples: Sequence[Example] | None = None,
    overwrite: bool = False,
) -> AugmentedSet:
    """Afterwards the set covers `examples`, by default all training rows, and whatever it covered before."""
    folder, settings = folder_for(output_dir, augmenter.method.name), settings_for(corpus, augmenter)
    with store.locked(folder):
        old = reusable(folder, settings, overwrite)
        covered = set(old.indices) if old else set()
        todo = [example for example in examples or corpus.train if example.source_index not in covered]
        if old and not todo:
            return old
        partial = store.hidden_sibling(folder, "partial")
        with progress(augmenter.method.name, len(todo)) as advance:
            files = list(_write_chunks(corpus, augmenter, todo, partial / store.fingerprint(settings), advance))
        # Mapped, not read: the rows stay on disk.
        tables = [pa.ipc.open_file(pa.memory_map(str(file))).read_all() for file in files]
        seconds = sum(float(table.schema.metadata[b"seconds"]) for table in tables)
        table = pa.concat_tables(tables)
        if old:
            table = pa.concat_tables([table, old.table]).sort_by("source_index")  # stable, so copies keep their order
            seconds += old.manifest.info["seconds"]
        info = _count(table, corpus.columns.text, augmenter.options.num_copies)
        info |= {"seconds": round(seconds, 2), "labels": corpus.labels, "source_rows": len(corpus.train)}
        with store.writing(folder, KIND, settings, info) as draft:
            store.write_table(table, draft)
        shutil.rmtree(partial, ignore_errors=True)
    return AugmentedSet(folder)


def _write_chunks(
    corpus: Corpus, augmenter: Augmenter, todo: Sequence[Example], folder: Path, advance: Callable[[float], None]
) -> Iterable[Path]:
    for chunk in augmenter.chunks(todo):
        file = folder / f"{store.fingerprint([example.source_index for example in chunk])}.arrow"
        if not file.exists():
            augmenter.load()
            started = time.perf_counter()
            table = as_table(corpus, chunk, augmenter(chunk))
            schema = table.schema.with_metadata(
                {**table.schema.metadata, "seconds": str(time.perf_counter() - started)}
            )
            with store.replacing(file) as draft, pa.ipc.new_file(draft, schema) as writer:
                writer.write_table(table)
        advance(len(chunk))
        yield file


def _count(table: pa.Table, text_column: str, copies: int) -> dict[str, Any]:
    """A repeat is a changed row that equals an earlier copy of its source. The three counts add up to `rows`."""
    changed = pc.not_equal(table[text_column], table["original_text"])
    total = distinct = pc.sum(changed).as_py()
    if copies > 1:
        keys = ["source_index", text_column]
        distinct = len(table.select(keys).filter(changed).group_by(keys).aggregate([]))
    return {"rows": len(table), "changed": distinct, "unchanged": len(table) - total, "repeats": total - distinct}


def summary(made: AugmentedSet) -> str:
    counts = "{rows:,} rows: {changed:,} changed, {unchanged:,} unchanged, {repeats:,} repeat another copy"
    return f"{made.method}: {counts.format(**made.manifest.info)}. In {made.folder}"
