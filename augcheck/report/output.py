"""Write a report's folder."""

from pathlib import Path

from augcheck import store
from augcheck.errors import require, some
from augcheck.report import csv_files, documents
from augcheck.report.analysis import Report

KIND = "a report"


def write(report: Report, folder: Path, latex: bool = False, pdf: bool = False) -> Path:
    """Returns the page's path. A report is cheap to redo, so it replaces an earlier one; other files there stay."""
    settings = {"scores": store.fingerprint(csv_files.score_rows(report)), "latex": latex, "pdf": pdf}
    with store.locked(folder):
        earlier = store.read(folder, KIND).info["files"] if (folder / store.MANIFEST).exists() else []
        ready = store.hidden_sibling(folder, "ready") if folder.exists() else folder
        files: list[str] = []
        with store.writing(ready, KIND, settings, {"files": files}) as draft:
            csv_files.write(report, draft)
            documents.write(report, draft, latex, pdf)
            files += sorted(file.name for file in draft.iterdir())
            clashes = [name for name in files if name not in earlier and (folder / name).exists()]
            require(not clashes, f"{folder} has its own {some(clashes)}. Choose another --output_dir.")
        if ready != folder:  # file by file: the folder may be the user's working directory
            for name in store.MANIFEST, *files:
                (ready / name).replace(folder / name)
            ready.rmdir()
            for name in set(earlier) - set(files):
                (folder / Path(name).name).unlink(missing_ok=True)
    return folder / "report.html"
