"""The built-in tasks, from their usual source or from their distributors' files."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from augcheck.data import sources
from augcheck.data.corpus import Columns, Corpus, Example
from augcheck.data.target import Target
from augcheck.errors import UserError, require, unknown
from augcheck.io import resources
from augcheck.io.text_files import read_text

Rows = list[tuple[str | None, str, int]]  # first text of a pair, text, label
Splits = tuple[Rows, ...]  # train, validation and test, or all rows as one


@dataclass(frozen=True)
class Task:
    columns: Columns
    labels: tuple[str, str]
    credit: str
    from_files: Callable[[Path], Splits]
    from_source: Callable[[], Splits]
    # For each known release, the rows and the positive rows of each split.
    releases: tuple[tuple[tuple[int, int], ...], ...]


def _lines(folder: Path, name: str) -> list[str]:
    require((folder / name).is_file(), f"{folder} has no {name}. Point --data_dir at the task's own files.")
    return [line.removesuffix("\r") for line in read_text(folder / name).split("\n") if line.strip()]


def _cells(folder: Path, name: str) -> list[list[str]]:
    """These files are unquoted: a CSV reader would merge rows at stray quotation marks."""
    return [line.split("\t") for line in _lines(folder, name)]


def _hub(
    name: str, config: str | None, columns: Columns, positive: int, revision: str | None = None
) -> Callable[[], Splits]:
    def load() -> Splits:
        remedy = "Check the connection to the Hub, or give the task's files with --data_dir."
        loaded = sources.load_splits(name, config, revision, remedy)
        return tuple(
            [
                (row[columns.first] if columns.first else None, row[columns.text], int(row[columns.label] == positive))
                for row in loaded[split].to_list()
            ]
            for split in ("train", "validation", "test")
        )

    return load


def _mrpc(folder: Path) -> Splits:
    def rows(cells: Iterable[list[str]]) -> Rows:
        return [(first, second, int(quality)) for quality, _, _, first, second in cells]

    train = _cells(folder, "msr_paraphrase_train.txt")[1:]
    held_out = {tuple(ids) for ids in _cells(folder, "dev_ids.tsv")}
    return (
        rows(row for row in train if tuple(row[1:3]) not in held_out),
        rows(row for row in train if tuple(row[1:3]) in held_out),
        rows(_cells(folder, "msr_paraphrase_test.txt")[1:]),
    )


def _sick(folder: Path) -> Splits:
    def rows(cells: Iterable[list[str]], label: int) -> Rows:
        return [(row[1], row[2], int(row[label] == "ENTAILMENT")) for row in cells]

    if (folder / "SICK.txt").is_file() and not (folder / "SICK_train.txt").is_file():
        cells = _cells(folder, "SICK.txt")[1:]
        return tuple(rows((row for row in cells if row[-1] == part), 3) for part in ("TRAIN", "TRIAL", "TEST"))
    return tuple(rows(_cells(folder, f"SICK_{part}.txt")[1:], 4) for part in ("train", "trial", "test_annotated"))


def _sst2(folder: Path) -> Splits:
    return tuple(
        [(None, line[2:], int(line[0])) for line in _lines(folder, f"stsa.binary.{part}")]
        for part in ("train", "dev", "test")
    )


def _polarity(folder: Path) -> Splits:
    names = enumerate(["rt-polarity.neg", "rt-polarity.pos"])
    return ([(None, line.strip(), label) for label, name in names for line in _lines(folder, name)],)


_MRPC_COLUMNS = Columns("sentence2", "label", "sentence1")
_TEXT_COLUMNS = Columns("text", "label")
TASKS = {
    "mrpc": Task(
        _MRPC_COLUMNS,
        ("not_equivalent", "equivalent"),
        "Microsoft Research Paraphrase Corpus (Dolan and Brockett, 2005). Microsoft Research licence: "
        "non-commercial use only.",
        _mrpc,
        _hub("nyu-mll/glue", "mrpc", _MRPC_COLUMNS, positive=1),
        (((3668, 2474), (408, 279), (1725, 1147)),),
    ),
    "sick": Task(
        Columns("sentence_B", "label", "sentence_A"),
        ("not_entailment", "entailment"),
        "SICK (Marelli et al., 2014). Licence: CC BY-NC-SA 3.0.",
        _sick,
        _hub(
            "yangwang825/sick", None, Columns("text2", "label", "text1"), 0, "4c90d63ab7702fcb591bb3a4d5d9bd1ccff50127"
        ),
        (((4500, 1299), (500, 144), (4927, 1414)), ((4439, 1274), (495, 143), (4906, 1404))),
    ),
    "sst2": Task(
        _TEXT_COLUMNS,
        ("negative", "positive"),
        "Stanford Sentiment Treebank (Socher et al., 2013). Check its terms before you pass it on.",
        _sst2,
        _hub("SetFit/sst2", None, _TEXT_COLUMNS, positive=1),
        (((6920, 3610), (872, 444), (1821, 909)),),
    ),
    "polarity": Task(
        _TEXT_COLUMNS,
        ("negative", "positive"),
        "Sentence polarity dataset v1.0 (Pang and Lee, 2005). Licence: CC BY 4.0.",
        _polarity,
        lambda: _polarity(resources.nltk_package(resources.POLARITY)),
        (((10662, 5331),),),
    ),
}


def load_task(name: str, data_dir: str | None) -> Corpus:
    name = name.lower().replace("-", "")
    if name not in TASKS:
        raise unknown("task", name, TASKS)
    task = TASKS[name]
    origin = data_dir or f"The source of {name}"
    try:
        if data_dir:
            folder = Path(data_dir)
            require(folder.is_dir(), f"There is no folder {data_dir}. Check --data_dir.")
            folder = folder / name if (folder / name).is_dir() else folder
            parts, inputs = task.from_files(folder), sorted(file for file in folder.iterdir() if file.is_file())
        else:
            parts, inputs = task.from_source(), []
    except (ValueError, LookupError) as error:
        raise UserError(f"{origin} is not laid out as {name} is ({error}). Use --train_file for other data.") from error
    found = tuple((len(rows), sum(label for _, _, label in rows)) for rows in parts)
    require(
        found in task.releases,
        f"{origin} is not the known {name}: its splits have (rows, positive rows) {found}, not {task.releases[0]}. "
        "Get the original files for --data_dir, or use --train_file for other data.",
    )
    examples = [[Example(i, text, label, first) for i, (first, text, label) in enumerate(rows)] for rows in parts]
    train, validation, test = examples if len(examples) == 3 else (examples[0], [], [])
    return Corpus(
        name,
        task.columns,
        Target(list(task.labels), is_class_label=True, positive=1),
        train,
        validation,
        test,
        credit=task.credit,
        published_splits=True,
        inputs=inputs,
    )
