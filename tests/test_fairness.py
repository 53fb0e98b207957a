"""An arm gains only by what its rows teach: not by more steps, by balancing, or by a leak."""

import random
import re
from dataclasses import replace
from pathlib import Path

import llm_stand_in
import numpy as np
import pytest
from helpers import (
    BERT_TINY,
    answer,
    labelled_file,
    logits,
    read_csv,
    runs,
    topics,
    verdicts,
    with_random_labels,
)

from augcheck.arms import registry, sources
from augcheck.data.arguments import DataArguments
from augcheck.data.corpus import Example
from augcheck.data.load import load_corpus
from augcheck.data.splits import Splitter
from augcheck.data.target import Target
from augcheck.learners.finetune.arguments import Hyperparameters
from augcheck.learners.learner import texts_of
from augcheck.learners.spec import resolve_learner
from augcheck.runs import selection
from augcheck.runs.execute import Runner
from augcheck.runs.plan import plan_run

QUICK = "--metrics", "bleu", "--language", "en"


def tfidf_study(call, rows, *flags):
    call("augcheck", "--train_file", labelled_file("f.csv", rows), "--model", "tfidf", "--seeds", 2, *QUICK, *flags)
    return {method: row for (_, _, method), row in verdicts().items()}


def test_an_arm_that_changes_nothing_differs_by_exactly_zero(call, tiny, data):
    models = "--model", "tfidf", f"frozen:{tiny('bert')}", tiny("bert"), "--max_steps", 6, "--trained_layers", 1
    call("augcheck", *data, *models, "--method", "copy", "--num_copies", 3, "--seeds", 1, "--folds", 3, *QUICK)
    assert [float(row["delta"]) for row in verdicts().values()] == [0, 0, 0, 0]
    whole = [values for name, values in logits("study/results").items() if "-1-" in name]
    assert len(whole) == 7 and len(set(map(repr, whole))) == 3


def test_new_real_rows_gain_and_wrong_labels_lose(call):
    more = topics(600, seed=1)
    wrong = [(text, {"food": "sport", "sport": "travel", "travel": "food"}[label]) for text, label in more]
    files = f"file:{labelled_file('real.csv', more)}", f"file:{labelled_file('wrong.csv', wrong)}"
    found = tfidf_study(call, topics(240), "--method", *files)
    assert [found[name]["verdict"] for name in files] == ["helps", "hurts"]
    assert (answer()["method"], answer()["decision"]) == (files[0], "use")
    assert [row["augmented_by"] for row in read_csv("study/best/train.csv")] == [""] * 240 + [files[0]] * 600


def test_new_real_rows_gain_and_wrong_labels_lose_when_fine_tuning(call):
    more = topics(600, seed=1, vocabulary=25)
    wrong = [(text, {"food": "sport", "sport": "travel", "travel": "food"}[label]) for text, label in more]
    files = f"file:{labelled_file('real.csv', more)}", f"file:{labelled_file('wrong.csv', wrong)}"
    flags = "--train_file", labelled_file("f.csv", topics(120, vocabulary=25)), "--model", BERT_TINY, "--folds", 2
    flags += "--max_steps", 120
    call("augcheck", *flags, "--method", *files, "--strategy", "1-step", "--seeds", 1, "--learning_rate", 1e-3, *QUICK)
    real, mislabelled = (float(verdicts()[BERT_TINY, "1-step", name]["delta"]) for name in files)
    assert real > 0.03 and mislabelled < -0.2


@pytest.mark.parametrize("method", ["file:more.csv(balance=true,filter=true)", "pseudo_label", "label_names"])
@pytest.mark.parametrize("model", ["tfidf", "frozen", "steps", "patience"])
def test_permuting_a_folds_test_labels_leaves_its_training_unchanged(tiny, model, method):
    data = DataArguments(train_file=labelled_file("f.csv", topics(70)))
    corpus = load_corpus(data)
    name = {"tfidf": "tfidf", "frozen": f"frozen:{tiny('bert')}"}.get(model) or tiny("bert")
    hyper = Hyperparameters(stopping="patience" if model == "patience" else "steps", num_train_epochs=2)
    source = sources.made_per_run(
        *registry.resolve([method]), corpus, data, labelled_file("more.csv", topics(60, seed=1)), {}
    )
    plan = plan_run(Splitter(corpus), resolve_learner(name, hyper, {}), Path("results"), "1-step", source, folds=3)
    split = plan.splits[0]
    permuted = replace(split, test=[row._replace(label=(row.label + 1) % 3) for row in split.test])
    (rows, fitted), (other_rows, other) = (
        next(Runner(print).train(replace(plan, splits=[s]))) for s in (split, permuted)
    )
    assert rows.added and rows == other_rows
    np.testing.assert_array_equal(fitted.scores(texts_of(split.test)), other.scores(texts_of(split.test)))


def test_near_copies_with_random_labels_score_at_chance(call):
    sentences = with_random_labels(topics(200, classes=("a", "b")))
    rows = [(f"{text} {word}", label) for text, label in sentences for word in ("so", "too", "now", "well", "yes")]
    tfidf_study(call, rows, "--method", "word_deletion")
    assert max(float(row["f1"]) for row in read_csv("study/report/scores.csv")) < 0.6
    assert answer()["gain_at_most"] is None and "no model learned" in answer()["headline"]
    assert not Path("study/best/model").exists()
    call("augcheck", "predict", "--input_file", "f.csv", "--output_file", "out.csv", fails="No classifier learned")


def test_rows_of_one_group_stay_on_one_side(call):
    """Each author has one label and one word of their own, and nothing else tells the label."""
    authors = with_random_labels(topics(40, classes=("a", "b")))
    texts = iter(topics(200, seed=1, classes=("x",)))
    rows = [(f"{name[:6]} {next(texts)[0][:13]}", label, name) for name, label in authors for _ in range(5)]
    Path("f.csv").write_text("text,label,author\n" + "\n".join(map(",".join, rows)))
    for folder, flags in ("leaky", []), ("grouped", ["--group_column", "author"]):
        call("run_finetune", "--train_file", "f.csv", "--model", "tfidf", "--folds", 5, "--output_dir", folder, *flags)
    (leaky,), (grouped,) = runs("leaky").values(), runs("grouped").values()
    assert leaky["test_f1"] > 0.8 and grouped["test_f1"] < 0.65


def test_with_random_labels_no_source_of_rows_gains(call, monkeypatch):
    """Each source is as leaky as it can be: it repeats the labelled rows with a word or two changed."""
    monkeypatch.setenv("AUGCHECK_LLM_CACHE", "replies")
    rows = with_random_labels(topics(240))
    labelled_file("rewritten.csv", [(text[7:] + " anew", label) for text, label in rows])
    labelled_file("unlabelled.csv", [(text + " anew", "") for text, _ in rows + topics(300, seed=1)])
    methods = "llm_generate", "pseudo_label", "word_deletion(filter=true)", "file:rewritten.csv", "label_names"
    with llm_stand_in.serving() as server:
        flags = "--llm_url", server.url, "--llm_model", "m", "--unlabeled_file", "unlabelled.csv"
        found = tfidf_study(call, rows, "--method", *methods, *flags)
    assert found.keys() == set(methods) and all(float(row["delta"]) < 0.05 for row in found.values())
    arms = [results for name, results in runs("study/results").items() if "baseline" not in name]
    assert len(arms) == 10 and all(results["train_rows"] > results["original_rows"] for results in arms)


def test_an_exported_copy_follows_its_stated_source_however_unlike_it_is(call, monkeypatch):
    Path("far.py").write_text("def edit(text):\n    return text[::-1]\n")
    monkeypatch.syspath_prepend(".")
    data = DataArguments(train_file=labelled_file("f.csv", topics(30)))
    call("run_augment", "--train_file", "f.csv", "--method", "far:edit", "--output_file", "rows.csv")
    corpus = load_corpus(data)
    copies = sources.made_per_run(*registry.resolve(["file:rows.csv"]), corpus, data, None, {}).rows_for(
        corpus.train[:10]
    )
    assert copies == [row._replace(text=row.text[::-1]) for row in corpus.train[:10]]


def test_an_augmented_text_that_equals_a_test_text_is_left_out_and_counted(call, monkeypatch):
    rows = topics(60)
    Path("thief.py").write_text(f"def edit(text):\n    return {rows[-1][0].upper()!r}\n")
    monkeypatch.syspath_prepend(".")
    data = "--train_file", labelled_file("f.csv", rows[:40]), "--test_file", labelled_file("t.csv", rows[40:])
    call("run_augment", *data, "--method", "thief:edit")
    out = call("run_finetune", *data, "--model", "tfidf", "--augmented_data", "aug/thief_edit").out
    assert "equal a held-out text: 40." in out and next(iter(runs().values()))["train_rows"] == 40


def test_a_balanced_arm_gets_no_credit_for_balancing(call):
    rows = [row for number, row in enumerate(topics(600)) if row[1] == "food" or number < 120]
    found = tfidf_study(call, rows, "--method", "copy(balance=true)")
    (arm,) = (results for name, results in runs("study/results").items() if "copy" in name and "seed1" in name)
    assert arm["train_rows"] == 3 * 160 and float(found["copy(balance=true)"]["delta"]) == 0


def test_the_filter_drops_copies_of_another_class_and_pseudo_labels_are_the_sure_ones():
    judge = selection.Judge(
        Target(["a", "b"]), lambda examples: np.log([[1 - float(row.text), float(row.text)] for row in examples])
    )
    originals = [Example(0, "0", 0), Example(1, "1", 1)]
    texts = [Example(1, text, 1) for text in ("0.9", "0.4", "0.1", "0.6")]
    assert [row.text for row in selection.filtered(texts, originals, judge)] == ["0.9", "0.4", "0.6"]
    assert selection.pseudo_labelled(texts, originals, judge) == [Example(1, "0.9", 1), Example(0, "0.1", 0)][::-1]


def test_each_seed_has_its_own_draw_of_a_random_method(call):
    from datasets import load_from_disk

    tfidf_study(call, random.Random(0).sample(topics(60), 60), "--method", "word_deletion", "copy")
    first, second = (load_from_disk(f"study/{folder}/word_deletion")["text"] for folder in ("aug", "draws/2"))
    assert list(first) != list(second) and not Path("study/draws/2/copy").exists()
    call("run_correlate", "--results_dir", "study/results")
    assert read_csv("report/verdicts.csv") == read_csv("study/report/verdicts.csv")


def test_every_new_real_row_is_used_beside_a_test_file_or_counted(call):
    data = "--train_file", labelled_file("f.csv", topics(90)), "--test_file", labelled_file("t.csv", topics(300, 2))
    more = labelled_file("more.csv", [*topics(300, seed=1), (f"{topics(1, 2)[0][0]} anew", "food")])
    out = call("run_finetune", *data, "--model", "tfidf", "--augmented_data", more).out
    left_out = int(re.search(r"(\d+) resemble a held-out row", out)[1])
    assert 1 <= left_out <= 20 and next(iter(runs().values()))["train_rows"] == 90 + 301 - left_out


def test_a_method_that_leaves_the_texts_as_they_are_gets_no_verdict(call):
    found = tfidf_study(call, topics(150, vocabulary=40), "--method", "word_deletion(rate=0)")
    assert answer()["decision"] == "cannot_tell" and "no method changed these texts" in answer()["headline"]
    assert [row["gain_at_most"] for row in found.values()] == [""]
