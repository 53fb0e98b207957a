"""Work of a study that failed, recorded beside its results so that a later report can name it."""

import json
from collections.abc import Mapping
from pathlib import Path

from augcheck.io import store


def record(results_dir: Path, errors: Mapping[str, str]) -> None:
    """Make `errors`, by the name of the work, the only failures on record: a study tries each one again."""
    for file in _records(results_dir):
        file.unlink(missing_ok=True)
    for name, error in errors.items():
        file = results_dir / "failures" / f"{store.slug(name)}-{store.fingerprint(name)[:8]}.json"
        store.write_json(file, {"format_version": store.FORMAT_VERSION, "name": name, "error": error})


def describe(results_dir: Path) -> list[str]:
    return [f"Failed: {entry['name']}: {entry['error']}" for entry in _records(results_dir).values()]


def _records(results_dir: Path) -> dict[Path, dict[str, str]]:
    """Any other file in that folder is not ours, and is passed over."""
    records = {}
    for file in sorted(results_dir.glob("failures/[!.]*.json")):
        try:
            entry = json.loads(file.read_bytes())
        except ValueError:
            continue
        if isinstance(entry, dict) and {"format_version", "name", "error"} <= entry.keys():
            records[file] = entry
    return records
