"""Files as people save them give the rows of a clean one, or a message that names the cause."""

import json
import socket
from itertools import permutations
from pathlib import Path

import pytest
from datasets import ClassLabel, Dataset, DatasetDict
from helpers import reviews, write_csv
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from augcheck.data import files
from augcheck.data.arguments import DataArguments
from augcheck.data.load import load_corpus
from augcheck.errors import UserError

ODD = ['rated 1/10, "never again"', "null", "NA", "None", "007", "Café; naïve 很好", '"Quoted" start', "=1+1"]
ROWS = reviews(40) + [(text, "neg") for text in ODD]
HEADER = ("text", "label")


def load(file, **flags):
    return load_corpus(DataArguments(train_file=str(file), **flags))


def rows_of(corpus):
    examples = sorted(corpus.train + corpus.validation + corpus.test)
    return [(example.text, corpus.labels[example.label]) for example in examples]


def text_file(name, text):
    Path(name).write_bytes(text.encode())
    return name


def sheet(rows, *others):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    for row in book.active:
        for cell in row:
            cell.data_type = "s" if isinstance(cell.value, str) else cell.data_type
    for other in others:
        book.create_sheet().append(other)
    book.save("f.xlsx")
    return "f.xlsx"


def parquet():
    Dataset.from_list([dict(zip(HEADER, row, strict=True)) for row in ROWS]).to_parquet("f.parquet")
    return "f.parquet"


OBJECTS = [{"text": text, "label": label} for text, label in ROWS]
FORMS = {
    "semicolon": lambda: write_csv("f.csv", [HEADER, *ROWS], delimiter=";"),
    "tab in .csv": lambda: write_csv("f.csv", [HEADER, *ROWS], delimiter="\t"),
    "quoted tsv": lambda: write_csv("f.tsv", [HEADER, *ROWS], delimiter="\t"),
    "all quoted": lambda: write_csv("f.tsv", [HEADER, *ROWS], delimiter="\t", quoting=1),
    "unquoted tsv": lambda: text_file("f.tsv", "".join(f"{a}\t{b}\n" for a, b in [HEADER, *ROWS])),
    "bom and lf": lambda: text_file("f.csv", "\ufeff" + Path(write_csv("g.csv", [HEADER, *ROWS])).read_text()),
    "empty rows": lambda: write_csv("f.csv", [(), HEADER, *ROWS[:9], (), ("", ""), (" ",), *ROWS[9:], ()]),
    "empty columns": lambda: write_csv("f.csv", [(*row, "", "") for row in (HEADER, *ROWS)]),
    "title": lambda: write_csv("f.csv", [("Reviews",), ("Exported", "2 May"), (), HEADER, *ROWS]),
    "title, unknown names": lambda: write_csv("f.csv", [("Reviews", ""), ("Meinung", "Urteil"), *ROWS], delimiter=";"),
    "label column named like a class": lambda: write_csv("f.csv", [("text", "neg"), *ROWS]),
    "no header": lambda: write_csv("f.csv", ROWS),
    "no header, label first": lambda: write_csv("f.csv", [row[::-1] for row in ROWS]),
    "header case": lambda: write_csv("F.CSV", [(" Text ", "LABEL"), *ROWS]),
    "label case": lambda: write_csv(
        "f.csv", [HEADER, *((t, f" {y.upper()} " if i % 5 == 0 else y) for i, (t, y) in enumerate(ROWS))]
    ),
    "index column": lambda: write_csv("f.csv", [("", *HEADER), *((i, *row) for i, row in enumerate(ROWS))]),
    "repeated header": lambda: write_csv("f.csv", [HEADER, *ROWS[:9], HEADER, *ROWS[9:]]),
    "total": lambda: write_csv("f.csv", [HEADER, *ROWS, (), ("Grand Total:", len(ROWS)), ("Exported 2 May",)]),
    "total under an index": lambda: write_csv(
        "f.csv", [("id", *HEADER), *((i, *row) for i, row in enumerate(ROWS)), ("TOTAL", len(ROWS), len(ROWS))]
    ),
    "jsonl": lambda: text_file("f.jsonl", "\n\n".join(map(json.dumps, OBJECTS))),
    "json lines in .json": lambda: text_file("f.json", "\n".join(map(json.dumps, OBJECTS))),
    "json list": lambda: text_file("f.json", json.dumps({"data": OBJECTS}, indent=2)),
    "json columns": lambda: text_file("f.json", json.dumps({name: [o[name] for o in OBJECTS] for name in HEADER})),
    "parquet": parquet,
    "xlsx": lambda: sheet([("Reviews",), (), HEADER, *ROWS]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_clean_file_without_a_server(form, monkeypatch):
    file, clean = FORMS[form](), load(write_csv("clean.csv", [HEADER, *ROWS]))
    attempts = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *args, **kwargs: attempts.append(args))
    corpus = load(file)
    assert rows_of(corpus) == ROWS
    assert corpus.fingerprint == clean.fingerprint
    assert not attempts


@given(
    st.lists(st.text('ab ,;"\t\n|é', min_size=1, max_size=12).filter(str.strip), min_size=4, max_size=12),
    st.sampled_from(",;\t"),
)
def test_written_texts_come_back_as_typed(texts, separator):
    rows = [(f"x{text}", f"c{i % 2}") for i, text in enumerate(texts)]
    table = files.read_file(write_csv("f.csv", [HEADER, *rows], delimiter=separator), "utf-8", HEADER)
    assert list(zip(*table.columns.values(), strict=True)) == rows


@pytest.mark.parametrize("top", [[HEADER], [("Reviews",), HEADER], [("Meinung", "Urteil")]])
@pytest.mark.parametrize("separator", ",;")
def test_a_tab_in_every_text_is_no_separator(top, separator):
    rows = [(f"Title {i}\t{text}", label) for i, (text, label) in enumerate(reviews(30))]
    assert rows_of(load(write_csv("f.csv", [*top, *rows], delimiter=separator))) == rows


def test_a_text_that_lists_column_names_is_no_header():
    rows = [("Liked the plot, content, message, and cast", "pos"), *((f"text {i}", y) for i, (_, y) in enumerate(ROWS))]
    assert rows_of(load(write_csv("f.csv", rows, delimiter=";"))) == rows


def test_a_tsv_with_a_comma_on_every_line_and_a_missing_label():
    assert rows_of(load(write_csv("f.tsv", [*reviews(30), ("No label, alas",)], delimiter="\t"))) == reviews(30)


@pytest.mark.parametrize("order", list(permutations(["id", "text", "label"])), ids=",".join)
def test_stray_quotes_merge_no_rows_wherever_the_label_is(order):
    rows = [('"Opens here', "pos"), ("between", "neg"), ('closes here"', "pos"), *((f"t {i}", "neg") for i in range(9))]
    cells = [{"id": str(i), "text": text, "label": label} for i, (text, label) in enumerate(rows)]
    tsv = "".join("\t".join(line) + "\n" for line in [order, *(map(row.get, order) for row in cells)])
    assert rows_of(load(text_file("f.tsv", tsv))) == rows
    with pytest.raises(UserError, match="line 2: a quotation mark joins 3 lines"):
        load(text_file("f.csv", tsv.replace("\t", ",")))


def test_stray_quotes_around_the_only_row_of_a_class():
    rows = [('"Opens here', "pos"), ("between", "mixed"), ('closes here"', "pos"), *reviews(10)]
    assert rows_of(load(text_file("f.tsv", "".join(f"{a}\t{b}\n" for a, b in rows)))) == rows


@pytest.mark.parametrize(("step", "text"), [(1, "Title\tand more\nBody"), (-1, "Title\nBody\tand more")])
def test_a_quoted_tsv_text_whose_lines_are_as_wide_as_rows(step, text):
    rows = [(text, "pos"), *reviews(10)]
    assert rows_of(load(write_csv("f.tsv", [row[::step] for row in (HEADER, *rows)], delimiter="\t"))) == rows


def test_quoted_text_over_several_lines():
    rows = [("Line one,\nand two", "pos"), *reviews(10)]
    write_csv("f.csv", [HEADER, *rows], lineterminator="\n")
    assert rows_of(load(text_file("crlf.csv", Path("f.csv").read_text().replace("\n", "\r\n")))) == rows


def test_numeric_labels_sort_as_numbers_however_written():
    labels = ["1", "1.0", "10", "1e+01", "2", " 2 ", "-1", "NaN", "#DIV/0!"] * 5
    corpus = load(write_csv("f.csv", [HEADER, *((f"text {i}", label) for i, label in enumerate(labels))]))
    assert corpus.labels == ["-1", "1", "2", "10"] and "left out 10 rows" in corpus.notes[0]


def test_among_words_none_is_a_class():
    labels = ["none", "Spam", "spam.", "ｓｐａｍ", "Spam"] * 3
    assert load(write_csv("f.csv", [HEADER, *((f"t {i}", y) for i, y in enumerate(labels))])).labels == ["none", "Spam"]


def test_rows_sorted_by_label_give_the_same_splits():
    a, b = (
        load(write_csv("a.csv", [HEADER, *ROWS])),
        load(write_csv("b.csv", [HEADER, *sorted(ROWS, key=lambda r: r[1])])),
    )
    assert {e.text for e in a.test} == {e.text for e in b.test}


def test_incomplete_rows_are_counted_and_named():
    corpus = load(write_csv("f.csv", [HEADER, ("", "pos"), ("no label", ""), ("nor here",), *ROWS]))
    assert rows_of(corpus) == ROWS
    assert "left out 1 row with nothing in 'text': line 2." in corpus.notes[0]
    assert "left out 2 rows with nothing in 'label': lines 3, 4." in corpus.notes[1]


def test_pairs_by_name_and_by_number():
    rows = [(f"first {i}", text, label) for i, (text, label) in enumerate(ROWS)]
    named = load(write_csv("a.csv", [("Premise", "Hypothesis", "label"), *rows]))
    numbered = load(write_csv("b.csv", rows), text_column="0", text_pair_column="1", label_column="2")
    assert named.train == numbered.train
    assert all(example.first == f"first {example.source_index}" for example in named.train)


def test_other_encodings_are_named_not_guessed():
    Path("f.csv").write_bytes("text,label\ncafé au lait,a\nthé vert,b\n".encode("cp1252"))
    with pytest.raises(UserError, match="--encoding"):
        load("f.csv")
    assert rows_of(load("f.csv", encoding="cp1252"))[0] == ("café au lait", "a")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("f.csv", "", "no rows"),
        ("f.csv", "text,label\n", "no rows"),
        ("f.csv", "text,label\na b,x\nc, d,y\ne f,x\n", "line 3: more cells"),
        ("f.csv", 'text,label\na b,x\n"open,y\ne f,x\n', "line 3: a quotation mark opens"),
        ("f.csv", 'text,label\na b,x\nc d,y\n"open,y\ne f,x\nshut",y\n', "line 4: a quotation mark joins 3 lines"),
        ("f.csv", "title,note,label\na b,c d,x\ne f,g h,y\ni j,k l,x\n", "give --text_column.*'title'.*'note'"),
        ("f.csv", "text,text,label\na b,c d,x\ne f,g h,y\ni j,k l,x\n", "give --text_column"),
        ("f.csv", "just one column\nof plain text\nand more\n", "one column only"),
        ("f.jsonl", '{"text": "a", "label": 1}\n{"text": oops}\n', "line 2: not valid JSON"),
        ("f.xlsx", "text,label\n", "not an xlsx file"),
        ("f.parquet", "text,label\n", "not a Parquet file"),
        ("f.csv", "text,label\n" + "x" * 100_001 + ",a\nb,a\n", "line 2: over 100,000 characters"),
    ],
    ids=lambda value: value[:30],
)
def test_ambiguous_or_broken_files_name_the_cause(name, text, message):
    with pytest.raises(UserError, match=message):
        load(text_file(name, text))


def test_a_workbook_with_two_tables_is_refused():
    with pytest.raises(UserError, match="several sheets"):
        load(sheet([HEADER, *ROWS], HEADER))


def test_an_oversized_file_is_refused_unread():
    with Path("f.csv").open("wb") as file:
        file.truncate(files.MAX_BYTES + 1)
    with pytest.raises(UserError, match="over the limit"):
        load("f.csv")


def test_one_class_cannot_be_trained_on():
    with pytest.raises(UserError, match="one class only"):
        load(write_csv("f.csv", [HEADER, *((text, "pos") for text, _ in ROWS)])).require_trainable()


def test_a_class_with_one_row_stays_in_training():
    corpus = load(write_csv("f.csv", [HEADER, *ROWS, ("the only one", "odd")]))
    assert "the only one" in [example.text for example in corpus.train]
    assert "'odd' (1 in train)" in corpus.notes[-1]


def test_a_total_is_named_and_a_text_that_says_total_stays():
    assert (
        "skipped the total below the table: line 50." in load(write_csv("f.csv", [HEADER, *ROWS, ("Sum", 48)])).notes[0]
    )
    assert rows_of(load(write_csv("f.csv", [HEADER, *ROWS, ("Total", "POS")]))) == [*ROWS, ("Total", "pos")]


def with_test_file(rows):
    return load(write_csv("train.csv", [HEADER, ("so good", "pos"), *ROWS]), test_file=write_csv("test.csv", rows))


def test_all_splits_share_one_label_map():
    corpus = with_test_file([("LABEL", "Text"), ("NEG", "so bad"), ("pos", "so nice")])
    assert [(e.text, corpus.labels[e.label]) for e in corpus.test] == [("so bad", "neg"), ("so nice", "pos")]


def test_a_test_label_unseen_in_training_is_refused():
    with pytest.raises(UserError, match=r"line 3: no training row has the label 'meh'"):
        with_test_file([HEADER, ("so bad", "neg"), ("so so", "meh")])


@pytest.mark.parametrize(
    "rows", [[("id", "text"), (0, "a b"), (1, "c d")], [HEADER, ("a b", -1), ("c d", -1)], [HEADER, ("a b", "")]]
)
def test_an_unlabelled_test_file_gives_way_to_a_cut(rows):
    corpus = with_test_file(rows)
    assert "has no labels" in corpus.notes[0]
    assert len(corpus.test) == 10 and "a b" not in [example.text for example in corpus.test]


def test_training_rows_repeated_in_the_test_file_are_left_out():
    corpus = with_test_file([HEADER, ("So  good", "pos"), ("so bad", "neg")])
    assert "so good" not in [example.text for example in corpus.train + corpus.validation]
    assert "Left out 1 train row repeated in the test split." in corpus.notes


def test_a_saved_dataset_keeps_its_class_names_and_order():
    def split(rows):
        columns = {"sentence": [text for text, _ in rows], "label": [int(label == "neg") for _, label in rows]}
        return Dataset.from_dict(columns).cast_column("label", ClassLabel(names=["pos", "neg"]))

    DatasetDict(train=split(ROWS[:30]), dev=split(ROWS[30:38]), test=split(ROWS[38:])).save_to_disk("saved")
    corpus = load_corpus(DataArguments(dataset_name="saved"))
    assert corpus.labels == ["pos", "neg"]
    assert [(e.text, corpus.labels[e.label]) for e in corpus.validation] == ROWS[30:38]
