"""The bare command on small files: its time, its memory, its answer, and how good its model is on other rows.

Beside each NAME.csv there must be a NAME.outside.csv, with the columns text and label. For several labels a row the
two are JSON Lines, with text and labels. With --loop, one fold is also fine-tuned by stock Trainer, to tell how
long a shell loop would take for a single pass over the fine-tuned model's arms and folds.
"""

import argparse
import json
import shlex
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas
import psutil
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer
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
parser.add_argument("--flags", type=shlex.split, default=[], help="For the command, as in --flags='--method none'.")
parser.add_argument("--loop", action="store_true")


def run_study(file, folder):
    """Return its seconds, and the most memory that the command and its workers held together, in GB."""
    folder.mkdir(parents=True)
    started, peak = time.perf_counter(), 0
    with (folder / "log.txt").open("w") as log:
        command = sys.executable, "-u", "-m", "augcheck", "--train_file", file, "--output_dir", folder
        study = psutil.Popen(list(map(str, [*command, *args.flags])), stdout=log, stderr=log, cwd=args.release)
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
    """On the outside rows whose class the file has: F1, accuracy, the expected calibration error and the flagged share.

    Then the weighted F1 on all outside rows, with the texts that belong to no class as one more class.
    """
    files = "--input_file", file.with_suffix(f".outside{file.suffix}"), "--output_file", folder / "outside.jsonl"
    timed("-m", "augcheck", "predict", "--model", folder / "best/model", *files, "--precision", "auto")
    rows = pandas.read_json(folder / "outside.jsonl", lines=True, dtype=False)
    flagged = rows["needs_review"].eq(True)  # it is empty for a model from a release before 0.4
    if "labels" in rows:
        tags = MultiLabelBinarizer().fit(rows["labels"])
        labels, predicted = tags.transform(rows["labels"]), tags.transform(rows["prediction"])
        f1, on_all = f1_score(labels, predicted, average="micro"), np.nan
        is_right = (labels == predicted).all(1)
    else:
        in_scope = rows["label"].isin({each["label"] for each in read_rows(file)})
        on_all = f1_score(rows["label"].where(in_scope, ""), rows["prediction"].mask(flagged, ""), average="weighted")
        rows, flagged = rows[in_scope], flagged[in_scope]
        f1 = f1_score(rows["label"], rows["prediction"], labels=rows["label"].unique(), average="macro")
        is_right = rows["label"] == rows["prediction"]
    gaps = np.bincount(np.minimum(rows["confidence"] * 10, 9).astype(int), is_right - rows["confidence"])
    return 100 * np.array([f1, is_right.mean(), np.abs(gaps).sum() / len(rows), flagged.mean(), on_all])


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
    "flagged",
    "weighted F1 on all",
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
