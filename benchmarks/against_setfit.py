"""The two kinds of `best/model` that one encoder gives, against SetFit on that encoder.

Beside each NAME.csv there must be a NAME.outside.csv, both with the columns text and label. A time covers loading the
encoder and training on every row, and for augcheck also saving, but not Python's start. It needs `pip install setfit`.
"""

import argparse
import tempfile
import time
from pathlib import Path

from timing import HERE, header, macro_f1, ratio, row, timed

from augcheck.arms.arm import BASELINE_ARM
from augcheck.serving import predict
from augcheck.study import arguments, plan
from augcheck.study.defaults import MINILM
from augcheck.study.jobs import BestJob, runner
from augcheck.terminal import commands
from augcheck.terminal.console import quiet

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("files", nargs="+", type=Path)
parser.add_argument("--encoder", default=MINILM)
parser.add_argument("--iterations", type=int, default=20, help="SetFit's rounds of pairs. Its paper uses 20.")
args = parser.parse_args()


def ours(model, file, folder):
    """Train as a study does at its end. Return the seconds, and the F1 on the outside rows."""
    settings = arguments.from_keywords({"train_file": file, "model": model, "output_dir": folder})
    (workspace,) = plan.plan_study(settings, plan.load_corpora(settings)).workspaces.values()
    runner().unload()
    started = time.perf_counter()
    errors = BestJob(workspace, model, BASELINE_ARM)()
    seconds = time.perf_counter() - started
    assert not errors, errors
    files = workspace.best_dir / "model", file.with_suffix(".outside.csv"), folder / "labelled.csv"
    with quiet():
        predict.label_file(predict.PredictArguments(*map(str, files)))
    return seconds, macro_f1(folder / "labelled.csv")


def setfit(file, folder):
    files = file, file.with_suffix(".outside.csv"), folder / "labelled.csv"
    output = timed(HERE / "setfit_rival.py", args.encoder, args.iterations, *files).output
    return float(output.split()[-1]), macro_f1(folder / "labelled.csv")


def main():
    commands.quieten_libraries()
    import augcheck.learners.steps  # noqa: F401  # so that no time includes the imports
    from augcheck.nn.hardware import tune_process

    tune_process()
    header("file", "model", "F1 outside", "seconds", "SetFit's time over it")
    for file in args.files:
        with tempfile.TemporaryDirectory() as folder:
            their_seconds, their_f1 = setfit(file, Path(folder))
            row(file.stem, "SetFit", f"{their_f1:.3f}", their_seconds, "")
            for kind, model in ("fine-tuned", args.encoder), ("frozen", f"frozen:{args.encoder}"):
                seconds, f1 = ours(model, file, Path(folder, kind))
                row(file.stem, kind, f"{f1:.3f}", seconds, ratio(their_seconds / seconds))


main()
