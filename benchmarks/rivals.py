"""`augcheck --method none` against SetFit and AutoIntent's classic-light, all on one encoder, as whole commands.

Beside each NAME.csv there must be a NAME.outside.csv, both with the columns text and label. Every time runs from
Python's start until the classifier is trained. Each rival needs an environment of its own.
"""

import argparse
import tempfile
from pathlib import Path

from sklearn.metrics import f1_score
from timing import HERE, header, read_rows, row, timed

from augcheck.study.defaults import MINILM

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("files", nargs="+", type=Path)
parser.add_argument("--encoder", default=MINILM)
parser.add_argument("--setfit_python")
parser.add_argument("--autointent_python")
args = parser.parse_args()
frozen = "tfidf", f"layers:{args.encoder}", f"frozen:{args.encoder}", f"names:{args.encoder}"


def macro_f1(file, labelled):
    """On the rows whose class the file has."""
    classes = {each["label"] for each in read_rows(file)}
    pairs = [(each["label"], each["prediction"]) for each in read_rows(labelled) if each["label"] in classes]
    labels, predicted = zip(*pairs, strict=True)
    return 100 * f1_score(labels, predicted, labels=sorted(set(labels)), average="macro")


header("file", "classifier", "F1 outside", "seconds")
for file in args.files:
    with tempfile.TemporaryDirectory() as scratch:
        outside, labelled = file.with_suffix(".outside.csv"), Path(scratch, "labelled.csv")
        for name, python in ("SetFit", args.setfit_python), ("AutoIntent", args.autointent_python):
            if python:
                rival = timed(HERE / "classifier_rivals.py", name, args.encoder, file, outside, labelled, python=python)
                row(file.stem, name, macro_f1(file, labelled), float(rival.output.split()[-1]))
        for name, models in ("frozen members", frozen), ("all members", (*frozen, args.encoder)):
            flags = "--model", *models, "--blend", "--trained_layers", 3, "--method", "none"
            flags += "--learning_rate", 3e-4, "--precision", "fp32"  # which is the rivals' precision
            seconds = timed("-m", "augcheck", "--train_file", file, *flags, "--output_dir", Path(scratch, name)).seconds
            files = "--input_file", outside, "--output_file", labelled
            timed("-m", "augcheck", "predict", "--model", Path(scratch, name, "best/model"), *files)
            row(file.stem, name, macro_f1(file, labelled), seconds)
