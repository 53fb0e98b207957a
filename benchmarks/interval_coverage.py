"""Do the intervals hold on real data? Draw small files from large ones, and check each verdict on the other rows.

A file's intervals come from one pass over five folds. The truth is the gain of the model that is trained on the whole
file, measured on the rows that were not drawn. Those rows are few, so the truth has noise too, which counts against us.
"""

import argparse
import random
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from timing import header, row

from augcheck.arms import registry
from augcheck.arms.arguments import MethodOptions
from augcheck.arms.arm import BASELINE_ARM, ONE_STEP, Arm
from augcheck.arms.engine import Augmenter
from augcheck.arms.run import make_set
from augcheck.data.arguments import DataArguments
from augcheck.data.load import load_corpus
from augcheck.data.near_copies import find_groups
from augcheck.data.splits import Splitter, subset
from augcheck.evaluation.evidence import Predictions, Run
from augcheck.evaluation.scores import scores
from augcheck.evaluation.verdicts import ask
from augcheck.learners.build import build_learner
from augcheck.learners.finetune.arguments import Hyperparameters
from augcheck.learners.interface import Context, TrainingRows
from augcheck.learners.spec import resolve_learner
from augcheck.terminal import commands

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("pools", nargs="+", help="Labelled files of a few thousand rows.")
parser.add_argument("--model", nargs="+", default=["tfidf", "frozen:sentence-transformers/all-MiniLM-L6-v2"])
parser.add_argument("--method", nargs="+", default=["char_substitution", "word_deletion", "stammering_insertion"])
parser.add_argument("--files", type=int, default=26, help="Drawn from each pool, with 250 and 500 rows in turn.")
parser.add_argument("--first_file", type=int, default=0, help="To share the files among several commands.")
parser.add_argument("--pool_rows", type=int, default=2500)


def predict(learner, arm, copies, training, test, seed):
    own = [copies[example.source_index] for example in training] if copies else []
    return learner.fit(TrainingRows(training, own, arm.strategy), seed, test).logits.argmax(1)


def f1(test, predicted):
    return scores(np.array([example.label for example in test]), predicted, None)["f1"]


def check_file(pool, groups, learner, arms, number):
    """Whether all intervals cover, whether the bound holds, the bound, and the claimed F1 minus the true one."""
    drawn = subset(pool.train, (250, 500)[number % 2] / len(pool.train), number)
    taken = {groups[example.source_index] for example in drawn}
    outside = [example for example in pool.train if groups[example.source_index] not in taken]
    splits = Splitter(replace(pool, train=drawn)).splits(5, 1)
    tested = [example for split in splits for example in split.test]
    labels = np.array([example.label for example in tested])
    own_groups = np.unique([group for split in splits for group in split.test_groups], return_inverse=True)[1]
    folds = np.repeat(range(len(splits)), [len(split.test) for split in splits])

    runs, truth = [], {}
    for arm, copies in arms.items():
        predicted = np.concatenate([predict(learner, arm, copies, s.train, s.test, k) for k, s in enumerate(splits)])
        predictions = Predictions(np.arange(len(tested)), labels, predicted, own_groups, folds, pool.target.names, None)
        runs.append(Run("", "", 1.0, arm, 1, f1(tested, predicted), [], None, predictions))
        truth[arm] = f1(outside, predict(learner, arm, copies, drawn, outside, 9))
    (comparison,) = ask(runs)[0].comparisons
    if comparison.failure:
        return None
    gains = {arm: truth[arm] - truth[BASELINE_ARM] for arm in arms if arm != BASELINE_ARM}
    covered = all(found.interval[0] <= gains[result.arm] <= found.interval[1] for result, found in comparison.paired())
    bound = comparison.gain_at_most
    return covered, max(gains.values()) <= bound, bound, runs[0].f1 - truth[BASELINE_ARM]


def main(args, folder):
    from augcheck.nn.hardware import tune_process

    tune_process()
    header("pool", "model", "files", "all intervals cover", "bound holds", "median bound", "F1, claimed − true")
    for file in args.pools:
        pool = load_corpus(DataArguments(train_file=file))
        pool = replace(pool, train=sorted(random.Random(0).sample(pool.train, min(args.pool_rows, len(pool.train)))))
        groups = dict(zip((example.source_index for example in pool.train), find_groups(pool.train), strict=True))
        arms = {BASELINE_ARM: {}}
        for method in registry.resolve(args.method):
            made = make_set(pool, Augmenter(method, MethodOptions(), 0), folder / pool.name)
            arms[Arm(ONE_STEP, method.name)] = {copy.source_index: copy for copy in made.copies_of(pool.train, pool)}
        for model in args.model:
            spec = resolve_learner(model, Hyperparameters(stopping="steps"), {})
            learner = build_learner(spec, Context(pool, folder, print))
            learner.begin_run("", [pool.train, *(list(copies.values()) for copies in arms.values())])
            numbers = range(args.first_file, args.first_file + args.files)
            found = np.array([own for number in numbers if (own := check_file(pool, groups, learner, arms, number))])
            covered, held = found[:, :2].sum(0).astype(int)
            row(pool.name, model, len(found), covered, held, 100 * np.median(found[:, 2]), 100 * found[:, 3].mean())


if __name__ == "__main__":
    commands.quieten_libraries()
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args(), Path(scratch))
