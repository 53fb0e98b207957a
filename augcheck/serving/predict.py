"""Label the texts of a file with a saved classifier.

augcheck predict --model study/best/model --input_file new.csv --output_file labelled.csv
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from augcheck.data import columns, files, outside
from augcheck.data.arguments import DataArguments
from augcheck.data.corpus import Columns, Example
from augcheck.errors import require
from augcheck.io.tables import Table
from augcheck.io.writing import check_writable, write_table
from augcheck.learners.classifier import Answer, Classifier
from augcheck.serving.loading import open_classifier
from augcheck.terminal.console import say
from augcheck.terminal.flags import flag, from_values

USAGE = __doc__
ADDED_COLUMNS = Answer._fields
_SMALL_FILE_BYTES = 50_000


@dataclass
class PredictArguments:
    _argument_group_name = "predict"

    model: str = flag("study/best/model", "A study's best/model, the model of a run with --save_model, or a Hub id.")
    input_file: str | None = flag(None, "The texts: CSV, TSV, JSON Lines, JSON, Parquet, xlsx, or one text a line.")
    output_file: str | None = flag(None, "Gets every row and column of the input, with its answer beside it.")
    text_column: str | None = flag(None, "By default the training file's, or the only column of texts.")
    text_pair_column: str | None = flag(None, "The second text of a pair.")
    encoding: str = flag("utf-8", "The encoding of a text file.")
    delimiter: str | None = flag(None, "What parts the cells of a text file, if that is ambiguous.")
    header: str | None = flag(
        None, "Whether the first row names the columns, if that is ambiguous.", choices=["yes", "no"]
    )
    precision: str = flag("fp32", "auto is quicker where half precision is native.", choices=["auto", "fp32"])


def label_file(args: PredictArguments) -> None:
    require(args.input_file and args.output_file, "Give --input_file and --output_file.")
    source, target = Path(args.input_file or ""), Path(args.output_file or "")
    check_writable(target)
    is_input = source.exists() and target.exists() and source.samefile(target)
    require(not is_input, f"{target} is the input. Choose another --output_file.")
    data = from_values(DataArguments, vars(args))
    is_small = not source.is_file() or source.stat().st_size < _SMALL_FILE_BYTES
    classifier = open_classifier(args.model, args.precision, is_small)
    table = files.read_unlabelled(str(source), data, _remembered(classifier, data))
    for note in table.notes:
        say(note)
    text, first = columns.choose_text(table, data, _remembered(classifier, data))
    rows = rows_with_texts(table, classifier, data)
    if cut := classifier.count_cut([(row.first, row.text) for row in rows]):
        say(f"{cut:,} of {len(rows):,} texts go on past what the model's encoder reads. It judged them by their start.")
    types = {name: own for name, own in table.arrow_types.items() if name not in ADDED_COLUMNS}
    write_table(with_predictions(table, rows, classifier), target, types)
    taken = " and ".join(repr(name) for name in (first, text) if name)
    say(f"Wrote {len(table):,} rows to {target}" + (f", from the texts in {taken}" if len(table.columns) > 1 else ""))


def _remembered(classifier: Classifier, data: DataArguments) -> Columns:
    """A model that release 0.1 saved does not record its columns, so there the flags say whether it takes pairs."""
    return classifier.columns or Columns(
        data.text_pair_column or "text", "label", data.text_pair_column and data.text_column
    )


def rows_with_texts(table: Table, classifier: Classifier, data: DataArguments) -> list[Example]:
    rows = outside.texts_of(table, data, _remembered(classifier, data))
    rows = [row for row in rows if row.text.strip() and (row.first is None or row.first.strip())]
    require(rows or not len(table), f"No row of {table.name} has a text. Check --text_column.")
    return rows


def with_predictions(table: Table, rows: list[Example], classifier: Classifier) -> dict[str, list[Any]]:
    """The table's columns, then those of the answers for `rows`. Any other row gets none."""
    added: dict[str, list[Any]] = {name: [None] * len(table) for name in ADDED_COLUMNS}
    given = [row.text if row.first is None else (row.first, row.text) for row in rows]
    for row, answer in zip(rows, classifier.answers(given), strict=True):
        for name, value in answer._replace(confidence=round(answer.confidence, 6))._asdict().items():
            added[name][row.source_index] = value
    kept: dict[str, list[Any]] = {}
    for name, cells in table.columns.items():  # the input's own columns of those names stay, under longer ones
        while name in ADDED_COLUMNS or name in kept:
            name = f"input_{name}"
        kept[name] = cells
    return kept | added
