"""A study of the frozen members, and the same with --overwrite after 50 rows are added and 5 relabelled.

Beside each NAME.csv there must be a NAME.outside.csv, which gives the new rows. Both studies run every arm once.
"""

import argparse
import tempfile
from pathlib import Path

import pandas
from timing import header, row, timed

from augcheck.study.defaults import MPNET

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("files", nargs="+", type=Path)
parser.add_argument("--encoder", default=MPNET)
args = parser.parse_args()
flags = "--model", "tfidf", f"layers:{args.encoder}", f"frozen:{args.encoder}", "--blend", "--seeds", 1, "--overwrite"

header("file", "first study, s", "second study, s", "share")
for file in args.files:
    first, outside = (pandas.read_csv(each, dtype=str) for each in (file, file.with_suffix(".outside.csv")))
    second = pandas.concat([first, outside.sample(50, random_state=0)], ignore_index=True)
    for place in first.sample(5, random_state=0).index:
        second.loc[place, "label"] = next(label for label in first["label"] if label != first["label"][place])
    with tempfile.TemporaryDirectory() as scratch:
        own, timings = Path(scratch, file.name), []
        for rows in first, second:
            rows.to_csv(own, index=False)
            timings.append(timed("-m", "augcheck", "--train_file", own, *flags, "--output_dir", Path(scratch, "study")))
    before, after = (timing.seconds for timing in timings)
    row(file.stem, before, after, f"{after / before:.0%}")
