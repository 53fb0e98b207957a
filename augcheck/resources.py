"""Language data: found where it is, else fetched by its ordinary route, else from conda-forge.

`python -m augcheck.resources` fetches all of it ahead of time, as a cluster's login node may have to.
"""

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

from augcheck import cli, store
from augcheck.console import say
from augcheck.errors import UserError, require

WORDNET = "corpora/wordnet"
POLARITY = "corpora/sentence_polarity"
WORD2VEC = "models/word2vec_sample"
_ON_CONDA_FORGE = WORDNET, POLARITY, WORD2VEC
SPACY_MODEL = "en_core_web_sm"


def cache_dir() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "augcheck"
    return Path(os.environ.get("AUGCHECK_CACHE") or default)


def nltk_package(name: str) -> Path:
    """The unpacked folder of one of NLTK's packages, such as `corpora/wordnet`."""
    target = cache_dir() / "nltk_data" / name
    if target.is_dir():
        return target
    import nltk

    for root in nltk.data.path:
        if (Path(root) / name).is_dir():
            return Path(root) / name
    with store.locked(cache_dir() / "nltk_data"), tempfile.TemporaryDirectory(dir=cache_dir(), prefix=".") as scratch:
        if target.is_dir():
            return target
        say(f"Fetching NLTK's {target.name} into {cache_dir()}")
        if not any((Path(root) / f"{name}.zip").is_file() for root in nltk.data.path):
            _succeeds(sys.executable, "-m", "nltk.downloader", "-q", "-e", "-d", scratch, target.name)
        archives = [Path(root) / f"{name}.zip" for root in (scratch, *nltk.data.path)]
        if archive := next(filter(zipfile.is_zipfile, archives), None):
            shutil.unpack_archive(archive, Path(scratch) / "unpacked")
            _install(Path(scratch) / "unpacked" / target.name, target)
        else:
            command = f"python -m nltk.downloader {target.name}"
            require(
                name in _ON_CONDA_FORGE, f"Could not fetch {target.name}. With a network connection, run: {command}"
            )
            with _conda_forge("nltk_data", command) as prefix:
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
            if _succeeds(sys.executable, "-m", "spacy", "download", SPACY_MODEL):
                importlib.invalidate_caches()
                return SPACY_MODEL
            with _conda_forge(f"spacy-model-{SPACY_MODEL}=3.8", f"python -m spacy download {SPACY_MODEL}") as prefix:
                _install(next(prefix.rglob(f"{SPACY_MODEL}/{SPACY_MODEL}-*")), target)
    return str(target)


def _succeeds(*command: str) -> bool:
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).returncode == 0


def _install(source: Path, target: Path) -> None:
    if not target.exists():
        # NLTK refuses files that another account owns or may write, as those of an unpacked package can be.
        draft = shutil.copytree(source, source.with_name(f".{source.name}"), copy_function=shutil.copyfile)
        target.parent.mkdir(parents=True, exist_ok=True)
        for path in draft, *draft.rglob("*"), target.parent, target.parent.parent:
            path.chmod(path.stat().st_mode & ~0o022)
        draft.rename(target)


@contextmanager
def _conda_forge(package: str, ordinary_route: str) -> Iterator[Path]:
    """A throwaway environment that holds one package."""
    client = next(filter(shutil.which, ["micromamba", "mamba", "conda"]), None)
    with tempfile.TemporaryDirectory(dir=cache_dir(), prefix=".") as scratch:
        prefix = Path(scratch) / "env"
        create = ["create", "-y", "-p", str(prefix), "--override-channels", "-c", "conda-forge", "--no-deps", package]
        if client:
            say(f"Its usual source is out of reach. Taking {package} from conda-forge, which can take minutes.")
        if not (client and _succeeds("env", f"CONDA_PKGS_DIRS={scratch}/pkgs", client, *create)):
            raise UserError(f"Could not fetch {package}. With a network connection, run: {ordinary_route}")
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


if __name__ == "__main__":
    cli.run(fetch_all, description=__doc__)
