"""Scores and strengths made elsewhere."""

import math
from collections.abc import Sequence

from augcheck.arms.arm import BASELINE, CONTROL, NO_METHOD, ONE_STEP, TWO_STEP, Arm
from augcheck.data import files
from augcheck.errors import UserError, listing, require
from augcheck.evaluation.runs import Evidence, Run, Strength
from augcheck.io import tables
from augcheck.io.cells import from_csv_cell
from augcheck.strength.arguments import METRICS

SCORE_COLUMNS = ["task", "model", "fraction", "strategy", "method", "seed", "f1"]
_STRATEGIES = {"baseline": BASELINE, "1step": ONE_STEP, "2step": TWO_STEP}


def _rows(file: str, encoding: str, needed: Sequence[str], optional: Sequence[str] = ()) -> list[dict[str, str]]:
    """Each row by column name, with its place under `where`."""
    table = files.read_file(file, encoding, [*needed, *optional])
    columns = {name: column for name in (*needed, *optional) if (column := table.find(name))}
    missing = [name for name in needed if name not in columns]
    require(not missing, f"{file} lacks the columns {listing(missing)}. It has: {listing(list(table.columns), 12)}.")
    cells = {name: table.texts(column) for name, column in columns.items()}
    return [
        {name: from_csv_cell(texts[row].strip()) for name, texts in cells.items()}
        | {"where": f"{file}, {table.where([row])}"}
        for row in range(len(table))
    ]


def _number(row: dict[str, str], column: str, low: float, high: float) -> float:
    """No value here but a seed reaches 1000, so a comma can only be a decimal comma."""
    text = row[column] if column == "seed" else row[column].replace(",", ".")
    try:
        value = float(text.removesuffix("%")) / (100 if text.endswith("%") and high == 1 else 1)
    except ValueError:
        value = math.nan
    if not low <= value <= high:
        raise UserError(f"{row['where']}: {column} is {row[column]!r}, but must be a number from {low:g} to {high:g}.")
    return value


class _Spellings:
    """`MRPC` and `mrpc` are one name, spelt as it first came."""

    def __init__(self, known: Sequence[str] = ()) -> None:
        self._first = {name.casefold(): name for name in (CONTROL, NO_METHOD, *known)}

    def __call__(self, row: dict[str, str], column: str) -> str:
        require(row[column], f"{row['where']}: {column} is empty.")
        return self._first.setdefault(row[column].casefold(), row[column])


def _arm(strategy: str, method: str) -> Arm:
    """A report writes an arm's variant in square brackets after its method."""
    name, bracket, variant = method.partition(" [")
    return Arm(strategy, name, variant[:-1]) if bracket and variant.endswith("]") else Arm(strategy, method)


def read_scores(file: str, encoding: str) -> Evidence:
    runs, name = {}, _Spellings()
    for row in _rows(file, encoding, SCORE_COLUMNS, ["flags"]):
        strategy = _STRATEGIES.get(tables.key(row["strategy"]))
        if strategy is None:
            raise UserError(f"{row['where']}: strategy is {row['strategy']!r}, not baseline, 1-step or 2-step.")
        method = NO_METHOD if strategy == BASELINE and not row["method"] else name(row, "method")
        require((strategy == BASELINE) == (method == NO_METHOD), f"{row['where']}: baseline goes with the method none.")
        fraction, seed = _number(row, "fraction", 0, 1), _number(row, "seed", 0, 2**63)
        require(fraction and seed.is_integer(), f"{row['where']}: fraction must be above 0, and seed a whole number.")
        key = name(row, "task"), name(row, "model"), fraction, _arm(strategy, method), int(seed)
        require(
            key not in runs,
            f"{row['where']} repeats an earlier row's task, model, fraction, strategy, method and seed. "
            "Remove one, or give the two set-ups different model names.",
        )
        runs[key] = Run(*key, _number(row, "f1", 0, 1), flags=list(filter(None, row.get("flags", "").split("; "))))
    return Evidence(list(runs.values()), settings={"Scores": "from a file, so intervals cover seeds but not test rows"})


def add_strength(evidence: Evidence, file: str, encoding: str) -> None:
    name = _Spellings([text for run in evidence.runs for text in (run.task, run.arm.method_label)])
    strengths = {}
    for row in _rows(file, encoding, ["task", "method"], METRICS):
        key = name(row, "task"), name(row, "method")
        require(key not in strengths, f"{row['where']} repeats an earlier row's task and method. Remove one.")
        means = {m: _number(row, m, *(0, 100.001) if m == "bleu" else (-1, 1.001)) for m in METRICS if row.get(m)}
        strengths[key] = Strength(*key, means)
    require(any(s.means for s in strengths.values()), f"{file} needs values in a column sbert, bleu or bertscore.")
    trained = {(run.task, run.arm.method_label) for run in evidence.runs}
    if unmatched := [" ".join(key) for key in strengths if key not in trained]:
        evidence.notes.append(f"Strengths without a run of that task and method: {listing(unmatched)}.")
    evidence.strengths = [strength for key, strength in strengths.items() if key in trained]
    evidence.settings = {key: text for key, text in evidence.settings.items() if not key.startswith("Strength")}
