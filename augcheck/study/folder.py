"""A study's folder: what may be written there, and what becomes of an earlier study in it."""

from dataclasses import replace
from pathlib import Path

from augcheck.errors import listing, require
from augcheck.evaluation.design import FILE, Design, read_design, write_design
from augcheck.io import store
from augcheck.learners.cache import CACHE_DIR, retire
from augcheck.report import output
from augcheck.runs.plan import FOLDS_DIR
from augcheck.runs.stored_best import LABEL_NEXT
from augcheck.study import best
from augcheck.study.plan import Study
from augcheck.study.task import OVERWRITTEN, PREVIOUS


def check(study: Study) -> None:
    """Refuse now what would otherwise be refused after the work, or would cost the user something."""
    args = study.settings.study
    folder = Path(args.output_dir)
    output.check_folder(folder / "report", args.latex)
    require(
        not store.was_edited(folder / "report", LABEL_NEXT),
        f"{folder / 'report' / LABEL_NEXT} has been edited, and the study would replace it. Move it elsewhere.",
    )
    for task in study.tasks.values():
        store.find(task.best_dir, best.KIND)
    rewritten = {(own / name).resolve() for own in _outputs(folder) for name in store.own_files(own)}
    for file in study.inputs():
        is_safe = file.resolve() not in rewritten and not file.resolve().is_relative_to((folder / PREVIOUS).resolve())
        require(is_safe, f"{file} is a file that this study writes. Copy it elsewhere, or choose another --output_dir.")
    if not args.overwrite and (other := _other_data(folder, study.design)):
        require(False, f"{other} Choose another --output_dir, or add --overwrite.")


def commit_to_design(study: Study) -> None:
    """Arms that earlier commands tried on the same data still count, or dropping losers would make a winner."""
    folder = Path(study.settings.study.output_dir)
    folder.mkdir(parents=True, exist_ok=True)
    with store.locked(folder / FILE):
        earlier = read_design(folder)
        if _other_data(folder, study.design):
            _set_aside(folder)
            for results in folder / "results", folder / "results" / FOLDS_DIR:
                retire(results / CACHE_DIR)
        elif earlier:
            ours = study.design.tried()
            study.design = replace(study.design, earlier_arms=[arm for arm in earlier.tried() if arm not in ours])
        if study.settings.study.overwrite:
            (folder / OVERWRITTEN).touch()
        write_design(study.design, folder)


def _outputs(folder: Path) -> list[Path]:
    """The report and each task's recommended model, where they exist."""
    places = [folder / "report", folder / "best", *store.children(folder / "best")]
    return [place for place in places if (place / store.MANIFEST).exists() and place != folder / "best/model"]


def _other_data(folder: Path, design: Design) -> str:
    """A sentence if the folder's study is about other data, and otherwise nothing."""
    if earlier := read_design(folder):
        tasks = list(earlier.data)
        if changed := [task for task, data in design.data.items() if earlier.data.get(task, data) != data]:
            return f"The input has changed since {folder} was made from it ({listing(changed)})."
    else:  # format 1 has no design
        runs = store.children(folder / "results/runs") if _outputs(folder) else []
        tasks = sorted({store.read(run).settings["task"] for run in runs})
    return (
        f"{folder} holds a study of other data ({listing(tasks)})."
        if tasks and design.data.keys().isdisjoint(tasks)
        else ""
    )


def _set_aside(folder: Path) -> None:
    """Move the answer and the models of other data out of the way, so that nothing can take them for current."""
    outputs = [place for place in _outputs(folder) if store.own_files(place)]
    for place in outputs:
        kept = folder / PREVIOUS / place.relative_to(folder)
        for name in store.own_files(kept):
            (kept / name).unlink()
        store.copy_own_files(place, kept)
        if place.name == "report" and place.parent == folder:
            with store.locked(place), store.writing(place, output.KIND, {}, {}):
                pass
        else:
            reason = (
                f"The study was started anew on other data, and has no model yet. The earlier one is {kept / 'model'}."
            )
            best.withdraw(place, reason)
