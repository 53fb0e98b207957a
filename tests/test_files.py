"""Files as people save them give the rows of a clean one, or a message that names the cause."""

import json
import socket
from itertools import permutations
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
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
    return [(example.text, corpus.target.name(example.label)) for example in corpus.train]


def text_file(name, text):
    Path(name).write_bytes(text.encode())
    return name


def sheet(*sheets):
    book = Workbook()
    for rows in sheets:
        page = book.create_sheet()
        for row in rows:
            page.append(row)
        for row in page:
            for cell in row:
                cell.data_type = "s" if isinstance(cell.value, str) else cell.data_type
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
    "title with a column's name": lambda: sheet([("Category", "Restaurants"), HEADER, *ROWS]),
    "quoted title": lambda: write_csv("f.csv", [("Reviews",), HEADER, *ROWS], quoting=1, lineterminator="\n"),
    "spaces after commas": lambda: text_file(
        "f.csv", "label, text\n" + "".join(f'{y}, "{t.replace('"', '""')}"\n' for t, y in ROWS)
    ),
    "old line ends": lambda: write_csv("f.csv", [HEADER, *ROWS], lineterminator="\r"),
    "bars": lambda: write_csv("f.txt", [HEADER, *ROWS], delimiter="|"),
    "title, unknown names": lambda: write_csv("f.csv", [("Reviews", ""), ("Meinung", "Urteil"), *ROWS], delimiter=";"),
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
    # With commas this is valid CSV, so it is read as such, and the doubt is named.
    assert "line 2: read as one quoted text" in load(text_file("f.csv", tsv.replace("\t", ","))).notes[0]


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
    assert corpus.target.names == ["-1", "1", "2", "10"] and "left out 10 rows" in corpus.notes[0]


def test_among_words_none_is_a_class():
    labels = ["none", "Spam", "spam.", "ｓｐａｍ", "Spam"] * 3
    assert load(write_csv("f.csv", [HEADER, *((f"t {i}", y) for i, y in enumerate(labels))])).target.names == [
        "none",
        "Spam",
    ]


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
        ("f.csv", "title,note,label\na b,c d,x\ne f,g h,y\ni j,k l,x\n", "give --text_column.*'title'.*'note'"),
        ("f.csv", "text,text,label\na b,c d,x\ne f,g h,y\ni j,k l,x\n", "give --text_column"),
        ("f.csv", "text,topic,note\na b,x,\nc d,y,odd\ne f,z,\n", "give --label_column"),
        ("f.csv", "0,text,x\n1,c d,y\n2,e f,y\n", "line 1: cannot tell .* --header"),
        ("f.csv", "just one column\nof plain text\nand more\n", "one column only"),
        ("f.jsonl", '{"text": "a", "label": 1}\n{"text": oops}\n', "line 2: not valid JSON"),
        ("f.jsonl", '{"text": ["a", "b"], "label": 1}\n{"text": "c", "label": 0}', "row 1: 'text' holds a list"),
        ("f.json", "[" * 100_000, "line 1: cannot read this JSON"),
        ("f.json", '{"train": [{"text": "a"}], "test": [{"text": "b"}]}', "several lists of rows .train, test"),
        ("f.json", '{"text": ["a", "b"], "label": [1]}', "columns of different lengths"),
        ("f.csv", "text,label\na b,x\nc\0d,y\n", "line 3: a NUL byte"),
        ("f.csv", "text,label\na b,x\n".encode("utf-16-le").decode(), "--encoding"),
        ("f.csv", "text:label\na b:x\nc d:y\n", "--delimiter"),
        ("f.csv", "```csv\ntext,label\na b,x\n```", "code fence"),
        ("f.csv", "Exported,2 May\nMeinung,Urteil\na b,x\nc d,x\n", "line 2: cannot tell .* remove any title"),
        ("f.csv", "Survey,2024\nMeinung,Urteil\na b,x\nc d,z\ne f,x\ng h,z", "line 2: cannot tell .* remove any title"),
        ("f.csv", "a b,x\nc d,y\n" * 9, "line 2: cannot tell"),
        ("f.csv", "By,Ann\nMeinung,Urteil\na b,x\nc d,z\ne f,x\ng h,z", "line 2: cannot tell .* remove any title"),
        ("f.csv", "label,text,note\nneg,a b,\npos,c d,,\nneg,e f,seen\n", "line 3: more cells"),
        ("f.jsonl", '{"text": "a", "Text": "b", "label": 1}', "row 1: two keys differ only in letter case"),
        ("f.yml", "version: 3\nstories: []", "not Rasa's training data"),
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
        load(sheet([HEADER, *ROWS], [HEADER, *ROWS]))


def test_a_sheet_of_remarks_is_passed_over_and_named():
    corpus = load(sheet([("Read me",), ("Labelled in May",)], [HEADER, *ROWS]))
    assert rows_of(corpus) == ROWS and corpus.notes == ["f.xlsx: read the sheet 'Sheet2', and not 'Sheet1'."]
    assert rows_of(load(sheet([HEADER, *ROWS], [("label", "meaning"), ("pos", "liked it")]))) == ROWS


def test_one_class_cannot_be_trained_on():
    with pytest.raises(UserError, match="one class only"):
        load(write_csv("f.csv", [HEADER, *((text, "pos") for text, _ in ROWS)])).require_trainable()


def test_a_total_is_named_and_a_text_that_says_total_stays():
    assert (
        "skipped the total below the table: line 50." in load(write_csv("f.csv", [HEADER, *ROWS, ("Sum", 48)])).notes[0]
    )
    assert rows_of(load(write_csv("f.csv", [HEADER, *ROWS, ("Total", "POS")]))) == [*ROWS, ("Total", "pos")]


def with_test_file(rows):
    return load(write_csv("train.csv", [HEADER, ("so good", "pos"), *ROWS]), test_file=write_csv("test.csv", rows))


def test_all_splits_share_one_label_map():
    corpus = with_test_file([("LABEL", "Text"), ("NEG", "so bad"), ("pos", "so nice")])
    assert [(e.text, corpus.target.name(e.label)) for e in corpus.test] == [("so bad", "neg"), ("so nice", "pos")]


def test_a_test_label_unseen_in_training_is_refused():
    with pytest.raises(UserError, match=r"line 3: no training row has the label 'meh'"):
        with_test_file([HEADER, ("so bad", "neg"), ("so so", "meh")])


@pytest.mark.parametrize(
    "rows", [[("id", "text"), (0, "a b"), (1, "c d")], [HEADER, ("a b", -1), ("c d", -1)], [HEADER, ("a b", "")]]
)
def test_an_unlabelled_test_file_is_not_used(rows):
    corpus = with_test_file(rows)
    assert "has no labels" in corpus.notes[0]
    assert corpus.test == [] and len(corpus.train) == len(ROWS) + 1


def test_the_corpus_names_the_files_that_it_read():
    assert with_test_file([HEADER, ("so bad", "neg")]).inputs == [Path("train.csv"), Path("test.csv")]


def test_an_ordinary_file_keeps_the_fingerprints_that_its_stored_runs_have():
    corpus = with_test_file([HEADER, ("so bad", "neg")])
    assert (corpus.train_fingerprint, corpus.fingerprint) == ("e082a1cc1d7cf10b", "53aeeb34e1a87c84")


def test_a_saved_dataset_keeps_its_class_names_and_order():
    def split(rows):
        columns = {"sentence": [text for text, _ in rows], "label": [int(label == "neg") for _, label in rows]}
        return Dataset.from_dict(columns).cast_column("label", ClassLabel(names=["pos", "neg"]))

    DatasetDict(train=split(ROWS[:30]), dev=split(ROWS[30:38]), test=split(ROWS[38:])).save_to_disk("saved")
    corpus = load_corpus(DataArguments(dataset_name="saved"))
    assert corpus.target.names == ["pos", "neg"] and Path("saved/train/state.json") in corpus.inputs
    assert [(e.text, corpus.target.name(e.label)) for e in corpus.validation] == ROWS[30:38]


def test_a_data_row_is_not_taken_for_the_header():
    rows = [("t x 1", "note", "n"), ("t x 2", "comment", "y"), ("t x 3", "note", "y"), ("t x 4", "comment", "n")]
    for body in rows, rows[1:], rows[:2]:
        corpus = load(write_csv("f.csv", [("text", "kind", "spam"), *body]), label_column="2")
        assert rows_of(corpus) == [(text, spam) for text, _, spam in body]


@pytest.mark.parametrize("top", [[("ok", "pos")], [("fine", "pos"), ("review", "neg")]])
def test_a_file_without_a_header_loses_no_row(top):
    assert rows_of(load(write_csv("f.csv", [*top, *ROWS]))) == [*top, *ROWS]


@pytest.mark.parametrize("second", [("review", "y"), ("text", "y")])
def test_rows_above_what_may_be_a_header_are_not_dropped_as_a_title(second):
    rows = [("so so", "neg"), second, *ROWS]
    with pytest.raises(UserError, match=r"line 2: cannot tell .* --header no"):
        load(write_csv("f.csv", rows))
    assert rows_of(load("f.csv", header="no")) == rows


@pytest.mark.parametrize(
    "first",
    [
        ("comment", "pos"),
        ("text", "neg"),
        ("not what I came for", "rare"),
        ("Loved it!", "rare"),
        ("Free text that was given", "Coded by me"),
    ],
)
def test_the_header_flag_settles_a_first_row_that_could_be_either(first):
    file = write_csv("f.csv", [first, *ROWS])
    with pytest.raises(UserError, match=r"line 1: cannot tell .* --header yes or --header no"):
        load(file)
    assert rows_of(load(file, header="no")) == [first, *ROWS]
    assert rows_of(load(file, header="yes")) == ROWS
    assert rows_of(load(file, text_column=first[0])) == ROWS


def test_a_header_of_unknown_names_is_named():
    assert "--header no" in load(write_csv("f.csv", [("Meinung", "Urteil"), *ROWS])).notes[0]


@pytest.mark.parametrize(("flag", "character"), [(":", ":"), ("tab", "\t"), ("\\t", "\t"), (",", ",")])
def test_the_delimiter_flag_settles_the_delimiter(flag, character):
    rows = [(f"part {i}; more", "ab"[i % 2]) for i in range(9)]
    assert rows_of(load(write_csv("f.txt", rows, delimiter=character), delimiter=flag)) == rows


@pytest.mark.parametrize("flags", [{"delimiter": "::"}, {"delimiter": '"'}, {"header": "maybe"}])
def test_a_wrong_reading_flag_is_named(flags):
    with pytest.raises(UserError, match=f"--{next(iter(flags))} is"):
        load("f.csv", **flags)


def test_valid_csv_whose_lines_look_like_rows_is_read_as_csv():
    rows = [("first, pos\nsecond, neg\nthird", "pos"), ("Dear Ann,\nthanks, Bo", "neg"), *reviews(10)]
    assert rows_of(load(write_csv("f.csv", [HEADER, *rows]))) == rows


@pytest.mark.parametrize(
    ("header", "whole", "split"),
    [
        ("label,text,note", "neg,bad soup {},", "pos,good, really,"),
        ("label,text,note", "neg,bad soup {},", "pos,worth 1,000 more,"),
        ("label,text,note", "neg,bad soup {}", "pos,good, really"),
        ("label,text,note", "neg,bad soup {},seen", "pos,good, really,"),
        ("label,text,note,by", "neg,bad soup {},,", "pos,good, really,,"),
        ("text,label,note", "bad soup {},neg,", "good, really,pos,"),
    ],
)
def test_a_text_is_not_cut_at_an_unquoted_comma(header, whole, split):
    with pytest.raises(UserError, match="line 4: more cells"):
        load(text_file("f.csv", "\n".join([header, whole.format(1), whole.format(2), split, whole.format(3)])))


@pytest.mark.parametrize(("column", "labels"), [("gold", ["pos", "", "neg"]), ("gold", ["neg"]), ("class", [0, 1])])
def test_a_test_file_with_its_labels_under_another_name(column, labels):
    with pytest.raises(UserError, match=f"has its labels in '{column}'"):
        with_test_file([("text", column), *((f"new {i}", label) for i, label in enumerate(labels))])


def test_a_carriage_return_in_a_sheet():
    assert rows_of(load(sheet([HEADER, ("one_x000D_\ntwo", "pos"), *ROWS])))[0] == ("one\r\ntwo", "pos")


def test_a_binary_text_column():
    texts, labels = [text.encode() for text, _ in ROWS], [label for _, label in ROWS]
    pq.write_table(pa.table({"text": texts, "label": labels, "image": [b"\xff"] * len(ROWS)}), "f.parquet")
    assert rows_of(load("f.parquet")) == ROWS
    pq.write_table(pa.table({"text": [b"\xff", *texts[1:]], "label": labels}), "f.parquet")
    with pytest.raises(UserError, match="row 1: the column 'text' has bytes that are not UTF-8"):
        load("f.parquet")


def test_a_parquet_file_keeps_its_class_names():
    rows = Dataset.from_dict({"text": ["a b", "c d", "e f"], "label": [1, -1, 0]})
    rows.cast_column("label", ClassLabel(names=["pos", "neg"])).to_parquet("f.parquet")
    corpus = load("f.parquet")
    assert corpus.target.names == ["pos", "neg"] and rows_of(corpus) == [("a b", "neg"), ("e f", "pos")]


def test_formulas_without_stored_values_matter_only_where_they_are_used():
    book = Workbook()
    for row in [(*HEADER, "length"), *((*row, "=LEN(A2)") for row in reviews(9)), ("Total", "=COUNTA(B2:B10)")]:
        book.active.append(row)
    book.save("f.xlsx")
    assert rows_of(load("f.xlsx")) == reviews(9)
    book.active["B3"] = '=IF(C3>9,"pos","neg")'
    book.save("f.xlsx")
    with pytest.raises(UserError, match="row 3: the column 'label' has formulas without stored values"):
        load("f.xlsx")


def test_a_lone_surrogate_is_replaced_and_named():
    rows = [{"text": "cut \ud83d", "label": "a\udc00", "\ud83d": ["\ud83d"]}, {"text": "whole 😀", "label": "b"}]
    corpus = load(text_file("f.json", json.dumps(rows)))
    assert rows_of(corpus) == [("cut ?", "a?"), ("whole 😀", "b")]
    assert corpus.table.columns["?"] == [["?"], None] and "a lone surrogate) in row 1." in corpus.notes[0]


def test_groups_come_from_every_file_that_has_the_column():
    train = write_csv(
        "train.csv",
        [("review", "words", "class", "verdict"), *((" ann " * (i % 2), t, i % 2, y) for i, (t, y) in enumerate(ROWS))],
    )
    files = {
        "test_file": write_csv("test.csv", [("Review", "words", "class"), ("bo", "new one", 1)]),
        "validation_file": write_csv("validation.csv", [("words", "class"), ("new two", 0)]),
    }
    corpus = load(train, group_column="review", **files)
    assert corpus.columns.text == "words"
    assert [e.group for e in corpus.train[:2] + corpus.test + corpus.validation] == [None, "ann", "bo", None]
    assert load(train, group_column="class", text_column="words", label_column="verdict").train[1].group == "1"
    assert (
        load(write_csv("f.csv", [("text", "label", "y"), ("a b", "g", 0)]), group_column="label").columns.label == "y"
    )
    with pytest.raises(UserError, match="must be different columns"):
        load(train, group_column="class", text_column="words", label_column="class")
    with pytest.raises(UserError, match="no column 'author' for --group_column"):
        load(train, group_column="author")


def test_the_description_gives_each_class_its_size():
    rows = [(f"text {i}", "b" if i else "a") for i in range(1_201)]
    assert load(write_csv("f.csv", [HEADER, *rows])).describe()[1:] == ["Rows: 1,201", "Classes: b (1,200), a (1)"]
    assert with_test_file([HEADER, ("so bad", "neg")]).describe()[1] == "Rows: 49 train, 1 test"
    rows = [(f"text {size} {i}", f"c{size}") for size in range(1, 31) for i in range(size)]
    classes = load(write_csv("f.csv", [HEADER, *rows])).describe()[2]
    assert classes.startswith("Classes: c30 (30), ") and classes.endswith(
        "c25 (25), ... 21 more ..., c3 (3), c2 (2), c1 (1)"
    )
