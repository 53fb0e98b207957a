"""Output folders that describe themselves and appear whole or not at all.

Work in progress and locks have names that start with a dot, so `aug/*` matches finished folders only.
"""

import functools
import hashlib
import importlib.metadata
import json
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
from filelock import FileLock

from augcheck import __version__
from augcheck.errors import UserError, brief

FORMAT_VERSION = 1
MANIFEST = "augcheck.json"
_LIBRARIES = "torch transformers accelerate datasets sentence-transformers sacrebleu bert-score spacy nltk scipy"


@dataclass(frozen=True)
class Manifest:
    kind: str
    settings: dict[str, Any]  # everything that decides the content, the input's fingerprint included
    info: dict[str, Any]  # what came of it: counts, time, hardware
    versions: dict[str, str]
    format_version: int = FORMAT_VERSION


def fingerprint(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def identify(source: str) -> str:
    """A model or file as a setting: a Hub id as it is, a local path by name and content, so that edits are noticed."""
    path = Path(source)
    if not path.exists():
        return source
    files = [path] if path.is_file() else sorted(file for file in path.iterdir() if file.is_file())
    digests = [_digest(file.resolve(), file.stat().st_mtime_ns) for file in files]
    return f"{path.resolve().name}@{fingerprint(digests)[:8]}"


@functools.cache
def _digest(path: Path, modified: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def slug(*parts: object) -> str:
    """A folder name that is safe in any shell."""
    return "-".join(re.sub(r"[^\w.-]+", "_", str(part))[:60].strip("._") or "x" for part in parts)


@functools.cache
def versions() -> dict[str, str]:
    return {"augcheck": __version__} | {name: importlib.metadata.version(name) for name in _LIBRARIES.split()}


def read(folder: Path, kind: str) -> Manifest:
    if not folder.is_dir():
        raise UserError(f"There is no folder {folder}. Check the path.")
    if not (folder / MANIFEST).is_file():
        inner = next(folder.glob(f"[!.]*/{MANIFEST}"), None)
        hint = f"Name a folder inside it, such as {inner.parent}." if inner else "Name a folder that augcheck wrote."
        raise UserError(f"{folder} holds no {kind}: it has no {MANIFEST}. {hint}")
    try:
        fields = json.loads((folder / MANIFEST).read_text("utf-8"))
        if fields["format_version"] > FORMAT_VERSION:
            raise UserError(f"{folder} has format version {fields['format_version']}. Upgrade augcheck to read it.")
        manifest = Manifest(**fields)
    except (ValueError, TypeError, KeyError) as error:
        raise UserError(f"{folder / MANIFEST} is damaged ({brief(error)}). Delete {folder} to redo it.") from error
    if manifest.kind != kind:
        raise UserError(f"{folder} holds {manifest.kind}, not {kind}. Name another folder.")
    return manifest


def find(folder: Path, kind: str) -> Manifest | None:
    """The manifest of finished work, or None if the place is free. A folder of someone else's is an error."""
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return None
    if not (folder / MANIFEST).is_file():
        raise UserError(f"{folder} exists and augcheck did not write it. Move it, or choose another --output_dir.")
    return read(folder, kind)


def children(parent: Path) -> list[Path]:
    return sorted(path.parent for path in parent.glob(f"[!.]*/{MANIFEST}"))


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> str:
    changed = sorted(key for key in {*old, *new} if old.get(key) != new.get(key))
    return ", ".join(f"{key} {old.get(key)!r}, now {new.get(key)!r}" for key in changed)


def hidden_sibling(folder: Path, purpose: str) -> Path:
    folder = folder.resolve()
    return folder.with_name(f".{folder.name}.{purpose}")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Wait until no other command works on `folder`. The system frees the lock when its holder dies."""
    folder = folder.resolve()
    lock = hidden_sibling(folder, "lock")
    with FileLock(lock):
        previous = hidden_sibling(folder, "old")
        if previous.exists() and not folder.exists():  # killed between the two renames in `writing`
            previous.rename(folder)
        try:
            yield
        finally:
            with suppress(OSError):  # Windows refuses, and removes it on release
                lock.unlink()  # a waiter notices, and locks a new file


@contextmanager
def writing(folder: Path, kind: str, settings: dict[str, Any], info: dict[str, Any]) -> Iterator[Path]:
    """Yield a place to fill, which then becomes `folder`. The caller holds the lock."""
    folder = folder.resolve()
    draft, previous = hidden_sibling(folder, "new"), hidden_sibling(folder, "old")
    for leftover in draft, previous:
        shutil.rmtree(leftover, ignore_errors=True)
    draft.mkdir(parents=True)
    try:
        yield draft
        write_json(draft / MANIFEST, asdict(Manifest(kind, settings, info, versions())))
        if folder.exists():
            folder.rename(previous)
        draft.rename(folder)
        shutil.rmtree(previous, ignore_errors=True)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a name to write one file under, which then takes the place of `path` in one step."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = hidden_sibling(path, f"{os.getpid()}.new")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_json(path: Path, value: object) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(value, indent=2, ensure_ascii=False) + "\n", "utf-8")


def read_table(folder: Path) -> pa.Table:
    """A saved `Dataset`, memory-mapped. Far quicker than `load_from_disk` over thousands of runs."""
    try:
        shards = json.loads((folder / "state.json").read_text("utf-8"))["_data_files"]
        streams = [pa.ipc.open_stream(pa.memory_map(str(folder / shard["filename"]))) for shard in shards]
        return pa.concat_tables([stream.read_all() for stream in streams])
    except (OSError, ValueError, KeyError) as error:
        raise UserError(f"{folder} is damaged ({brief(error)}). Delete it to redo it.") from error


def write_table(table: pa.Table, folder: Path) -> None:
    from datasets import Dataset

    # Without a fingerprint, datasets would pickle the whole table to make one.
    Dataset(table, fingerprint=os.urandom(8).hex()).save_to_disk(str(folder))
