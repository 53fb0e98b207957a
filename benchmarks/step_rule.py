"""Is the baseline trained long enough? Fine-tune on each file for the default steps and for twice as many.

Beside each NAME.csv there must be a NAME.outside.csv, on which the models are scored.
"""

import argparse
import random
import statistics
import tempfile
from pathlib import Path

import numpy as np
from timing import header, row

from augcheck.data.arguments import DataArguments
from augcheck.data.load import load_corpus
from augcheck.evaluation.scores import scores
from augcheck.learners.build import build_learner
from augcheck.learners.finetune.arguments import Hyperparameters
from augcheck.learners.learner import Context, TrainingRows, texts_of
from augcheck.learners.spec import resolve_learner
from augcheck.nn.hardware import tune_process
from augcheck.terminal import commands

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("files", nargs="+", type=Path)
parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
parser.add_argument("--trained_layers", type=int)
parser.add_argument("--learning_rate", type=float)
parser.add_argument("--rows", type=int, help="Train on a sample of this many rows.")
parser.add_argument("--seeds", type=int, default=1)
args = parser.parse_args()
commands.quieten_libraries()
tune_process()
hyper = Hyperparameters(stopping="steps", trained_layers=args.trained_layers, learning_rate=args.learning_rate)

header("file", "rows", "steps", "F1", "F1 after twice the steps")
for file in args.files:
    corpus = load_corpus(DataArguments(train_file=str(file), test_file=str(file.with_suffix(".outside.csv"))))
    rows = sorted(random.Random(0).sample(corpus.train, args.rows)) if args.rows else corpus.train
    labels, spec = np.array([example.label for example in corpus.test]), resolve_learner(args.model, hyper, {})
    steps, found = spec.steps(len(rows)), []
    with tempfile.TemporaryDirectory() as scratch:
        learner = build_learner(spec, Context(corpus, Path(scratch), print))
        learner.prepare([texts_of(rows)])
        for factor in 1, 2:
            spec.trainer_flags["max_steps"] = factor * steps
            fits = (learner.fit(TrainingRows(rows), seed).scores(texts_of(corpus.test)) for seed in range(args.seeds))
            found.append(statistics.fmean(scores(corpus.target, labels, own.argmax(1))["f1"] for own in fits))
    row(file.stem, len(rows), steps, *(f"{f1:.3f}" for f1 in found))
