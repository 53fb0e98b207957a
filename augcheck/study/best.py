"""What a study leaves to take home: the recommended classifier, and the rows that it was trained on."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from augcheck.arms.export import rows_with_copies
from augcheck.io import store
from augcheck.io.writing import write_table
from augcheck.learners.classifier import LinearClassifier
from augcheck.learners.learner import TrainingRows
from augcheck.learners.saved import NO_MODEL, save_classifier
from augcheck.runs.execute import Runner
from augcheck.runs.plan import RunPlan

KIND = "a recommended model"


def train_and_save(members: Sequence[tuple[RunPlan, float]], runner: Runner, folder: Path) -> None:
    """`members` are the final run and the weight of each learner of the classifier."""
    settings = {"members": [plan.settings | {"weight": round(weight, 4)} for plan, weight in members]}
    with store.locked(folder):
        found = store.find(folder, KIND)
        if found and found.settings == settings and all((folder / name).exists() for name in found.files):
            return
        trained = [next(runner.train(plan)) for plan, _ in members]
        classifier, weights = trained[0][1], [weight for _, weight in members]
        if weights != [1.0]:
            classifier = LinearClassifier.blend([member for _, member in trained], weights, 0.0)
        most_added = max(range(len(members)), key=lambda number: len(trained[number][0].added))
        plan, rows = members[most_added][0], trained[most_added][0]
        with store.writing(folder, KIND, settings, {"rows": len(rows.originals), "copies": len(rows.added)}) as draft:
            save_classifier(classifier, draft / "model", plan.corpus.columns, settings)
            write_table(_trained_rows(plan, rows), draft / "train.csv")


def withdraw(folder: Path, reason: str) -> None:
    """Take the model away, and leave the reason for `predict` to give."""
    with store.locked(folder), store.writing(folder, KIND, {}, {NO_MODEL: reason}):
        pass


def _trained_rows(plan: RunPlan, rows: TrainingRows) -> dict[str, list[Any]]:
    """With all of the source's columns, but without its rows that have no label or were held back."""
    from_validation_file = [row for row in rows.originals if row.source_index < 0]
    columns = rows_with_copies(plan.corpus, {"": from_validation_file, plan.settings["method"]: rows.added})
    *_, methods, origins = columns.values()
    trained = {None, *(row.source_index for row in rows.originals)}
    kept = [row for row, origin in enumerate(origins) if methods[row] or origin in trained]
    return {name: [cells[row] for row in kept] for name, cells in columns.items()}
