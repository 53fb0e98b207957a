"""`predict` gives back every row and cell as it came, with predictions of the labels' type."""

import json
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import read_csv, reviews, runs, write_csv

from augcheck.io.writing import write_table

GOOD, BAD = "a superb film", "an awful film"


@pytest.fixture
def train(call):
    """Train on labels that stand for pos and neg, and return a function that predicts a file."""

    def train(pos="pos", neg="neg", file="train.jsonl"):
        rows = reviews(80)
        write_table({"text": [t for t, _ in rows], "label": [pos if y == "pos" else neg for _, y in rows]}, Path(file))
        call("run_augment", "--train_file", file, "--method", "copy", "--output_file", "rows.jsonl")
        call("run_finetune", "--train_file", file, "--model", "tfidf", "--augmented_data", "aug/copy", "--save_model")
        command = "augcheck", "predict", "--model", f"results/runs/{next(iter(runs()))}/model"
        return lambda source, target, *flags, **how: call(
            *command, "--input_file", source, "--output_file", target, *flags, **how
        )

    return train


def read_jsonl(name):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


@pytest.mark.parametrize(
    ("labels", "file"),
    [
        ((10, 2), "f.jsonl"),
        ((10, 2), "f.csv"),
        (("10", "2"), "f.jsonl"),
        (("007", "7"), "f.csv"),
        ((True, False), "f.parquet"),
        ((1.0, 0.5), "f.parquet"),
        ((1.0, 0.0), "f.jsonl"),
        ((True, False), "f.xlsx"),
    ],
)
def test_predictions_have_the_type_of_the_labels(train, labels, file):
    train(*labels, file)(write_csv("new.csv", zip(["text", GOOD, BAD])), "out.jsonl")
    assert [repr(row["prediction"]) for row in read_jsonl("out.jsonl")] == list(map(repr, labels))
    if file != "f.csv":
        assert {repr(row["label"]) for row in read_jsonl("rows.jsonl")} == set(map(repr, labels))


def test_cells_keep_their_types(train):
    predict = train()
    plain = {"id": [2**60 + 1, None], "text": [GOOD, BAD], "code": ["007", ""], "seen": [True, None]}
    nested = plain | {"tags": [["a"], []], "by": [{"name": "ann"}, None], "share": [1.0, 0.25]}
    write_table(nested, Path("new.jsonl"))
    predict("new.jsonl", "out.jsonl")
    assert repr({name: [row[name] for row in read_jsonl("out.jsonl")] for name in nested}) == repr(nested)

    dates = {"day": [date(2024, 5, 2), None], "price": [Decimal("1.10"), None], "stars": pa.array([5, 1], pa.int8())}
    given = pa.table(nested | dates | {"image": [b"\xff", b""], "at": pa.array([1, 2], pa.timestamp("ns", "UTC"))})
    pq.write_table(given, "new.parquet")
    for target in "out.parquet", "out.jsonl", "out.xlsx", "out.csv":
        predict("new.parquet", target)
    assert pq.read_table("out.parquet").select(given.column_names).equals(pq.read_table("new.parquet"))
    assert read_jsonl("out.jsonl")[0]["day"] == "2024-05-02" and read_csv("out.csv")[0]["tags"] == '["a"]'

    book, cells = openpyxl.Workbook(), (GOOD, 7, "007", 0.5, True, datetime(2024, 5, 2, 9, 30), None)
    book.active.append(["text", *"abcdef"])
    book.active.append(cells)
    book.save("new.xlsx")
    predict("new.xlsx", "out.xlsx")
    assert repr(list(openpyxl.load_workbook("out.xlsx").active.values)[1][:8]) == repr((*cells, "pos"))


def test_another_column_than_the_training_one_is_named_or_asked_for(train):
    predict = train()
    file = write_csv("new.csv", [("id", "question", "comment"), (1, GOOD, BAD), (2, f"{GOOD} too", "")])
    predict(file, "out.csv", fails="lacks 'text': give --text_column")
    assert "'question'" in predict(file, "out.csv", "--text_column", "question").out
    assert [row["prediction"] for row in read_csv("out.csv")] == ["pos", "pos"]
    assert "'comment'" in predict(write_csv("new.csv", [("id", "comment"), (1, BAD)]), "out.csv").out
    predict(write_csv("new.csv", zip(["label", "pos", "neg"])), "out.csv", fails="give --text_column")
    predict(write_csv("new.csv", [("id", "text"), (1, "")]), "out.csv", fails="No row of new.csv has a text")


def test_each_row_in_gives_one_row_out(train):
    predict = train()
    files = {
        "header.csv": f"text\n{GOOD}\n\n{BAD}\n\n",
        "title.csv": f"My texts\n\nText\r\n{GOOD}, really\n \n{BAD}",
        "bare.txt": f"{GOOD}\n\n{BAD}\n",
        "list.json": json.dumps([GOOD, None, BAD]),
        "empty.csv": f"id;text\n1;{GOOD}\n;\n3;{BAD}\n;\n",
        "spaces.csv": f'id, text, date\n1, "{GOOD}, really", 2024-05-02\n2, , 2024-05-03\n3, {BAD}, 2024-05-04\n',
        "two.csv": f"nr, text\n1, {GOOD}\n2, \n3, {BAD}\n",
    }
    for name, text in files.items():
        Path(name).write_text(text)
    write_table({"text": [GOOD, None, BAD]}, Path("sheet.xlsx"))
    for name in "sheet.xlsx", *files:
        predict(name, "out.csv")
        assert [row["prediction"] for row in read_csv("out.csv")] == ["pos", "", "neg"], name
    assert list(read_csv("out.csv")[0].values())[:2] == ["1", GOOD]
