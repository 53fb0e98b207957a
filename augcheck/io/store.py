"""Output folders that describe themselves and appear whole or not at all. Users' own files in them are never removed.

Work in progress and locks have names that start with a dot, so `aug/*` matches finished folders only.
"""

__lazy_modules__ = ["datasets", "filelock", "importlib.metadata", "pyarrow"]

import functools
import hashlib
import importlib.metadata
import json
import os
import re
import shutil
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa
from datasets import Dataset
from filelock import FileLock

from augcheck import __version__
from augcheck.errors import UserError, brief, listing, require

FORMAT_VERSION = 4
MANIFEST = "augcheck.json"
_LIBRARIES = "torch transformers accelerate datasets sentence-transformers sacrebleu bert-score spacy nltk scipy"
# Inside a folder that is being replaced: the new content while it is written, then while it is moved into place.
_DRAFT, _READY, _LOCK = ".augcheck.new", ".augcheck.ready", ".augcheck.lock"
# Format 1 listed the files of a report only. These are what it wrote into every other kind of folder.
_FORMAT_1_FILES = """state.json dataset_info.json data-?????-of-?????.arrow all_results.json model/config.json
    model/model.safetensors model/model-?????-of-?????.safetensors model/model.safetensors.index.json
    model/generation_config.json model/tokenizer.json model/tokenizer_config.json model/tokenizer.model
    model/special_tokens_map.json model/added_tokens.json model/chat_template.jinja model/vocab.txt model/vocab.json
    model/merges.txt model/bpe.codes model/spiece.model model/spm.model model/sentencepiece.bpe.model""".split()


@dataclass(frozen=True)
class Manifest:
    kind: str
    settings: dict[str, Any]  # everything that decides the content, the input's fingerprint included
    info: dict[str, Any]  # what came of it: counts, time, hardware
    versions: dict[str, str]
    format_version: int = FORMAT_VERSION
    files: list[str] = field(default_factory=list)  # what augcheck wrote, relative to the folder, besides the manifest
    checksums: dict[str, str] = field(default_factory=dict)  # of each file; under the manifest's own name, of `info`


def fingerprint(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def identify(source: str) -> str:
    """A model or file as a setting: a Hub id as it is, a local path by name and content, so that edits are noticed."""
    path = Path(source)
    if not path.exists():
        return source
    files = [path] if path.is_file() else _model_files(path)
    digests = [_digest(file.resolve(), file.stat().st_mtime_ns) for file in files]
    return f"{path.resolve().name}@{fingerprint(digests)[:8]}"


def _model_files(folder: Path) -> list[Path]:
    """The files in a folder and its subfolders, except in those that loading never reads, such as `.git`."""
    files = []
    for parent, subfolders, names in os.walk(folder, followlinks=True):
        subfolders[:] = sorted(name for name in subfolders if not re.fullmatch(r"\..*|checkpoint-\d+", name))
        files += [Path(parent, name) for name in sorted(names) if Path(parent, name).is_file()]
    return files


@functools.cache
def _digest(path: Path, modified: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def slug(*parts: object) -> str:
    """A folder name that is safe in any shell."""
    return "-".join(re.sub(r"[^\w.-]+", "_", str(part))[:60].strip("._") or "x" for part in parts)


@functools.cache
def versions() -> dict[str, str]:
    found = {"augcheck": __version__}
    for name in _LIBRARIES.split():
        with suppress(importlib.metadata.PackageNotFoundError):  # a machine that only trains needs no spaCy
            found[name] = importlib.metadata.version(name)
    return found


def read(folder: Path, kind: str | None = None) -> Manifest:
    if not folder.is_dir():
        raise UserError(f"There is no folder {folder}. Check the path.")
    if not (folder / MANIFEST).is_file():
        inner = next(folder.glob(f"[!.]*/{MANIFEST}"), None)
        hint = f"Name a folder inside it, such as {inner.parent}." if inner else "Name a folder that augcheck wrote."
        raise UserError(f"{folder} holds no {kind or 'finished work'}: it has no {MANIFEST}. {hint}")
    try:
        fields = json.loads((folder / MANIFEST).read_text("utf-8"))
        if fields["format_version"] > FORMAT_VERSION:
            raise UserError(f"{folder} has format version {fields['format_version']}. Upgrade augcheck to read it.")
        manifest = Manifest(**fields)
    except (ValueError, TypeError, KeyError) as error:
        raise UserError(f"{folder / MANIFEST} is damaged ({brief(error)}). Delete {folder} to redo it.") from error
    if kind and manifest.kind != kind:
        raise UserError(f"{folder} holds {manifest.kind}, not {kind}. Name another folder.")
    return manifest


def verify(folder: Path, names: Iterable[str] | None = None) -> None:
    """Refuse a folder whose `info` or files are not as they were written. Formats 1 and 2 have no checksums.

    Without `names` all files are checked, except a README, which is there for people to edit.
    """
    manifest = read(folder)
    if manifest.format_version < 3:
        return
    if names is None:
        names = [name for name in manifest.files if Path(name).name != "README.md"]
    remedy = "Restore it from a copy, or delete the folder to redo it."
    is_intact = manifest.checksums.get(MANIFEST) == _info_checksum(manifest.info)
    require(is_intact, f"{folder} is damaged: {MANIFEST} has changed since it was written. {remedy}")
    for name in names:
        require((folder / name).is_file(), f"{folder} is damaged: {name} is missing. {remedy}")
        is_intact = manifest.checksums.get(name) == _checksum(folder / name)
        require(is_intact, f"{folder} is damaged: {name} has changed since it was written. {remedy}")


def was_edited(folder: Path, name: str) -> bool:
    """Whether one of augcheck's files in `folder` has changed since it was written."""
    written = read(folder).checksums.get(name) if name in own_files(folder) else None
    return written is not None and written != _checksum(folder / name)


def _checksum(path: Path) -> str:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(2**20):
            checksum = zlib.crc32(block, checksum)
    return f"{checksum:08x}"


def _info_checksum(info: dict[str, Any]) -> str:
    return fingerprint(json.loads(json.dumps(info)))  # as it will be read: keys that are numbers become text


def find(folder: Path, kind: str) -> Manifest | None:
    """The manifest of finished work, or None if the place is free. A folder of someone else's is an error."""
    if not folder.exists() or (folder / _READY / MANIFEST).exists():  # in the second case `locked` will finish it
        return None
    if folder.is_dir() and all(path.name in (_DRAFT, _READY, _LOCK, "lost+found") for path in folder.iterdir()):
        return None
    if not (folder / MANIFEST).is_file():
        raise UserError(f"{folder} exists and augcheck did not write it. Move it, or choose another --output_dir.")
    return read(folder, kind)


def require_output_folder(output_dir: str | Path) -> None:
    """Refuse an output folder that is a file, or would lie inside one."""
    path = Path(output_dir)
    nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
    require(nearest.is_dir(), f"{nearest} is a file. Name a folder in --output_dir.")


def children(parent: Path) -> list[Path]:
    return sorted(path.parent for path in parent.glob(f"[!.]*/{MANIFEST}"))


def oldest_first(parent: Path) -> list[Path]:
    return sorted(children(parent), key=lambda folder: (folder / MANIFEST).stat().st_mtime_ns)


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
    # What lies around a mount point is often read-only, and other machines that mount the folder do not see it.
    lock = folder / _LOCK if os.path.ismount(folder) else hidden_sibling(folder, "lock")
    with FileLock(lock):
        if (folder / _READY).exists():  # a command was killed while it moved its files in
            _move_in(folder)
        try:
            yield
        finally:
            with suppress(OSError):  # Windows refuses, and removes it on release
                lock.unlink()  # a waiter notices, and locks a new file


@contextmanager
def writing(folder: Path, kind: str, settings: dict[str, Any], info: dict[str, Any]) -> Iterator[Path]:
    """Yield a place to fill. Its files then replace those that augcheck wrote in `folder`, and all others stay.

    The caller holds the lock. A folder that exists is never renamed: it may be a mount point or a working directory.
    """
    folder = folder.resolve()
    existed = folder.exists()
    draft = folder / _DRAFT if existed else hidden_sibling(folder, "new")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    try:
        yield draft
        files = sorted(file.relative_to(draft).as_posix() for file in draft.rglob("*") if file.is_file())
        checksums = {name: _checksum(draft / name) for name in files} | {MANIFEST: _info_checksum(info)}
        manifest = Manifest(kind, settings, info, versions(), files=files, checksums=checksums)
        write_json(draft / MANIFEST, asdict(manifest))
        for name in files:
            _set_mode(draft / name, (draft / MANIFEST).stat().st_mode)
        if existed:
            _require_room(folder, files)
            draft.rename(folder / _READY)
            _move_in(folder)
        else:
            draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _set_mode(file: Path, mode: int) -> None:
    """Give a file the mode that the umask gave another. safetensors writes files that only their owner can read."""
    if file.stat().st_mode != mode:  # some file systems have one mode for all files, and refuse to set it
        file.chmod(mode)


def own_files(folder: Path, manifest: Path | None = None) -> list[str]:
    """The files in `folder` that augcheck wrote, according to its manifest or to this one."""
    manifest = manifest or folder / MANIFEST
    if not manifest.exists():
        return []
    fields = json.loads(manifest.read_text("utf-8"))
    if fields["format_version"] > 1:
        names = fields["files"]
    elif fields["kind"] == "a report":
        names = fields["info"]["files"]
    else:
        names = [file.relative_to(folder).as_posix() for pattern in _FORMAT_1_FILES for file in folder.glob(pattern)]
    inside = [name for name in names if (folder / name).parent.resolve().is_relative_to(folder.resolve())]
    return [name for name in inside if (folder / name).is_file()]


def adopt(folder: Path, name: str) -> None:
    """Count a README that was written later among the folder's files, so that it goes when they are replaced."""
    manifest = read(folder)
    write_json(folder / MANIFEST, asdict(manifest) | {"files": sorted({*manifest.files, name})})


def _require_room(folder: Path, files: list[str]) -> None:
    """Refuse to write over a file of the user's, or where one stands in the place of a subfolder."""
    ours = set(own_files(folder))
    taken = {name for name in files if os.path.lexists(folder / name)}
    taken |= {parent.as_posix() for name in files for parent in Path(name).parents if (folder / parent).is_file()}
    clashes = sorted(taken - ours)
    require(not clashes, f"{folder} has its own {listing(clashes)}. Move that away, or choose another --output_dir.")


def _move_in(folder: Path) -> None:
    """Swap the old files for the ready ones. This can be repeated after a kill at any point.

    The old manifest goes first and the new one comes last, so a folder with a manifest is never half replaced.
    """
    ready = folder / _READY
    if (ready / MANIFEST).exists():
        old_manifest = ready / ".previous.json"
        if (folder / MANIFEST).exists():
            (folder / MANIFEST).replace(old_manifest)
        for name in own_files(folder, old_manifest):
            (folder / name).unlink()
            for parent in Path(name).parents[:-1]:
                with suppress(OSError):  # it holds other files
                    (folder / parent).rmdir()
        old_manifest.unlink(missing_ok=True)
        for name in *own_files(ready), MANIFEST:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (ready / name).replace(folder / name)
    shutil.rmtree(ready)


def copy_own_files(folder: Path, target: Path) -> None:
    """Copy what augcheck wrote in `folder` to `target`, which can then be read like the folder itself."""
    for name in *own_files(folder), MANIFEST:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(folder / name, target / name)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a name to write one file under, which then takes the place of `path` in one step."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = hidden_sibling(path, f"{os.getpid()}.new")
    try:
        draft.touch()
        mode = draft.stat().st_mode
        yield draft
        _set_mode(draft, mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_json(path: Path, value: object) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(value, indent=2, ensure_ascii=False) + "\n", "utf-8")


def read_table(folder: Path) -> pa.Table:
    """Read a saved `Dataset`. This is far quicker than `load_from_disk` over thousands of runs.

    The files are not memory-mapped, because Windows cannot replace a file while it is mapped.
    """
    try:
        state = json.loads((folder / "state.json").read_text("utf-8"))
        shards = [shard["filename"] for shard in state["_data_files"]]
        verify(folder, shards)
        streams = [pa.ipc.open_stream((folder / shard).read_bytes()) for shard in shards]
        return pa.concat_tables([stream.read_all() for stream in streams])
    except (OSError, ValueError, KeyError) as error:
        raise UserError(f"{folder} is damaged ({brief(error)}). Delete it to redo it.") from error


def write_table(table: pa.Table, folder: Path) -> None:
    # Without a fingerprint, datasets would pickle the whole table to make one.
    dataset = Dataset(table, fingerprint=os.urandom(8).hex())
    dataset.save_to_disk(str(folder), num_shards=None if len(table) else 1)  # with no shard it could not be loaded
