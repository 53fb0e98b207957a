"""How good is report/label_errors.csv? Give some rows of each file another label at random, and see which are listed.

The files need the columns text and label. Flags that this script does not know go to `augcheck`.
"""

import argparse
import random
import tempfile
from pathlib import Path

from timing import header, read_rows, row, timed

from augcheck.io.writing import write_table

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("files", nargs="+", type=Path)
parser.add_argument("--share", type=float, default=0.05)
args, flags = parser.parse_known_args()

header("file", "flipped", "listed", "listed and flipped")
for file in args.files:
    rows, rng = read_rows(file), random.Random(0)
    labels = [each["label"] for each in rows]
    classes, flipped = sorted(set(labels)), set(rng.sample(range(len(rows)), round(args.share * len(rows))))
    for index in sorted(flipped):
        labels[index] = rng.choice([label for label in classes if label != labels[index]])
    with tempfile.TemporaryDirectory() as scratch:
        noisy, study = Path(scratch, "noisy.csv"), Path(scratch, "study")
        write_table({"text": [each["text"] for each in rows], "label": labels}, noisy)
        timed("-m", "augcheck", "--train_file", noisy, "--method", "none", "--output_dir", study, *flags)
        listed = {int(each["source_index"]) for each in read_rows(study / "report/label_errors.csv")}
    row(file.stem, len(flipped), len(listed), len(listed & flipped))
