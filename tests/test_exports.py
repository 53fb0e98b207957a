"""What labelling tools export is read as it comes, and labels that are not one class a row are named."""

import json
from pathlib import Path

import pandas as pd
import pytest
from helpers import reviews, write_csv

from augcheck.data.arguments import DataArguments
from augcheck.data.load import from_tables, load_corpus
from augcheck.errors import UserError
from augcheck.io import tables

ROWS = reviews(12)


def load(file, **flags):
    return load_corpus(DataArguments(train_file=file, **flags))


def rows_of(corpus):
    return [(example.text, corpus.target.name(example.label)) for example in corpus.train]


def jsonl(rows, name="f.jsonl"):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return name


def with_labels(labels):
    return write_csv("f.csv", [("text", "label"), *((f"text {i}", label) for i, label in enumerate(labels))])


@pytest.mark.parametrize("name", ["label", "labels", "cats"])
@pytest.mark.parametrize("lists", [1, len(ROWS)])
def test_doccano_lists_of_one_are_labels(name, lists):
    rows = [{"text": t, name: [y] if i < lists else y, "source": "ab"[i % 2]} for i, (t, y) in enumerate(ROWS)]
    corpus = load(jsonl([*rows, {"text": "not done yet", name: [], "source": "a"}]))
    assert rows_of(corpus) == ROWS
    assert f"left out 1 row with nothing in '{name}'" in corpus.notes[0]
    assert json.loads(corpus.table.columns[name][0]) == [ROWS[0][1]]


@pytest.mark.parametrize(
    ("label", "message"), [([[0, 3, "PER"]], "holds spans"), ([], "No row of"), (None, "No row of")]
)
def test_a_column_named_as_a_label_is_never_passed_over(label, message):
    with pytest.raises(UserError, match=message):
        load(jsonl({"text": text, "label": label, "source": source} for text, source in ROWS))


def test_lists_in_csv_and_parquet_files():
    frame = pd.DataFrame({"text": [t for t, _ in ROWS], "label": [[y] for _, y in ROWS], "source": "web"})
    frame.to_csv("f.csv")
    frame.to_parquet("f.parquet")
    assert rows_of(load("f.csv")) == rows_of(load("f.parquet")) == ROWS


def annotation(*choices, question="topic", **more):
    return {"was_cancelled": False, "result": [{"from_name": question, "value": {"choices": choices}}], **more}


def task(text, *annotations):
    return {"id": 1, "data": {"text": text, "label": "old"}, "annotations": annotations, "project": 1}


def test_label_studio_tasks():
    tasks = [
        task("cancelled", annotation("pos", was_cancelled=True)),
        task("not done yet"),
        task("disputed", annotation("pos"), annotation("neg")),
        task("reviewed", annotation("pos"), annotation("neg", ground_truth=True)),
        task("agreed", annotation("neg", was_cancelled=True), annotation("pos"), annotation("pos")),
        *(task(text, annotation(label)) for text, label in ROWS),
    ]
    Path("f.json").write_text(json.dumps(tasks, indent=1))
    corpus = load("f.json")
    assert rows_of(corpus) == [("reviewed", "neg"), ("agreed", "pos"), *ROWS]
    assert corpus.train[0].source_index == 3
    assert corpus.notes == [
        "f.json: left out 1 row cancelled in Label Studio: row 1.",
        "f.json: left out 1 row whose annotators disagree: row 3.",
        "f.json: left out 1 row with nothing in 'topic': row 2.",
    ]


def test_label_studio_tasks_without_the_name_of_their_question():
    tasks = [task(text, {"result": [{"value": {"choices": [label]}}]}) for text, label in ROWS]
    assert rows_of(load(jsonl(tasks))) == ROWS


def test_label_studio_tasks_with_two_questions():
    file = jsonl(task(text, annotation("food"), annotation(label, question="mood")) for text, label in ROWS)
    with pytest.raises(UserError, match=r"several questions \(topic, mood\). Give --label_column"):
        load(file)
    assert rows_of(load(file, label_column="mood")) == ROWS


def test_label_studio_flat_export():
    rows = (
        {"text": t, "topic": y, "annotator": 1, "annotation_id": i, "lead_time": 2} for i, (t, y) in enumerate(ROWS)
    )
    assert rows_of(load(jsonl(rows))) == ROWS


@pytest.mark.parametrize("labelled", [lambda y: {"label": y}, lambda y: {"accept": [y], "_view_id": "choice"}])
def test_prodigy_rows_count_only_if_accepted(labelled):
    rows = [("wrong", "pos", "reject"), ("skipped", "neg", "ignore"), *((*row, "accept") for row in ROWS)]
    corpus = load(jsonl({"text": text, **labelled(label), "answer": answer} for text, label, answer in rows))
    assert rows_of(corpus) == ROWS
    assert corpus.notes == ["f.jsonl: left out 2 rows whose 'answer' is not 'accept': rows 1, 2."]


def test_prodigy_answers_can_be_the_labels():
    rows = [("a b", "accept"), ("c d", "reject")]
    file = jsonl({"text": text, "label": "SPAM", "answer": answer} for text, answer in [*rows, ("e f", "ignore")])
    assert rows_of(load(file, label_column="answer")) == rows


@pytest.mark.parametrize("line", ["__label__{1} {0}", "__label__{1}\t{0}", "{0} __label__{1}", "__label__{1} , {0}"])
def test_fasttext_lines(line):
    Path("f.train").write_text("\n".join([*(line.format(*row) for row in ROWS), "", "no label"]))
    corpus = load("f.train")
    assert rows_of(corpus) == ROWS and "nothing in 'label': line 14." in corpus.notes[0]


@pytest.mark.parametrize("orient", [None, "index", "split", "table", "records", "values"])
@pytest.mark.parametrize("names", [["text", "label"], ["Meinung", "Urteil"], None])
def test_every_json_layout_of_pandas(orient, names):
    pd.DataFrame(ROWS, columns=names, index=range(30, 18, -1)).to_json("f.json", orient=orient)
    assert rows_of(load("f.json")) == ROWS


def test_a_dataframe():
    frame = pd.DataFrame({"text": ["a b", None, "c d", "e f"], "label": [1, 0, None, 0], 7: [[1], {"a": 2}, pd.NA, 3]})
    table = tables.from_dataframe(frame, "frame")
    assert table.columns["7"] == ["[1]", '{"a": 2}', "", "3"]
    assert rows_of(from_tables("frame", {"train": table}, DataArguments())) == [("a b", "1"), ("e f", "0")]


@pytest.mark.parametrize(
    "labels",
    [
        ["food", "staff", "food#staff", "staff#food"],
        ["food", "price", "food#staff", "staff#food"],
        ["food", "staff", "food, staff"],
        ["food", "staff", ["food", "staff"]],
        ["food", "staff", '{"choices": ["food", "staff"]}'],
    ],
)
def test_several_labels_a_row_are_refused(labels):
    for file in with_labels(labels), jsonl({"text": f"text {i}", "label": y} for i, y in enumerate(labels)):
        with pytest.raises(UserError, match="several labels a row"):
            load(file)


def test_several_labels_on_a_fasttext_line_are_refused():
    Path("f.txt").write_text("__label__a one\n__label__a __label__b two\n")
    with pytest.raises(UserError, match=r"line 2: .* several labels a row"):
        load("f.txt")


@pytest.mark.parametrize(
    "labels",
    [
        [round(i % 36 * 0.13, 1) for i in range(60)],
        [f"{i % 5},{i % 9}" for i in range(1_000)],
        [i * 7 % 100 for i in range(60)],
    ],
)
def test_scores_are_refused(labels):
    with pytest.raises(UserError, match="looks like a score, not a class"):
        load(with_labels(labels))


@pytest.mark.parametrize(
    "labels",
    [
        ["007", "7", "07"],
        ["3.1", "3.10"],
        ["+1", "1", "1e5", "100000", "1,000"],
        [f"3.{i}" for i in range(30)],
        [str(i + 0.5) for i in range(10)],
        [str(i) for i in range(77)],
        ["C#", "C", "FOOD#PRICE", "FOOD#TASTE", "[OTHER]", "Arts, crafts"],
    ],
)
def test_codes_stay_as_typed(labels):
    corpus = load(with_labels(labels * 3))
    assert [str(corpus.target.stored(example.label)) for example in corpus.train] == labels * 3
