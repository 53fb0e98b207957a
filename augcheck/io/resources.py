"""Language data: found where it is, else fetched by its ordinary route, else from conda-forge."""

__lazy_modules__ = ["nltk"]

import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nltk

from augcheck.errors import UserError, require
from augcheck.io import store
from augcheck.terminal.console import say

WORDNET = "corpora/wordnet"
POLARITY = "corpora/sentence_polarity"
WORD2VEC = "models/word2vec_sample"
_ON_CONDA_FORGE = WORDNET, POLARITY, WORD2VEC
SPACY_MODEL = "en_core_web_sm"
_TIME_LIMIT = 1800  # seconds for one download. `spacy download` has no limit of its own, and could wait for ever


def cache_dir() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "augcheck"
    return Path(os.environ.get("AUGCHECK_CACHE") or default)


def nltk_package(name: str) -> Path:
    """The unpacked folder of one of NLTK's packages, such as `corpora/wordnet`."""
    target = cache_dir() / "nltk_data" / name
    if target.is_dir():
        return target
    for root in nltk.data.path:
        if (Path(root) / name).is_dir():
            return Path(root) / name
    with store.locked(cache_dir() / "nltk_data"), tempfile.TemporaryDirectory(dir=cache_dir(), prefix=".") as scratch:
        if target.is_dir():
            return target
        say(f"Fetching NLTK's {target.name} into {cache_dir()}")
        cause = "its archive is damaged"
        if not any(zipfile.is_zipfile(Path(root) / f"{name}.zip") for root in nltk.data.path):
            # It prints the cause of a failure, such as a proxy that it does not trust, and still exits with 0.
            _, cause = _run([sys.executable, "-m", "nltk.downloader", "-q", "-e", "-d", scratch, target.name])
        archives = [Path(root) / f"{name}.zip" for root in (scratch, *nltk.data.path)]
        if archive := next(filter(zipfile.is_zipfile, archives), None):
            shutil.unpack_archive(archive, Path(scratch) / "unpacked")
            _install(Path(scratch) / "unpacked" / target.name, target)
        else:
            failure = _failure(target.name, cause, f"python -m nltk.downloader {target.name}")
            require(name in _ON_CONDA_FORGE, failure)
            with _conda_forge("nltk_data", failure) as prefix:
                for package in _ON_CONDA_FORGE:  # one large download holds them all
                    _install(next(prefix.rglob(f"nltk_data/{package}")), cache_dir() / "nltk_data" / package)
    return target


def spacy_model() -> str:
    """What to give `spacy.load` for the small English pipeline."""
    target = cache_dir() / SPACY_MODEL
    if importlib.util.find_spec(SPACY_MODEL):
        return SPACY_MODEL
    with store.locked(target):
        if not target.is_dir():
            say(f"Fetching spaCy's {SPACY_MODEL}")
            succeeded, cause = _run([sys.executable, "-m", "spacy", "download", SPACY_MODEL])
            if succeeded:
                importlib.invalidate_caches()
                return SPACY_MODEL
            failure = _failure(SPACY_MODEL, cause, f"python -m spacy download {SPACY_MODEL}")
            with _conda_forge(f"spacy-model-{SPACY_MODEL}=3.8", failure) as prefix:
                _install(next(prefix.rglob(f"{SPACY_MODEL}/{SPACY_MODEL}-*")), target)
    return str(target)


def _run(command: list[str], **variables: str) -> tuple[bool, str]:
    """Whether a command succeeded, and the end of what it printed."""
    with tempfile.TemporaryFile() as log:  # not a pipe, which the command's own children could hold open
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        try:
            status = subprocess.run(command, env=os.environ | variables, timeout=_TIME_LIMIT, **streams).returncode
        except subprocess.TimeoutExpired:
            return False, f"the download did not end within {_TIME_LIMIT:g} seconds"
        log.seek(0)
        printed = log.read().decode(errors="replace").replace("[nltk_data]", "")
    return status == 0, " ".join(printed.split())[-600:]


def _failure(package: str, cause: str, command: str) -> str:
    return f"Could not fetch {package} ({cause or 'no cause was given'}). With a network connection, run: {command}"


def _install(source: Path, target: Path) -> None:
    if not target.exists():
        # NLTK refuses files that another account owns or may write, as those of an unpacked package can be.
        draft = shutil.copytree(source, source.with_name(f".{source.name}"), copy_function=shutil.copyfile)
        target.parent.mkdir(parents=True, exist_ok=True)
        own_parents = [parent for parent in target.parents if cache_dir() in parent.parents]  # the cache may be shared
        for path in draft, *draft.rglob("*"), *own_parents:
            if (mode := path.stat().st_mode) & 0o022:
                path.chmod(mode & ~0o022)
        draft.rename(target)


@contextmanager
def _conda_forge(package: str, failure: str) -> Iterator[Path]:
    """A throwaway environment that holds one package. `failure` says why the ordinary route did not work."""
    client = next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None)
    if client is None:
        raise UserError(failure)
    say(f"Its usual source is out of reach. Taking {package} from conda-forge, which can take minutes.")
    with tempfile.TemporaryDirectory(dir=cache_dir(), prefix=".") as scratch:
        prefix = Path(scratch) / "env"
        create = ["create", "-y", "-p", str(prefix), "--override-channels", "-c", "conda-forge", "--no-deps", package]
        succeeded, cause = _run([client, *create], CONDA_PKGS_DIRS=str(Path(scratch) / "pkgs"))
        require(succeeded, f"{failure} (conda-forge failed too: {cause[-200:]})")
        yield prefix


def fetch(name: str) -> None:
    """Make sure that the spaCy model, or one of NLTK's packages, is on this machine."""
    if name == SPACY_MODEL:
        spacy_model()
    else:
        nltk_package(name)


def fetch_all() -> None:
    for name in *_ON_CONDA_FORGE, SPACY_MODEL:
        fetch(name)
