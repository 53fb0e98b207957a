"""The member of a blend that reads the names of the classes."""

import numpy as np
import pytest
from helpers import answer, labelled_file, runs, topics, verdicts
from hypothesis import given
from hypothesis import strategies as st

from augcheck import api
from augcheck.data.class_names import worded_names
from augcheck.data.corpus import Columns, Corpus, Example
from augcheck.data.target import Tags, Target
from augcheck.learners.learner import TrainingRows
from augcheck.learners.linear import head_from_names
from augcheck.study import arguments, defaults

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
# No two rows of a class share a word, so only its name or an encoder can tell what they have in common.
WORDS = {
    "animal": "dog cat horse sheep tiger rabbit whale eagle goat wolf zebra monkey",
    "Fruit": "pear banana cherry mango lemon peach grape melon plum apricot papaya strawberry",
    "musical_instrument": "violin piano flute guitar trumpet cello harp drum oboe banjo clarinet saxophone",
}
ROWS = [(word, label) for label, words in WORDS.items() for word in words.split()]


def corpus_with(names, first=None):
    rows = [Example(index, "some words", index % 2, first) for index in range(20)]
    return Corpus("c", Columns("text", "label", first), Target(names), rows, [], [])


@pytest.mark.parametrize(
    ("names", "first", "expected"),
    [
        (["lostCard", "PAY_BILL"], None, ["lost card", "pay bill"]),
        (["LABEL_0", "LABEL_1"], None, []),
        (["refund", "7"], None, []),
        (["same", "other"], "first", []),
    ],
)
def test_a_default_blend_reads_the_names_only_where_they_are_words(names, first, expected):
    corpus = corpus_with(names, first)
    models = defaults.choose_defaults(arguments.from_flags([]), [corpus], True, False)["model"]
    assert worded_names(corpus) == expected
    assert (f"names:{defaults.E5}" in models) == bool(expected)


@given(st.integers(0, 99), st.booleans())
def test_the_head_gives_each_text_its_nearest_name_whatever_all_embeddings_share(seed, as_tags):
    rng, labels = np.random.default_rng(seed), [0] * 20 + [1] * 10 + [2] * 10
    names = np.eye(8)[:3] + 2 * np.eye(8)[7]
    vectors = names[labels] + 0.03 * rng.normal(size=(40, 8)) + 5 * rng.normal(size=8)
    target = (Tags if as_tags else Target)(["a", "b", "c"])
    rows = [Example(index, "", target.label([label])) for index, label in enumerate(labels)]
    head = head_from_names(vectors, names, TrainingRows(rows).weighted(target), target)
    assert target.labels(target.decide(head(vectors))) == [row.label for row in rows]


def test_the_names_teach_a_blend_what_its_rows_cannot_and_no_method_is_run_on_them(call):
    data = "--train_file", labelled_file("words.csv", ROWS), "--language", "en", "--workers", 1, "--metrics", "bleu"
    call("augcheck", *data, "--model", "tfidf", f"names:{ENCODER}", "--blend", "--method", "char_substitution")
    assert answer()["members"][f"names:{ENCODER}"] > 0.5 and answer()["f1"] > 0.9
    assert api.load("study/best/model").predict(["elephant", "pineapple", "trombone"]) == list(WORDS)
    assert len(verdicts()) == 1
    assert [name for name in runs("study/results") if "names" in name and "baseline" not in name] == []


def test_names_are_refused_where_they_could_not_work(call, tiny):
    names, worded = f"names:{tiny('bert')}", labelled_file("worded.csv", topics(30))
    coded = labelled_file("coded.csv", topics(30, classes=("0", "1")))
    call("augcheck", "--train_file", worded, "--model", names, "--blend", fails="beside tfidf")
    call("augcheck", "--train_file", worded, "--model", "tfidf", names, fails="with --blend")
    call("augcheck", "--train_file", coded, "--model", "tfidf", names, "--blend", fails="named in words")
    call("run_finetune", "--train_file", coded, "--model", names, fails="named in words")


@pytest.mark.parametrize("flags", [{"stopping": "patience"}, {"patience": 2}, {"blend": False}])
def test_default_models_that_are_not_blended_leave_the_names_out(flags):
    models = defaults.choose_defaults(arguments.from_keywords(flags), [corpus_with(["good", "bad"])], True, False)
    assert [model for model in models["model"] if model.startswith("names:")] == []
