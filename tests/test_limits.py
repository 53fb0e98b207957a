"""An input past a limit is refused quickly."""

import json
import sys
import zipfile
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import finish, reviews, start, write_csv

from augcheck.data import files
from augcheck.data.arguments import DataArguments
from augcheck.data.load import load_corpus
from augcheck.errors import UserError
from augcheck.io import limits

MEASURE = """
import json, sys, time
from augcheck.data.arguments import DataArguments
from augcheck.data.load import load_corpus
from augcheck.errors import UserError

def peak_megabytes():
    return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 1000

seconds, megabytes = time.process_time(), peak_megabytes()
try:
    outcome = f"{len(load_corpus(DataArguments(train_file=sys.argv[1])).train)} rows"
except UserError as error:
    outcome = str(error)
print(json.dumps([outcome, time.process_time() - seconds, peak_megabytes() - megabytes]))
"""
OVER = limits.MAX_ROWS + 1


def repeated(name, start, row, end="", times=OVER):
    with Path(name).open("w") as file:
        file.write(start)
        file.writelines(row * 1000 for _ in range(times // 1000))
        file.write(row * (times % 1000) + end)


def parquet_bomb(name, nested=False, **options):
    """Write a few kilobytes that decode to 3 GB."""
    texts = pa.DictionaryArray.from_arrays(pa.array([0] * 30_000), pa.array(["x" * 99_999]))
    column = pa.ListArray.from_arrays(range(30_001), texts) if nested else texts
    pq.write_table(pa.table({"text": column, "label": [0] * 30_000}), name, store_schema=False, **options)


def parquet_of_differences(name):
    table = pa.table({"text": pa.chunked_array([["x" * 99_999] * 100] * 60)})
    pq.write_table(table, name, use_dictionary=False, column_encoding={"text": "DELTA_BYTE_ARRAY"})


def zip_bomb(name):
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book, book.open("sheet", "w") as sheet:
        for _ in range(501):
            sheet.write(b" " * 1_000_000)


def sparse(name):
    with Path(name).open("wb") as file:
        file.truncate(limits.MAX_BYTES + 1)


def far_cell(name):
    book = openpyxl.Workbook()
    for row in [("Meinung", "Urteil"), *reviews(5_000)]:
        book.active.append(row)
    book.active["XFD9"] = "a stray remark"
    book.save(name)


ROW = '{"text": "a \\"b\\", c", "label": 1}'
CASES = {
    "rows.csv": (lambda name: repeated(name, "text,label\n", "the soup was warm,pos\n"), "5,000,000 rows"),
    "wrapped.csv": (lambda name: repeated(name, "text,label\n", '"the\nsoup",pos\n'), "5,000,000 rows"),
    "rows.jsonl": (lambda name: repeated(name, "", ROW + "\n"), "5,000,000 rows"),
    "rows.json": (lambda name: repeated(name, "[", ROW + ",", ROW + "]"), "5,000,000 rows"),
    "fasttext.txt": (lambda name: repeated(name, "", "__label__a b\n"), "5,000,000 rows"),
    "rows.parquet": (lambda name: pq.write_table(pa.table({"text": pa.nulls(OVER)}), name), "5,000,000 rows"),
    "line.csv": (lambda name: repeated(name, "text,label\n", "a long one ", ",pos"), "line 2: a cell is over"),
    "keys.jsonl": (lambda name: Path(name).write_text("".join(f'{{"{i}": 1}}\n' for i in range(20_000))), "cells"),
    "classes.csv": (lambda name: write_csv(name, [("text", "label"), *((i, f"c{i}") for i in range(2_001))]), "2,000"),
    "bomb.parquet": (parquet_bomb, "500,000,000 bytes"),
    "lists.parquet": (lambda name: parquet_bomb(name, nested=True), "500,000,000 bytes"),
    "differences.parquet": (parquet_of_differences, "500,000,000 bytes"),
    "bomb.xlsx": (zip_bomb, "500,000,000 bytes"),
    "bytes.csv": (sparse, "500,000,000 bytes"),
    "far cell.xlsx": (far_cell, "5000 rows"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="peak memory is read from /proc")
@pytest.mark.parametrize("name", CASES)
def test_a_huge_input_is_dealt_with_in_little_time_and_memory(name):
    write, expected = CASES[name]
    write(name)
    outcome, seconds, megabytes = json.loads(finish(start(sys.executable, "-c", MEASURE, name)))
    Path(name).unlink()
    print(f"{name}: {seconds:.1f} s, {megabytes:.0f} MB")
    assert expected in outcome
    assert seconds < 5 and megabytes < 1000


def objects(count):
    return [{"text": 'a\\"\n\n[{,\\', "label": [row % 2]} for row in range(count)]


FORMS = {
    "f.csv": lambda count: "text,label\n" + '"a ""b"", c",x\n' * count,
    "f.tsv": lambda count: "text\tlabel\n" + '5" wide\tx\n' * (count - 1) + "b\tx",
    "f.jsonl": lambda count: "\n".join(map(json.dumps, objects(count))),
    "list.json": lambda count: json.dumps(objects(count)),
    "under a key.json": lambda count: json.dumps({"data": objects(count), "names": ["a", "b"]}),
    "columns.json": lambda count: json.dumps({"text": ["a,"] * count, "label": [1] * count}),
    "one by one.json": lambda count: "".join(json.dumps(row) for row in objects(count)),
}


@pytest.mark.parametrize("name", FORMS)
def test_rows_are_counted_exactly(name, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 10)
    Path(name).write_text(FORMS[name](10))
    assert len(files.read_file(name, "utf-8", ["text", "label"])) == 10
    Path(name).write_text(FORMS[name](11))
    with pytest.raises(UserError, match="over the limit of 10 rows"):
        load_corpus(DataArguments(train_file=name))
