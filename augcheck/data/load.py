"""From the data flags to a `Corpus`. Whatever is left out on the way is counted and named in its notes."""

import re
from collections.abc import Mapping
from pathlib import Path

from augcheck.data import columns, files, labels, sources
from augcheck.data.arguments import DataArguments
from augcheck.data.corpus import Columns, Corpus, Example
from augcheck.data.labels import LabelMap, identity
from augcheck.data.near_copies import text_key
from augcheck.data.tasks import load_task
from augcheck.errors import UserError, require, some
from augcheck.io import exports, tables
from augcheck.io.tables import Rows, Table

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
    read = {s: files.read_labelled(path, args) for s, path in paths.items() if path}
    return from_tables(Path(read["train"].name).stem, read, args)


def from_tables(name: str, given: Mapping[str, Table], args: DataArguments) -> Corpus:
    notes = [note for table in given.values() for note in table.notes]
    train = given["train"]
    require(len(train), f"{train.name} has no rows.")
    chosen, group = columns.choose(train, args), columns.choose_group(train, args)
    labelled = _labelled_rows(train, chosen, notes)
    declared = train.classes.get(chosen.label)
    if not declared:
        labels.refuse_scores(list(labelled.values()), chosen.label, train.name)
    label_map = LabelMap(list(labelled.values()), declared, train.name)
    parts = {"train": _examples(train, chosen, group, labelled, label_map)}
    trained = {example.label for example in parts["train"]}

    for split in ("validation", "test"):
        if split not in given:
            continue
        table = given[split]
        if (own := _labelled_columns(table, chosen, group, label_map)) is None:
            notes.append(f"{table.name} has no labels, so it cannot be scored and is not used.")
        else:
            own_group = table.find(group) if group else None
            parts[split] = _examples(table, own, own_group, _labelled_rows(table, own, notes), label_map, trained)
    _remove_leaks(parts, notes)

    held_out = parts.get("validation", []), parts.get("test", [])
    return Corpus(name, chosen, label_map.target, parts["train"], *held_out, notes=notes, table=train)


def _count(rows: int, kind: str = "") -> str:
    return f"{rows:,} {kind}{'row' if rows == 1 else 'rows'}"


def _labelled_rows(table: Table, chosen: Columns, notes: list[str]) -> dict[int, str]:
    """Return the label of each row that has a text and a label, and add a note on the other rows."""
    reasons = list(exports.not_labelled(table, chosen.label))
    if total := _total_row(table, chosen):
        notes.append(f"{table.name}: skipped the total below the table: {table.where(total)}.")
    ignored = {row for rows in reasons for row in rows.indices}.union(total)
    for column in filter(None, chosen):
        columns.check_readable(table, column, ignored)
        if column != chosen.label:
            columns.check_texts(table, column)
    names = labels.read_column(table, chosen.label, ignored)
    for column in filter(None, chosen):
        cells = names if column == chosen.label else table.columns[column]
        blank = [row for row, cell in enumerate(cells) if not cell.strip() and row not in ignored]
        reasons.append(Rows(blank, f"with nothing in {column!r}"))
    for rows, reason in reasons:
        if rows:
            notes.append(f"{table.name}: left out {_count(len(rows))} {reason}: {table.where(rows)}.")
            ignored.update(rows)
    causes = ", ".join(f"{_count(len(rows))} {reason}" for rows, reason in reasons if rows)
    require(len(ignored) < len(table), f"No row of {table.name} has both a text and a label ({causes}).")
    return {row: name for row, name in enumerate(names) if row not in ignored}


def _total_row(table: Table, chosen: Columns) -> list[int]:
    """Find a spreadsheet's total: the last labelled row, if a cell says so and it would be a class of its own."""
    names = table.columns[chosen.label]
    uncomputed = set(table.unreadable[chosen.label].indices) if chosen.label in table.unreadable else set()
    last = next((row for row in reversed(range(len(table))) if names[row].strip() or row in uncomputed), 0)
    if last == 0 or not any(_TOTAL.fullmatch(cells[last]) for cells in table.columns.values()):
        return []
    if last not in uncomputed and identity(names[last]) in map(identity, set(names[:last])):
        return []
    return [last]


def _labelled_columns(table: Table, chosen: Columns, group: str | None, label_map: LabelMap) -> Columns | None:
    """Return the training columns as a held-out table spells them, or None if it has no labels."""
    text, label, first = (table.find(name) if name else None for name in chosen)
    if text is None or (chosen.first and first is None):
        raise UserError(f"{table.name} lacks the training data's text columns. It has: {some(list(table.columns))}.")
    if label is None and len(exports.label_columns(table)) == 1:
        label = exports.label_columns(table)[0]
    if label is not None:
        values = {identity(cell) for cell in set(table.columns[label])} - {"", "[]"}
        hidden = values == {"-1"} and label_map.index("-1") is None  # GLUE hides its test labels so
        if label in table.unreadable or (values and not hidden):
            return Columns(text, label, first)
    taken = (text, first, label, table.find(group) if group else None)
    others = [column for column in table.columns if column not in taken]
    renamed = [repr(column) for column in others if _holds_known_labels(table, column, label_map, label is None)]
    require(not renamed, f"{table.name} has its labels in {some(renamed)}. Rename that column to {chosen.label!r}.")
    return None


def _holds_known_labels(table: Table, column: str, label_map: LabelMap, by_name: bool) -> bool:
    """Tell whether most filled cells are training labels or, if `by_name`, the column is called like labels."""
    cells = [cell for cell in table.columns[column] if cell.strip()]
    if by_name and cells and columns.is_label_name(column):
        return True
    if len(set(cells)) == len(cells) and all(cell.strip().isdigit() for cell in cells):  # row numbers
        return False
    return sum(label_map.index(cell) is not None for cell in cells) > len(cells) / 2


def _examples(
    table: Table,
    chosen: Columns,
    group: str | None,
    labelled: Mapping[int, str],
    label_map: LabelMap,
    trained: set[int] | None = None,
) -> list[Example]:
    texts = table.columns[chosen.text]
    firsts = table.columns[chosen.first] if chosen.first else None
    if group:
        columns.check_readable(table, group)
    examples, unseen = [], []
    for row, name in labelled.items():
        label = label_map.index(name)
        if label is None or (trained is not None and label not in trained):
            unseen.append(row)
        else:
            own_group = table.columns[group][row].strip() if group else ""
            examples.append(Example(row, texts[row], label, firsts[row] if firsts else None, own_group or None))
    require(
        not unseen,
        f"{table.name}, {table.where(unseen)}: no training row has the label "
        f"{some(sorted({repr(labelled[row]) for row in unseen}))}. Mend or remove those rows. "
        f"The training labels are: {some(label_map.names)}.",
    )
    return examples


def _remove_leaks(parts: dict[str, list[Example]], notes: list[str]) -> None:
    """A text stays in the split that is scored last, so no score comes from rows that steered training."""
    for split, later in ("train", "test"), ("train", "validation"), ("validation", "test"):
        if split in parts and later in parts:
            held_out = set(map(text_key, parts[later]))
            kept = [example for example in parts[split] if text_key(example) not in held_out]
            require(kept, f"Every {split} row is also a {later} row. Give separate files, or the training file alone.")
            if repeated := len(parts[split]) - len(kept):
                notes.append(f"Left out {_count(repeated, f'{split} ')} repeated in the {later} split.")
            parts[split] = kept
