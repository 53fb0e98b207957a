"""Work of a study that failed, recorded beside its results so that the report can name it."""

import json
from collections.abc import Collection
from pathlib import Path

from augcheck import store


def _file(results_dir: Path, data: str, name: str) -> Path:
    return results_dir / "failures" / f"{store.slug(name)}-{store.fingerprint([data, name])[:8]}.json"


def record(results_dir: Path, data: str, name: str, error: str | None) -> None:
    """Without an error, the work has now succeeded and its record goes."""
    if error is None:
        _file(results_dir, data, name).unlink(missing_ok=True)
    else:
        fields = {"format_version": store.FORMAT_VERSION, "data": data, "name": name, "error": error}
        store.write_json(_file(results_dir, data, name), fields)


def describe(results_dir: Path, only_data: Collection[str] | None) -> list[str]:
    records = [json.loads(file.read_bytes()) for file in sorted(results_dir.glob("failures/[!.]*.json"))]
    return [
        f"Failed: {entry['name']}: {entry['error']}" for entry in records if not only_data or entry["data"] in only_data
    ]
