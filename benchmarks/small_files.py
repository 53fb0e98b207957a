"""The bare command on small files: its time, its memory, its answer, and how good its model is on other rows.

Beside each NAME.csv there must be a NAME.outside.csv. With --loop, one fold is also fine-tuned by stock Trainer, to
tell how long a shell loop would take for a single pass over the fine-tuned model's arms and folds.
"""

import argparse
import json
import re
import sys
import tempfile
import time
from pathlib import Path

import psutil
from timing import HERE, header, macro_f1, ratio, read_rows, row, timed, write_splits

from augcheck.data.arguments import DataArguments
from augcheck.data.load import load_corpus
from augcheck.data.splits import Splitter
from augcheck.learners.spec import STEPS_BATCH_SIZE, default_steps
from augcheck.study.design import read_design

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("files", nargs="+", type=Path)
parser.add_argument("--output_dir", type=Path, required=True, help="Gets a new study for each file, and its log.")
parser.add_argument("--loop", action="store_true")


def run_study(file, folder):
    """Return its seconds, and the most memory that the command and its workers held together, in GB."""
    folder.mkdir(parents=True)
    started, peak = time.perf_counter(), 0
    with (folder / "log.txt").open("w") as log:
        command = sys.executable, "-u", "-m", "augcheck", "--train_file", file, "--output_dir", folder
        study = psutil.Popen(list(map(str, command)), stdout=log, stderr=log)
        while study.poll() is None:
            try:
                peak = max(peak, sum(each.memory_full_info().pss for each in (study, *study.children(recursive=True))))
                study.wait(2)
            except psutil.Error:  # it is still running, or a worker has just ended
                continue
    return time.perf_counter() - started, peak / 1e9


def loop_seconds(file, folder):
    design, corpus = read_design(folder), load_corpus(DataArguments(train_file=str(file)))
    tuned, split = design.entrants[-1], Splitter(corpus).splits(design.folds, 1)[0]
    steps = default_steps(len(split.train), STEPS_BATCH_SIZE, tuned.settings["trained_layers"])
    with tempfile.TemporaryDirectory() as scratch:
        flags = [*write_splits(Path(scratch), [split.train, split.test[:2], split.test]), "--model", tuned.model]
        flags += "--num_train_epochs", steps * STEPS_BATCH_SIZE / len(split.train), "--num_labels", len(corpus.target)
        flags += "--learning_rate", tuned.settings["learning_rate"], "--per_device_train_batch_size", STEPS_BATCH_SIZE
        from augcheck.nn.hardware import detect

        one = timed(HERE / "plain_trainer.py", *flags, "--precision", detect().precision).seconds
    return one, (len(tuned.arms) + 1) * design.folds


args = parser.parse_args()
header("file", "plan", "minutes", "GB", "model", "method", "gain at most", "F1 claimed", "F1 outside", "arms by model")
for path in args.files:
    study_dir = args.output_dir / path.stem
    seconds, gigabytes = run_study(path, study_dir)
    (answer,) = json.loads((study_dir / "report/answer.json").read_text())
    files = "--input_file", path.with_suffix(".outside.csv"), "--output_file", study_dir / "outside.csv"
    timed("-m", "augcheck", "predict", "--model", study_dir / "best/model", *files)
    f1 = macro_f1(study_dir / "outside.csv")
    models = [each["model"] for each in read_rows(study_dir / "report/verdicts.csv")]
    arms = ", ".join(str(models.count(entrant.model)) for entrant in read_design(study_dir).entrants)
    found = answer["model"], answer["method"], 100 * answer["gain_at_most"], f"{answer['f1']:.3f}", f"{f1:.3f}", arms
    planned = re.search("Time: about (.*),", (study_dir / "log.txt").read_text())[1]
    row(path.stem, planned, seconds / 60, gigabytes, *found)
    if args.loop:
        each, runs = loop_seconds(path, study_dir)
        print(f"A loop of {runs} stock runs at {each:.1f} s each takes {ratio(runs * each / seconds)} as long.")
