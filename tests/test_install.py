"""Installed outside the checkout, from the committed tree: `make test-install [PYTHON_VERSION=3.14]`."""

import os
import sys
from pathlib import Path

import pytest
from helpers import BERT_TINY, ROOT, finish, runs, start

pytestmark = pytest.mark.install
UV = ROOT / ".venv-uv/bin/uv"
PYTHON = os.environ.get("PYTHON_VERSION", sys.executable)


def test_from_a_wheel_and_from_a_git_url(data):
    finish(start("git", "clone", "--quiet", ROOT, "clone"))
    finish(start(sys.executable, "-m", "build", "--outdir", "dist", "clone"))
    finish(start(UV, "venv", "--seed", "--python", PYTHON, "env"))
    bin_ = Path("env/bin").resolve()
    for name, source in ("wheel", next(Path("dist").glob("*.whl"))), ("git", f"git+{ROOT.as_uri()}"):
        finish(start(UV, "pip", "install", "--python", "env", "--compile-bytecode", source))
        finish(start(bin_ / "pip", "install", "--force-reinstall", "--no-deps", source))
        finish(start(bin_ / "pip", "check"))
        training = (
            *data,
            "--model",
            BERT_TINY,
            "--num_train_epochs",
            8,
            "--learning_rate",
            1e-3,
            "--stopping",
            "patience",
        )
        aug, results = f"{name}/aug/word_paraphrase", f"{name}/results"
        for command in [
            ("python", "-m", "run_augment", *data, "--method", "word_paraphrase", "--output_dir", f"{name}/aug"),
            ("accelerate", "launch", "-m", "run_finetune", *training, "--augmented_data", aug, "--output_dir", results),
            ("python", "-m", "run_strength", "--augmented_data", aug, "--metrics", "bleu", "--output_dir", results),
            ("python", "-m", "run_correlate", "--results_dir", results, "--output_dir", f"{name}/report"),
            (
                "augcheck",
                *training,
                "--method",
                "word_paraphrase",
                "--seeds",
                1,
                "--metrics",
                "bleu",
                "--output_dir",
                name,
            ),
        ]:
            output = finish(start(bin_ / command[0], *command[1:]))
        assert (
            "5 runs, 4 still to do" in output and len(runs(results)) == 5 and Path(name, "report/report.html").is_file()
        )
        predict = "predict", "--model", f"{name}/best/model", "--input_file", data[1], "--output_file", f"{name}.csv"
        assert "Wrote 200 rows" in finish(start(bin_ / "augcheck", *predict))
