"""What do the first rows of label_next.csv gain, against as many rows drawn at random?

Beside each NAME.csv there must be a NAME.outside.csv. Half of its rows are the unlabelled file, and the others are the
test rows. The classifier is a blend of TF-IDF and one frozen encoder.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

import pandas
from sklearn.metrics import f1_score
from timing import header, row

from augcheck import api
from augcheck.study.defaults import MINILM

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("files", nargs="+", type=Path)
parser.add_argument("--encoder", default=MINILM)
parser.add_argument("--rows", type=int, default=100)
parser.add_argument("--draws", type=int, default=3, help="Of random rows.")
args = parser.parse_args()
flags = {"model": ["tfidf", f"layers:{args.encoder}", f"frozen:{args.encoder}"], "blend": True, "method": ["none"]}


def read(file):
    return pandas.read_csv(file, dtype=str, keep_default_na=False)


def f1_after(parts, test, folder, **more):
    api.run_study(pandas.concat(parts), output_dir=folder, overwrite=True, workers=1, **flags, **more)
    predicted = api.load(folder / "best/model").predict(list(test["text"]))
    return 100 * f1_score(test["label"], predicted, average="macro")


header("file", "F1 before", "gain from label_next.csv", "gain from random rows")
for file in args.files:
    train, outside = read(file), read(file.with_suffix(".outside.csv")).sample(frac=1, random_state=0)
    pool, test = outside[: len(outside) // 2], outside[len(outside) // 2 :]
    with tempfile.TemporaryDirectory() as scratch:
        study, pool_file = Path(scratch, "study"), Path(scratch, "pool.csv")
        pool.to_csv(pool_file, index=False)  # its labels are only carried along
        before = f1_after([train], test, study, unlabeled_file=str(pool_file))
        ranked = f1_after([train, read(study / "report/label_next.csv")[: args.rows]], test, study)
        drawn = [f1_after([train, pool.sample(args.rows, random_state=n)], test, study) for n in range(args.draws)]
    row(file.stem, before, ranked - before, statistics.fmean(drawn) - before)
