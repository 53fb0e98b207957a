"""The `augcheck` command."""

import json
import re
import shlex
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
from datasets import load_from_disk
from helpers import (
    answer,
    finish,
    labelled_file,
    logits,
    read_csv,
    reviews,
    runs,
    start,
    topics,
    verdicts,
    wait_for,
)

from augcheck import api
from augcheck.data.arguments import DataArguments
from augcheck.data.corpus import Columns, Corpus, Example
from augcheck.data.load import load_corpus
from augcheck.data.splits import Splitter
from augcheck.data.target import Target
from augcheck.errors import UserError
from augcheck.io import store
from augcheck.study import arguments, defaults, scheduler
from augcheck.study.budget import Budget
from augcheck.study.finished_runs import FinishedRuns
from augcheck.study.plan import load_corpora, plan_study

THAI = {"good": ["อาหารอร่อยมาก", "พนักงานใจดี", "วิวสวยที่สุด"], "bad": ["ห้องพักสกปรก", "รอนานเกินไป", "ราคาแพงและเสียงดัง"]}


@pytest.fixture
def cheap():
    """Flags for a quick study of TF-IDF."""
    file = labelled_file("topics.csv", topics(150, vocabulary=40))
    return [
        "--train_file",
        file,
        "--model",
        "tfidf",
        "--method",
        "word_deletion",
        "--metrics",
        "bleu",
        "--language",
        "en",
    ]


@pytest.fixture
def race(cheap, tiny):
    """Flags for a race of all three kinds of learner."""
    models = "--model", "tfidf", f"frozen:{tiny('bert')}", tiny("bert")
    return [*cheap, *models, "--max_steps", 4, "--folds", 3, "--method", "word_deletion", "aeda", "--min_gain", 4]


def stamps(pattern="results/runs/[!.]*/state.json"):
    return {path: path.stat().st_mtime_ns for path in Path("study").glob(pattern)}


def test_a_dry_run_says_what_it_understood_and_writes_nothing(call, data):
    out = call("augcheck", *data, "--recipe", "small", "--dry_run").out
    for words in "text in 'text'", "5 folds test 200 rows", "Model: tfidf", "Model: frozen:", "fine-tuned", "10 min":
        assert words in out
    assert "back_translation" in out and not Path("study").exists()


def test_a_race_is_expected_to_take_what_its_work_needs_or_else_its_budget(call, data, monkeypatch):
    monkeypatch.setattr("augcheck.study.machine._measured_speed", lambda _: 5e10)  # a busy machine's would vary

    def minutes(*flags):
        out = call("augcheck", *data, "--recipe", "small", "--max_steps", 3000, "--dry_run", *flags).out
        return int(re.search(r"Time: about (\d+) minutes", out)[1])

    assert minutes("--time_budget", 2) == 2
    few = "--time_budget", 900, "--method", "aeda", "--max_steps", 600
    assert 1.5 * minutes(*few) < minutes(*few, "--max_steps", 1800) < 900


def test_another_language_gets_multilingual_models_and_no_english_methods(call):
    things = ["Die Suppe", "Die Bedienung", "Die Aussicht", "Die Musik", "Die Reise"]
    rows = [(f"{thing} war {word}", word) for thing in things for word in ("schlecht", "teuer", "langweilig")]
    out = call("augcheck", "--train_file", labelled_file("de.csv", rows), "--recipe", "small", "--dry_run").out
    assert "Language: de" in out and "multilingual" in out and "all-MiniLM" not in out
    assert "Methods: char_substitution, bert_substitution, word_deletion, label_names" in out
    assert "do not suit that language: w2v_substitution, synonym_substitution" in out


def test_a_script_without_spaces_gets_no_method_that_edits_words(call):
    rows = [(text, label) for label, texts in THAI.items() for text in texts]
    out = call("augcheck", "--train_file", labelled_file("th.csv", rows), "--recipe", "small", "--dry_run").out
    assert "Language: th" in out and "multilingual" in out and "Methods: char_substitution, label_names" in out


def test_longer_texts_get_smaller_encoders_and_pairs_a_model_that_reads_both():
    def chosen(words, first=None):
        rows = [Example(index, "word " * words, index % 2, first) for index in range(500)]
        corpus = Corpus("c", Columns("text", "label", first), Target(["a", "b"]), rows, [], [])
        return defaults.choose_defaults(arguments.from_flags([]), [corpus], True, False)["model"]

    assert f"layers:{defaults.MPNET}" in chosen(19) and chosen(19)[-1] == defaults.E5
    assert defaults.MPNET not in " ".join(chosen(100)) and chosen(19, "first")[-1] == defaults.PAIR_MODEL
    assert defaults.E5 not in " ".join(chosen(400))


def test_flags_override_a_recipe_whose_values_stay_as_typed():
    Path("r.yaml").write_text(
        "model: [a, b]\nseeds: 7\nlearning_rate: 1e-5\nweight_decay: 0.1\nslurm_args: {time: 5}\n"
        "protect: [no, off, 007, 3.10]\nheader: no\nlatex: yes\nfolds:\n"
    )
    settings = arguments.from_flags(["--recipe", "r.yaml", "--model", "c"])
    assert (settings.study.model, settings.study.seeds, settings.study.slurm_args) == (["c"], 7, '{"time": 5}')
    assert (settings.hyper.learning_rate, settings.trainer_flags) == (1e-5, {"weight_decay": 0.1})
    assert settings.options.protect == ["no", "off", "007", "3.10"]
    assert (settings.data.header, settings.study.latex, settings.study.folds) == ("no", True, None)
    paper = arguments.from_flags(["--recipe", "paper"])
    assert (paper.study.model, paper.hyper.stopping) == (["bert-large-cased", "gpt2-medium"], "patience")
    for text, message in ("seeeds: 7", "Did you mean '--seeds'"), ("seeds: many", "seeds cannot be 'many'"):
        Path("r.yaml").write_text(text)
        with pytest.raises(UserError, match=message):
            arguments.from_flags(["--recipe", "r.yaml"])


def test_a_race_ends_with_an_answer_a_model_and_its_rows_and_a_second_command_does_nothing(call, race):
    out = call("augcheck", *race).out
    assert answer()["model"] == "tfidf" and answer()["headline"] in out and "twice as many rows" in out
    assert [(row["text"], row["label"]) for row in read_csv("study/best/train.csv")] == topics(150, vocabulary=40)
    outside = labelled_file("outside.csv", topics(300, seed=1, vocabulary=40))
    call("augcheck", "predict", "--input_file", outside, "--output_file", "out.csv")
    assert sum(row["prediction"] == row["label"] for row in read_csv("out.csv")) / 300 > answer()["f1"] - 0.03
    design = json.loads(Path("study/study.json").read_text())
    assert [len(learner["arms"]) for learner in design["learners"]] == [2, 2, 4] and design["folds"] == 3
    before = stamps() | stamps("best/**/*.*")
    call("augcheck", *race)
    assert stamps() | stamps("best/**/*.*") == before


def test_out_of_time_a_race_still_makes_one_comparison_and_then_goes_on_to_the_same_end(call, race):
    call("augcheck", *race, "--output_dir", "calm")
    out = call("augcheck", *race, "--time_budget", 0.001).out
    assert "--time_budget 1\n" in out and "yet to try 2 models, so the classifier may get better" in out
    assert {model for model, _, _ in verdicts()} == {"tfidf"} and answer()["gain_at_most"] is not None
    assert "Not run at all" in Path("study/report/report.md").read_text() and Path("study/best/model").is_dir()
    assert "yet to try" not in call("augcheck", *race).out
    assert logits("study/results") == logits("calm/results") and answer() == answer("calm")


def test_with_time_for_one_learner_only_every_method_is_tried_on_it(call, race, monkeypatch):
    def allows(_, job):
        return all(key.model == "tfidf" for key in getattr(job, "keys", []))

    monkeypatch.setattr("augcheck.study.budget.Budget.allows", allows)
    monkeypatch.setattr("augcheck.study.execution._SECONDS_BETWEEN_REPORTS", 0)
    out = call("augcheck", *race, "--blend", "--workers", 1).out
    assert answer()["methods_covered"] == ["aeda", "word_deletion"] and "yet to try 2 models" in out
    assert out.index("A first classifier") < out.index("So far, on 2 methods")


def test_slow_methods_go_first_unless_time_is_too_short_for_all(call, race, monkeypatch):
    def order(folder, is_short):
        monkeypatch.setattr("augcheck.study.budget.Budget.is_far_too_short_for", lambda *_: is_short)
        call("augcheck", *race, "--method", "word_deletion", "eda", "aeda", "--workers", 1, "--output_dir", folder)
        return sorted(["eda", "aeda"], key=lambda name: Path(folder, "aug", name).stat().st_mtime_ns)

    monkeypatch.setattr("augcheck.study.costs.method_work", lambda method, *_: 1e12 * (method.name == "eda"))
    assert order("calm", False) == ["eda", "aeda"] and order("short", True) == ["aeda", "eda"]
    assert logits("short/results") == logits("calm/results")


def test_quick_jobs_that_beat_their_estimates_do_not_let_a_slow_method_past_the_budget(cheap, monkeypatch):
    monkeypatch.setattr("augcheck.study.costs.method_work", lambda method, *_: 1e12 * (method.name == "eda"))
    settings = arguments.from_flags([*map(str, cheap), "--method", "word_deletion", "aeda", "eda"], "")
    study = plan_study(settings, load_corpora(settings))
    jobs = {job.method: job for job in FinishedRuns(study).jobs_for(scheduler.likely_runs(study.design))}
    budget = Budget(study)
    monkeypatch.setattr("augcheck.study.budget.job_work", lambda _: 1000 * study.machine.speed(study.workers))
    assert not budget.allows(jobs["word_deletion"])
    budget.record(jobs["word_deletion"], 100)
    assert budget.allows(jobs["aeda"]) and not budget.allows(jobs["eda"])


def test_kills_workers_and_a_second_command_all_end_with_the_same_numbers(call, race):
    call("augcheck", *race, "--output_dir", "calm")
    for stop, status, after, workers in (signal.SIGINT, 130, 1, 2), (signal.SIGKILL, -9, 4, 1):
        process = start("augcheck", *race, "--workers", workers)
        wait_for(lambda after=after: len(runs("study/results")) >= after, process)
        process.send_signal(stop)
        assert "Traceback" not in finish(process, status)
    assert len(runs("study/results")) < len(runs("calm/results"))
    for process in [start("augcheck", *race, "--workers", 2), start("augcheck", *race)]:
        assert "Warning" not in finish(process)
    assert logits("study/results") == logits("calm/results") and verdicts() == verdicts("calm")


def test_a_worker_that_dies_takes_only_its_own_job(cheap):
    Path("fatal.py").write_text("import os\ndef edit(text):\n    os.kill(os.getpid(), 9)\n")
    command = "augcheck", *cheap, "--method", "fatal:edit", "aeda", "--seeds", 1, "--workers", 2
    assert "Failed: topics, fatal:edit: Its process died" in finish(start(*command), status=1)
    assert list(verdicts()) == [("tfidf", "1-step", "aeda")]


@pytest.mark.parametrize("kind", ["tfidf", "frozen", "steps", "patience"])
def test_a_script_repeats_a_studys_run_bit_for_bit(call, tiny, data, kind):
    model = {"tfidf": "tfidf", "frozen": f"frozen:{tiny('bert')}"}.get(kind) or tiny("bert")
    stopping = "patience" if kind == "patience" else "steps"
    flags = (
        *data,
        "--model",
        model,
        "--stopping",
        stopping,
        "--num_train_epochs",
        1,
        "--folds",
        2,
        "--train_fraction",
        0.3,
    )
    strategy = "1-step" if kind in ("tfidf", "frozen") else "2-step"
    call("augcheck", *flags, "--method", "word_deletion", "--strategy", strategy, "--seeds", 2, "--metrics", "bleu")
    splits = Splitter(load_corpus(DataArguments(train_file=data[1]))).splits(2, 1, 0.3, kind == "patience")
    trained_on = {row.source_index for split in splits for row in split.train}
    assert set(load_from_disk("study/aug/word_deletion")["source_index"]) == trained_on

    call("run_augment", *data, "--method", "word_deletion", "--seed", 1)
    arm = "--augmented_data" if strategy == "1-step" else "--stage1_data"
    if kind == "steps":
        finish(start(sys.executable, "-m", "run_finetune", *flags, "--seed", 2, arm, "aug/word_deletion"))
    else:
        call("run_finetune", *flags, "--seed", 2, arm, "aug/word_deletion")
    assert len(logits()) == 1 and logits().items() <= logits("study/results").items()
    call("run_finetune", *flags, "--seed", 9, arm, "study/aug/word_deletion", fails="covers only some")


def test_the_papers_protocol_brings_its_control(call, tiny, data):
    flags = "augcheck", *data, "--model", tiny("bert"), "--method", "aeda", "--seeds", 5, "--dry_run"
    out = call(*flags, "--stopping", "patience").out
    assert "Methods: copy, aeda" in out and "25 runs" in out
    assert re.search(r"trains on 1[34]. rows, stops on .. and tests on ..\.", out)
    call(*flags, "--eval_steps", 5, fails="goes with --stopping patience")
    call(*flags, "--push_to_hub", fails="--hub_model_id")


def test_a_flag_of_trainers_does_what_it_says_and_leaves_the_protocol(call, tiny, data):
    flags = "augcheck", *data, "--model", tiny("bert"), "--method", "none", "--seeds", 1, "--folds", 2, "--max_steps", 3
    plain = call(*flags, "--output_dir", "plain").out
    assert call(*flags, "--optim", "sgd").out.partition("Time")[0] == plain.partition("Time")[0]
    assert [results["steps"] for results in runs("study/results").values()] == [3, 3]
    assert not set(map(repr, logits("study/results").values())) & set(map(repr, logits("plain/results").values()))


@pytest.mark.parametrize("with_test_file", [False, True])
def test_a_blend_is_saved_whole_and_is_calibrated(call, cheap, tiny, with_test_file):
    models = "--model", "tfidf", f"layers:{tiny('bert')}", f"frozen:{tiny('bert')}", tiny("bert"), "--blend"
    outside = topics(300, seed=1, vocabulary=40)
    test_file = ["--test_file", labelled_file("t.csv", outside)] if with_test_file else []
    out = call("augcheck", *cheap, *models, *test_file, "--max_steps", 3, "--folds", 3, "--min_gain", 10).out
    assert "A first classifier is in" in out and answer()["model"] == "blend" and answer()["members"]["tfidf"] > 0.5
    assert answer()["methods_covered"] == ["word_deletion"] and answer()["decision"] == "do_not_augment"
    model, (texts, labels) = api.load("study/best/model"), zip(*outside, strict=True)
    accuracy = np.mean(np.array(model.predict(texts)) == labels)
    assert answer()["f1_interval"][0] < accuracy < answer()["f1_interval"][1]
    assert model.predict_proba(texts).max(1).mean() == pytest.approx(accuracy, abs=0.08)
    call("run_correlate", "--results_dir", "study/results")
    of_the_saved_model = {"review": None, "choices": []}  # which the runs alone cannot tell
    assert json.loads(Path("report/answer.json").read_text())[-1] == answer() | of_the_saved_model


@pytest.mark.parametrize("blend", [[], ["tfidf", "--blend"]])
def test_with_one_seed_on_a_test_file_only_the_baseline_runs_again_and_arms_get_bounds(call, cheap, tiny, blend):
    test_file = labelled_file("t.csv", topics(300, seed=1, vocabulary=40))
    flags = "--test_file", test_file, "--seeds", 1, "--strategy", "1-step", "--max_steps", 3, "--workers", 1
    assert "Not run" not in call("augcheck", *cheap, *flags, "--model", tiny("bert"), *blend).out
    tuned = [row for row in read_csv("study/report/scores.csv") if row["model"] == str(tiny("bert"))]
    assert sorted((row["method"], row["seed"]) for row in tuned) == [
        *(("none", seed) for seed in "123"),
        ("word_deletion", "1"),
    ]
    assert all(
        row["gain_at_most"] for row in read_csv("study/report/verdicts.csv") if blend == [] or row["model"] == "blend"
    )
    assert answer()["gain_at_most"] is not None


def test_flipped_labels_are_listed_with_their_lines_and_texts(call, cheap):
    rows = reviews(200)
    for row in 10, 50, 120:
        rows[row] = rows[row][0], {"pos": "neg", "neg": "pos"}[rows[row][1]]
    labelled_file("topics.csv", rows)
    assert "only the baseline was run" in call("augcheck", *cheap, "--method", "none").out
    listed = {(int(row["line"]), row["text"], row["label"]) for row in read_csv("study/report/label_errors.csv")}
    assert listed == {(row + 2, *rows[row]) for row in (10, 50, 120)}


@pytest.mark.parametrize("setting", [("--rate", 0.3), ("--augment_seed", 7)])
def test_a_try_with_another_setting_counts_as_tried(call, cheap, setting):
    call("augcheck", *cheap, "--seeds", 1, *setting)
    call("augcheck", *cheap, "--seeds", 1, "--overwrite")
    call("augcheck", *cheap, "--seeds", 1, "--output_dir", "first")
    (again,), (first,) = verdicts().values(), verdicts("first").values()
    assert again["delta"] == first["delta"] and float(again["ci_high"]) > float(first["ci_high"])


def test_another_file_does_not_replace_a_study_and_an_input_is_never_written(call, cheap):
    call("augcheck", *cheap, "--seeds", 1)
    before, other = stamps("**/*.*"), labelled_file("other.csv", reviews(80))
    call("augcheck", *cheap, "--train_file", other, "--method", "aeda", fails="holds a study of other data")
    call("augcheck", *cheap, "--train_file", "study/best/train.csv", "--overwrite", fails="this study writes")
    assert stamps("**/*.*") == before


def test_an_overwrite_that_fails_leaves_no_old_answer_as_if_it_were_current(call, cheap, monkeypatch):
    call("augcheck", *cheap, "--seeds", 1)
    labelled_file("topics.csv", reviews(80))
    with monkeypatch.context() as patch:
        patch.setattr(store, "write_table", lambda *_: Path("/dev/full").write_text("x"))
        call("augcheck", *cheap, "--seeds", 1, "--overwrite", fails="The disk is full")
    predict = "augcheck", "predict", "--input_file", "topics.csv", "--output_file", "out.csv"
    call(*predict, fails="study/previous/best/model")
    call(*predict, "--model", "study/previous/best/model")
    assert not Path("study/report/answer.json").exists() and answer("study/previous")["f1"]


def test_the_printed_command_goes_on_with_a_study_that_overwrote_another(call, race):
    call("augcheck", *race, "--model", "tfidf", "--seeds", 1)
    labelled_file("topics.csv", topics(150, seed=1, vocabulary=40))
    out = call("augcheck", *race, "--overwrite", "--time_budget", 0.001, "--min_gain", 0.1).out
    (command,) = re.findall(r"^ +augcheck (--.*)", out, re.MULTILINE)
    before = runs("study/results")
    call("augcheck", *shlex.split(command))
    assert before.items() < runs("study/results").items()


def test_more_seeds_or_methods_run_only_what_is_new_and_a_dropped_method_still_counts(call, cheap):
    call("augcheck", *cheap, "--seeds", 2)
    before, alone = stamps(), verdicts()["tfidf", "1-step", "word_deletion"]
    assert "9 runs, 5 still to do" in call("augcheck", *cheap, "--seeds", 3, "--method", "word_deletion", "aeda").out
    assert before.items() < stamps().items() and {row["seeds"] for row in verdicts().values()} == {"3"}

    out = call("augcheck", *cheap, "--seeds", 2).out
    (again,) = verdicts().values()
    assert again["delta"] == alone["delta"] and float(again["ci_high"]) > float(alone["ci_high"])
    assert "Runs on disk that are no part of this report: 5" in out


def test_a_full_disk_stops_the_study_and_loses_nothing(call, cheap, monkeypatch):
    call("augcheck", *cheap, "--seeds", 2, "--output_dir", "calm")
    write = store.write_table

    def until_full(table, folder):
        if len(runs("study/results")) == 2:
            Path("/dev/full").write_text("x")
        write(table, folder)

    with monkeypatch.context() as patch:
        patch.setattr(store, "write_table", until_full)
        call("augcheck", *cheap, "--seeds", 2, fails="The disk is full")
    assert "2 still to do" in call("augcheck", *cheap, "--seeds", 2).out
    assert logits("study/results") == logits("calm/results")


def test_a_failing_method_is_named_until_it_succeeds_or_is_dropped(call, cheap, monkeypatch):
    Path("flaky.py").write_text("import os\ndef edit(text):\n    return text + os.environ['SUFFIX']\n")
    monkeypatch.syspath_prepend(".")
    flags, page = ("augcheck", *cheap, "--seeds", 1, "--method", "aeda"), Path("study/report/report.html")
    call(*flags, "flaky:edit", fails="topics, flaky:edit")
    assert len(verdicts()) == 1 and "Failed: topics, flaky:edit" in page.read_text()
    Path("study/results/failures/empty.json").touch()
    assert "Failed: topics, flaky:edit" in call("run_correlate", "--results_dir", "study/results").out
    call(*flags)
    assert "flaky" not in page.read_text()
    monkeypatch.setenv("SUFFIX", "!")
    call(*flags, "flaky:edit")
    assert len(verdicts()) == 2 and "Failed" not in page.read_text()

    monkeypatch.setenv("SUFFIX", "?")
    call(*flags, "flaky:edit", "--overwrite")
    assert load_from_disk("study/aug/flaky_edit")["text"][0].endswith("?")


@pytest.mark.parametrize("edited", ["topics.csv", "test.csv"])
def test_edited_input_is_noticed_and_a_dry_run_still_works(call, cheap, edited):
    flags = "augcheck", *cheap, "--test_file", labelled_file("test.csv", topics(60, seed=1)), "--seeds", 1
    call(*flags)
    labelled_file(edited, topics(90, seed=2))
    call(*flags, fails="The input has changed")
    assert "overwrite" not in call(*flags, "--dry_run").out
    call(*flags, "--overwrite")
    assert [row["task"] for row in read_csv("study/report/scores.csv")] == ["topics"] * 2


def test_the_best_model_trains_on_a_validation_file_but_never_on_the_test_file(call, cheap):
    held_out = (
        "--validation_file",
        labelled_file("v.csv", topics(30, 1)),
        "--test_file",
        labelled_file("t.csv", topics(60, 2)),
    )
    call("augcheck", *cheap, *held_out)
    trained = {row["text"] for row in read_csv("study/best/train.csv")}
    assert trained == {text for text, _ in topics(150, vocabulary=40) + topics(30, 1)}


@pytest.mark.parametrize(
    ("mine", "message"),
    [("study", "is a file"), ("study/report/report.md", "has its own report.md"), ("study/best/x", "did not write it")],
)
def test_a_users_file_in_the_way_is_named_before_any_work(call, cheap, mine, message):
    Path(mine).parent.mkdir(parents=True, exist_ok=True)
    Path(mine).write_text("mine")
    call("augcheck", *cheap, fails=message)
    assert Path(mine).read_text() == "mine" and not Path("study/results").exists()


def test_terminal_escapes_in_a_label_are_inert_everywhere(call, cheap):
    labelled_file("topics.csv", [(text, f"\x1b[2J{label}") for text, label in reviews(80)])
    out = call("augcheck", *cheap, "--seeds", 1).out
    assert "[2Jpos" in Path("study/report/report.html").read_text()
    assert not any("\x1b" in text for text in (out, *(file.read_text() for file in Path("study/report").iterdir())))


def test_preview_shows_edits_and_trackers_get_every_learners_scores(call, cheap):
    assert call("augcheck", *cheap, "--preview", 2).out.count("\n+ ") == 2 and not Path("study").exists()
    call("augcheck", *cheap, "--seeds", 1, "--report_to", "tensorboard")
    logs = {
        file.parent.name for file in Path("study/results/logs").glob("*/events*") if b"test/f1" in file.read_bytes()
    }
    assert logs == runs("study/results").keys()
