"""What a study leaves to take home: the recommended classifier, and the rows that it was trained on."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from augcheck.arms.arm import Arm
from augcheck.arms.export import rows_with_copies
from augcheck.data.corpus import Corpus
from augcheck.evaluation.decision import Decision
from augcheck.evaluation.runs import Run
from augcheck.io import store
from augcheck.io.writing import write_table
from augcheck.learners.classifier import LinearClassifier
from augcheck.learners.learner import TrainingRows
from augcheck.learners.saved import NO_MODEL, save_classifier
from augcheck.runs.execute import Runner
from augcheck.runs.plan import RunPlan
from augcheck.runs.stored_best import KIND, LABEL_NEXT
from augcheck.runs.threshold import HeldOut, add_review
from augcheck.study import choices, label_next, previous
from augcheck.study.task import StudyTask


@dataclass(frozen=True)
class Recipe:
    members: list[tuple[str, Arm, float]]  # each learner with its arm and its weight
    offsets: list[float]
    tested: Run = field(compare=False)  # the same classifier on the study's test rows
    calibration: Run = field(compare=False)  # and on rows like the training rows, which may be the same

    @classmethod
    def of(cls, decision: Decision) -> Recipe:
        runs = decision.winner.runs if decision.winner else decision.leader.baseline
        tested, blend = runs[min(runs)], decision.blend
        calibration = blend.in_folds if blend and tested.is_on_a_test_file else tested
        return cls(decision.recipe(), blend.offsets if blend else [], tested, calibration)


def train_and_save(task: StudyTask, recipe: Recipe, runner: Runner) -> None:
    corpus, args, folder = task.corpus, task.settings.study, task.best_dir
    plans = [task.final_plan(model, arm) for model, arm, _ in recipe.members]
    weights = [weight for _, _, weight in recipe.members]
    settings = {
        "members": [plan.settings | {"weight": round(weight, 4)} for plan, weight in zip(plans, weights, strict=True)],
        "review_rate": args.review_rate,
        "out_of_scope": store.fingerprint(corpus.out_of_scope and repr(corpus.out_of_scope)),
    }
    timed = sorted(task.encoders) if args.blend else []
    whole = settings | {"unlabeled_file": args.unlabeled_file and store.identify(args.unlabeled_file), "timed": timed}
    with store.locked(folder):
        found = store.find(folder, KIND)
        if found and found.settings == whole and all((folder / name).exists() for name in found.files):
            return
        known = found.info.get("costs", {}) if found else {}
        trained = [next(runner.train(plan, also=task.unlabelled)) for plan in plans]
        classifier = trained[0][1]
        if args.blend:
            classifier = LinearClassifier.blend([member for _, member in trained], weights, recipe.offsets)
        most_added = max(range(len(plans)), key=lambda number: len(trained[number][0].added))
        plan, rows, tested = plans[most_added], trained[most_added][0], _held_out(recipe.tested, corpus)
        review = add_review(classifier, corpus, rows.originals, _held_out(recipe.calibration, corpus), args.review_rate)

        info: dict[str, Any] = {"rows": len(rows.originals), "copies": len(rows.added), "review": asdict(review)}
        with store.writing(folder, KIND, whole, info) as draft:
            save_classifier(classifier, draft / "model", corpus.columns, settings)
            write_table(_trained_rows(plan, rows), draft / "train.csv")
            previous.record(draft, corpus.target, rows.originals + rows.validation, tested)
            info["label_next"] = label_next.write(classifier, task, draft / LABEL_NEXT) if task.unlabelled else 0
            info["previous"] = previous.compare(task.previous_best_dir, corpus, tested)
            info["costs"] = {name: known.get(name) or choices.cost(name, task) for name in timed}


def withdraw(folder: Path, reason: str) -> None:
    """Take the model away, and leave the reason for `predict` to give."""
    with store.locked(folder), store.writing(folder, KIND, {}, {NO_MODEL: reason}):
        pass


def _held_out(run: Run, corpus: Corpus) -> HeldOut:
    by_index = {row.source_index: row for row in (corpus.test if run.is_on_a_test_file else corpus.train)}
    own = run.predictions
    assert own is not None and own.scores is not None
    return HeldOut([by_index[index] for index in own.source_index], own.scores, own.groups)


def _trained_rows(plan: RunPlan, rows: TrainingRows) -> dict[str, list[Any]]:
    """With all of the source's columns, but without its rows that have no label or were held back."""
    from_validation_file = [row for row in rows.originals if row.source_index < 0]
    columns = rows_with_copies(plan.corpus, {"": from_validation_file, plan.settings["method"]: rows.added})
    *_, methods, origins = columns.values()
    trained = {None, *(row.source_index for row in rows.originals)}
    kept = [row for row, origin in enumerate(origins) if methods[row] or origin in trained]
    return {name: [cells[row] for row in kept] for name, cells in columns.items()}
