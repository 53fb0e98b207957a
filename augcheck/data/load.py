"""From the data flags to a `Corpus`. Whatever is left out on the way is counted and named in its notes."""

import re
import shlex
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from augcheck.data import annotations, columns, files, labels, provenance, sources
from augcheck.data.arguments import DataArguments
from augcheck.data.corpus import Columns, Corpus, Example
from augcheck.data.labels import identity
from augcheck.data.near_copies import text_key
from augcheck.data.target import Target
from augcheck.data.tasks import load_task
from augcheck.errors import UserError, listing, require
from augcheck.io import tables
from augcheck.io.cells import cell_text
from augcheck.io.tables import Table

_TOTAL = re.compile(r"\s*(?:(?:grand )?totals?|sum):?\s*", re.IGNORECASE)
_NOISY_TEXTS, _NOISY_SHARE = 5, 0.05  # more texts with several labels than both of these are no labelling errors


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
    train = with_answers(given["train"])
    chosen, group = columns.choose(train, args), columns.choose_group(train, args)
    if provenance.copies(train) or provenance.is_set(train):
        method = f"--method {shlex.quote(f'file:{train.name}')}" if args.train_file else "--method file:FILE"
        notes.append(f"{train.name} holds augmented copies. Only their originals are used; {method} tries the copies.")
    train = _with_original_texts(train, chosen)
    labelled = labelled_rows(train, chosen, notes, provenance.copies(train))
    target = labels.find_target(list(labelled.values()), train, chosen.label)
    group = group or _column_of_sources(train, labelled, target, notes)
    corpus = Corpus(name, chosen, target, examples(train, chosen, labelled, target, group), [], [], notes=notes)
    corpus.table = train
    _refuse_several_labels_a_text(corpus.train, train)

    for split, rows in ("validation", corpus.validation), ("test", corpus.test):
        if split in given:
            rows += _held_out(with_answers(given[split]), corpus, group)
    return corpus


def with_answers(table: Table) -> Table:
    """Add a column for each question that annotators answered. An export of ours has it already, perhaps edited."""
    cells = dict(table.columns)
    for question, answers in annotations.questions(table).items():
        if taken := table.find(question):
            if provenance.own_columns(table):
                continue
            cells[f"data.{taken}"] = cells.pop(taken)
        cells[question] = list(map(annotations.agreed, answers))
    return replace(table, columns=cells)


def _with_original_texts(table: Table, chosen: Columns) -> Table:
    if not provenance.is_set(table):
        return table
    return replace(table, columns=table.columns | {chosen.text: provenance.original_texts(table, chosen.text)})


def _count(rows: int) -> str:
    return f"{rows:,} {'row' if rows == 1 else 'rows'}"


def labelled_rows(table: Table, chosen: Columns, notes: list[str], copies: list[int]) -> dict[int, Any]:
    """Return the label of each row that has a text and a label, and add a note on the other rows."""
    ignored = set(_total_row(table, chosen))
    if ignored:
        notes.append(f"{table.name}: skipped the total below the table: {table.where(list(ignored))}.")
    causes = []

    def leave_out(rows: list[int], reason: str) -> None:
        if rows := [row for row in rows if row not in ignored]:
            causes.append(f"{_count(len(rows))} {reason}")
            notes.append(f"{table.name}: left out {causes[-1]}: {table.where(rows)}.")
            ignored.update(rows)

    leave_out(copies, "made by augmenting")
    for reason, rows in annotations.left_out(table, chosen.label).items():
        leave_out(rows, reason)
    for column in filter(None, (chosen.text, chosen.first)):
        texts = columns.read_texts(table, column, ignored)
        leave_out([row for row, text in enumerate(texts) if not text.strip()], f"with nothing in {column!r}")
    labelled = labels.read_one_each(table, chosen.label, ignored)
    leave_out([row for row in range(len(table)) if row not in labelled], f"with nothing in {chosen.label!r}")
    require(labelled, f"No row of {table.name} has both a text and a label ({', '.join(causes)}).")
    return labelled


def _total_row(table: Table, chosen: Columns) -> list[int]:
    """Find a spreadsheet's total: the last labelled row, if a cell says so and it would be a class of its own."""
    names = list(map(cell_text, table.columns[chosen.label]))
    last = next((row for row in reversed(range(len(table))) if names[row].strip()), 0)
    if last == 0 or not any(_TOTAL.fullmatch(cell_text(cells[last])) for cells in table.columns.values()):
        return []
    return [] if identity(names[last]) in map(identity, set(names[:last])) else [last]


def _column_of_sources(table: Table, labelled: Mapping[int, Any], target: Target, notes: list[str]) -> str | None:
    """An export that has lost its column of methods still shows which rows belong together: they share a label."""
    column, indices = provenance.find(table, provenance.SOURCE_COLUMN), provenance.sources(table)
    distinct = len({indices[row] for row in labelled})
    with_labels = len({(indices[row], cell_text(label)) for row, label in labelled.items()})
    if provenance.own_columns(table) or not 2 * len(target) < distinct < len(labelled) or with_labels > 1.1 * distinct:
        return None
    notes.append(f"{table.name}: rows that share a value in {column!r} look like copies of one row, and are one group.")
    return column


def examples(
    table: Table, chosen: Columns, labelled: Mapping[int, Any], target: Target, group: str | None = None
) -> list[Example]:
    """The `labelled` rows, each with its place in the table as its `source_index`."""
    find_class, others = labels.class_finder(target), set(range(len(table))) - labelled.keys()
    texts, firsts, groups = (table.texts(name, others) if name else None for name in (chosen.text, chosen.first, group))
    found, strange = [], []
    for row, name in labelled.items():
        if (label := find_class(name)) is None:
            strange.append(row)
        elif texts:
            own_group = groups[row].strip() if groups else ""
            found.append(Example(row, texts[row], label, firsts[row] if firsts else None, own_group or None))
    _refuse_unseen(table, strange, labelled, target.names)
    return found


def _refuse_unseen(table: Table, rows: list[int], labelled: Mapping[int, Any], names: list[str]) -> None:
    table.refuse(
        rows,
        f"no training row has the label {listing(sorted({repr(labelled[row]) for row in rows}))}. "
        f"Mend or remove those rows. The training labels are: {listing(names)}.",
    )


def _refuse_several_labels_a_text(rows: list[Example], table: Table) -> None:
    """Refuse a file with a row for each text and tag, or for each text and annotator."""
    by_text = defaultdict(list)
    for row in rows:
        by_text[text_key(row)].append(row)
    conflicts = [own for own in by_text.values() if len({row.label for row in own}) > 1]
    if len(conflicts) > max(_NOISY_TEXTS, _NOISY_SHARE * len(by_text)):
        raise UserError(
            f"{table.name}: {len(conflicts):,} of {len(by_text):,} texts have several labels, each in a row of its "
            f"own, as in {table.where([row.source_index for row in conflicts[0]])}. {labels.ONE_LABEL_ADVICE}"
        )


def _held_out(table: Table, corpus: Corpus, group: str | None) -> list[Example]:
    group = table.find(group)
    chosen = _held_out_columns(table, corpus, group)
    if chosen is None:
        corpus.notes.append(f"{table.name} has no labels, so it cannot be scored and is not used.")
        return []
    table = _with_original_texts(table, chosen)
    labelled = labelled_rows(table, chosen, corpus.notes, provenance.copies(table))
    rows, trained = examples(table, chosen, labelled, corpus.target, group), {row.label for row in corpus.train}
    unseen = [row.source_index for row in rows if row.label not in trained]  # a ClassLabel may name more classes
    _refuse_unseen(table, unseen, labelled, [corpus.target.name(label) for label in sorted(trained)])
    return rows


def _held_out_columns(table: Table, corpus: Corpus, group: str | None) -> Columns | None:
    """Return the training columns as a held-out table spells them, or None if it has no labels."""
    text, label, first = map(table.find, corpus.columns)
    if text is None or (corpus.columns.first and first is None):
        raise UserError(f"{table.name} lacks the training data's text columns. It has: {listing(list(table.columns))}.")
    if label is None and len(from_tool := annotations.label_columns(table)) == 1:
        label = from_tool[0]
    find_class = labels.class_finder(corpus.target)
    if label is not None:
        values = {identity(cell) for cell in set(map(cell_text, table.columns[label]))} - {"", "[]"}
        if values and (values != {"-1"} or find_class("-1") is not None):  # GLUE hides its test labels as -1
            return Columns(text, label, first)
    for column in table.columns.keys() - {text, first, label, group}:
        cells = [cell for cell in map(cell_text, table.columns[column]) if cell.strip()]
        are_row_numbers = len(set(cells)) == len(cells) and all(cell.strip().isdigit() for cell in cells)
        are_known = not are_row_numbers and sum(find_class(cell) is not None for cell in cells) > len(cells) / 2
        require(
            not are_known and not (cells and label is None and columns.is_label_name(column)),
            f"{table.name} has its labels in {column!r}. Rename that column to {corpus.columns.label!r}.",
        )
    return None
