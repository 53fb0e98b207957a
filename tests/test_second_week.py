"""What to label next, and a study that goes on after the file has grown."""

from pathlib import Path

import numpy as np
import pytest
from datasets import load_from_disk
from helpers import answer, labelled_file, read_csv, reviews, topics, write_csv

from augcheck import api
from augcheck.arms.engine import Augmenter
from augcheck.learners.encoder import TransformerEncoder
from augcheck.runs.stored_best import read_best

QUICK = "--train_file", "f.csv", "--metrics", "bleu", "--workers", 1


def test_label_next_ranks_by_margin_keeps_the_columns_and_has_no_near_copies(call):
    labelled, new = topics(120, vocabulary=20), [text for text, _ in topics(60, seed=1, vocabulary=20)]
    texts = [*new, new[0].upper(), f"{new[1]} indeed", f"{labelled[0][0]} indeed", ""]
    labelled_file("f.csv", labelled)
    write_csv("new.csv", [("id", "text"), *((f"00{i}", text) for i, text in enumerate(texts))])
    flags = *QUICK, "--model", "tfidf", "--method", "none", "--unlabeled_file", "new.csv"
    call("augcheck", *flags)
    rows = read_csv("study/report/label_next.csv")
    assert all(texts[int(row["id"][2:])] == row["text"] for row in rows)
    assert sorted(row["text"].lower().removesuffix(" indeed") for row in rows) == sorted(new)
    probabilities = np.sort(api.load("study/best/model").predict_proba([row["text"] for row in rows]))
    assert (np.diff(probabilities[:, -1] - probabilities[:, -2]) > -1e-5).all()

    with Path("study/report/label_next.csv").open("a") as file:
        file.write("my own work\n")
    call("augcheck", *flags, fails="label_next.csv has been edited")


def test_after_the_file_has_changed_no_unchanged_text_is_embedded_or_augmented_again(call, tiny, monkeypatch):
    embedded, augmented, embed, augment = [], [], TransformerEncoder.embed, Augmenter.__call__

    def watched_embed(encoder, texts, *args):
        embedded.extend(text for _, text in texts if "previous" not in encoder.name)
        return embed(encoder, texts, *args)

    monkeypatch.setattr(TransformerEncoder, "embed", watched_embed)
    monkeypatch.setattr(
        Augmenter, "__call__", lambda self, rows, corpus: augmented.extend(rows) or augment(self, rows, corpus)
    )
    rows = reviews(220)
    flags = *QUICK, "--model", f"frozen:{tiny('bert')}", "--method", "aeda", "--seeds", 1
    labelled_file("f.csv", rows[20:])
    call("augcheck", *flags)
    before = {row["original_text"]: row["text"] for row in load_from_disk("study/aug/aeda")}
    old_texts = set(embedded)
    embedded.clear(), augmented.clear()

    rows[30] = rows[30][0], {"pos": "neg", "neg": "pos"}[rows[30][1]]
    labelled_file("f.csv", rows)  # the new rows come first, so every other has moved
    call("augcheck", *flags, "--overwrite")
    assert sorted(row.text for row in augmented) == sorted(text for text, _ in rows[:20])
    assert len(set(embedded)) == 40 and old_texts.isdisjoint(embedded)
    after = load_from_disk("study/aug/aeda")
    assert [(row["original_text"], row["label"]) for row in after] == rows
    assert before.items() < {row["original_text"]: row["text"] for row in after}.items()
    assert list(api.load("study/previous/best/model").classes_) == ["neg", "pos"]


def test_a_function_that_sees_labels_makes_a_relabelled_rows_copy_anew(call):
    Path("mine.py").write_text("def tagged(text, label):\n    return f'{text} ({label[0]})'\n")
    rows, flags = reviews(60), (*QUICK, "--model", "tfidf", "--method", "mine:tagged", "--seeds", 1)
    labelled_file("f.csv", rows)
    call("augcheck", *flags)
    labelled_file("f.csv", [(rows[0][0], {"pos": "neg", "neg": "pos"}[rows[0][1]]), *rows[1:]])
    call("augcheck", *flags, "--overwrite")
    (folder,) = Path("study/aug").glob("mine*")
    assert all(row["text"].endswith(f"({row['label'][0]})") for row in load_from_disk(folder))


def test_the_previous_classifier_is_scored_on_todays_rows_and_never_on_one_that_it_trained_on(call):
    """The new rows are harder, so the headline falls although the classifier has become better."""
    easy, hard = topics(150, vocabulary=10), topics(300, seed=1, vocabulary=60)
    flags = *QUICK, "--model", "tfidf", "--method", "none", "--overwrite"
    labelled_file("f.csv", easy)
    call("augcheck", *flags)
    first_headline = answer()["f1"]
    assert read_best(Path("study/best")).previous is None
    labelled_file("f.csv", easy + hard)
    call("augcheck", *flags)
    previous = read_best(Path("study/best")).previous
    assert previous.rows == 450 and previous.low > 0.05
    assert previous.f1_then < previous.f1_now == pytest.approx(answer()["f1"]) and previous.f1_now < first_headline

    # With one more row the two are as good as equal. A model scored on its own training rows would seem perfect.
    labelled_file("f.csv", [*easy, *hard, ("one more row", "food")])
    call("augcheck", *flags)
    previous = read_best(Path("study/best")).previous
    assert previous.f1_then == pytest.approx(previous.f1_now, abs=0.03) and previous.low < 0 < previous.high
