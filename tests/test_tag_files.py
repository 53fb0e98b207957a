"""Several labels a row, and rows that are out of scope: reading them, splitting them and augmenting them."""

import json
import random
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from datasets import ClassLabel, Dataset, DatasetDict, Features, List, Value, load_from_disk
from helpers import labelled_file, topics, write_csv

from augcheck.arms import sources
from augcheck.arms.export import rows_with_copies
from augcheck.arms.llm.generate import _Prompter
from augcheck.arms.sets import AugmentedSet
from augcheck.data import outside
from augcheck.data.arguments import DataArguments
from augcheck.data.example import Example
from augcheck.data.load import load_corpus
from augcheck.data.splits import Splitter, subset
from augcheck.data.target import Tags
from augcheck.errors import UserError
from augcheck.io.writing import write_table
from augcheck.runs import selection
from augcheck.strength.diagnosis import diagnose

NAMES = ["bill", "late", "rude"]
SETS = [["bill"], ["late", "rude"], [], ["rude"], ["bill", "late", "rude"]]


def tagged(count, seed=0):
    return [
        (" ".join([text, *SETS[row % 5]]), SETS[row % 5]) for row, (text, _) in enumerate(topics(count, seed, ["one"]))
    ]


ROWS = tagged(30)


def load(file, **flags):
    return load_corpus(DataArguments(train_file=file, **flags))


def rows_of(corpus, split="train"):
    return [(row.text, corpus.target.value(row.label)) for row in getattr(corpus, split)]


def jsonl(name, rows):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return name


def with_labels(labels):
    return labelled_file("f.csv", [(f"text {i}", label) for i, label in enumerate(labels)])


def in_cells(spell, header=("text", "label")):
    return lambda name, rows: write_csv(f"{name}.csv", [header, *((text, spell(own)) for text, own in rows)])


def in_columns(no, yes):
    def write(name, rows):
        body = [(text, *(yes if tag in own else no for tag in NAMES)) for text, own in rows]
        return write_csv(f"{name}.csv", [("text", *NAMES), *body])

    return write


def in_objects(make):
    return lambda name, rows: jsonl(f"{name}.jsonl", [{"text": text, **make(text, own)} for text, own in rows])


def label_studio(name, rows):
    def annotation(own):
        return {"result": [{"from_name": "topic", "value": {"choices": own}}] if own else []}

    tasks = [{"data": {"text": text}, "annotations": [annotation(own), annotation(own[::-1])]} for text, own in rows]
    return jsonl(f"{name}.jsonl", [*tasks, {"data": {"text": "not done yet"}, "annotations": []}])


def label_studio_csv(name, rows):
    cells = [json.dumps({"choices": own}) if len(own) > 1 else "".join(own) for _, own in rows]
    body = [(i, f"{who}{i}", text, cells[i]) for who in "ab" for i, (text, _) in enumerate(rows)]
    return write_csv(f"{name}.csv", [("id", "annotation_id", "text", "topic"), *body, (99, "", "not done yet", "")])


def class_labels(name, rows):
    features = Features({"text": Value("string"), "labels": List(ClassLabel(names=NAMES))})
    columns = {"text": [text for text, _ in rows], "labels": [list(map(NAMES.index, own)) for _, own in rows]}
    Dataset.from_dict(columns, features).to_parquet(f"{name}.parquet")
    return f"{name}.parquet"


def exploded(name, rows):
    pd.DataFrame(rows, columns=["text", "label"]).explode("label").to_csv(f"{name}.csv", index=False)
    return f"{name}.csv"


def fasttext(name, rows):
    Path(f"{name}.txt").write_text("".join("".join(f"__label__{t} " for t in own) + f"{text}\n" for text, own in rows))
    return f"{name}.txt"


def doccano_csv(name, rows):
    body = [(text, "#".join(own[::-1] if row % 2 else own), "") for row, (text, own) in enumerate(rows)]
    return write_csv(f"{name}.csv", [("text", "label", "Comments"), *body])


LAYOUTS = {
    "lists": (in_objects(lambda text, own: {"labels": own}), {}),
    "lists under any name": (in_objects(lambda text, own: {"Themen": own}), {}),
    "Python's text": (in_cells(str), {}),
    "NumPy's text": (in_cells(lambda own: str(np.array(own))), {}),
    "NumPy's strings": (in_cells(lambda own: str(list(np.array(own)))), {}),
    "tuples": (in_cells(lambda own: str(tuple(own)) if own else "[]"), {}),
    "a separator": (in_cells(" | ".join, ("text", "Themen")), {"label_separator": "|"}),
    "commas": (in_cells(",".join), {"label_separator": ","}),
    "0 and 1": (in_columns(0, 1), {"label_column": NAMES}),
    "marks": (in_columns("", "X"), {"label_column": NAMES}),
    "booleans": (in_objects(lambda text, own: {tag: tag in own for tag in NAMES}), {"label_column": NAMES}),
    "a row for each tag": (exploded, {}),
    "ClassLabel": (class_labels, {}),
    "fastText": (fasttext, {}),
    "doccano": (doccano_csv, {}),
    "spaCy": (in_objects(lambda text, own: {"cats": {tag: float(tag in own) for tag in NAMES}}), {}),
    "Prodigy": (in_objects(lambda text, own: {"accept": own, "answer": "accept"}), {}),
    "Argilla": (in_objects(lambda text, own: {"_server_id": text, "topic.responses": [own]}), {}),
    "Label Studio": (label_studio, {}),
    "Label Studio's CSV": (label_studio_csv, {"label_column": "topic"}),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_is_read_and_written_again(layout):
    write, flags = LAYOUTS[layout]
    for held_out in tagged(10, seed=1), [row for row in tagged(20, seed=1) if len(row[1]) < 2]:
        corpus = load(write("train", ROWS), test_file=write("test", held_out), **flags)
        assert rows_of(corpus) == ROWS and rows_of(corpus, "test") == held_out
    assert corpus.describe()[2] == "Tags: rude (18), bill (12), late (12)"
    assert corpus.describe()[3].endswith("Rows with no tag: 6. With several: 12.")

    copies = [row._replace(text=row.text[::-1]) for row in corpus.train]
    new_rows = [Example(-1, "a new row", (0, 2)), Example(-1, "another", (1,))]
    write_table(rows_with_copies(corpus, {"reverse": copies}), Path("rows.jsonl"))
    assert rows_of(load("rows.jsonl", **flags)) == ROWS
    assert outside.read_rows("rows.jsonl", corpus, DataArguments(**flags)) == copies
    if layout != "Prodigy":  # a new row has no answer
        write_table(rows_with_copies(corpus, {"new": new_rows}), Path("rows.csv"))
        assert outside.read_rows("rows.csv", corpus, DataArguments(**flags)) == new_rows


@pytest.mark.parametrize(
    ("layout", "second_row"),
    [
        ("lists", {"labels": ["late", "rude"]}),
        ("a separator", {"Themen": "late|rude"}),
        ("marks", {"bill": 0, "late": 1, "rude": 1}),
        ("booleans", {"bill": False, "late": True, "rude": True}),
        ("a row for each tag", {"label": ["late", "rude"]}),
        ("ClassLabel", {"labels": [1, 2]}),
    ],
)
def test_a_set_has_the_layout_of_its_source(call, layout, second_row):
    write, flags = LAYOUTS[layout]
    words = [word for name, value in flags.items() for word in (f"--{name}", *np.atleast_1d(value))]
    for _ in range(2):  # the second command takes up the first one's set
        call("run_augment", "--train_file", write("f", ROWS), *words, "--method", "word_deletion", "--output_dir", "a")
    made = load_from_disk("a/word_deletion")
    assert repr(made.remove_columns(["text", "source_index", "original_text"])[1]) == repr(second_row)
    assert AugmentedSet(Path("a/word_deletion")).class_names == [own for _, own in ROWS]
    assert rows_of(load_corpus(DataArguments(dataset_name="a/word_deletion", **flags))) == ROWS


def test_the_rows_of_one_text_share_their_source_index_in_an_export():
    assert rows_with_copies(load(exploded("f", ROWS)), {})["source_index"][:8] == [0, 1, 1, 3, 4, 5, 5, 5]


def test_an_empty_cell_is_unlabelled_where_the_file_can_say_no_tag():
    corpus = load(with_labels(['["a", "b"]', "[]", ""]))
    assert [row.label for row in corpus.train] == [(0, 1), ()] and "nothing in 'label': line 4" in corpus.notes[0]
    rows = [("text", "a", "b"), ("one", 1, ""), ("two", 0, 1), ("three", "", 1)]
    corpus = load(write_csv("f.csv", rows), label_column=["a", "b"])
    assert [row.label for row in corpus.train] == [(0,), (1,)] and "a tag's column: line 4" in corpus.notes[0]


def test_annotators_who_tick_nothing_disagree_with_those_who_tick_a_tag():
    answers = [[["a", "b"], ["b", "a"]], [["a"], []], [[], []], None]
    corpus = load(jsonl("f.jsonl", [{"text": f"text {i}", "q.responses": own} for i, own in enumerate(answers)]))
    assert rows_of(corpus) == [("text 0", ["a", "b"]), ("text 2", [])]


def test_files_with_one_label_a_row_stay_so():
    rows = topics(200)
    plain = load(labelled_file("f.csv", rows))
    lists = load(jsonl("f.jsonl", [*({"text": t, "label": [y]} for t, y in rows), {"text": "to do", "label": []}]))
    assert plain.fingerprint == lists.fingerprint == "b7e6635216c7acf9"
    noisy = load(labelled_file("f.csv", [*rows, *((text, "urgent") for text, _ in rows[:10])]))
    assert len(noisy.train) == 210 and not noisy.target.is_multi_label


def test_repeated_texts_that_could_be_votes_are_refused_until_a_flag_says_tags():
    rows = topics(200)
    second = [(text.upper(), "urgent" if row < 40 else label) for row, (text, label) in enumerate(rows)]
    with pytest.raises(UserError, match=r"40 of 200 texts stand in several rows .* lines 2, 202.*--label_separator"):
        load(labelled_file("f.csv", [*rows, *second]))
    assert Counter(len(row.label) for row in load("f.csv", label_separator="|").train) == {1: 160, 2: 40}
    two = topics(200, classes=["pos", "neg"])
    with pytest.raises(UserError, match="20 of 200 texts stand in several rows"):
        load(labelled_file("f.csv", [*two, *((text, "neg") for text, _ in two[:40:2])]))
    with pytest.raises(UserError, match="24 of 30 texts stand in several rows"):
        load(in_cells(str)("f", [*ROWS, *((text, ["bill"]) for text, _ in ROWS)]))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["food", "staff", "food#staff"], "line 4: .* give --label_separator '#'"),
        (["food", "price", "food|staff", "staff|food"], r"give --label_separator '\|'"),
        (["food", "staff", "food, staff"], "give --label_separator ','"),
        (["[1 0 0 1]", "[0 1 0 0]"], "vectors of 0 and 1"),
        (["[1. 0.]", "[0. 1.]"], "vectors of 0 and 1"),
        (["[ True False]", "[False  True]"], "vectors of 0 and 1"),
        (["['pos', 'pos', 'neg']", "['neg', 'neg']"], "name a label twice"),
    ],
)
def test_what_may_not_be_tags_is_refused(labels, message):
    with pytest.raises(UserError, match=message):
        load(with_labels(labels))


@pytest.mark.parametrize("layout", ["lists", "a separator", "0 and 1", "ClassLabel"])
def test_a_file_without_tags_and_a_tag_that_only_the_test_file_has(layout):
    write, flags = LAYOUTS[layout]
    with pytest.raises(UserError, match=r"No row of f.* has (a tag in|both a text and a label)"):
        load(write("f", [(text, []) for text, _ in ROWS]), **{"label_column": "1"} | flags)
    without = [(text, [tag for tag in own if tag != "bill"]) for text, own in ROWS]
    with pytest.raises(UserError, match=r"test.* no training row has the tag 'bill'.* tags are: late, rude\.$"):
        load(write("f", without), test_file=write("test", tagged(10, seed=1)), **flags)


def test_columns_of_tags_hold_0_and_1_and_every_file_has_them():
    with pytest.raises(UserError, match="'bill' holds '2'"):
        load(in_columns(0, 2)("f", ROWS), label_column=NAMES)
    test = write_csv("test.csv", [("text", "bill", "late"), ("one", 1, 0)])
    with pytest.raises(UserError, match="lacks the column of the tag 'rude'"):
        load(in_columns(0, 1)("f", ROWS), test_file=test, label_column=NAMES)
    with pytest.raises(UserError, match="several labels a row, where each training row has one"):
        load(with_labels(NAMES), test_file=in_cells(str)("test", ROWS))


def long_tailed(seed):
    rng = random.Random(seed)
    rows = [(text, [f"t{k}" for k in range(30) if rng.random() < 0.4 / (k + 1)]) for text, _ in topics(300, seed)]
    return load(in_cells(str)("f", [*rows, *((f"{text} too", own) for text, own in rows[:10]), ("alone", ["once"])]))


@pytest.mark.parametrize("seed", range(5))
def test_splits_spread_every_tag_and_keep_near_copies_together(seed):
    corpus = long_tailed(seed)
    splitter = Splitter(corpus)

    def sizes(rows):
        return corpus.target.indicators([row.label for row in rows]).sum(0)

    folds, whole = splitter.splits(5, seed), sizes(corpus.train)
    assert sorted(row for fold in folds for row in fold.test) == corpus.train
    spread = np.ptp([sizes(fold.test) for fold in folds], axis=0)
    assert spread.mean() < 1.3 and all(abs(len(fold.test) - 311 / 5) < 6 for fold in folds)
    (cut,) = splitter.splits(None, seed, stops_early=True)
    assert abs(len(cut.test) - 62) < 6 and abs(len(cut.validation) - 31) < 6
    assert np.abs(sizes(cut.test) - whole / 5).max() <= 2
    for split in *folds, cut:
        trained = {row.text.removesuffix(" too") for row in split.train}
        assert trained.isdisjoint(row.text.removesuffix(" too") for row in split.test + split.validation)
    assert sizes(splitter.for_final_model(stops_early=True).train).all()
    tenth, half = (subset(corpus.train, corpus.target, fraction, seed) for fraction in (0.1, 0.5))
    assert set(tenth) < set(half) and sizes(tenth).all() and abs(len(half) - 311 / 2) < 8


def test_the_arms_that_choose_rows_go_by_each_tag():
    target = Tags(["a", "b"])
    judge = selection.Judge(target, lambda rows: np.array([json.loads(row.text) for row in rows], float))
    originals = [Example(row, "[3, 3]", label) for row, label in enumerate([(0,), (0,), (0, 1), ()])]
    copies = [Example(2, text, (0, 1)) for text in ("[3, 3]", "[3, -3]", "[4, 4]", "[-3, -3]")]
    assert [row.text for row in selection.filtered(copies, originals, judge)] == ["[3, 3]", "[4, 4]"]
    assert selection.filtered(originals, originals, judge) == originals  # though the judge gets three of them wrong
    labelled = {row.text: row.label for row in selection.pseudo_labelled(copies, originals, judge)}
    assert labelled == {"[3, -3]": (0,), "[4, 4]": (0, 1), "[-3, -3]": ()}
    assert [row.label for row in selection.balanced(originals * 3, originals, target, 0)] == [(0, 1), (0, 1)]
    named = sources._named([["a"], ["b"]], target, originals)
    assert {(row.text, row.label) for row in named} == {("a", (0,)), ("b", (1,))}


def test_a_prompt_names_the_tags_of_the_rows_that_it_shows():
    corpus = load(in_cells(str)("f", ROWS))
    request = _Prompter(corpus, None)._request
    assert 'Write one new text that has the tags "late", "rude", and no other.' in request(corpus.train[1:2], None)
    assert "Our tags are: bill, late, rude." in request(corpus.train[2:3], corpus.train[0])


def test_a_function_gets_the_tags_and_a_copy_that_loses_one_is_noticed(call):
    Path("own.py").write_text("def drop(text, label):\n    return ' '.join(w for w in text.split() if w not in label)")
    file = in_cells(str)("f", tagged(100))
    call("run_augment", "--train_file", file, "--method", "own:drop", "copy", "--output_dir", "aug")
    changes = {made.method: diagnose(made)["label_changes"] for made in map(AugmentedSet, Path("aug").glob("[!.]*"))}
    assert changes["copy"] == 0 and changes["own:drop"] > 0.5


OTHER = [("what is the time", "other"), ("sing a song", "Other "), ("who are you", "other")]


def test_rows_that_are_out_of_scope_are_no_class():
    rows, held_out = topics(30), topics(6, seed=1)
    files = {
        "validation_file": labelled_file("dev.csv", [OTHER[1], *held_out[:3]]),
        "test_file": labelled_file("test.csv", [*held_out[3:], OTHER[2]]),
    }
    corpus = load(labelled_file("f.csv", [*rows, OTHER[0]]), out_of_scope_label="OTHER", **files)
    assert rows_of(corpus) == rows and rows_of(corpus, "validation") + rows_of(corpus, "test") == held_out
    value, seen, tested = corpus.out_of_scope
    assert value == "other" and [row.text for row in seen + tested] == [text for text, _ in OTHER]
    assert "Out of scope ('other'): 2 rows to learn from, 1 to test on" in corpus.describe()
    fewer = load(labelled_file("f.csv", rows), out_of_scope_label="other", **files)
    assert fewer.train_fingerprint == corpus.train_fingerprint and fewer.fingerprint != corpus.fingerprint
    more = labelled_file("more.csv", [OTHER[0], ("new", "food")])
    assert [row.text for row in outside.read_rows(more, corpus, DataArguments())] == ["new"]
    with pytest.raises(UserError, match=r"'othre' is the label of no row. The nearest labels are: '[Oo]ther ?'"):
        load("f.csv", out_of_scope_label="othre", **files)


@pytest.mark.parametrize(("label", "value"), [("-1", -1), ("none", "none")])
def test_a_test_file_may_hold_nothing_else(label, value):
    test = labelled_file("test.csv", [("who are you", label)])
    corpus = load(with_labels([0, 1, 2, label]), test_file=test, out_of_scope_label=label)
    assert corpus.target.values == [0, 1, 2] and corpus.test == [] and corpus.out_of_scope.value == value
    assert len(corpus.out_of_scope.train) == len(corpus.out_of_scope.test) == 1


def test_out_of_scope_in_a_class_label_and_among_tags():
    features = Features({"text": Value("string"), "label": ClassLabel(names=["a", "oos", "b"])})
    DatasetDict(train=Dataset.from_dict({"text": list("xyz"), "label": [0, 1, 2]}, features)).save_to_disk("saved")
    corpus = load_corpus(DataArguments(dataset_name="saved", out_of_scope_label="oos"))
    assert corpus.target.names == ["a", "b"] and rows_of(corpus) == [("x", "a"), ("z", "b")]
    corpus = load(with_labels(["a|b", "oos", ""]), label_separator="|", out_of_scope_label="oos")
    assert rows_of(corpus) == [("text 0", ["a", "b"]), ("text 2", [])] and len(corpus.out_of_scope.train) == 1
    with pytest.raises(UserError, match="line 2: 'a' stands beside another tag"):
        load("f.csv", label_separator="|", out_of_scope_label="a")
