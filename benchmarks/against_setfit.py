"""`augcheck --method none` against SetFit, both on one encoder, as whole commands.

Beside each NAME.csv there must be a NAME.outside.csv, both with the columns text and label. augcheck's time covers its
five folds too, which SetFit has no part of. SetFit needs an environment of its own: give its Python as --setfit_python.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from timing import HERE, header, macro_f1, ratio, row, timed

from augcheck.study.defaults import MINILM

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("files", nargs="+", type=Path)
parser.add_argument("--encoder", default=MINILM)
parser.add_argument("--iterations", type=int, default=20, help="SetFit's rounds of pairs. Its paper uses 20.")
parser.add_argument("--setfit_python", default=sys.executable)
args = parser.parse_args()
frozen = "tfidf", f"layers:{args.encoder}", f"frozen:{args.encoder}"

header("file", "model", "F1 outside", "seconds", "SetFit's time over it")
for file in args.files:
    with tempfile.TemporaryDirectory() as scratch:
        outside, labelled = file.with_suffix(".outside.csv"), Path(scratch, "labelled.csv")
        rival = timed(
            HERE / "setfit_rival.py", args.encoder, args.iterations, file, outside, labelled, python=args.setfit_python
        )
        their_seconds = float(rival.output.split()[-1])
        row(file.stem, "SetFit", f"{macro_f1(labelled):.3f}", their_seconds, "")
        for name, models in ("frozen members", frozen), ("all members", (*frozen, args.encoder)):
            flags = "--model", *models, "--blend", "--trained_layers", 3, "--method", "none"
            seconds = timed("-m", "augcheck", "--train_file", file, *flags, "--output_dir", Path(scratch, name)).seconds
            files = "--input_file", outside, "--output_file", labelled
            timed("-m", "augcheck", "predict", "--model", Path(scratch, name, "best/model"), *files)
            row(file.stem, name, f"{macro_f1(labelled):.3f}", seconds, ratio(their_seconds / seconds))
