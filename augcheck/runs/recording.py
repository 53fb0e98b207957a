"""Score a run's classifiers on their test rows, and store the run."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from augcheck.arms.arm import BASELINE
from augcheck.data.splits import Split
from augcheck.data.target import Label, Target
from augcheck.evaluation.runs import NOT_FINITE, ONE_CLASS
from augcheck.evaluation.scores import scores
from augcheck.io import store
from augcheck.learners.classifier import Classifier
from augcheck.learners.finetune import tracking
from augcheck.learners.learner import TrainingRows, texts_of
from augcheck.learners.saved import save_classifier
from augcheck.runs.plan import KIND, RESULTS, RunPlan
from augcheck.runs.threshold import HeldOut, add_review


class Fold(NamedTuple):
    logits: np.ndarray
    facts: dict[str, Any]


def score_fold(classifier: Classifier, rows: TrainingRows, split: Split) -> Fold:
    logits, _ = classifier.scores_and_trust(texts_of(split.test))
    predicted, flags = classifier.target.decide(logits), list(classifier.facts.get("flags", []))
    if not np.isfinite(logits).all() and NOT_FINITE not in flags:
        flags.append(NOT_FINITE)
    if len(logits) >= 10 and (predicted == predicted[0]).all():
        flags.append(ONE_CLASS)
    facts = {
        "flags": flags,
        "original_rows": len(rows.originals),
        "train_rows": len(rows.originals) + len(rows.added),
        "changed_share": _changed_share(rows, classifier.target),
        "rows_at_max_length": classifier.count_cut(texts_of([*split.train, *split.validation, *split.test])),
    }
    return Fold(logits, classifier.facts | facts)


def _changed_share(rows: TrainingRows, target: Target) -> float:
    """Of the rows of the class that the arm changed most, the share that it gave another text."""
    changed = {row.source_index for row in set(rows.copies) - set(rows.originals)}
    has = target.indicators([row.label for row in rows.originals])
    return float(np.max(has[[row.source_index in changed for row in rows.originals]].sum(0) / has.sum(0).clip(1)))


def store_run(plan: RunPlan, folds: Sequence[Fold], seconds: float, model: Classifier | None) -> None:
    corpus, target = plan.corpus, plan.corpus.target
    tested = [row for split in plan.splits for row in split.test]
    logits = np.concatenate([fold.logits for fold in folds])
    labels, predicted = target.array([row.label for row in tested]), target.decide(logits)
    columns = {
        "source_index": [row.source_index for row in tested],
        "label": _as_column(target.labels(labels), target),
        "prediction": _as_column(target.labels(predicted), target),
        "logits": pa.array(logits.tolist(), pa.list_(pa.float32())),
        "fold": [number for number, split in enumerate(plan.splits) for _ in split.test],
        "group": [group for split in plan.splits for group in split.test_groups],
    }
    if plan.strategy == BASELINE:  # for the list of likely label errors
        columns["text"] = [" | ".join(filter(None, [row.first, row.text])) for row in tested]
        lines = corpus.table.lines if corpus.table and not corpus.test else None
        columns["line"] = pa.array([lines and lines[row.source_index] for row in tested], pa.int64())

    test_scores = {f"test_{name}": value for name, value in scores(target, labels, predicted).items()}
    results = _of_all_folds(plan, folds) | test_scores | {"test_rows": len(tested), "seconds": round(seconds, 2)}
    info = target.record() | {"on_a_test_file": bool(corpus.test)}
    with store.writing(plan.folder, KIND, plan.settings, info) as draft:
        store.write_table(pa.table(columns).sort_by("source_index"), draft)
        store.write_json(draft / RESULTS, results)
        if model is not None:
            (split,) = plan.splits
            add_review(model, corpus, split.train, HeldOut(split.test, logits, np.array(split.test_groups)))
            save_classifier(model, draft / "model", corpus.columns, plan.settings)
    report_to = plan.learner.trainer_flags.get("report_to")
    tracking.log_scores(report_to, plan.results_dir / "logs", plan.folder.name, test_scores)


def _as_column(labels: list[Label], target: Target) -> pa.Array:
    return pa.array(labels, pa.list_(pa.int64()) if target.is_multi_label else pa.int64())


def _of_all_folds(plan: RunPlan, folds: Sequence[Fold]) -> dict[str, Any]:
    """Counts of training rows are those of the first fold."""
    facts = [fold.facts for fold in folds]
    results = facts[0] | {
        "flags": list(dict.fromkeys(flag for own in facts for flag in own["flags"])),
        "copies_equal_to_held_out": sum(own["copies_equal_to_held_out"] for own in facts),
        "changed_share": max(own["changed_share"] for own in facts),
    }
    if plan.source and not plan.source.edits_rows:  # a few added rows are then all that the arm is
        results["changed_share"] = float(any(own["train_rows"] > own["original_rows"] for own in facts))
    return results | {"folds": facts} if len(facts) > 1 else results
