"""Built-in tasks."""

import os
from pathlib import Path

import datasets
import pytest

from augcheck.data.tasks import TASKS, load_task
from augcheck.errors import UserError

SIZES = {"mrpc": (3668, 408, 1725), "sick": (4500, 500, 4927), "sst2": (6920, 872, 1821)}
HUB = {
    "mrpc": (
        "nyu-mll/glue",
        lambda i, positive: {"sentence1": f"a {i}", "sentence2": f"b {i}", "label": int(positive), "idx": i},
    ),
    "sick": (
        "yangwang825/sick",
        lambda i, positive: {"text1": f"a {i}", "text2": f"b {i}", "label": 0 if positive else 1 + i % 2},
    ),
    "sst2": ("SetFit/sst2", lambda i, positive: {"text": f"b {i}", "label": int(positive), "label_text": "x"}),
}


def made_up(task):
    """For each split of a release, whether each row is positive."""
    return [[i < positives for i in range(rows)] for rows, positives in TASKS[task].releases[-1]]


def assert_reads_made_up_rows(corpus, release):
    for examples, positives in zip((corpus.train, corpus.validation, corpus.test), release, strict=True):
        assert [(e.text, e.label) for e in examples] == [(f"b {i}", int(p)) for i, p in enumerate(positives)]
    assert corpus.train[5].first == (None if corpus.name == "sst2" else "a 5")


@pytest.mark.parametrize("task", HUB)
def test_the_hub_route_on_local_files_with_the_hubs_schema(task, monkeypatch):
    (repository, row), real = HUB[task], datasets.load_dataset
    files = {split: f"{split}.parquet" for split in ("train", "validation", "test")}
    for file, positives in zip(files.values(), made_up(task), strict=True):
        datasets.Dataset.from_list([row(i, positive) for i, positive in enumerate(positives)]).to_parquet(file)

    def local(path, name, revision):
        assert path == repository
        return real("parquet", data_files=files, cache_dir="cache")

    monkeypatch.setattr(datasets, "load_dataset", local)
    assert_reads_made_up_rows(load_task(task, None), made_up(task))


def test_mrpc_files_with_a_bom_and_a_separate_list_of_validation_rows():
    train, validation, test = made_up("mrpc")

    def lines(positives, prefix):
        return [f"{int(p)}\t{prefix}{i}\t0\ta {i}\tb {i}\n" for i, p in enumerate(positives)]

    header = "\ufeffQuality\t#1 ID\t#2 ID\t#1 String\t#2 String\n"
    Path("msr_paraphrase_train.txt").write_text("".join([header, *lines(validation, "v"), *lines(train, "t")]))
    Path("msr_paraphrase_test.txt").write_text("".join([header, *lines(test, "x")]))
    Path("dev_ids.tsv").write_text("".join(f"v{i}\t0\n" for i in range(len(validation))))
    assert_reads_made_up_rows(load_task("mrpc", "."), made_up("mrpc"))

    Path("dev_ids.tsv").write_text("v0\t0\n")
    with pytest.raises(UserError, match="not the known mrpc"):
        load_task("mrpc", ".")


@pytest.mark.skipif("AUGCHECK_TEST_DATA" not in os.environ, reason="set AUGCHECK_TEST_DATA to a --data_dir")
@pytest.mark.parametrize("task", SIZES)
def test_the_distributors_files(task):
    corpus = load_task(task, os.environ["AUGCHECK_TEST_DATA"])
    assert (len(corpus.train), len(corpus.validation), len(corpus.test)) == SIZES[task]


def test_polarity():
    corpus = load_task("polarity", None)
    assert (len(corpus.train), len(corpus.validation), len(corpus.test)) == (10_662, 0, 0)
    assert sum(example.label for example in corpus.train) == 5_331
