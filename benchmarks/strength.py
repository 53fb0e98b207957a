"""run_strength.py's BERTScore against bert-score called once per augmented set: whole commands, roberta-large."""

import argparse
import csv
import tempfile
from pathlib import Path

import numpy as np
from timing import ROOT, header, ratio, row, timed

from augcheck.io import store
from augcheck.strength.run import from_set

RIVAL = """
import csv, sys, bert_score
scorer = bert_score.BERTScorer(model_type="roberta-large")
for file in sys.argv[1:]:
    original, augmented = zip(*csv.reader(open(file, newline="")))
    print(scorer.score(list(augmented), list(original))[2].mean())
"""

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("augmented_data", nargs="+", type=Path, help="Twelve sets of one task.")
parser.add_argument("--rows", type=int, default=64, help="Source rows of each set.")
args = parser.parse_args()

with tempfile.TemporaryDirectory() as folder:
    files = [Path(folder, f"{number}.csv") for number in range(len(args.augmented_data))]
    for file, made in zip(files, args.augmented_data, strict=True):
        with file.open("w", newline="") as stream:
            csv.writer(stream).writerows(from_set(made).sampled(args.rows).pairs)
    rival = timed("-c", RIVAL, *files)
    header(f"{len(files)} sets of {args.rows} rows", "seconds", "ratio", "peak MB")
    row("bert-score, float32", rival.seconds, "", round(rival.megabytes))
    for precision in "auto", "fp32":
        flags = (
            "--metrics",
            "bertscore",
            "--strength_rows",
            args.rows,
            "--precision",
            precision,
            "--output_dir",
            Path(folder, precision),
        )
        ours = timed(ROOT / "run_strength.py", "--augmented_data", *args.augmented_data, *flags)
        row(f"augcheck, {precision}", ours.seconds, ratio(rival.seconds / ours.seconds), round(ours.megabytes))

    half, full = (
        np.concatenate([store.read_table(made)["bertscore"] for made in store.children(Path(folder, name, "strength"))])
        for name in ("auto", "fp32")
    )
    print(f"\nThe largest change that half precision makes to a row: {abs(half - full).max():.4f}")
