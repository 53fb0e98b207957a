"""From the data flags to a `Corpus`."""

import difflib
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import mode

from augcheck.data import annotations, columns, files, labelled, labels, provenance, sources
from augcheck.data.arguments import DataArguments
from augcheck.data.corpus import Columns, Corpus, OutOfScope
from augcheck.data.labelled import LabelledRows
from augcheck.data.labels import identity
from augcheck.data.tags import TagLayout
from augcheck.data.target import Tags, Target
from augcheck.data.tasks import load_task
from augcheck.errors import UserError, listing, require
from augcheck.io import tables
from augcheck.io.cells import cell_text
from augcheck.io.tables import Table


def load_corpus(args: DataArguments) -> Corpus:
    args.check()
    if args.task:
        return load_task(args.task, args.data_dir)
    if args.dataset_name:
        loaded, folder = sources.load_splits(args.dataset_name, args.dataset_config_name), Path(args.dataset_name)
        name = "-".join(filter(None, [folder.resolve().name, args.dataset_config_name]))
        corpus = from_tables(name, {s: tables.from_dataset(rows, f"{name}/{s}") for s, rows in loaded.items()}, args)
        if folder.exists():
            return replace(corpus, inputs=sorted(file for file in folder.rglob("*") if file.is_file()))
        return replace(corpus, credit=f"The Hub dataset {args.dataset_name}. The licence on its card applies here too.")
    paths = {"train": args.train_file, "validation": args.validation_file, "test": args.test_file}
    read = {s: files.read_labelled(path, args) for s, path in paths.items() if path}
    corpus = from_tables(Path(read["train"].name).stem, read, args)
    return replace(corpus, inputs=[Path(table.name) for table in read.values()])


def from_tables(name: str, given: Mapping[str, Table], args: DataArguments) -> Corpus:
    notes = [note for table in given.values() for note in table.notes]
    require(len(given["train"]), f"{given['train'].name} has no rows.")
    table, no_class = with_answers(given["train"]), args.out_of_scope_label
    chosen, layout = columns.choose(table, args)
    group, copies = columns.choose_group(table, args), provenance.copies(table)
    if copies or provenance.is_set(table):
        method = f"--method {shlex.quote(f'file:{table.name}')}" if args.train_file else "--method file:FILE"
        notes.append(f"{table.name} holds augmented copies. Only their originals are used; {method} tries the copies.")
    table = _with_original_texts(table, chosen)
    train = labelled.read(table, chosen, layout, notes=notes, copies=copies, out_of_scope=no_class, is_training=True)
    target = _find_target(train, no_class)
    group = group or _column_of_sources(train, target, notes)
    corpus = Corpus(name, chosen, target, train.examples(target, group), [], [], notes=notes, table=train.table)
    corpus.tag_layout = train.layout or TagLayout()

    held_out = {}
    for split in "validation", "test":
        if split in given and (rows := _held_out(with_answers(given[split]), corpus, group, no_class)):
            held_out[split] = rows
    if no_class is not None:
        corpus.out_of_scope = _out_of_scope({"train": train, **held_out}, target, no_class)
    trained = {number for row in corpus.train for number in target.classes(row.label)}  # the target may name more
    for split, rows in held_out.items():
        rows.refuse_unseen(target, trained)
        getattr(corpus, split).extend(rows.examples(target, rows.table.find(group)))
    return corpus


def with_answers(table: Table) -> Table:
    """Add a column for each question that annotators answered. An export of ours has it already, perhaps edited."""
    cells = dict(table.columns)
    for question, answers in annotations.questions(table).items():
        if taken := table.find(question):
            if provenance.own_columns(table):
                continue
            cells[f"data.{taken}"] = cells.pop(taken)
        cells[question] = annotations.agreed(answers)
    return replace(table, columns=cells)


def _with_original_texts(table: Table, chosen: Columns) -> Table:
    if not provenance.is_set(table):
        return table
    return replace(table, columns=table.columns | {chosen.text: provenance.original_texts(table, chosen.text)})


def _find_target(train: LabelledRows, no_class: str | None) -> Target:
    table, column, layout = train.table, train.columns.label, train.layout
    names = [name for own in train.labels.values() for name in own]
    require(train.labels, f"Every row of {table.name} is out of scope. Check --out_of_scope_label.")
    if not names:
        where = listing(list(map(repr, layout.columns if layout and layout.columns else [column])))
        raise UserError(f"No row of {table.name} has a tag in {where}. Tag some rows, or name another --label_column.")
    target = Target(layout.columns) if layout and layout.columns else labels.find_target(names, table, column)
    kept = [name for name in target.names if no_class is None or identity(name) != identity(no_class)]
    if kept != target.names:  # a class that the source declares, so the others' numbers are no longer the source's
        target = Target(kept)
    return Tags(target.names, target.values, target.is_class_label) if layout else target


def _out_of_scope(splits: Mapping[str, LabelledRows], target: Target, name: str) -> OutOfScope:
    spellings = [spelling for rows in splits.values() for spelling in rows.out_of_scope.values()]
    if not spellings:
        known = {identity(own): own for own in _label_names(list(splits.values()))}
        near = difflib.get_close_matches(identity(name), known, n=5, cutoff=0)
        raise UserError(
            f"--out_of_scope_label {name!r} is the label of no row. The nearest labels are: "
            f"{listing([repr(known[own]) for own in near])}."
        )
    examples = {split: [rows.texts[row] for row in rows.out_of_scope] for split, rows in splits.items()}
    seen = examples["train"] + examples.get("validation", [])
    return OutOfScope(labels.typed_like(mode(spellings), target), seen, examples.get("test", []))


def _label_names(splits: Sequence[LabelledRows]) -> list[str]:
    return sorted({cell_text(name) for rows in splits for own in rows.labels.values() for name in own})


def _column_of_sources(train: LabelledRows, target: Target, notes: list[str]) -> str | None:
    """An export that has lost its column of methods still shows which rows belong together: they share a label."""
    table, rows = train.table, train.labels
    column, indices = provenance.find(table, provenance.SOURCE_COLUMN), provenance.sources(table)
    if column is None or provenance.own_columns(table):
        return None
    distinct = len({indices[row] for row in rows})
    with_labels = len({(indices[row], *map(cell_text, own)) for row, own in rows.items()})
    if not 2 * len(target) < distinct < len(rows) or with_labels > 1.1 * distinct:
        return None
    notes.append(f"{table.name}: rows that share a value in {column!r} look like copies of one row, and are one group.")
    return column


def _held_out(table: Table, corpus: Corpus, group: str | None, no_class: str | None) -> LabelledRows | None:
    if chosen := _held_out_columns(table, corpus, table.find(group), no_class):
        table, layout = _with_original_texts(table, chosen), corpus.tag_layout if corpus.target.is_multi_label else None
        copies = provenance.copies(table)
        rows = labelled.read(table, chosen, layout, notes=corpus.notes, copies=copies, out_of_scope=no_class)
        if any(rows.labels.values()) or rows.out_of_scope:
            return rows
    corpus.notes.append(f"{table.name} has no labels, so it cannot be scored and is not used.")
    return None


def _held_out_columns(table: Table, corpus: Corpus, group: str | None, no_class: str | None) -> Columns | None:
    """Return the training columns as a held-out table spells them, or None if it has no labels."""
    text, label, first = map(table.find, corpus.columns)
    if text is None or (corpus.columns.first and first is None):
        raise UserError(f"{table.name} lacks the training data's text columns. It has: {listing(list(table.columns))}.")
    if tag_columns := corpus.tag_layout.columns:
        return Columns(text, columns.find_all(table, tag_columns), first) if any(map(table.find, tag_columns)) else None
    if label is None and len(from_tool := annotations.label_columns(table)) == 1:
        label = from_tool[0]
    find_class = labels.class_finder(corpus.target)
    if label is not None:
        values = {identity(cell) for cell in set(map(cell_text, table.columns[label]))} - {"", "[]"}
        is_hidden = values == {"-1"} and find_class("-1") is None and no_class != "-1"  # as GLUE's test labels are
        if values and not is_hidden:
            return Columns(text, label, first)
    for column in table.columns.keys() - {text, first, label, group}:
        cells = [cell for cell in map(cell_text, table.columns[column]) if cell.strip()]
        are_row_numbers = len(set(cells)) == len(cells) and all(cell.strip().isdigit() for cell in cells)
        names = [name for cell in cells for name in labels.in_cell(cell, corpus.tag_layout.separator)]
        are_known = not are_row_numbers and sum(find_class(name) is not None for name in names) > len(names) / 2
        require(
            not are_known and not (cells and label is None and columns.is_label_name(column)),
            f"{table.name} has its labels in {column!r}. Rename that column to {corpus.columns.label!r}.",
        )
    return None
