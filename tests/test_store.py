"""Output folders: whole or absent, never at the cost of a user's file, and readable across releases."""

import json
import os
import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from augmenting import augmenter_for, corpus_of
from helpers import ROOT, reviews
from safetensors.numpy import save_file

from augcheck.arms import catalogue, run
from augcheck.arms.sets import AugmentedSet
from augcheck.data.arguments import DataArguments
from augcheck.data.load import load_corpus
from augcheck.errors import UserError
from augcheck.io import store

OUT = Path("out")


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def write(files, folder=OUT, **settings):
    with store.locked(folder), store.writing(folder, "x", settings, {}) as draft:
        put(draft, files)


def content(folder=OUT):
    files = [file for file in folder.rglob("*") if file.is_file() and file.name != store.MANIFEST]
    return {file.relative_to(folder).as_posix(): file.read_text() for file in files}


@pytest.fixture
def format1():
    """The corpus of a study that release 0.1.0 wrote, which is unpacked into the working directory."""
    with tarfile.open(ROOT / "tests/stored/format1.tar.xz") as archive:
        archive.extractall(filter="data")
    return load_corpus(DataArguments(train_file="reviews.csv"))


def test_a_failed_write_leaves_things_as_they_were():
    for before in {}, {"a": "old"}:
        if before:
            write(before)
        with pytest.raises(OSError), store.writing(OUT, "x", {}, {}) as draft:
            (draft / "a").write_text("half")
            raise OSError("disk full")
        assert content(Path()) == {f"out/{name}": text for name, text in before.items()}


def test_only_augchecks_own_files_are_replaced():
    write({"a": "old", "gone/b": "old", "model/c": "old"})
    mine = {"notes.txt": "mine", "model/card.md": "mine", "plots/deep/x.png": "mine"}
    put(OUT, mine)
    write({"a": "new"})
    assert content() == mine | {"a": "new"} and not (OUT / "gone").exists()
    for clash in "notes.txt", "notes.txt/inner":
        with pytest.raises(UserError, match=r"has its own notes\.txt"):
            write({clash: "ours"})
    assert content() == mine | {"a": "new"}


@pytest.mark.parametrize("moves", range(1, 5))
def test_a_replacement_that_is_killed_is_finished_by_the_next_command(monkeypatch, moves):
    write({"a": "old", "b": "old"}, age="old")
    put(OUT, {"notes.txt": "mine"})
    move, allowed = Path.replace, iter(range(moves))

    def dying(source, target):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        return move(source, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", dying)
        write({"a": "new", "c": "new"}, age="new")
    assert store.find(OUT, "x") is None
    with store.locked(OUT):
        assert store.read(OUT, "x").settings == {"age": "new"}
    assert content() == {"a": "new", "c": "new", "notes.txt": "mine"}


def test_a_mount_point_is_filled_from_inside(monkeypatch):
    OUT.mkdir()
    inode = OUT.stat().st_ino
    monkeypatch.setattr(os.path, "ismount", lambda path: Path(path).name == OUT.name)
    for _ in range(2):
        with store.locked(OUT), store.writing(OUT, "x", {}, {}) as draft:
            put(draft, {"a": "new"})
            assert list(Path().iterdir()) == [OUT]
    assert content() == {"a": "new"} and OUT.stat().st_ino == inode


def test_a_manifest_cannot_claim_files_outside_its_folder():
    write({"a": "old"})
    put(Path(), {"precious": "mine"})
    manifest = json.loads((OUT / store.MANIFEST).read_text())
    store.write_json(OUT / store.MANIFEST, manifest | {"files": ["a", "../precious", str(Path("precious").resolve())]})
    write({"a": "new"})
    assert Path("precious").exists()


def test_a_format_1_run_is_replaced_around_the_users_files(format1):
    folder = store.children(Path("study/results/runs"))[0]
    put(folder, {"notes.txt": "mine", "model/config.json": "ours", "model/card.md": "mine"})
    write({"all_results.json": "new"}, folder)
    assert content(folder) == {"all_results.json": "new", "notes.txt": "mine", "model/card.md": "mine"}


def test_a_local_model_is_identified_by_its_subfolders_too():
    put(OUT, {"config.json": "{}", "0_Transformer/model.safetensors": "one"})
    before = store.identify("out")
    put(OUT, {".git/index": "changes without the model"})
    assert store.identify("out") == before
    put(OUT, {"0_Transformer/model.safetensors": "other"})
    os.utime(OUT / "0_Transformer/model.safetensors", (1, 1))
    assert store.identify("out") != before


def test_extending_a_set_keeps_notes_and_maps_none_of_its_files():
    corpus, augmenter = corpus_of(reviews(30)), augmenter_for("word_deletion(num_copies=2)")
    part = run.make_set(corpus, augmenter, "aug", corpus.train[10:20])
    assert part.covered == set(range(10, 20)) and len(part.table) == 20
    if Path("/proc/self/maps").exists():  # Windows could not replace a mapped file
        assert str(Path("aug").resolve()) not in Path("/proc/self/maps").read_text()
    put(part.folder, {"notes.txt": "mine"})
    whole = run.make_set(corpus, augmenter, "aug")
    assert whole.table.to_pydict() == run.augment_rows(corpus, augmenter).to_pydict()
    assert (whole.folder / "notes.txt").read_text() == "mine"


def test_a_format_1_set_serves_the_file_that_it_was_made_from(format1):
    old = AugmentedSet(Path("study/aug/word_deletion"))
    format1 = replace(format1, train=[row._replace(group="g") for row in format1.train])
    rows = [row for row in format1.train if row.source_index in old.covered]
    assert old.copies_of(rows, format1) == [row._replace(text=text) for row, text in zip(rows, old.texts, strict=True)]
    with pytest.raises(UserError, match=r"Run run_augment\.py on it"):
        old.copies_of([row for row in format1.train if row.source_index not in old.covered], format1)
    for change in {"text": "edited"}, {"label": 1 - rows[0].label}:
        with pytest.raises(UserError, match="other data"):
            old.copies_of(rows[1:], replace(format1, train=[rows[0]._replace(**change), *rows[1:]]))


def test_a_set_of_an_earlier_release_is_kept_and_made_anew(format1, call, monkeypatch):
    command = "run_augment", "--train_file", "reviews.csv", "--method", "word_deletion", "--output_dir", "study/aug"
    folder = Path("study/aug/word_deletion")
    old_texts = AugmentedSet(folder).texts
    put(folder, {"notes.txt": "mine"})
    call(*command, "--rate", 0.5, fails="rate 0.25, now 0.5")
    assert ".earlier" in call(*command).out
    (kept,) = Path("study/aug/.earlier").iterdir()
    assert AugmentedSet(kept).texts == old_texts and (folder / "notes.txt").exists()
    assert len(AugmentedSet(folder).covered) == len(format1.train)

    assert ".earlier" not in call(*command).out
    monkeypatch.setitem(catalogue.METHODS, "word_deletion", replace(catalogue.METHODS["word_deletion"], version=99))
    assert ".earlier" in call(*command).out
    assert len(list(kept.parent.iterdir())) == 2


def test_overwrite_replaces_other_settings_and_remake_replaces_anything():
    corpus, augmenter = corpus_of(reviews(10)), augmenter_for("copy")
    run.make_set(corpus, augmenter, "aug")
    assert len(run.make_set(corpus, augmenter, "aug", corpus.train[:2], overwrite=True).covered) == 10
    assert len(run.make_set(corpus, augmenter, "aug", corpus.train[:2], remake=True).covered) == 2


@pytest.mark.parametrize(("umask", "mode"), [(0o022, 0o644), (0o002, 0o664), (0o077, 0o600)])
def test_the_umask_decides_the_mode_of_every_file(umask, mode):
    before = os.umask(umask)
    try:
        with store.writing(OUT, "x", {}, {}) as draft:
            put(draft, {"model/config.json": "{}"})
            save_file({"weight": np.ones(2)}, draft / "model/model.safetensors")
        with store.replacing(OUT / "cache.safetensors") as draft:
            save_file({"vectors": np.ones(2)}, draft)
    finally:
        os.umask(before)
    assert {file.stat().st_mode & 0o777 for file in OUT.rglob("*") if file.is_file()} == {mode}


def test_damage_to_a_file_or_to_the_info_is_named():
    weights = "0" * 3_000_000
    with store.writing(OUT, "x", {}, {"labels": ["a", "b", "c"], "rows": {2: 1, 10: (1, 2)}}) as draft:
        put(draft, {"deep/weights": weights, "README.md": "ours"})
    put(OUT, {"README.md": "edited", "notes.txt": "mine"})
    store.verify(OUT)
    for damaged in "1" + weights[1:], weights[:1_500_000] + "1" + weights[1_500_001:], weights[:-1]:
        put(OUT, {"deep/weights": damaged})
        with pytest.raises(UserError, match="deep/weights has changed"):
            store.verify(OUT)
    (OUT / "deep/weights").unlink()
    with pytest.raises(UserError, match="deep/weights is missing"):
        store.verify(OUT)
    manifest = json.loads((OUT / store.MANIFEST).read_text())
    manifest["info"]["labels"].pop()
    store.write_json(OUT / store.MANIFEST, manifest)
    with pytest.raises(UserError, match=r"augcheck\.json has changed"):
        store.verify(OUT)


def test_a_set_with_a_damaged_text_is_refused():
    made = run.make_set(corpus_of([("a fine film", "good"), ("a dull film", "bad")]), augmenter_for("copy"), "aug")
    (shard,) = made.folder.glob("*.arrow")
    shard.write_bytes(shard.read_bytes().replace(b"fine", b"vile"))
    with pytest.raises(UserError, match="is damaged"):
        store.read_table(made.folder)


def test_a_format_2_set_is_reused():
    with tarfile.open(ROOT / "tests/stored/format2.tar.xz") as archive:
        archive.extractall(filter="data")
    for folder in store.children(Path("study/aug")):
        store.verify(folder)
        assert run.reusable(folder, store.read(folder).settings, overwrite=False).manifest.format_version == 2
    assert store.children(Path("study/aug"))
