"""Studies that released versions wrote, one archive for each format, open whole, and their commands still run."""

import tarfile
from pathlib import Path

import pytest
from datasets import load_from_disk
from helpers import ROOT, read_csv, runs, verdicts

from augcheck.io import store


def unpack(version):
    with tarfile.open(ROOT / f"tests/stored/format{version}.tar.xz") as archive:
        archive.extractall(filter="data")


@pytest.mark.parametrize("version", range(1, store.FORMAT_VERSION + 1))
def test_a_stored_study_reports_the_same_scores_and_its_command_runs(call, version):
    unpack(version)
    before, scores = runs("study/results"), read_csv("study/report/scores.csv")
    call("run_correlate", "--results_dir", "study/results")
    assert [row for row in read_csv("report/scores.csv") if row["fraction"] == "1.0"] == scores
    assert read_csv("report/strength.csv") == read_csv("study/report/strength.csv")
    assert [row["delta"] for row in read_csv("report/verdicts.csv")] == [row["delta"] for row in verdicts().values()]

    call("augcheck", "--recipe", "recipe.yaml", "--seeds", 2)
    assert before.items() < runs("study/results").items() and {row["seeds"] for row in verdicts().values()} == {"2"}
    call("run_correlate", "--results_dir", "study/results")
    reported = sorted(float(row["f1"]) for row in read_csv("report/scores.csv"))
    assert reported == pytest.approx(sorted(results["test_f1"] for results in runs("study/results").values()))


def test_a_format_1_set_can_still_be_trained_on_and_outlives_its_remaking(call):
    unpack(1)
    rows = load_from_disk("study/aug/word_deletion").to_dict()
    flags = "--train_file", "reviews.csv", "--model", "tfidf", "--augmented_data", "study/aug/word_deletion"
    assert "training rows have no copy in this older set" in call("run_finetune", *flags).out
    call("run_augment", "--train_file", "reviews.csv", "--method", "word_deletion", "--output_dir", "study/aug")
    (kept,) = Path("study/aug/.earlier").iterdir()
    assert load_from_disk(kept).to_dict() == rows


def test_a_format_1_study_runs_though_a_methods_defaults_have_changed(call):
    unpack(1)
    call("augcheck", "--recipe", "recipe.yaml", "--model", "tfidf", "--strategy", "1-step", "--seeds", 1, "--rate", 0.1)
    assert len(load_from_disk(next(Path("study/aug/.earlier").iterdir()))) == 70


@pytest.mark.parametrize("version", range(2, store.FORMAT_VERSION + 1))
def test_a_stored_studys_model_still_predicts(call, version):
    unpack(version)
    call("augcheck", "predict", "--input_file", "reviews.csv", "--output_file", "out.csv")
    assert all(row["prediction"] == row["label"] for row in read_csv("out.csv"))


@pytest.mark.parametrize("texts", ["single", "pairs"])
@pytest.mark.parametrize("kind", ["tfidf", "frozen", "two_frozen", "steps", "patience", "format_1"])
def test_each_kind_of_saved_model_predicts_as_its_release_did(call, kind, texts):
    unpack("2_models")
    model, flags = Path(texts, "patience" if kind == "format_1" else kind), []
    if kind == "format_1":  # the same files, without a manifest
        (model / store.MANIFEST).unlink()
        flags = ["--text_column", "text1", "--text_pair_column", "text2"] if texts == "pairs" else []
    call(
        "augcheck", "predict", "--model", model, "--input_file", f"{texts}/new.csv", "--output_file", "out.csv", *flags
    )
    now, then = read_csv("out.csv"), read_csv(f"{model}.csv")
    assert [row["prediction"] for row in now] == [row["prediction"] for row in then]
    confidences = ([float(row["confidence"]) for row in rows] for rows in (now, then))
    assert next(confidences) == pytest.approx(next(confidences), abs=1e-4)
