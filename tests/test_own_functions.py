"""--method module:function."""

import random
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from augmenting import augmenter_for, corpus_of, texts_from

from augcheck.arms import run
from augcheck.arms.sets import AugmentedSet
from augcheck.errors import UserError


@pytest.fixture(autouse=True)
def forget_the_modules(monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    yield
    for name in [name for name in sys.modules if name.partition(".")[0] in ("mine", "edits")]:
        del sys.modules[name]


def mine(source, spec="mine:f", **options):
    Path("mine.py").write_text(source)
    return augmenter_for(spec, **options)


def test_protected_text_stays_and_a_blank_result_changes_nothing():
    shout = mine("def f(text): return text.upper()", protect=["New York"])
    assert texts_from(shout, ["to New York now"]) == ["TO New York NOW"]
    assert texts_from(mine("def f(text): return ''"), ["x"]) == ["x"]


def test_a_function_may_ask_for_the_label_and_return_several_texts_or_none():
    source = "def f(text, label): return {'a': None, 'b': [], 'c': [f'{text} {label}', ' ', 'more']}[label]"
    corpus = corpus_of([("one", "a"), ("two", "b"), ("three", "c")])
    made = run.make_set(corpus, mine(source), "aug", corpus.train[:2])
    assert made.covered == {0, 1} and made.copies_of(corpus.train[:2], corpus) == []
    made = run.make_set(corpus, mine(source), "aug")
    assert made.copies_of(corpus.train, corpus) == [corpus.train[2]._replace(text=text) for text in ("three c", "more")]


def test_each_text_of_a_generator_goes_through_the_next_step_in_its_own_way():
    twice = mine("def f(text):\n    yield text\n    yield text", "mine:f+char_substitution(rate=1)")
    first, second = texts_from(twice, ["several ordinary words"])
    assert first != second


@pytest.mark.parametrize("draw", ["rng.random()", "random.random()", "numpy.random.rand()", "torch.rand(1).item()"])
def test_each_row_is_seeded_and_the_global_generators_are_put_back(draw):
    def states():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()

    augmenter, before = mine(f"import numpy, random, torch\ndef f(text, rng): return str({draw})"), states()
    texts = texts_from(augmenter, ["x"] * 3)
    assert states() == before
    random.random(), np.random.rand(), torch.rand(1)
    assert len(set(texts)) == 3 and texts == texts_from(augmenter, ["x"] * 3)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import sys\ndef f(text): sys.exit(0)", r"mine:f called sys.exit\(0\)"),
        ("import sys\ndef f(text): yield sys.exit()", "mine:f called sys.exit"),
        ("import sys\nsys.exit(0)", "Could not import mine:f"),
        ("def f(text: return", "Could not import mine:f"),
        ("def f(text): return 1 / 0", "mine:f failed on the text 'x'"),
        ("def f(text): return 1", "mine:f must return a string"),
        ("def f(text): return [(text, 'label')]", "its list holds tuple"),
    ],
)
def test_a_failure_names_the_function(source, message):
    with pytest.raises(UserError, match=message):
        texts_from(mine(source), ["x"])


@pytest.mark.parametrize(
    ("files", "edited"),
    [
        ({"mine.py": "from edits import f"}, "edits.py"),
        (
            {"mine.py": "def f(text):\n    import edits.deep.one\n    return edits.deep.one.f(text)"},
            "edits/deep/one.py",
        ),
        ({"mine.py": "from edits import f", "edits/__init__.py": "from .one import f"}, "edits/one.py"),
    ],
)
def test_an_edit_to_an_imported_file_is_noticed(call, data, files, edited):
    Path(edited).parent.mkdir(parents=True, exist_ok=True)
    for name, source in (files | {edited: "def f(text): return 'old'"}).items():
        Path(name).write_text(source)
    command = "run_augment", *data, "--method", "mine:f"
    call(*command)
    Path("unrelated.py").write_text("x = 1")
    call(*command)
    Path(edited).write_text("def f(text): return 'newer'")
    call(*command, fails="with other settings (code")
    call(*command, "--overwrite")
    assert set(AugmentedSet(Path("aug/mine_f")).texts) == {"newer"}


def test_overwrite_makes_anew_what_no_setting_shows(call, data):
    Path("mine.py").write_text("import pathlib\ndef f(text): return pathlib.Path('word.txt').read_text()")
    for word in "old", "new":
        Path("word.txt").write_text(word)
        call("run_augment", *data, "--method", "mine:f", "--overwrite")
        assert set(AugmentedSet(Path("aug/mine_f")).texts) == {word}
