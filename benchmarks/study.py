"""`augcheck` with BERT-tiny against a shell loop of tuned Trainer scripts over the same runs.

Epochs are fixed, so that both do equal work. Only augcheck's time includes augmentation, BLEU and the report.
"""

import argparse
import tempfile
from pathlib import Path

from timing import BERT_TINY, HERE, header, ratio, row, sample, timed, write_examples, write_splits

from augcheck.data.arguments import DataArguments
from augcheck.data.augmented import AugmentedSet
from augcheck.data.load import load_corpus
from augcheck.data.tasks import load_task
from augcheck.nn.hardware import detect

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data_dir")
parser.add_argument("--seeds", type=int, default=2)
args = parser.parse_args()
sst2 = load_task("sst2", args.data_dir)

with tempfile.TemporaryDirectory() as folder:
    data = write_splits(Path(folder), [sample(sst2.train, 692), sst2.validation, sst2.test])
    flags = (
        *data,
        "--model",
        BERT_TINY,
        "--learning_rate",
        3e-4,
        "--num_train_epochs",
        4,
        "--precision",
        detect().precision,
    )
    ours = timed(
        "-m",
        "augcheck",
        *flags,
        "--method",
        "word_deletion",
        "--seeds",
        args.seeds,
        "--metrics",
        "bleu",
        "--output_dir",
        folder,
    )

    corpus, arms = load_corpus(DataArguments(None, None, *map(str, data[1::2]))), [[]]
    for method in "copy", "word_deletion":
        copies = AugmentedSet(Path(folder, "aug", method)).copies_of(corpus.train, corpus)
        file = write_examples(Path(folder, f"{method}.csv"), copies)
        arms += ["--extra_file", file], ["--stage1_file", file]
    seeds = range(1, args.seeds + 1)
    loop = sum(timed(HERE / "plain_trainer.py", *flags, *arm, "--seed", seed).seconds for seed in seeds for arm in arms)

header("runs", "shell loop, s", "augcheck, s", "ratio")
row(len(arms) * args.seeds, loop, ours.seconds, ratio(loop / ours.seconds))
