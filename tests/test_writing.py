"""Tables that augcheck writes are safe in a spreadsheet and open in other tools."""

import csv
import json
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow.parquet as pq
import pytest
from helpers import finish, labelled_file, reviews, start

from augcheck.errors import UserError
from augcheck.io.writing import check_writable, write_table

COLUMNS = {"text": ["=1+1", "@ann hi", "-1", "#N/A"], "score": [np.float64(0.5), -1, None, float("nan")]}


@pytest.mark.parametrize(("name", "delimiter"), [("f.csv", ","), ("f.TSV", "\t")])
def test_a_formula_gets_an_apostrophe_and_a_number_does_not(name, delimiter):
    write_table(COLUMNS, Path(name))
    rows = list(csv.reader(Path(name).read_text().splitlines(), delimiter=delimiter))
    assert rows == [["text", "score"], ["'=1+1", "0.5"], ["'@ann hi", "-1"], ["-1", ""], ["#N/A", ""]]


def test_a_sheet_holds_texts_as_strings():
    write_table(COLUMNS, Path("f.xlsx"))
    sheet = openpyxl.load_workbook("f.xlsx").active
    assert [(cell.value, cell.data_type) for cell in sheet["A"][1:]] == [(text, "s") for text in COLUMNS["text"]]
    assert [cell.value for cell in sheet["B"][1:]] == [0.5, -1, None, None]


def test_json_and_parquet_keep_values_as_they_are():
    rows = [{"text": text, "score": score} for text, score in zip(COLUMNS["text"], [0.5, -1, None, None], strict=True)]
    for name in ("f.json", "f.jsonl", "new/f.parquet"):
        write_table(COLUMNS, Path(name))
    assert json.loads(Path("f.json").read_text()) == rows
    assert [json.loads(line) for line in Path("f.jsonl").read_text().splitlines()] == rows
    assert pq.read_table("new/f.parquet").to_pylist() == rows


def test_a_failed_write_leaves_the_old_file():
    Path("f.csv").write_text("old")
    with pytest.raises(ValueError, match="shorter"):
        write_table({"text": ["a", "b"], "label": ["x"]}, Path("f.csv"))
    assert [(file.name, file.read_text()) for file in Path().iterdir()] == [("f.csv", "old")]


def test_a_text_too_long_for_a_sheet_is_not_cut():
    with pytest.raises(UserError, match="row 2 has a text over the 32,767"):
        write_table({"text": ["a", "b" * 40_000]}, Path("f.xlsx"))


@pytest.mark.parametrize(
    ("path", "message"), [("f.doc", "End its name with"), ("folder.csv", "is a folder"), ("file/f.csv", "is a file")]
)
def test_a_path_that_cannot_be_written_is_named(path, message):
    Path("folder.csv").mkdir()
    Path("file").touch()
    with pytest.raises(UserError, match=message):
        check_writable(Path(path))


@pytest.mark.parametrize("rows", [20, 5000])
def test_a_sheet_on_a_full_disk_gives_one_line(call, data, rows):
    call("run_finetune", *data, "--model", "tfidf", "--save_model")
    command = "augcheck predict --model results/runs/*/model --input_file new.csv --output_file out.xlsx"
    labelled_file("new.csv", reviews(rows))
    output = finish(start("bash", "-c", f"ulimit -f 2; {command}"), status=1)
    assert output.count("\n") == 1 and not Path("out.xlsx").exists(), output
