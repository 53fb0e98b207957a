"""How time and memory grow: a small study on a tenth of GLUE's SST-2 and on all of it, and a report of 5,000 runs."""

import argparse
import json
import shutil
import tempfile
from pathlib import Path

from timing import BERT_TINY, ROOT, header, row, sample, timed, write_examples

from augcheck.data.arguments import DataArguments
from augcheck.data.load import load_corpus
from augcheck.io import store

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--glue_file", required=True, help="GLUE's SST-2 train.tsv.")
glue = load_corpus(DataArguments(train_file=parser.parse_args().glue_file))
flags = (
    "--model",
    BERT_TINY,
    "--method",
    "copy",
    "--strategy",
    "1-step",
    "--seeds",
    1,
    "--num_train_epochs",
    1,
    "--metrics",
    "bleu",
)

with tempfile.TemporaryDirectory() as folder:
    header("rows", "study, s", "peak MB", "run_augment.py (word_deletion), s", "peak MB")
    for size in 6920, 67349:
        data = (
            "--train_file",
            write_examples(Path(folder, f"{size}.csv"), sample(glue.train, size)),
        )
        study = timed("-m", "augcheck", *data, *flags, "--output_dir", Path(folder, str(size)))
        augment = timed(
            ROOT / "run_augment.py", *data, "--method", "word_deletion", "--output_dir", Path(folder, f"aug{size}")
        )
        row(size, study.seconds, round(study.megabytes), augment.seconds, round(augment.megabytes))

    # Two real runs under 5,000 names: 20 tasks, 25 arms and 10 seeds. Only the time of this report means anything.
    arm, baseline = (next(Path(folder, "6920/results/runs").glob(f"*-1-{name}-*")) for name in ("1-step", "baseline"))
    for number in range(5000):
        source = arm if number % 25 else baseline
        copy = shutil.copytree(source, Path(folder, "many/runs", str(number)))
        manifest = json.loads((copy / store.MANIFEST).read_text())
        manifest["settings"] |= {"task": f"task{number // 250}", "seed": number // 25 % 10}
        manifest["settings"] |= {"method": f"method{number % 25}"} if number % 25 else {}
        (copy / store.MANIFEST).write_text(json.dumps(manifest))
    report = timed(
        ROOT / "run_correlate.py", "--results_dir", Path(folder, "many"), "--output_dir", Path(folder, "report")
    )
    print(f"\nA report of 5,000 runs with their predictions: {report.seconds:.1f} s, {report.megabytes:.0f} MB")
