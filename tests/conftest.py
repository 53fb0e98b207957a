import os

os.environ.setdefault("AUGCHECK_THREADS", "1")  # tests run two at a time
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")

import runpy
import sys
from collections import namedtuple

import pytest
from helpers import ROOT, reviews, write_csv
from hypothesis import HealthCheck, settings

from augcheck.terminal import commands

commands.quieten_libraries()
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
Result = namedtuple("Result", "status out err")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def call(monkeypatch, capsys):
    """Run a command in this process, which spares it the imports. `fails` is text that its one error line must have."""

    def call(script, *args, fails=None):
        monkeypatch.setattr(sys, "argv", [script, *map(str, args)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            runpy.run_path(
                str(ROOT / ("augcheck/__main__.py" if script == "augcheck" else f"{script}.py")), run_name="__main__"
            )
        result = Result(stop.value.code, *capsys.readouterr())
        if fails is None:
            assert result.status == 0, result.err
        else:
            assert result.status == 1 and result.err.count("\n") == 1 and fails in result.err, result.err
        return result

    return call


@pytest.fixture
def data():
    """The flags for a small, easy task."""
    return ["--train_file", write_csv("reviews.csv", [("text", "label"), *reviews(200)])]


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The folder of a small model with random weights, by family."""
    from tiny_models import build

    root = tmp_path_factory.mktemp("models")
    return lambda family: str(root / family) if (root / family).exists() else build(family, root / family)
