"""Which columns hold the texts and the label. A choice is made only where there is one plain candidate."""

from collections.abc import Callable, Sequence

from augcheck.data.arguments import DataArguments
from augcheck.data.corpus import Columns
from augcheck.data.tables import Table, key
from augcheck.errors import UserError, require, some

# A name of an earlier group wins over any of a later one.
_TEXT = [["text"], ["sentence", "review", "reviewtext", "comment", "content", "body", "tweet", "message", "utterance"]]
_LABEL = [["label"], ["labels", "goldlabel", "class", "category", "target", "sentiment", "intent", "rating", "y"]]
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


def header_names(args: DataArguments) -> list[str]:
    given = [name for name in (args.text_column, args.text_pair_column, args.label_column) if name]
    usual = [name for group in (*_TEXT, *_LABEL, *_PAIRS) for name in group]
    return usual + [name for name in given if not name.isdigit()]


def choose(table: Table, args: DataArguments) -> Columns:
    def given(name: str | None, flag: str) -> str | None:
        if name is None:
            return None
        column = table.find(name)
        if column is None and name.isdigit() and table.has_header and int(name) < len(table.columns):
            column = list(table.columns)[int(name)]
        require(column is not None, f"{table.name} has no column {name!r} for {flag}. {_listing(table)}")
        return column

    label = given(args.label_column, "--label_column")
    text = given(args.text_column, "--text_column")
    second = given(args.text_pair_column, "--text_pair_column")
    if text is None and second is None:
        text, second = next(
            ((a, b) for pair in _PAIRS if (a := table.find(pair[0])) and (b := table.find(pair[1]))), (None, None)
        )
    if text is None:
        free = [column for column in table.columns if column not in (label, second)]
        text = _only(table, free, _TEXT, lambda column: _holds_text(table, column), "--text_column")
    if label is None:
        free = [column for column in table.columns if column not in (text, second)]
        label = _only(table, free, _LABEL, lambda column: _holds_labels(table, column), "--label_column")
    require(len({text, second, label}) == 3, "The text, pair and label columns must be different columns.")
    return Columns(text, label) if second is None else Columns(second, label, text)


def _only(table: Table, free: Sequence[str], groups: list[list[str]], fits: Callable[[str], bool], flag: str) -> str:
    by_name = ([column for column in free if key(column) in group] for group in groups)
    candidates = next(filter(None, by_name), None) or list(filter(fits, free))
    if len(candidates) != 1:
        raise UserError(f"Cannot tell which column of {table.name} to use: give {flag}. {_listing(table)}")
    return candidates[0]


def _listing(table: Table) -> str:
    if len(table.columns) == 1:
        return "It has one column only, so check that commas, semicolons or tabs part the text from the label."
    return "Its columns are: " + some(
        [f"{name!r} (as in {cells[0][:20]!r})" for name, cells in table.columns.items()], 30
    )


def _sample(table: Table, column: str) -> list[str]:
    cells = table.columns[column]
    return [cell.strip().casefold() for cell in cells[:: len(cells) // _SAMPLE_ROWS + 1] if cell.strip()]


def _holds_text(table: Table, column: str) -> bool:
    cells = _sample(table, column)
    # Several words, or a script that is written without spaces.
    wordy = sum(any(map(str.isalpha, cell)) and (" " in cell or not cell.isascii()) for cell in cells)
    return wordy > len(cells) / 2 and len(set(cells)) > len(cells) / 2


def _holds_labels(table: Table, column: str) -> bool:
    cells = _sample(table, column)
    return column in table.classes or 0 < len(set(cells)) <= max(2, len(cells) / 2)
