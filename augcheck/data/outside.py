"""Rows from files other than the corpus's own: labelled rows made elsewhere, and texts without labels."""

from dataclasses import replace

from augcheck.data import columns, files, labels
from augcheck.data.arguments import DataArguments
from augcheck.data.corpus import Columns, Corpus, Example
from augcheck.data.labels import LabelMap
from augcheck.errors import require, some
from augcheck.io.tables import Table

# run_augment.py --output_file adds these two columns.
METHOD_COLUMN = "augmented_by"  # empty in the source's own rows
SOURCE_COLUMN = "source_index"


def texts_of(table: Table, args: DataArguments, remembered: Columns) -> list[Example]:
    """Every row of a table, blank ones too, with its place as its `source_index` and without a label."""
    text, first = columns.choose_text(table, args, remembered)
    firsts = table.columns[first] if first else [None] * len(table)
    return [Example(row, own, 0, firsts[row]) for row, own in enumerate(table.columns[text])]


def _with_its_own_layout(args: DataArguments) -> DataArguments:
    """--delimiter and --header describe the training file."""
    return replace(args, delimiter=None, header=None)


def read_texts(file: str, corpus: Corpus, args: DataArguments) -> list[Example]:
    table = files.read_unlabelled(file, _with_its_own_layout(args), corpus.columns)
    return [row for row in texts_of(table, args, corpus.columns) if row.text.strip()]


def read_rows(file: str, corpus: Corpus, args: DataArguments) -> list[Example]:
    """The file's labelled rows, except the corpus's own. A row's `source_index` is -1 unless the file gives it."""
    table = files.read_labelled(file, _with_its_own_layout(args))
    if all(table.find(name) for name in corpus.columns if name):
        label_column = table.find(corpus.columns.label) or ""
    else:
        label_column = columns.choose(table, DataArguments()).label
    label_map = LabelMap(
        corpus.target.names, corpus.target.names if corpus.target.is_class_label else None, corpus.name
    )
    names = labels.read_column(table, label_column, set())
    rows = [
        row for row in texts_of(table, args, corpus.columns) if row.text.strip() and names[row.source_index].strip()
    ]
    strange = [row.source_index for row in rows if label_map.index(names[row.source_index]) is None]
    require(
        not strange,
        f"{file}, {table.where(strange)}: {corpus.name} has no class "
        f"{some(sorted({repr(names[row]) for row in strange}))}. Its classes are: {some(corpus.target.names)}.",
    )
    origins = _stated_sources(table, corpus)
    own = {(row.first, row.text, row.label) for row in corpus.train}
    labelled = [
        Example(origins[row.source_index], row.text, label_map.index(names[row.source_index]) or 0, row.first)
        for row in rows
    ]
    new = [row for row in labelled if (row.first, row.text, row.label) not in own]
    require(new, f"{file} has no labelled row that {corpus.name} does not have already.")
    return new


def _stated_sources(table: Table, corpus: Corpus) -> list[int]:
    """Each row's source, if the file is an export of this very corpus, and otherwise -1 for all."""
    unknown = [-1] * len(table)
    if not {METHOD_COLUMN, SOURCE_COLUMN, corpus.columns.text} <= table.columns.keys():
        return unknown
    stated = [int(cell) if cell.isdecimal() else -1 for cell in table.columns[SOURCE_COLUMN]]
    cells = zip(stated, table.columns[corpus.columns.text], table.columns[METHOD_COLUMN], strict=True)
    originals = {index: text for index, text, method in cells if not method}
    is_ours = all(originals.get(row.source_index) == row.text for row in corpus.train)
    return stated if is_ours else unknown
