"""The `augcheck` command."""

import shlex
import signal
import sys
from pathlib import Path

import pytest
from datasets import Dataset, load_from_disk
from helpers import finish, logits, read_csv, reviews, runs, start, wait_for, write_csv

from augcheck import api, store
from augcheck.data import splits
from augcheck.data.arguments import DataArguments
from augcheck.data.load import load_corpus
from augcheck.study import arguments


@pytest.fixture
def study(tiny, data):
    """Flags for ten quick runs."""
    training = ["--model", tiny("bert"), "--num_train_epochs", 2, "--train_fraction", 0.3]
    return [*data, *training, "--method", "word_deletion", "--seeds", 2, "--metrics", "bleu"]


def stamps(folder="study"):
    return {path: path.stat().st_mtime_ns for path in Path(folder).glob("results/*/[!.]*/state.json")}


def test_a_dry_run_says_what_it_understood_and_writes_nothing(call, data):
    out = call("augcheck", *data, "--dry_run").out
    for words in (
        "text in 'text'",
        "2 classes (neg, pos)",
        "140 train, 20 validation, 40 test",
        "135 runs",
        "Time: about",
        "suits it",
    ):
        assert words in out
    assert not Path("study").exists()


def test_flags_override_a_recipe():
    Path("r.yaml").write_text(
        "model: [a, b]\nseeds: 7\nlearning_rate: 1e-5\nweight_decay: 0.1\nslurm_args: {time: 5}\n"
    )
    settings = arguments.parse(["--recipe", "r.yaml", "--model", "c"])
    assert (settings.study.model, settings.study.seeds, settings.study.slurm_args) == (["c"], 7, '{"time": 5}')
    assert (settings.hyper.learning_rate, settings.trainer_flags) == (1e-5, {"weight_decay": 0.1})
    paper = arguments.parse(["--recipe", "paper"]).study
    assert (paper.tasks, paper.model, paper.train_fraction) == (
        ["mrpc", "sick", "sst2"],
        ["bert-large-cased", "gpt2-medium"],
        [0.1, 0.5, 1],
    )
    Path("r.yaml").write_text("model: a\nseeeds: 7\n")
    with pytest.raises(api.UserError, match="Did you mean '--seeds'"):
        arguments.parse(["--recipe", "r.yaml"])


def test_a_study_equals_the_scripts_and_either_continues_the_other(call, study, tiny, data):
    out = call("augcheck", *study).out
    assert len(runs("study/results")) == 10 and "Report: study/report/report.html" in out
    assert out.index("Seed 1 of 2 is done") < out.index("Report: ")
    train = load_corpus(DataArguments(train_file=data[1])).train
    used = {example.source_index for seed in (1, 2) for example in splits.subset(train, 0.3, seed)}
    assert list(load_from_disk("study/aug/word_deletion")["source_index"]) == sorted(used)

    call("run_augment", *data, "--method", "word_deletion")
    flags = *data, "--model", tiny("bert"), "--num_train_epochs", 2, "--train_fraction", 0.3
    finish(start(sys.executable, "-m", "run_finetune", *flags, "--seed", 2, "--stage1_data", "aug/word_deletion"))
    assert len(logits()) == 1 and logits().items() <= logits("study/results").items()

    call("run_finetune", *flags, "--seed", 9, "--stage1_data", "study/aug/word_deletion", fails="covers only some")
    call("run_augment", *data, "--method", "word_deletion", "--output_dir", "study/aug")
    assert load_from_disk("study/aug/word_deletion").to_dict() == load_from_disk("aug/word_deletion").to_dict()
    assert "10 runs, 0 still to do" in call("augcheck", *study).out

    command = shlex.split(out.splitlines()[-1])
    assert command[:4] == ["accelerate", "launch", "-m", "run_finetune"]
    before = logits("study/results")
    call("run_finetune", *command[4:])
    assert len(list(Path().glob("study/results/runs/*/model"))) == 1 and logits("study/results") == before


def test_more_seeds_or_methods_run_only_what_is_new(call, study):
    call("augcheck", *study, "--seeds", 1)
    before = {path: stamp for path, stamp in stamps().items() if "runs" in path.parts}
    assert "14 runs, 9 still to do" in call("augcheck", *study, "--method", "word_deletion", "aeda").out
    assert before.items() < stamps().items()
    assert {row["seeds"] for row in read_csv("study/report/verdicts.csv")} == {"2"}
    assert len(store.children(Path("study/results/strength"))) == 3


def test_kills_workers_and_a_second_command_all_end_with_the_same_numbers(call, study):
    call("augcheck", *study, "--output_dir", "calm")
    for stop, status, after in (signal.SIGINT, 130, 1), (signal.SIGKILL, -9, 3):
        process = start("augcheck", *study)
        wait_for(lambda after=after: len(runs("study/results")) >= after, process)
        process.send_signal(stop)
        assert "Traceback" not in finish(process, status)
    assert len(runs("study/results")) < 10
    for process in [start("augcheck", *study), start("augcheck", *study)]:
        finish(process)
    assert logits("study/results") == logits("calm/results")
    assert read_csv("study/report/verdicts.csv") == read_csv("calm/report/verdicts.csv")

    in_workers = "augcheck", *study, "--workers", 2, "--output_dir", "workers"
    process = start(*in_workers)
    wait_for(lambda: runs("workers/results"), process)
    process.send_signal(signal.SIGINT)
    assert finish(process, 130).splitlines()[-1].startswith("Interrupted.")
    assert "Warning" not in finish(start(*in_workers))
    assert logits("workers/results") == logits("calm/results")


def test_a_full_disk_stops_the_study_and_loses_nothing(call, study, monkeypatch):
    call("augcheck", *study, "--seeds", 1, "--output_dir", "calm")
    write = store.write_table

    def until_full(table, folder):
        if len(runs("study/results")) == 2:
            Path("/dev/full").write_text("x")
        write(table, folder)

    with monkeypatch.context() as patch:
        patch.setattr(store, "write_table", until_full)
        call("augcheck", *study, "--seeds", 1, fails="The disk is full")
    assert "3 still to do" in call("augcheck", *study, "--seeds", 1).out
    assert logits("study/results") == logits("calm/results")


def test_a_failing_method_is_named_and_the_rest_go_on(call, study, monkeypatch):
    Path("flaky.py").write_text("import os\ndef edit(text):\n    return text + os.environ['SUFFIX']\n")
    monkeypatch.syspath_prepend(".")
    flags = "augcheck", *study, "--seeds", 1, "--method", "flaky:edit"
    call(*flags, fails="reviews, flaky:edit")
    assert (
        len(runs("study/results")) == 3
        and "Failed: reviews, flaky:edit" in Path("study/report/report.html").read_text()
    )
    monkeypatch.setenv("SUFFIX", "!")
    call(*flags)
    assert len(runs("study/results")) == 5 and "Failed" not in Path("study/report/report.html").read_text()


def test_edited_input_is_noticed(call, study):
    flags = "augcheck", *study, "--seeds", 1, "--strategy", "1-step"
    call(*flags)
    write_csv("reviews.csv", [("text", "label"), *reviews(210)])
    call(*flags, fails="from other data")
    assert "3 still to do" in call(*flags, "--overwrite").out
    assert len(runs("study/results")) == 6 and len(read_csv("study/report/scores.csv")) == 3


def test_a_study_from_python(tiny):
    rows = Dataset.from_list([{"text": text, "label": label} for text, label in reviews(80)])
    options = {
        "model": tiny("bert"),
        "method": ["aeda"],
        "strategy": "1-step",
        "seeds": 2,
        "num_train_epochs": 1,
        "metrics": "bleu",
    }
    result = api.run_study(rows, **options)
    assert result.page.is_file() and not result.failures
    assert [(arm.method, len(arm.runs)) for arm in result.report.comparisons[0].arms] == [("copy", 2), ("aeda", 2)]
