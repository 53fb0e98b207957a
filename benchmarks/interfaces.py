"""Augmenting a whole file with `--output_file` and with the API, on few rows and on many.

Each time is that of a whole command, start-up included.
"""

import argparse
import tempfile
from pathlib import Path

from timing import ROOT, header, row, sample, timed, write_examples

from augcheck.data.arguments import DataArguments
from augcheck.data.load import load_corpus

API_AUGMENT = """
import sys, pandas
from augcheck import api
api.augment(pandas.read_csv(sys.argv[2]), sys.argv[1]).to_csv(sys.argv[3])
"""

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--glue_file", required=True, help="GLUE's SST-2 train.tsv.")
examples = load_corpus(DataArguments(train_file=parser.parse_args().glue_file)).train


def time_augmentation(folder):
    header("method", "rows", "--output_file, s", "peak MB", "API, s")
    for method in "word_deletion", "eda":
        for size in 100, len(examples):
            file, output = write_examples(folder / "rows.csv", sample(examples, size)), folder / "augmented.csv"
            flags = "--method", method, "--output_dir", folder / f"aug{size}", "--output_file", output
            command = timed(ROOT / "run_augment.py", "--train_file", file, *flags)
            api = timed("-c", API_AUGMENT, method, file, output)
            row(method, size, command.seconds, round(command.megabytes), api.seconds)


with tempfile.TemporaryDirectory() as scratch:
    time_augmentation(Path(scratch))
