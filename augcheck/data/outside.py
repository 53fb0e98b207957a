"""Rows from files other than the corpus's own: labelled rows made elsewhere, and texts without labels."""

from dataclasses import replace

from augcheck.data import columns, files, labelled, load, provenance
from augcheck.data.arguments import DataArguments
from augcheck.data.corpus import Columns, Corpus, Example
from augcheck.data.near_copies import text_key
from augcheck.errors import require
from augcheck.io.cells import cell_text
from augcheck.io.tables import Table


def texts_of(table: Table, args: DataArguments, remembered: Columns) -> list[Example]:
    """Every row of a table, blank ones too, with its place as its `source_index` and without a label."""
    text, first = columns.choose_text(table, args, remembered)
    firsts = columns.read_texts(table, first) if first else [None] * len(table)
    return [Example(row, own, 0, firsts[row]) for row, own in enumerate(columns.read_texts(table, text))]


def _with_its_own_layout(args: DataArguments) -> DataArguments:
    """--delimiter and --header describe the training file."""
    return replace(args, delimiter=None, header=None)


def read_table(file: str, corpus: Corpus, args: DataArguments) -> Table:
    return files.read_unlabelled(file, _with_its_own_layout(args), corpus.columns)


def read_texts(file: str, corpus: Corpus, args: DataArguments) -> list[Example]:
    return [row for row in texts_of(read_table(file, corpus, args), args, corpus.columns) if row.text.strip()]


def read_rows(file: str, corpus: Corpus, args: DataArguments) -> list[Example]:
    """The file's labelled rows, except the corpus's own and the copies of its held-out rows.

    A row's `source_index` is -1 unless the file tells which training row it was made from.
    """
    table = load.with_answers(files.read_labelled(file, _with_its_own_layout(args)))
    has_same_columns = all(table.find(name) for name in corpus.columns if name)
    layout = corpus.tag_layout if corpus.target.is_multi_label else None
    label = table.find(corpus.columns.label) if has_same_columns else None
    if corpus.tag_layout.columns:
        label = columns.find_all(table, corpus.tag_layout.columns)
    label = label or columns.choose(table, DataArguments(label_separator=corpus.tag_layout.separator))[0].label
    text, first = columns.choose_text(table, args, corpus.columns._replace(label=label))
    no_class = cell_text(corpus.out_of_scope.value) if corpus.out_of_scope else None
    found = labelled.read(table, Columns(text, label, first), layout, notes=[], copies=[], out_of_scope=no_class)
    rows = found.examples(corpus.target)

    # Sources are matched by their texts, since the rows of either file may have moved.
    originals, stated = provenance.original_texts(table, text), provenance.sources(table)
    by_text = {text_key(row): row.source_index for row in corpus.train}
    by_index = {(str(row.source_index), text_key(row)): row.source_index for row in corpus.train}
    held_out = set(map(text_key, corpus.validation + corpus.test)) - by_text.keys()
    own = {(row.first, row.text, row.label) for row in corpus.train}
    new = []
    for row in rows:
        source = text_key(row._replace(text=originals[row.source_index] or ""))
        if (row.first, row.text, row.label) not in own and source not in held_out:
            index = by_index.get((stated[row.source_index], source), by_text.get(source, -1))
            new.append(row._replace(source_index=index))
    require(new, f"{file} has no labelled row that {corpus.name} does not have already.")
    return new
