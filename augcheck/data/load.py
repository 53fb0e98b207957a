"""From the data flags to a `Corpus`. Whatever is left out on the way is counted and named in its notes."""

import re
from collections.abc import Mapping
from pathlib import Path

from augcheck.data import columns, files, sources, splits, tables
from augcheck.data.arguments import DataArguments
from augcheck.data.corpus import Columns, Corpus, Example
from augcheck.data.labels import LabelMap, identity, missing
from augcheck.data.tables import Table
from augcheck.data.tasks import load_task
from augcheck.errors import require, some

MAX_TEXT_CHARACTERS = 100_000
_TOTAL = re.compile(r"\s*(?:(?:grand )?totals?|sum):?\s*", re.IGNORECASE)


def load_corpus(args: DataArguments) -> Corpus:
    args.check()
    if args.task:
        return load_task(args.task, args.data_dir)
    if args.dataset_name:
        loaded = sources.load_splits(args.dataset_name, args.dataset_config_name)
        name = "-".join(filter(None, [Path(args.dataset_name).resolve().name, args.dataset_config_name]))
        corpus = from_tables(name, {s: tables.from_dataset(rows, f"{name}/{s}") for s, rows in loaded.items()}, args)
        if not Path(args.dataset_name).exists():
            corpus.credit = f"The Hub dataset {args.dataset_name}. The licence on its card applies here too."
        return corpus
    paths = {"train": args.train_file, "validation": args.validation_file, "test": args.test_file}
    read = {s: files.read_file(path, args.encoding, columns.header_names(args)) for s, path in paths.items() if path}
    return from_tables(Path(read["train"].name).stem, read, args)


def from_tables(name: str, given: Mapping[str, Table], args: DataArguments) -> Corpus:
    notes = [note for table in given.values() for note in table.notes]
    train = given["train"]
    require(len(train), f"{train.name} has no rows.")
    chosen = columns.choose(train, args)
    usable = _usable_rows(train, chosen, notes)
    labels = LabelMap([train.columns[chosen.label][row] for row in usable], train.classes.get(chosen.label), train.name)
    parts = {"train": _examples(train, chosen, usable, labels)}
    trained = {example.label for example in parts["train"]}

    for split in ("validation", "test"):
        if split not in given:
            continue
        table = given[split]
        if (own := _labelled_columns(table, chosen, labels)) is None:
            notes.append(f"{table.name} has no labels, so it cannot be scored and is not used.")
        else:
            parts[split] = _examples(table, own, _usable_rows(table, own, notes), labels, trained)
    _remove_leaks(parts, notes)

    held_out = parts.get("validation", []), parts.get("test", [])
    return Corpus(
        name, chosen, labels.names, parts["train"], *held_out, label_type=labels.type, notes=notes, table=train
    )


def _usable_rows(table: Table, chosen: Columns, notes: list[str]) -> list[int]:
    lacking: set[int] = set()
    for column in filter(None, chosen):
        cells = table.columns[column]
        blanks = missing(cells) if column == chosen.label and column not in table.classes else ()
        if rows := [row for row, cell in enumerate(cells) if not cell.strip() or cell in blanks]:
            count = f"{len(rows):,} row{'s' * (len(rows) > 1)}"
            notes.append(f"{table.name}: left out {count} with nothing in {column!r}: {table.where(rows)}.")
            lacking.update(rows)
        if rows := [row for row, cell in enumerate(cells) if len(cell) > MAX_TEXT_CHARACTERS]:
            require(False, f"{table.name}, {table.where(rows)}: over {MAX_TEXT_CHARACTERS:,} characters. Shorten them.")
    require(len(lacking) < len(table), f"No row of {table.name} has both a text and a label. Check the columns.")
    usable = [row for row in range(len(table)) if row not in lacking]
    if len(usable) > 1 and _is_total(table, usable[-1], chosen.label):
        notes.append(f"{table.name}: skipped the total below the table: {table.where([usable.pop()])}.")
    return usable


def _is_total(table: Table, row: int, label_column: str) -> bool:
    """A spreadsheet's last row says so in some cell, and would be a class of its own."""
    labels = table.columns[label_column]
    says_so = any(_TOTAL.fullmatch(cells[row]) for cells in table.columns.values())
    return says_so and identity(labels[row]) not in map(identity, set(labels[:row]))


def _labelled_columns(table: Table, chosen: Columns, labels: LabelMap) -> Columns | None:
    """The training columns as a held-out table spells them, or None if it has no labels."""
    text, label, first = (table.find(name) if name else None for name in chosen)
    require(
        text and (first or not chosen.first),
        f"{table.name} lacks the training data's text columns. It has: {some(list(table.columns))}.",
    )
    values = {identity(cell) for cell in set(table.columns[label])} - {""} if label else set()
    if not label:  # labels under another name would otherwise pass for an unlabelled split
        others = (column for column, cells in table.columns.items() if len(cells) > len(labels.names))
        renamed = [c for c in others if all(labels.index(cell) is not None for cell in table.columns[c])]
        require(not renamed, f"{table.name} has its labels in {some(renamed)}. Rename that column to {chosen.label!r}.")
    if not (text and label and values) or (values == {"-1"} and labels.index("-1") is None):  # GLUE hides labels so
        return None
    return Columns(text, label, first)


def _examples(
    table: Table, chosen: Columns, rows: list[int], labels: LabelMap, trained: set[int] | None = None
) -> list[Example]:
    texts, names = table.columns[chosen.text], table.columns[chosen.label]
    firsts = table.columns[chosen.first] if chosen.first else None
    examples, unseen = [], []
    for row in rows:
        label = labels.index(names[row])
        if label is None or (trained is not None and label not in trained):
            unseen.append(row)
        else:
            examples.append(Example(row, texts[row], label, firsts[row] if firsts else None))
    require(
        not unseen,
        f"{table.name}, {table.where(unseen)}: no training row has the label "
        f"{some(sorted({repr(names[row]) for row in unseen}))}. Mend or remove those rows. "
        f"The training labels are: {some(labels.names)}.",
    )
    return examples


def _remove_leaks(parts: dict[str, list[Example]], notes: list[str]) -> None:
    """A text stays in the split that is scored last, so no score comes from rows that steered training."""
    for split, later in ("train", "test"), ("train", "validation"), ("validation", "test"):
        if split in parts and later in parts:
            held_out = set(map(splits.text_key, parts[later]))
            kept = [example for example in parts[split] if splits.text_key(example) not in held_out]
            require(kept, f"Every {split} row is also a {later} row. Give separate files, or the training file alone.")
            if repeated := len(parts[split]) - len(kept):
                notes.append(f"Left out {repeated:,} {split} row{'s' * (repeated > 1)} repeated in the {later} split.")
            parts[split] = kept
