"""Fetching language data, with stand-ins for the programs that download it."""

import shutil
import stat
import sys
from pathlib import Path

import nltk
import pytest

from augcheck.errors import UserError
from augcheck.io import resources

CONDA = """import os, pathlib, sys
assert os.environ["CONDA_PKGS_DIRS"]
model = pathlib.Path(sys.argv[sys.argv.index("-p") + 1], "en_core_web_sm", "en_core_web_sm-3.8.0")
model.mkdir(parents=True)
(model / "meta.json").write_text("{}")
"""


@pytest.fixture(autouse=True)
def bare_machine(monkeypatch, tmp_path):
    """No language data, and no program on the PATH, not even `env`."""
    monkeypatch.setenv("AUGCHECK_CACHE", str(tmp_path / "shared/cache"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr(nltk.data, "path", [])
    monkeypatch.setattr(resources.importlib.util, "find_spec", lambda name: None)


def stand_in(module, source):
    """`python -m` looks in the working directory first."""
    Path(module).parent.mkdir(exist_ok=True)
    Path(module).with_name("__init__.py").touch()
    Path(module).write_text(source)


def test_conda_needs_no_env_program_and_shared_folders_keep_their_mode():
    stand_in("spacy/__main__.py", "raise SystemExit('no route')")
    Path("bin").mkdir()
    Path("bin/micromamba").write_text(f"#!{sys.executable}\n{CONDA}")
    Path("bin/micromamba").chmod(0o755)
    Path("corpora/wordnet").mkdir(parents=True)
    shutil.make_archive("data/corpora/wordnet", "zip", "corpora")
    nltk.data.path.append("data")
    shared = [Path("shared"), Path("shared/cache")]
    for folder in shared:
        folder.mkdir()
        folder.chmod(0o1777)
    assert Path(resources.spacy_model(), "meta.json").exists() and resources.nltk_package(resources.WORDNET).is_dir()
    assert [stat.S_IMODE(folder.stat().st_mode) for folder in shared] == [0o1777] * 2


def test_nltks_reason_for_refusing_a_proxy_is_shown():
    stand_in(
        "nltk/downloader.py", "print('[nltk_data] Error loading wordnet: refusing a proxied\\n[nltk_data]   fetch')"
    )
    with pytest.raises(UserError, match=r"Could not fetch wordnet \(Error loading wordnet: refusing a proxied fetch\)"):
        resources.nltk_package(resources.WORDNET)


def test_a_stalled_download_is_given_up(monkeypatch):
    stand_in("spacy/__main__.py", "import time; time.sleep(60)")
    monkeypatch.setattr(resources, "_TIME_LIMIT", 0.3)
    with pytest.raises(UserError, match=r"did not end within 0\.3 seconds"):
        resources.spacy_model()
