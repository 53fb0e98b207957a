"""Random tables, written by the usual libraries or by augcheck, are read back whole. So are files of bare texts."""

import csv
import json
import random
from pathlib import Path

import pandas as pd
import pytest
from helpers import write_csv

from augcheck.data import columns, files
from augcheck.data.arguments import DataArguments
from augcheck.data.corpus import Columns
from augcheck.data.load import load_corpus
from augcheck.errors import UserError
from augcheck.io.writing import SUFFIXES, write_table

PIECES = [
    *"soup was warm the text label pos neg null NA 007 1.0 é 很好 😀 @ann -1 it's".split(),
    *",;|\t\n\"'\\#",
    ", ",
]
LABELS = [["pos", "neg"], ["0", "1", "2"], ["007", "7"], ["very good", "so so", "none"], ["y", "n"]]


def random_frame(seed, pieces=PIECES):
    rng = random.Random(seed)
    count, labels = rng.randint(2, 40), rng.choice(LABELS)

    def text():
        words = [rng.choice(pieces) + rng.choice(["", " "]) for _ in range(rng.randint(0, 9))]
        words.insert(rng.randint(0, len(words)), "word")
        return "".join(words)

    frame = {"text": [text() for _ in range(count)], "label": [rng.choice(labels) for _ in range(count)]}
    frame["id"] = [str(row) for row in range(count)]
    frame["note"] = [text() if rng.random() < 0.3 else "" for _ in range(count)]
    names = ["text", "label", *rng.sample(["id", "note"], rng.randint(0, 2))]
    return pd.DataFrame(frame)[rng.sample(names, len(names))]


def by_csv(**dialect):
    return lambda frame, name: write_csv(name, [frame.columns, *frame.to_numpy()], **dialect)


WRITERS = {
    "comma.csv": by_csv(),
    "semicolon.csv": by_csv(delimiter=";"),
    "bar.txt": by_csv(delimiter="|", lineterminator="\n"),
    "tab.tsv": by_csv(delimiter="\t"),
    "all quoted.csv": by_csv(quoting=csv.QUOTE_ALL),
    "pandas.csv": lambda frame, name: frame.to_csv(name, encoding="utf-8-sig"),
    "pandas.tsv": lambda frame, name: frame.to_csv(name, sep="\t", index=False),
    "pandas.json": lambda frame, name: frame.to_json(name),
    "pandas.jsonl": lambda frame, name: frame.to_json(name, orient="records", lines=True, force_ascii=False),
    "records.json": lambda frame, name: Path(name).write_text(json.dumps(frame.to_dict("records"), indent=2)),
    "pandas.parquet": lambda frame, name: frame.to_parquet(name),
    "pandas.xlsx": lambda frame, name: frame.to_excel(name, index=False),
}


@pytest.mark.parametrize("name", WRITERS)
def test_random_tables_are_read_back_whole(name):
    for seed in range(30 if name.endswith("xlsx") else 150):
        frame = random_frame(seed)
        WRITERS[name](frame, name)
        corpus = load_corpus(DataArguments(train_file=name))
        assert {column: corpus.table.texts(column) for column in frame} == frame.to_dict("list"), seed
        rows = [(example.source_index, example.text, corpus.target.name(example.label)) for example in corpus.train]
        assert rows == list(zip(frame.index, frame["text"], frame["label"], strict=True)), seed


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_what_augcheck_wrote_is_read_back_as_the_same_texts(suffix):
    pieces = [*PIECES, *["=", "'=", "''@", "+", " -", "\r", "\r\n", "_x000D_", "\x1b", "\0", "\u2028"] * 2]
    for seed in range(40):
        written = random_frame(seed, pieces).to_dict("list")
        if seed % 4 == 0:
            written = {"text": written["text"]}
        write_table(written, Path(f"f{suffix}"))
        table = files.read_file(f"f{suffix}", "utf-8", ["text", "label"])
        assert {column: table.texts(column) for column in table.columns} == written, seed


@pytest.mark.parametrize(
    ("texts", "dialect"),
    [(["'@ann said', I think", "b"], {}), (["'-- well'", "@ann"], {"quoting": csv.QUOTE_ALL, "lineterminator": "\n"})],
)
def test_apostrophes_in_other_files_stay(texts, dialect):
    file = write_csv("f.csv", [("text", "label"), *((text, "pos") for text in texts)], **dialect)
    assert files.read_file(file, "utf-8", ["text"]).columns["text"] == texts


TEXTS = ["ok", "Warm, fresh bread", "text", "Slow, cold, and dear", '"Never" again; no', "Good, cheap", "worth 1,000"]
ONE_COMMA_EACH = ["Hello, you", "Good, cheap", "Slow, cold"]
REMEMBERED = Columns("Meinung", "Urteil")


def unlabelled_texts(file, remembered=REMEMBERED, **flags):
    args = DataArguments(**flags)
    table = files.read_unlabelled(file, args, remembered)
    return table.columns[columns.choose_text(table, args, remembered)[0]]


@pytest.mark.parametrize("texts", [TEXTS, TEXTS[3:], ONE_COMMA_EACH, ["Just one, short"]])
@pytest.mark.parametrize("top", [[], ["text"], ["meinung"]])
def test_a_list_of_texts_loses_no_row(texts, top):
    for name in ("typed.csv", "typed.tsv", "typed.txt"):
        Path(name).write_text("\n".join([*top, *texts]) + "\n")
        assert unlabelled_texts(name) == texts, name
    assert unlabelled_texts(write_csv("f.csv", zip([*top, *texts, "two\nlines"]))) == [*texts, "two\nlines"]
    pd.DataFrame([*top, *texts]).to_excel("f.xlsx", index=False, header=False)
    assert unlabelled_texts("f.xlsx") == texts


@pytest.mark.parametrize("lines", [["Hello, text", "Good, cheap"], [*ONE_COMMA_EACH, "Fine, thanks"]])
def test_a_list_that_could_be_a_table_is_refused(lines):
    Path("f.csv").write_text("\n".join(lines))
    with pytest.raises(UserError, match=r"could be a table, or a list .* --delimiter"):
        unlabelled_texts("f.csv")
    Path("f.csv").write_text("\n".join(["text", *lines]))
    assert unlabelled_texts("f.csv") == lines


def test_the_header_flag_settles_a_list_of_texts():
    file = write_csv("f.csv", zip(["Antwort", *TEXTS]))
    assert unlabelled_texts(file) == ["Antwort", *TEXTS]
    assert unlabelled_texts(file, header="yes") == TEXTS
    assert unlabelled_texts(write_csv("f.csv", zip(["text", *TEXTS])), header="no") == ["text", *TEXTS]
    with pytest.raises(UserError, match="line 2: cannot tell whether 'text' is a header"):
        unlabelled_texts(write_csv("f.csv", zip(["Export of May", "text", *TEXTS])))
    assert unlabelled_texts("f.csv", header="yes") == TEXTS


def test_unlabelled_tables_keep_blank_texts_and_prefer_the_remembered_column():
    texts = [*TEXTS, ""]
    file = write_csv("f.csv", [("id", "text", "Meinung"), *((i, "other", text) for i, text in enumerate(texts))])
    assert unlabelled_texts(file) == texts
    assert unlabelled_texts(file, text_column="text") == ["other"] * len(texts)
    assert unlabelled_texts(write_csv("f.csv", enumerate(TEXTS)), Columns("0", "1")) == TEXTS
    Path("f.json").write_text(json.dumps(texts))
    assert unlabelled_texts("f.json") == texts
    Path("f.json").write_text(json.dumps([{"id": 1, "data": {"text": text}} for text in texts]))
    assert unlabelled_texts("f.json") == texts


def test_unlabelled_pairs():
    pair, args = Columns("answer", "label", "query"), DataArguments()
    for header, chosen in [(("answer", "query"), ("answer", "query")), (("text1", "text2"), ("text2", "text1"))]:
        table = files.read_unlabelled(write_csv("f.csv", [header, ("a b", "c d")]), args, pair)
        assert columns.choose_text(table, args, pair) == chosen
    with pytest.raises(UserError, match="The training rows had pairs of texts"):
        unlabelled_texts(write_csv("f.csv", zip(["text", *TEXTS])), pair)
