"""Which columns hold the texts and the label. A choice is made only where there is one plain candidate."""

from collections.abc import Callable, Collection, Sequence
from functools import partial

from augcheck.data import annotations, labels, provenance, tags
from augcheck.data.arguments import DataArguments
from augcheck.data.corpus import Columns
from augcheck.data.tags import TagLayout
from augcheck.errors import UserError, listing, require
from augcheck.io import limits
from augcheck.io.cells import cell_text
from augcheck.io.tables import Table, key

# A name of an earlier group wins over any of a later one.
_TEXT = [["text"], ["sentence", "review", "reviewtext", "comment", "content", "body", "tweet", "message", "utterance"]]
_LABEL = [
    ["label"],
    ["labels", "goldlabel", "class", "category", "target", "sentiment", "intent", "rating", "y"],
    ["cats"],
]
_PAIRS = [
    ("sentence1", "sentence2"),
    ("sentence_a", "sentence_b"),
    ("text1", "text2"),
    ("text_a", "text_b"),
    ("text", "text_pair"),
    ("premise", "hypothesis"),
    ("question1", "question2"),
    ("question", "sentence"),
]
_SAMPLE_ROWS = 2_000

type _Test = Callable[[Table, str], bool]


def header_names(args: DataArguments) -> set[str]:
    usual = [name for group in (*_TEXT, *_LABEL, *_PAIRS) for name in group]
    return {key(name) for name in ("id", *usual, *args.column_flags) if not name.isdigit()}


def is_label_name(column: str) -> bool:
    return any(key(column) in group for group in _LABEL)


def choose(table: Table, args: DataArguments) -> tuple[Columns, TagLayout | None]:
    """Choose the columns of a labelled table, and the layout of its tags if the flags give one.

    Where each tag has a column, the first of them stands as the label's.
    """
    named = [_given(table, name, "--label_column") or name for name in args.label_column]
    label = named[0] if named else None
    group = choose_group(table, args)
    from_tool = [column for column in annotations.label_columns(table) if column != group]
    if label and label.removesuffix(".responses") in from_tool:
        label = label.removesuffix(".responses")
    text, first = _choose_texts(table, args, [label, *named, group, *from_tool])
    if label is None and from_tool:
        require(
            len(from_tool) == 1, f"{table.name} answers several questions ({listing(from_tool)}). Give --label_column."
        )
        label = from_tool[0]
    if label is None:
        holds_tags = partial(_holds_tags, separator=args.label_separator)
        fits: list[_Test] = [holds_tags, _holds_labels] if args.label_separator else [_holds_labels, holds_tags]
        label = _only(table, [text, first, group], _LABEL, fits, "--label_column")
    chosen = [column for column in (text, first, label, *named[1:], group) if column is not None]
    require(len(set(chosen)) == len(chosen), "The text, pair, label and group columns must be different columns.")
    require(args.label_separator != "", "--label_separator cannot be empty.")
    if len(named) > 1:
        require(not args.label_separator, "--label_separator goes with one --label_column, not with several.")
        return Columns(text, label, first), tags.of_columns(table, named)
    return Columns(text, label, first), TagLayout(args.label_separator) if args.label_separator else None


def find_all(table: Table, tag_columns: Sequence[str]) -> str:
    """Require each tag's column, and return the first as this table spells it."""
    missing = [repr(name) for name in tag_columns if not table.find(name)]
    require(not missing, f"{table.name} lacks the column of the tag {listing(missing)}. Add it.")
    return table.find(tag_columns[0]) or ""


def choose_group(table: Table, args: DataArguments) -> str | None:
    return _given(table, args.group_column, "--group_column")


def choose_text(table: Table, args: DataArguments, remembered: Columns) -> tuple[str, str | None]:
    """Choose the text column of a table without labels, and the column of a pair's first text if there is one.

    `remembered` are the training file's columns. They are used if the table has them, unless a flag names others.
    """
    taken = [table.find(name) for name in (remembered.label, args.group_column) if name and not name.isdigit()]
    known = _remembered_texts(table, args, remembered)
    text, first = known or _choose_texts(table, args, taken)
    if not known and not args.text_column and first is None and key(text) != "text":
        # A usual name is weak evidence here: the model never saw it, and no score would show a wrong choice.
        others = [column for column in _free(table, [*taken, text]) if _holds_text(table, column)]
        require(not others, f"{table.name} lacks {remembered.text!r}: give --text_column. {_listing(table)}")
    if remembered.first is None and args.text_pair_column is None:
        require(first is None, f"{table.name} has pairs of texts, but the training rows had one. Give --text_column.")
    require(
        (first is None) == (remembered.first is None) and first != text,
        f"The training rows had {'one text' if remembered.first is None else 'pairs of texts'}, so {table.name} needs "
        f"the same. Check --text_column and --text_pair_column. {_listing(table)}",
    )
    return text, first


def _remembered_texts(table: Table, args: DataArguments, remembered: Columns) -> tuple[str, str | None] | None:
    if (
        len(table.columns) == 1
        and remembered.first is None
        and (not table.has_header or not table.find(remembered.label))
    ):
        return next(iter(table.columns)), None
    # With --unlabeled_file the flags are those of the training file, and may name columns that only it has.
    flags = [name for name in (args.text_column, args.text_pair_column) if name]
    if not set(map(key, flags)) <= {key(name) for name in (remembered.text, remembered.first) if name}:
        return None
    text = table.find(remembered.text)
    first = table.find(remembered.first)
    if text is None or (remembered.first and first is None):
        return None
    if text.isdigit() and not flags and not _holds_text(table, text):  # without the labels, the columns have moved
        return None
    return text, first


def _choose_texts(table: Table, args: DataArguments, taken: list[str | None]) -> tuple[str, str | None]:
    """Return the text that augmentation edits, and the one before it if the rows are pairs."""
    text = _given(table, args.text_column, "--text_column")
    second = _given(table, args.text_pair_column, "--text_pair_column")
    if text is None and second is None:
        for first_name, second_name in _PAIRS:
            first = table.find(first_name)
            other = table.find(second_name) if first else None
            if first and other and first not in taken and other not in taken:
                return other, first
    if text is None:
        text = _only(table, [*taken, second], _TEXT, [_holds_text], "--text_column")
    return (text, None) if second is None else (second, text)


def _given(table: Table, name: str | None, flag: str) -> str | None:
    if name is None:
        return None
    column = table.find(name)
    if column is None and name.isdecimal() and table.has_header and int(name) < len(table.columns):
        column = list(table.columns)[int(name)]
    require(column is not None, f"{table.name} has no column {name!r} for {flag}. {_listing(table)}")
    return column


def _only(table: Table, taken: Sequence[str | None], groups: list[list[str]], fits: list[_Test], flag: str) -> str:
    """Choose the one column with a usual name or, if none has one, the one that passes the earliest test in `fits`."""
    by_name = ([column for column in table.columns if key(column) in group and column not in taken] for group in groups)
    candidates = next(filter(None, by_name), None)
    if candidates is None:
        by_cells = ([column for column in _free(table, taken) if test(table, column)] for test in fits)
        candidates = next(filter(None, by_cells), [])
        # A remark beside a few rows does not compete with a full column.
        full = [column for column in candidates if len(_sample(table, column)) > min(len(table), _SAMPLE_ROWS) / 10]
        candidates = full or candidates
    candidates = [column for column in candidates if not _nested_rows(table, column)] or candidates
    if len(candidates) != 1:
        raise UserError(f"Cannot tell which column of {table.name} to use: give {flag}. {_listing(table)}")
    return candidates[0]


def _free(table: Table, taken: Sequence[str | None]) -> list[str]:
    unfit = {*taken, *annotations.bookkeeping_columns(table), *provenance.own_columns(table)}
    return [column for column in table.columns if column not in unfit]


def _nested_rows(table: Table, column: str) -> list[int]:
    return [row for row, cell in enumerate(table.columns[column]) if isinstance(cell, list | dict | tuple)]


def read_texts(table: Table, column: str, ignored: Collection[int] = ()) -> list[str]:
    """Return the texts of a chosen column, and "" for the `ignored` rows."""
    table.refuse(
        _nested_rows(table, column),
        f"{column!r} holds a list or an object, not a text. Join it into one text, or name another --text_column.",
    )
    texts, limit = table.texts(column, ignored), limits.MAX_TEXT_CHARACTERS
    long = [row for row, text in enumerate(texts) if len(text) > limit]
    table.refuse(long, f"over {limit:,} characters. Shorten them.")
    return texts


def _listing(table: Table) -> str:
    listed = listing([f"{name[:40]!r} (as in {cell_text(own[0])[:20]!r})" for name, own in table.columns.items()], 30)
    if len(table.columns) == 1 and table.unit == "line":
        return f"It has one column only, {listed}. If a character parts its columns, give that as --delimiter."
    if not table.has_header:
        return f"Its columns are: {listed}. If its first row holds their names, give --header yes."
    return f"Its columns are: {listed}."


def _sample(table: Table, column: str) -> list[str]:
    texts = map(cell_text, table.columns[column][:: len(table) // _SAMPLE_ROWS + 1])
    return [text.strip().casefold() for text in texts if text.strip()]


def _holds_text(table: Table, column: str) -> bool:
    cells = _sample(table, column)
    # Several words, or a script that is written without spaces.
    wordy = sum(any(map(str.isalpha, cell)) and (" " in cell or not cell.isascii()) for cell in cells)
    is_structured = _nested_rows(table, column) or all(isinstance(labels.parsed(cell), list) for cell in cells)
    return wordy > len(cells) / 2 and len(set(cells)) > len(cells) / 2 and not is_structured


def _holds_tags(table: Table, column: str, separator: str | None) -> bool:
    """Rows seldom share all their tags, but each tag comes again."""
    listed = [labels.in_cell(cell, separator) for cell in _sample(table, column)]
    names = [cell_text(name) for own in listed for name in own]
    return any(len(own) > 1 for own in listed) and len(set(names)) <= len(names) / 2


def _holds_labels(table: Table, column: str) -> bool:
    cells = _sample(table, column)
    are_remarks = len(set(cells)) == len(cells) < len(table)  # a few, each different
    return column in table.classes or (not are_remarks and 0 < len(set(cells)) <= max(2, len(cells) / 2))
