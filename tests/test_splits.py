"""Splits keep like rows together, and the language is recognised."""

import random
from collections import Counter
from dataclasses import replace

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


def test_held_out_rows_that_are_like_a_training_row_make_way_except_in_a_benchmark():
    train = [row._replace(group=f"g{row.source_index}") for row in examples(text for text, _ in topics(20))]
    validation = [Example(0, train[1].text, 1), Example(1, "only for stopping", 0)]
    test = examples([train[4].text + " too", train[5].text.upper(), "only for stopping", "something else", "by ann"])
    test[4] = test[4]._replace(group="g7")
    corpus = replace(corpus_of(train, test), validation=validation)
    (split,) = Splitter(corpus).splits(5, 1, stops_early=True)
    assert (split.train, split.validation, split.test, len(split.test_groups)) == (train, validation[1:], [test[3]], 1)
    assert "Test rows kept out of the score" in (line := Splitter(corpus).describe([split])[-2]) and line.endswith(
        ": 4."
    )
    published = replace(corpus, published_splits=True)
    (split,) = Splitter(published).splits(5, 1, stops_early=True)
    assert (split.train, split.validation, split.test) == (train, validation, test)
    assert published.fingerprint != corpus.fingerprint
    with pytest.raises(UserError, match="Every test row of c copies"):
        Splitter(corpus_of(train, test[:2]))


@pytest.mark.parametrize(("fixed", "slots", "slot_words"), [(3, 2, 1), (5, 2, 1), (5, 2, 2), (7, 3, 1)])
@pytest.mark.parametrize(("each", "fillers"), [(6, 300), (20, 12), (100, 40)])
def test_the_rows_of_a_template_are_one_group(fixed, slots, slot_words, each, fillers):
    rng, texts = random.Random(0), []
    for template in range(20):
        words = ["please", *(f"t{template}w{word}" for word in range(fixed - 1))]
        places = rng.sample(range(fixed + 1), slots)
        for _ in range(each):
            row = list(words)
            for place in places:
                row.insert(place, " ".join(f"f{rng.randrange(fillers)}" for _ in range(rng.randint(1, slot_words))))
            texts.append(" ".join(row))
    groups = find_groups(examples(texts))
    assert [len(set(groups[start : start + each])) for start in range(0, len(texts), each)] == [1] * 20
    assert len(set(groups)) == 20


def test_templates_among_other_rows_are_groups_and_a_common_phrase_is_not():
    others = [text for text, _ in topics(300)]
    templated = [f"send{t} my{t} parcel{t} a{row} b{row}" for t in range(5) for row in range(12)]
    assert len(set(find_groups(examples(others + templated)))) == 305
    phrases = [f"what is my {' '.join(text.split()[: 1 + row % 2])}" for row, text in enumerate(others[:60])]
    assert len(set(find_groups(examples(others + phrases)))) > 350


@pytest.mark.parametrize("folds", [5, None])
def test_a_text_in_many_groups_neither_chains_them_nor_leaks(folds):
    rows = [row._replace(group=f"g{row.source_index // 10}") for row in examples(text for text, _ in topics(500))]
    for index in range(0, 400, 10):
        rows[index] = rows[index]._replace(text="Thanks" if index % 20 else "thanks")
    found = Splitter(corpus_of(rows)).splits(folds, 1)
    for split in found:
        assert len(split.train) == 400
        assert not {row.group for row in split.train} & {row.group for row in split.test}
        assert split.test == [row for row in rows if row not in split.train and row.text.lower() != "thanks"]


def test_a_smaller_fraction_lies_inside_a_larger_one():
    rows = examples(text for text, _ in topics(100))
    tenth, half = (splits.subset(rows, Target(list("abcd")), fraction, 3) for fraction in (0.1, 0.5))
    assert set(tenth) < set(half) and len(tenth) == 10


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
        (ENGLISH * 30 + GERMAN * 10, "de"),
        (ENGLISH * 45 + GERMAN * 5, "de"),
        (ENGLISH * 45 + GERMAN[:1], "en"),
        (ENGLISH * 5 + ["EMI", "ok", "size", "COD option", "pillows"], "en"),
        (["อาหารอร่อยมาก", "ห้องพักสกปรก"], "th"),
        (["1", "2"], "en"),
    ],
)
def test_language(texts, language):
    assert detect_language(examples(texts)) == language
