"""Do the answers hold on real data? Draw small files from large ones, and check each answer on the other rows.

Each file gets a light edit, which should do next to nothing, and a planted gain: some rows get another real row of
their class as their copy. The truth is what the classifier that is trained on the whole file scores on rows that were
not drawn, weighted to the file's own mix of classes. It has noise too, which counts against the intervals.

Runs are kept in --output_dir, so the same command goes on from where it stopped.
"""

import argparse
import random
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np
from sklearn.metrics import f1_score
from timing import header, row

from augcheck.arms.arm import BASELINE, BASELINE_ARM, ONE_STEP
from augcheck.arms.sources import RowSource
from augcheck.data.arguments import DataArguments
from augcheck.data.load import load_corpus
from augcheck.data.splits import Splitter
from augcheck.data.target import Target
from augcheck.evaluation.decision import decide
from augcheck.evaluation.design import Design, LearnerDesign
from augcheck.evaluation.intervals import HELPS, UNCLEAR
from augcheck.learners.finetune.arguments import Hyperparameters
from augcheck.learners.spec import resolve_learner
from augcheck.runs.execute import Runner
from augcheck.runs.plan import plan_run
from augcheck.runs.stored import read_run
from augcheck.terminal import commands

SETTINGS = ["rare class", "groups", "five rows a class", "test file", "balanced", "tags"]
MOST_OUTSIDE_ROWS = 1200

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("pools", nargs="+", help="Labelled files of a few thousand rows.")
parser.add_argument("--output_dir", type=Path, required=True)
parser.add_argument("--model", nargs="+", default=["tfidf"], help="Several are blended.")
parser.add_argument("--trained_layers", type=int)
parser.add_argument("--setting", nargs="+", default=SETTINGS, choices=SETTINGS)
parser.add_argument("--files", type=int, default=100, help="For each setting, from the pools in turn.")


def lightly_edited(text, rng):
    words = text.split()
    if len(words) > 4:
        del words[rng.randrange(len(words))]
    return " ".join(words)


def class_sizes(setting, available):
    """The rows that the file gets of each class, or None if the pool is too small. A third at most are drawn."""
    if setting == "five rows a class":
        return dict.fromkeys(list(available)[:30], 5) if len(available) >= 30 else None
    each = {"rare class": 60, "groups": 100 // min(len(available), 10)}.get(setting, 240 // min(len(available), 10))
    large = [label for label, rows in available.items() if len(rows) >= min(3 * each, 100)]
    if len(large) < 4:
        return None
    return (
        dict(zip(large, (60, 60, 60, 5), strict=False)) if setting == "rare class" else dict.fromkeys(large[:10], each)
    )


def draw(pool, setting, number):
    """A file, the same file with the outside rows as its test rows, and each method's copies."""
    if pool.target.is_multi_label or setting == "tags":
        return draw_tagged(pool, number) if pool.target.is_multi_label and setting == "tags" else None
    rng, by_class = random.Random(f"{setting}/{number}"), defaultdict(list)
    one_of_each_group = dict(zip(pool.groups.numbers, pool.train, strict=True))
    for example in rng.sample(list(one_of_each_group.values()), len(one_of_each_group)):
        by_class[example.label].append(example)
    sizes = class_sizes(setting, dict(rng.sample(list(by_class.items()), len(by_class))))
    if sizes is None:
        return None
    share = rng.choice([0.25, 0.5, 1.0])
    train, test, outside, siblings = [], [], [], []
    for label, (old_label, size) in enumerate(sizes.items()):
        left = [example._replace(label=label) for example in by_class[old_label]]
        for example in [left.pop() for _ in range(size)]:
            gains = size == 5 if setting == "rare class" else rng.random() < share
            sibling = left.pop().text if gains else None
            for repeat in range(rng.choice([1, 2, 3, 6]) if setting == "groups" else 1):
                text = lightly_edited(example.text, rng) if repeat else example.text
                group = str(example.source_index) if setting == "groups" else None
                train.append(example._replace(source_index=len(train), text=text, group=group))
                siblings += [train[-1]._replace(text=sibling)] if sibling else []
        test += [left.pop() for _ in range(size * 2 // 3)] if setting == "test file" else []
        outside += left[: MOST_OUTSIDE_ROWS // len(sizes)]
    target = Target([pool.target.names[label] for label in sizes])
    file = replace(pool, name=f"{pool.name}{number}", target=target, train=train, test=test, table=None)
    edits = [example._replace(text=lightly_edited(example.text, rng)) for example in train]
    return file, replace(file, test=outside, published_splits=True), {"edit": edits, "siblings": siblings}


def draw_tagged(pool, number):
    """The same for several labels a row. One tag is made rare, and a planted copy is a row with the same tags."""
    rng = random.Random(f"tags/{number}")
    left = list(dict(zip(pool.groups.numbers, pool.train, strict=True)).values())
    rng.shuffle(left)
    rare = rng.randrange(len(pool.target))
    with_rare = [row for row in left if rare in row.label][: round(4 * len(left) / 200)]  # 4 of a file's 200 rows
    left = [row for row in left if rare not in row.label] + with_rare
    rng.shuffle(left)
    train, spare, outside = left[:200], left[200:350], left[350 : 350 + MOST_OUTSIDE_ROWS]
    if len(outside) < 2.5 * len(train):  # the truth would be about as noisy as the answer that it is to check
        return None
    train, share, siblings = [row._replace(source_index=i) for i, row in enumerate(train)], rng.choice([0.25, 1.0]), []
    for example in train:
        if (alike := [row for row in spare if row.label == example.label]) and rng.random() < share:
            siblings.append(example._replace(text=alike[0].text))
            spare.remove(alike[0])
    file = replace(pool, name=f"{pool.name}{number}", train=train, table=None)
    edits = [example._replace(text=lightly_edited(example.text, rng)) for example in train]
    return file, replace(file, test=outside, published_splits=True), {"edit": edits, "siblings": siblings}


def as_source(method, copies):
    def rows_for(training):
        trained_on = {example.source_index for example in training}
        return [copy for copy in copies if copy.source_index in trained_on]

    return RowSource(method, {}, rows_for, covered=frozenset())


def runs_of(corpus, methods, specs, seeds, runner, folder):
    splitter, runs = Splitter(corpus), []
    for spec in specs:
        for source in None, *(as_source(method, copies) for method, copies in methods.items()):
            for seed in range(1, seeds + 1):
                plan = plan_run(splitter, spec, folder, ONE_STEP if source else BASELINE, source, 5, seed=seed)
                if not plan.folder.exists():
                    runner.run(plan)
                runs.append(read_run(plan.folder).run)
    return runs


def true_f1(decision, arm, outside_runs, file):
    """Of the classifier that the study would deliver with this arm."""
    weights = decision.blend.weights if decision.blend else {decision.leader.model: 1.0}
    own = [run for run in outside_runs if run.model in weights and run.arm == arm]
    logits, labels = sum(weights[run.model] * run.predictions.scores for run in own), own[0].predictions.labels
    if file.target.is_multi_label:  # its outside rows are drawn as the file's are
        offsets = decision.blend.offsets if decision.blend else 0
        return f1_score(labels, file.target.decide(logits + offsets), average="micro")
    in_file, outside = Counter(example.label for example in file.train), Counter(labels)
    mix = [in_file[label] / outside[label] for label in labels]
    return f1_score(labels, logits.argmax(1), average="macro", sample_weight=mix)


def check_file(file, with_outside, methods, specs, folder):
    """The study's decision, and the true F1 of each arm."""
    runner = Runner(lambda line: None, keep_loaded=True)
    seeds = 2 if file.test and specs[-1].is_fine_tuned else 1  # as a race starts
    runs = runs_of(file, methods, specs, seeds, runner, folder)
    arms = sorted({run.arm for run in runs} - {BASELINE_ARM})
    design = Design(
        learners=[LearnerDesign(own.name, own.is_fine_tuned, arms) for own in specs], is_blend=len(specs) > 1
    )
    in_folds = runs_of(replace(file, test=[]), {}, specs, 1, runner, folder) if file.test and design.is_blend else []
    (decision,) = decide(runs, design, in_folds)
    outside_runs = runs_of(with_outside, methods, specs, 1, runner, folder)
    return decision, {arm: true_f1(decision, arm, outside_runs, file) for arm in (BASELINE_ARM, *arms)}


def checked_files(args, pools, setting):
    hyper = Hyperparameters(stopping="steps", trained_layers=args.trained_layers)
    specs = [resolve_learner(model, hyper, {}) for model in args.model]
    suitable = [pool for pool in pools if draw(pool, setting, 0)]
    for number, pool in zip(range(args.files if suitable else 0), cycle(suitable), strict=False):
        if drawn := draw(pool, setting, number):
            decision, truth = check_file(*drawn, specs, args.output_dir)
            if decision.has_classifier:
                yield decision, truth


def findings(decision, truth):
    gains = {arm.method: f1 - truth[BASELINE_ARM] for arm, f1 in truth.items() if arm != BASELINE_ARM}
    found = {result.arm.method: result for result in decision.leader.arms}
    planted, (low, high) = found["siblings"], decision.f1_interval
    return {
        "bound under the true gain": decision.gain_at_most < max(gains.values()),
        "verdict on the edit": found["edit"].verdict != UNCLEAR,
        "promised more than the true gain": planted.difference.interval[0] > max(gains["siblings"], 0),
        "F1 outside its interval": not low <= truth[decision.arm] <= high,
        "true gains of 5 points or more": gains["siblings"] >= 0.05,
        "of those, found": gains["siblings"] >= 0.05 and planted.verdict == HELPS,
    }


def main(args):
    pools = [load_corpus(DataArguments(train_file=file)) for file in args.pools]
    for number, setting in enumerate(args.setting):
        found = [findings(*each) for each in checked_files(args, pools, setting)]
        if number == 0:
            header("setting", "files", *found[0])
        row(setting, len(found), *np.sum([list(each.values()) for each in found], axis=0))


if __name__ == "__main__":
    commands.quieten_libraries()
    main(parser.parse_args())
