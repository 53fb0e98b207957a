"""Splits keep like rows together, and the language is recognised."""

import random
from collections import Counter

import pytest
from helpers import reviews, topics
from hypothesis import given, settings
from hypothesis import strategies as st

from augcheck.data import splits
from augcheck.data.corpus import Columns, Corpus, Example
from augcheck.data.language import detect_language
from augcheck.data.near_copies import find_groups
from augcheck.data.splits import Splitter
from augcheck.data.target import Target
from augcheck.errors import UserError


def examples(texts):
    return [Example(index, text, index % 2) for index, text in enumerate(texts)]


def corpus_of(train, test=(), **fields):
    return Corpus("c", Columns("text", "label"), Target(list("abcd")), list(train), [], list(test), **fields)


@pytest.mark.parametrize(
    ("a", "b", "together"),
    [
        ("The soup was cold", "the  soup was COLD!", True),
        ("the soup was cold", "honestly the soup was cold", True),
        ("the soup was cold", "the room was dark", False),
        ("这家餐厅的汤太凉了我不喜欢", "这家餐厅的汤太凉了我不喜欢啊", True),
        ("这家餐厅的汤太凉了", "今天的比赛非常精彩", False),
        ("!!!", "???", False),
    ],
)
def test_near_copies(a, b, together):
    assert (len(set(find_groups(examples([a, b])))) == 1) == together


def test_many_copies_of_one_text_are_one_group_but_a_template_is_not():
    copies = [f"the waiter brought a cold soup to table {number}" for number in range(60)]
    groups = find_groups(examples(copies + [text for text, _ in topics(300)]))
    assert len(set(groups[:60])) == 1 and len(set(groups)) == 301
    for templated in copies, [text for text, _ in reviews(2000)]:
        assert max(Counter(find_groups(examples(templated))).values()) <= 25


@settings(max_examples=40)
@given(st.integers(0, 999), st.integers(2, 6), st.booleans(), st.sampled_from([0.3, 1.0]))
def test_every_row_is_tested_once_and_no_group_is_parted_whatever_the_order(seed, folds, stops_early, fraction):
    rng, rows = random.Random(seed), []
    for text, _ in topics(50, seed):
        label, group = rng.choice([0, 0, 1, 2]), rng.choice([None] * 8 + ["x", "y"])
        for extra in range(rng.choice([1, 1, 3])):
            rows.append(Example(len(rows), f"{text} w{extra}", label, None, group))
    found = Splitter(corpus_of(rows)).splits(folds, seed, fraction, stops_early)
    assert sorted(row for split in found for row in split.test) == rows
    for split in found:
        sides = [{row.group or row.text[:-3] for row in part} for part in (split.train, split.validation, split.test)]
        assert sum(map(len, sides)) == len(set.union(*sides)) and bool(split.validation) == stops_early
    shuffled = Splitter(corpus_of(rng.sample(rows, len(rows)))).splits(folds, seed, fraction, stops_early)
    assert [set(split.test) for split in shuffled] == [set(split.test) for split in found]


def test_folds_are_stratified_and_differ_by_seed():
    rows = [Example(index, text, int(index < 20)) for index, (text, _) in enumerate(topics(100))]
    splitter = Splitter(corpus_of(rows))
    assert [Counter(row.label for row in split.test) for split in splitter.splits(5, 1)] == [{0: 16, 1: 4}] * 5
    assert splitter.splits(5, 1)[0].test != splitter.splits(5, 2)[0].test


def test_a_cut_is_a_fifth_and_a_tenth_and_a_lone_row_is_only_trained_on():
    rows = [*examples(text for text, _ in topics(100)), Example(100, "alone", 2)]
    splitter = Splitter(corpus_of(rows))
    (split,) = splitter.splits(None, 1, stops_early=True)
    assert (len(split.train), len(split.validation), len(split.test)) == (71, 10, 20)
    assert all(rows[-1] in fold.train for fold in splitter.splits(5, 1))
    assert "not scored, as no test row has that class: 'c'" in splitter.describe(splitter.splits(5, 1))[-1]


def test_a_large_file_is_tested_on_fewer_folds_which_every_seed_shares(monkeypatch):
    monkeypatch.setattr(splits, "ENOUGH_TEST_ROWS", 30)
    splitter = Splitter(corpus_of(examples(text for text, _ in topics(100))))
    assert len(splitter.splits(5, 1)) == 2 and splitter.splits(5, 1) == splitter.splits(5, 2)


def test_training_rows_that_nearly_copy_a_test_row_are_left_out_except_in_a_benchmark():
    train = examples(text for text, _ in topics(20))
    test = [Example(0, train[4].text + " too", 0), Example(1, "something else", 1)]
    assert Splitter(corpus_of(train, test)).splits(5, 1)[0].train == train[:4] + train[5:]
    assert Splitter(corpus_of(train, test, published_splits=True)).splits(5, 1)[0].train == train


def test_a_smaller_fraction_lies_inside_a_larger_one():
    rows = examples(text for text, _ in topics(100))
    assert (
        set(splits.subset(rows, 0.1, 3)) < set(splits.subset(rows, 0.5, 3)) and len(splits.subset(rows, 0.1, 3)) == 10
    )


def test_groups_that_are_the_classes_cannot_be_tested():
    rows = [row._replace(group=str(row.label)) for row in examples(text for text, _ in topics(20))]
    with pytest.raises(UserError, match="too few distinct rows"):
        Splitter(corpus_of(rows)).splits(5, 1)


ENGLISH = ["where is my parcel", "the soup was cold again", "@anna lol that was great", "please cancel my order"]
GERMAN = ["Die Suppe war leider kalt", "Wo bleibt mein Paket?", "Das Zimmer ist sehr schön", "Bitte um Rückruf"]


@pytest.mark.parametrize(
    ("texts", "language"),
    [
        (ENGLISH, "en"),
        (GERMAN, "de"),
        (ENGLISH + GERMAN, "de"),
        (["อาหารอร่อยมาก", "ห้องพักสกปรก"], "th"),
        (["1", "2"], "en"),
    ],
)
def test_language(texts, language):
    assert detect_language(examples(texts)) == language
