"""Studies that released versions wrote, one archive for each format, open whole and are continued."""

import tarfile
from pathlib import Path

import pytest
from helpers import ROOT, read_csv, runs

from augcheck import store


@pytest.mark.parametrize("version", range(1, store.FORMAT_VERSION + 1))
def test_a_stored_study_gives_the_same_report_and_can_be_extended(call, version):
    with tarfile.open(ROOT / f"tests/stored/format{version}.tar.xz") as archive:
        archive.extractall(filter="data")
    before = runs("study/results")

    call("run_correlate", "--results_dir", "study/results")
    for name in "scores.csv", "strength.csv", "verdicts.csv":
        assert read_csv(Path("report", name)) == read_csv(Path("study/report", name))

    assert "15 runs, 3 still to do" in call("augcheck", "--recipe", "recipe.yaml", "--seeds", 5).out
    assert before.items() < runs("study/results").items()
    assert {row["seeds"] for row in read_csv("study/report/verdicts.csv")} == {"5"}
