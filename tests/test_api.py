"""augcheck from Python."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from datasets import Dataset, DatasetDict
from helpers import finish, reviews, start
from serving import PAIRS, TEXTS, encoder_of, saved_blend

from augcheck import api

FRAME = pd.DataFrame(reviews(80), columns=["text", "label"], index=range(100, 180))
QUICK = {"model": "tfidf", "method": ["aeda"], "metrics": "bleu"}


def test_dataframes_go_in_and_out_quietly_and_a_notebook_shows_the_answer(capfd):
    result = api.run_study(FRAME, **QUICK)
    assert result.page.is_file() and not result.failures
    assert result.report.answers[0].headline in result._repr_html_() and str(result.page) in repr(result)
    labelled = api.predict(result.models["dataset"], FRAME[["text"]])
    assert labelled["prediction"].equals(FRAME["label"].rename("prediction")) and labelled["confidence"].min() > 0.5
    assert list(api.augment(FRAME, "aeda", num_copies=2)["original_text"][::2]) == list(FRAME["text"])
    assert capfd.readouterr() == ("", "")


def test_a_dataset_with_a_test_split_and_a_bad_option():
    rows = Dataset.from_list([{"text": text, "label": label} for text, label in reviews(80)])
    result = api.run_study(DatasetDict(train=rows.select(range(60)), test=rows.select(range(60, 80))), seeds=2, **QUICK)
    assert [(result.name, len(result.runs)) for result in result.report.comparisons[0].arms] == [("aeda (1-step)", 2)]
    assert list(api.predict("study/best/model", rows)["prediction"]) == list(rows["label"])
    with pytest.raises(api.UserError, match="Did you mean '--seeds'"):
        api.run_study(rows, seeeds=2)


def test_a_script_needs_no_guard_for_workers_and_its_process_stays_as_it_was():
    FRAME.to_csv("f.csv", index=False)
    Path("script.py").write_text(
        "import gc, torch\nfrom augcheck import api\n"
        "torch.set_num_threads(3)\nbefore = gc.get_threshold()\n"
        f"result = api.run_study(train_file='f.csv', workers=2, seeds=1, **{QUICK})\n"
        "print(result.failures, torch.get_num_threads(), gc.get_threshold() == before)\n"
    )
    assert finish(start(sys.executable, "script.py")) == "{} 3 True\n"


def test_rows_that_are_handed_back_are_balanced_and_filtered(call, monkeypatch):
    skewed = pd.concat([FRAME[FRAME["label"] == "pos"][:30], FRAME[FRAME["label"] == "neg"][:20]])
    assert list(api.augment(skewed, "copy(balance=true)")["label"]) == ["neg"] * 10
    Path("swap.py").write_text("def edit(text):\n    return 'great lovely superb fine'\n")
    monkeypatch.syspath_prepend(".")
    skewed.to_csv("f.csv", index=False)
    call("run_augment", "--train_file", "f.csv", "--method", "swap:edit(filter=true)", "--output_file", "rows.csv")
    assert list(pd.read_csv("rows.csv")["label"][50:]) == ["pos"] * 30


def test_a_loaded_classifier_takes_what_scikit_learns_take(tiny):
    classifier = api.load(saved_blend({encoder_of(tiny("bert")): ["embedding"]}))
    labels = classifier.predict(TEXTS)
    assert set(labels) == {7, 10, 12} and labels == list(classifier.classes_[classifier.predict_proba(TEXTS).argmax(1)])
    frame = pd.DataFrame({"id": 1, "text": TEXTS})
    for texts in iter(TEXTS), np.array(TEXTS), frame["text"], frame, pd.DataFrame({"other": TEXTS}):
        assert classifier.predict(texts) == labels
    assert api.predict(classifier, TEXTS) == api.predict("model", tuple(TEXTS)) == labels
    assert list(api.predict(classifier, frame[:30])["prediction"]) == labels[:30]
    assert classifier.predict([]) == []
    for texts in "a text", {"text": TEXTS}, [None], PAIRS, frame.rename(columns={"text": "other"}):
        with pytest.raises(api.UserError):
            classifier.predict(texts)


def test_a_frames_pair_is_taken_by_the_names_of_its_columns():
    classifier, frame = api.load(saved_blend({}, paired=True)), pd.DataFrame(PAIRS, columns=["first", "text"])
    assert classifier.predict(frame[["text", "first"]]) == classifier.predict(PAIRS)
    assert classifier.predict([pair[::-1] for pair in PAIRS]) != classifier.predict(PAIRS)


@pytest.mark.parametrize("family", ["mpnet", "modernbert"])  # one for NumPy and one for torch
def test_threads_get_the_answers_that_one_thread_gets(tiny, family, monkeypatch):
    monkeypatch.setattr("augcheck.nn.encoding._CACHED_ROWS", 1)  # the tokens' cache is emptied at nearly every call
    classifier = api.load(saved_blend({encoder_of(tiny(family)): ["layers", "embedding"]}))
    batches = [TEXTS[start : start + 5] for start in range(30)] * 2
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(classifier.answers, batches)) == list(map(classifier.answers, batches))
