"""Methods with settings of their own, and chains of methods."""

import pickle

import pytest
from augmenting import augmenter_for, texts_from

from augcheck.arms import registry, run
from augcheck.arms.arguments import MethodOptions
from augcheck.errors import UserError
from augcheck.io import resources

SPELLINGS = {
    "EDA": "eda",
    "word-deletion( balance=False )": "word_deletion",
    "eda(num_copies=4, rate=.050)": "eda(rate=0.05,num_copies=4)",
    "eda(rate=0)": "eda(rate=0.0)",
    "eda(filter=TRUE,balance=true)": "eda(balance=true,filter=true)",
    "back_translation(num_copies=2) + word_deletion(rate=0.1)": "back_translation+word_deletion(rate=0.1,num_copies=2)",
    "eda(rate=0.1)+eda": "eda(rate=0.1)+eda",
    "eda+eda(rate=0.1)": "eda+eda(rate=0.1)",
    "Mine:f(num_copies=2)": "Mine:f(num_copies=2)",
    "bert_substitution(bert_model=me/a+b)": "bert_substitution(bert_model=me/a+b)",
    "bert_substitution(bert_model=me/a/b)": "bert_substitution(bert_model=me/a/b)",
}


def method(spec):
    (resolved,) = registry.resolve([spec])
    return resolved


@pytest.mark.parametrize(("spec", "name"), SPELLINGS.items())
def test_a_method_has_one_name_that_resolves_to_it(spec, name):
    assert method(spec).name == name
    assert len({method(spec), method(name), pickle.loads(pickle.dumps(method(spec)))}) == 1


def test_each_method_has_a_folder_of_its_own():
    folders = [run.folder_for("aug", name).name for name in SPELLINGS.values()]
    assert len(set(folders)) == len(folders) and folders[:2] == ["eda", "word_deletion"]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("eda(rate=0.1", "Cannot read"),
        ("eda+", "Cannot read"),
        ("eda(0.1)", "name=value"),
        ("eda(rat=0.1)", "It takes: rate, num_copies, balance, filter"),
        ("copy(rate=0.1)", "copy has no setting 'rate'"),
        ("eda(rate=30)", "a share"),
        ("eda(rate=nan)", "a share"),
        ("eda(num_copies=1.5)", "whole number"),
        ("eda(balance=maybe)", "true or false"),
        ("eda(rate=0.1,rate=0.2)", "twice"),
        ("eda(num_copies=2)+copy(num_copies=3)", "Give it once"),
        ("all+eda", "one step of several"),
        ("label_names", "arm of `augcheck`"),
        ("eda+pseudo_label", "pseudo_label cannot be one step of several"),
        ("file:my rows.csv", "run_finetune.py --augmented_data my rows.csv"),
    ],
)
def test_a_wrong_method_is_explained(spec, message):
    with pytest.raises(UserError, match=message):
        registry.resolve_writers([spec])


def test_what_a_method_says_about_itself(monkeypatch):
    options = MethodOptions()
    copies = {"eda": 1, "eda(balance=true)": 4, "eda(balance=true,num_copies=1)": 1}
    assert {spec: method(spec).copies(options) for spec in copies} == copies
    fixed = ["copy", "subject_object_switch", "summarization(num_copies=2)", "back_translation", "llm_paraphrase"]
    random = ["eda", "copy+aeda", "back_translation(num_copies=2)", "summarization(summary_model=x,num_copies=2)"]
    assert [spec for spec in fixed + random if method(spec).is_random(options)] == random
    assert method("back_translation+eda").models(options) == ["facebook/wmt19-en-de", "facebook/wmt19-de-en"]
    assert method("word_deletion+eda").english and not method("word_deletion+aeda").english
    assert method("eda+copy").with_settings(rate=0.2, filter=True) == method("eda(rate=0.2)+copy(filter=true)")
    assert len(registry.resolve(["all(num_copies=2)"])) == 12

    fetched = []
    monkeypatch.setattr(resources, "fetch", fetched.append)
    method("eda+w2v_substitution(vectors=mine.txt)").language_data(options)
    assert fetched == [resources.WORDNET, resources.SPACY_MODEL]


def test_settings_win_over_flags_and_steps_follow_each_other():
    text = "one two three four five six"
    assert texts_from(augmenter_for("word_deletion(rate=0,num_copies=2)", rate=1, num_copies=3), [text]) == [text] * 2
    (kept,) = texts_from(augmenter_for("stammering_insertion(rate=1)+word_deletion(rate=1)"), [text])
    assert len(kept.split()) == 1
    (both,) = texts_from(augmenter_for("stammering_insertion+stammering_insertion", rate=1), [text])
    assert len(both.split()) == 21


def test_balance_and_filter_are_recorded_and_change_no_row():
    plain, marked = (
        augmenter_for("word_deletion(num_copies=4)"),
        augmenter_for("word_deletion(balance=true,filter=true)"),
    )
    assert texts_from(plain, ["a b c d e f g h"] * 5) == texts_from(marked, ["a b c d e f g h"] * 5)
    recipe = marked.method.recipe(marked.options, 0)
    assert recipe == plain.method.recipe(plain.options, 0) | {"balance": True, "filter": True}
