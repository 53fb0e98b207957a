"""The columns of an augmented set, and the counts that describe it."""

__lazy_modules__ = ["datasets"]

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from datasets import ClassLabel, Features, List, Value

from augcheck.arms.engine import Copy
from augcheck.arms.llm.replies import plain
from augcheck.data.corpus import Corpus
from augcheck.data.target import Label
from augcheck.errors import require


def as_table(corpus: Corpus, copies: Sequence[Copy], with_shown: bool) -> pa.Table:
    sources = [copy.source for copy in copies]
    columns: dict[str, tuple[Any, Sequence[Any]]] = {}
    if corpus.columns.first is not None:
        columns[corpus.columns.first] = Value("string"), [source.first for source in sources]
    columns[corpus.columns.text] = Value("string"), [copy.text for copy in copies]
    columns |= _label_columns(corpus, [source.label for source in sources])
    added: dict[str, tuple[Any, Sequence[Any]]] = {
        "source_index": (Value("int64"), [source.source_index for source in sources]),
        "original_text": (Value("string"), [source.text for source in sources]),
    }
    if with_shown:
        added["shown"] = List(Value("int64")), [sorted({copy.source.source_index, *copy.shown}) for copy in copies]
    for name in added:
        require(name not in columns, f"The column name {name} is reserved in augmented sets. Rename yours.")
    columns |= added
    schema = Features({name: feature for name, (feature, _) in columns.items()}).arrow_schema
    return pa.table([values for _, values in columns.values()], schema=schema)


def _label_columns(corpus: Corpus, labels: Sequence[Label]) -> dict[str, tuple[Any, Sequence[Any]]]:
    """The labels in the source's layout. A set has one row a copy, so a row for each tag becomes a list."""
    target, column, layout = corpus.target, corpus.columns.label, corpus.tag_layout
    one_value = (target.values or target.names)[0]
    feature = ClassLabel(names=target.names) if target.is_class_label else Value(str(pa.scalar(one_value).type))
    if not target.is_multi_label:
        return {column: (feature, [target.stored(label) for label in labels])}
    if layout.columns:
        features = dict.fromkeys(layout.columns, Value("bool" if layout.are_booleans else "int64"))
    else:
        features = {column: Value("string") if layout.separator else List(feature)}
    rows = [layout.cells(column, [target.names[tag] for tag in label], target.stored(label)) for label in labels]
    return {name: (own, [row[name] for row in rows]) for name, own in features.items()}


def without_repeats(table: pa.Table, text_column: str) -> pa.Table:
    """Of generated rows with the same text, keep the first. A table of edited rows has no `shown`, and stays whole."""
    if table.column_names[-1] != "shown":
        return table
    first: dict[str, int] = {}
    for position, text in enumerate(table[text_column].to_pylist()):
        first.setdefault(plain(text), position)
    return table.take(pa.array(first.values(), pa.int64()))


def count(table: pa.Table, text_column: str) -> dict[str, int]:
    """A repeat is a changed row that equals an earlier copy of its source. The three counts add up to `rows`."""
    is_changed = pc.not_equal(table[text_column], table["original_text"])
    changed = distinct = pc.sum(is_changed, min_count=0).as_py()
    if pc.count_distinct(table["source_index"]).as_py() < len(table):
        keys = ["source_index", text_column]
        distinct = len(table.select(keys).filter(is_changed).group_by(keys).aggregate([]))
    return {"rows": len(table), "changed": distinct, "unchanged": len(table) - changed, "repeats": changed - distinct}
