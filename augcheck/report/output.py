"""Write a report's folder."""

import shutil
from pathlib import Path

from augcheck.errors import listing, require
from augcheck.io import store
from augcheck.report import data_files, documents
from augcheck.report.analysis import Report

KIND = "a report"
_TABLES = "scores", "strength", "table1", "verdicts", "correlations", "label_errors"
_FILES = ["report.html", "report.md", "answer.json", *(f"{name}.csv" for name in _TABLES)]


def check_folder(folder: Path, latex: bool = False) -> None:
    """Refuse a folder in which a file of the user's has the name of one of the report's."""
    require(folder.is_dir() or not folder.exists(), f"{folder} is a file. Choose another --output_dir.")
    earlier = store.own_files(folder) if (folder / store.MANIFEST).exists() and store.read(folder, KIND) else []
    names = [*_FILES, "tables.tex"] if latex else _FILES
    clashes = [name for name in names if name not in earlier and (folder / name).exists()]
    require(not clashes, f"{folder} has its own {listing(clashes)}. Choose another --output_dir.")


def write(report: Report, folder: Path, latex: bool = False, pdf: bool = False, label_next: Path | None = None) -> Path:
    """Returns the page's path."""
    settings = {"scores": store.fingerprint(data_files.score_rows(report)), "latex": latex, "pdf": pdf}
    with store.locked(folder):
        check_folder(folder, latex)
        with store.writing(folder, KIND, settings, {}) as draft:
            data_files.write(report, draft)
            documents.write(report, draft, latex, pdf)
            if label_next:
                shutil.copy(label_next, draft)
    return folder / "report.html"
