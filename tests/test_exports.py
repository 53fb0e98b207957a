"""What labelling tools export is read as it comes, and labels that are no classes are named."""

import json
from pathlib import Path

import pandas as pd
import pytest
from datasets import Dataset
from helpers import reviews, topics, write_csv

from augcheck.arms.export import rows_with_copies
from augcheck.data import outside
from augcheck.data.arguments import DataArguments
from augcheck.data.load import from_tables, load_corpus
from augcheck.errors import UserError
from augcheck.io import tables
from augcheck.io.writing import SUFFIXES, write_table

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
    assert corpus.table.columns[name][0] == [ROWS[0][1]]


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
    assert table.columns["7"] == [[1], {"a": 2}, None, 3]
    assert rows_of(from_tables("frame", {"train": table}, DataArguments())) == [("a b", "1"), ("e f", "0")]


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
        ["C#", "C", "FOOD#PRICE", "FOOD#TASTE", "[OTHER]", "Arts, crafts", "[0, 5)", "(none)"],
    ],
)
def test_codes_stay_as_typed(labels):
    corpus = load(with_labels(labels * 3))
    assert [str(corpus.target.stored(example.label)) for example in corpus.train] == labels * 3


@pytest.mark.parametrize("write", ["to_json", "to_csv", "to_parquet"])
@pytest.mark.parametrize("flags", [{}, {"label_column": "mood"}, {"label_column": "mood.responses"}])
def test_argilla_labels_are_the_submitted_responses(write, flags):
    answers = [
        ("discarded", {"pos": "discarded"}.items()),
        ("disputed", {"pos": "submitted", "neg": "submitted"}.items()),
        ("pending", []),
        ("agreed", [("pos", "submitted"), ("pos", "submitted"), ("neg", "draft")]),
        *((text, [(label, "submitted")]) for text, label in ROWS),
    ]
    records = [
        {
            "status": "completed" if given else "pending",
            "_server_id": str(number),
            "text": text,
            "mood.responses": [label for label, _ in given] or None,
            "mood.responses.status": [status for _, status in given] or None,
            "mood.suggestion": "pos",
        }
        for number, (text, given) in enumerate(answers)
    ]
    file = f"f.{write.removeprefix('to_')}"
    getattr(Dataset.from_list(records), write)(file)
    corpus = load(file, **flags)
    assert rows_of(corpus) == [("agreed", "pos"), *ROWS]
    assert "1 row whose annotators disagree" in corpus.notes[0] and "2 rows with nothing in 'mood'" in corpus.notes[1]


def test_argillas_status_is_no_label():
    with pytest.raises(UserError, match="give --label_column"):
        load(jsonl({"text": text, "status": label, "_server_id": text} for text, label in ROWS))


@pytest.mark.parametrize("cell", [str, lambda stars: json.dumps([{"rating": stars}])])
def test_label_studio_csv_has_each_task_once_and_no_disputes(cell):
    given = [(number, text, 5 if label == "pos" else 1) for number, (text, label) in enumerate(ROWS)]
    second = [(number, text, 3 if number < 2 else stars) for number, text, stars in given]
    rows = [
        (f"a{i}", i // len(ROWS), number, text, cell(stars)) for i, (number, text, stars) in enumerate(given + second)
    ]
    corpus = load(write_csv("f.csv", [("annotation_id", "annotator", "id", "text", "stars"), *rows]))
    assert rows_of(corpus) == [(text, str(stars)) for _, text, stars in given[2:]]
    assert "4 rows whose annotators disagree" in corpus.notes[0]


@pytest.mark.parametrize("rows", [ROWS, [*topics(9), ('A, "b"\nand c', "food")]])
def test_doccano_quotes_some_fasttext_lines(rows):
    assert rows_of(load(write_csv("all.txt", ([f"__label__{label} {text}"] for text, label in rows)))) == rows


def test_rasa_examples_lose_their_entity_marks():
    Path("nlu.yml").write_text(
        """version: "3.1"
nlu:
- intent: book
  examples: |
    - fly to [New York](city), please
    - from [Rome]{"entity": "city", "role": "from"} [today][{"entity": "day"}, {"entity": "time"}]
- synonym: NYC
  examples: |
    - New York
- intent: no
  examples:
  - text: |
      not [now](time) [sic]
    metadata: {mood: bad}
"""
    )
    expected = [("fly to New York, please", "book"), ("from Rome today", "book"), ("not now [sic]", "no")]
    assert rows_of(load("nlu.yml")) == expected


def exported(header=("text", "label")):
    """A corpus, copies that look nothing like their sources, and both as a shuffled export."""
    corpus = load(write_csv("source.csv", [header, *topics(30)]))
    copies = [row._replace(text=row.text[::-1] + extra) for row in corpus.train for extra in "12"]
    frame = pd.DataFrame(rows_with_copies(corpus, {"reverse": copies}))
    return corpus, copies, frame.sample(frac=1, random_state=0)


def sources_of_copies(file, corpus):
    texts = {row.source_index: row.text for row in corpus.train}
    return {row.text: texts.get(row.source_index) for row in outside.read_rows(file, corpus, DataArguments())}


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("header", [("text", "label"), ("Meinung", "Urteil")])
def test_of_our_own_export_only_the_originals_are_the_corpus(suffix, header):
    source, copies, frame = exported(header)
    write_table(frame.to_dict("list"), Path(f"rows{suffix}"))
    corpus = load(f"rows{suffix}")
    assert sorted(rows_of(corpus)) == sorted(topics(30))
    assert f"--method file:rows{suffix}" in corpus.notes[-2] and "left out 60 rows made by" in corpus.notes[-1]
    expected = {copy.text: source.train[copy.source_index].text for copy in copies}
    assert sources_of_copies(f"rows{suffix}", corpus) == sources_of_copies(f"rows{suffix}", source) == expected
    assert rows_with_copies(corpus, {})["augmented_by"] == [""] * 30


def test_a_pushed_set_stands_for_its_originals():
    source, copies, _ = exported()
    originals = [source.train[copy.source_index].text for copy in copies]
    rows = [(c.text, source.target.name(c.label), c.source_index, o) for c, o in zip(copies, originals, strict=True)]
    corpus = load(write_csv("set.csv", [("text", "label", "source_index", "original_text"), *rows]))
    assert rows_of(corpus) == topics(30)
    assert sources_of_copies("set.csv", corpus) == {text: original for text, _, _, original in rows}


def test_an_export_as_a_test_file_scores_no_copy_and_lends_none_to_training():
    exported()[2].to_csv("rows.csv", index=False)
    corpus = load(write_csv("f.csv", [("text", "label"), *topics(30, seed=1)]), test_file="rows.csv")
    assert sorted(row.text for row in corpus.test) == sorted(text for text, _ in topics(30))
    assert set(sources_of_copies("rows.csv", load("f.csv")).values()) == {None}
    with pytest.raises(UserError, match="no labelled row that f does not have"):
        sources_of_copies("rows.csv", corpus)


def test_an_export_that_lost_a_column_still_does_not_leak():
    frame = exported()[2]
    frame.drop(columns="source_index").to_csv("f.csv", index=False)
    assert sorted(rows_of(load("f.csv"))) == sorted(topics(30))
    frame.drop(columns="augmented_by").to_csv("f.csv", index=False)
    assert [row.group for row in load("f.csv").train] == list(map(str, frame["source_index"]))
