"""The bare command on small files: its time, its memory, its answer, and how good its model is on other rows.

Beside each NAME.csv there must be a NAME.outside.csv. With --loop, one fold is also fine-tuned by stock Trainer, to
tell how long a shell loop would take for a single pass over the fine-tuned model's arms and folds.
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from sklearn.metrics import f1_score
from timing import HERE, header, ratio, read_rows, row, timed, write_splits

from augcheck.data.arguments import DataArguments
from augcheck.data.load import load_corpus
from augcheck.data.splits import Splitter
from augcheck.evaluation.design import read_design
from augcheck.learners.finetune.lengths import equal_steps
from augcheck.nn.hardware import detect

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("files", nargs="+", type=lambda name: Path(name).absolute())
parser.add_argument(
    "--output_dir",
    type=lambda name: Path(name).absolute(),
    required=True,
    help="Gets a new study for each file, and its log.",
)
parser.add_argument("--release", type=Path, help="A checkout of another release, to run in place of this one.")
parser.add_argument("--loop", action="store_true")


def run_study(file, folder):
    """Return its seconds, and the most memory that the command and its workers held together, in GB."""
    folder.mkdir(parents=True)
    started, peak = time.perf_counter(), 0
    with (folder / "log.txt").open("w") as log:
        command = sys.executable, "-u", "-m", "augcheck", "--train_file", file, "--output_dir", folder
        study = psutil.Popen(list(map(str, command)), stdout=log, stderr=log, cwd=args.release)
        while study.poll() is None:
            try:
                peak = max(peak, sum(each.memory_full_info().pss for each in (study, *study.children(recursive=True))))
                study.wait(2)
            except psutil.Error:  # it is still running, or a worker has just ended
                continue
    return time.perf_counter() - started, peak / 1e9


def loop_seconds(file, folder):
    design, corpus = read_design(folder), load_corpus(DataArguments(train_file=str(file)))
    tuned, split = design.learners[-1], Splitter(corpus).splits(design.folds, 1)[0]
    batch_size = tuned.settings["batch_size"]
    steps = equal_steps(len(split.train), batch_size, tuned.settings["trained_layers"])
    with tempfile.TemporaryDirectory() as scratch:
        flags = [*write_splits(Path(scratch), [split.train, split.test[:2], split.test]), "--model", tuned.model]
        flags += "--num_train_epochs", steps * batch_size / len(split.train), "--num_labels", len(corpus.target)
        flags += "--learning_rate", tuned.settings["learning_rate"], "--per_device_train_batch_size", batch_size
        one = timed(HERE / "plain_trainer.py", *flags, "--precision", detect().precision).seconds
    return one, (len(tuned.arms) + 1) * design.folds


def outside_scores(file, folder):
    """Macro-F1, accuracy and the expected calibration error, on the outside rows whose class the file has."""
    files = "--input_file", file.with_suffix(".outside.csv"), "--output_file", folder / "outside.csv"
    timed("-m", "augcheck", "predict", "--model", folder / "best/model", *files, "--precision", "auto")
    classes = {each["label"] for each in read_rows(file)}
    rows = [each for each in read_rows(folder / "outside.csv") if each["label"] in classes]
    labels, predicted, confidence = (
        np.array([each[name] for each in rows]) for name in ("label", "prediction", "confidence")
    )
    gaps = np.bincount(
        np.minimum(confidence.astype(float) * 10, 9).astype(int), (labels == predicted) - confidence.astype(float)
    )
    f1 = f1_score(labels, predicted, labels=np.unique(labels), average="macro")
    return 100 * f1, 100 * np.mean(labels == predicted), 100 * np.abs(gaps).sum() / len(rows)


args = parser.parse_args()
header(
    "file",
    "minutes",
    "GB",
    "decision",
    "gain at most",
    "methods",
    "F1 claimed",
    "F1 outside",
    "accuracy",
    "calibration error",
)
for path in args.files:
    study_dir = args.output_dir / path.stem
    seconds, gigabytes = run_study(path, study_dir)
    (answer,) = json.loads((study_dir / "report/answer.json").read_text())
    methods = {each["method"].partition(" [")[0] for each in read_rows(study_dir / "report/verdicts.csv")}
    claimed = f"{100 * answer['f1']:.1f}"
    if interval := answer.get("f1_interval"):
        claimed += f" ({100 * interval[0]:.1f} to {100 * interval[1]:.1f})"
    found = answer["decision"], 100 * (answer["gain_at_most"] or np.nan), len(methods), claimed
    row(path.stem, seconds / 60, gigabytes, *found, *outside_scores(path, study_dir))
    if args.loop:
        each, runs = loop_seconds(path, study_dir)
        print(f"A loop of {runs} stock runs at {each:.1f} s each takes {ratio(runs * each / seconds)} as long.")
