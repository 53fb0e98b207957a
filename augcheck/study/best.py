"""What a study leaves to take home: the recommended classifier, and the rows that it was trained on."""

from pathlib import Path
from typing import Any

from augcheck.arms.export import rows_with_copies
from augcheck.io import store
from augcheck.io.writing import write_table
from augcheck.learners import saved
from augcheck.learners.interface import MODEL_KIND, TrainingRows
from augcheck.runs.execute import Runner
from augcheck.runs.plan import RunPlan

KIND = "a recommended model"


def train_and_save(plan: RunPlan, runner: Runner, folder: Path) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with store.locked(folder):
        found = store.find(folder, KIND)
        if found and found.settings == plan.settings and all((folder / name).exists() for name in found.files):
            return
        ((rows, fitted),) = runner.train(plan)
        info = {"rows": len(rows.originals), "copies": len(rows.copies)}
        with store.writing(folder, KIND, plan.settings, info) as draft:
            with store.writing(draft / "model", MODEL_KIND, plan.settings, saved.describe(plan.corpus)) as model:
                fitted.save(model)
            write_table(_trained_rows(plan, rows), draft / "train.csv")


def _trained_rows(plan: RunPlan, rows: TrainingRows) -> dict[str, list[Any]]:
    """With all of the source's columns, but without its rows that have no label or were held back."""
    from_validation_file = [row for row in rows.originals if row.source_index < 0]
    columns = rows_with_copies(plan.corpus, {"": from_validation_file, plan.settings["method"]: rows.copies})
    *_, methods, origins = columns.values()
    trained = {None, *(row.source_index for row in rows.originals)}
    kept = [row for row, origin in enumerate(origins) if methods[row] or origin in trained]
    return {name: [cells[row] for row in kept] for name, cells in columns.items()}
