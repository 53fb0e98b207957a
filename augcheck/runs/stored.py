"""Runs, read from a results folder.

Work that must not be pooled gets different names here, so nothing later can pair or average it.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from augcheck.arms.arm import Arm
from augcheck.data.target import Target
from augcheck.errors import UserError, brief, require
from augcheck.evaluation.runs import Evidence, Predictions, Run
from augcheck.io import store
from augcheck.learners.finetune.arguments import STEPS
from augcheck.runs import failures, plan
from augcheck.runs.stored_strength import add_strengths


@dataclass(frozen=True)
class StoredRun:
    folder: Path
    manifest: store.Manifest
    results: dict[str, Any]
    run: Run


def read_run(folder: Path) -> StoredRun:
    manifest, table = store.read(folder, plan.KIND), store.read_table(folder)
    settings = manifest.settings
    try:
        results = json.loads((folder / plan.RESULTS).read_bytes())
        key = settings["task"], settings["model"], settings["fraction"], Arm(settings["strategy"], settings["method"])
        run = Run(
            *key,
            settings["seed"],
            results["test_f1"],
            results["flags"],
            results["original_rows"],
            _predictions(table, manifest.info),
            is_fine_tuned="epochs" in results,
            changed_share=results.get("changed_share"),
            is_on_a_test_file=manifest.info.get("on_a_test_file", not settings.get("folds")),
            stops_early="epochs" in results and settings["training"].get("stopping") != STEPS,
        )
    except (OSError, ValueError, KeyError) as error:
        raise UserError(f"{folder} is damaged ({brief(error)}). Delete it to redo it.") from error
    return StoredRun(folder, manifest, results, run)


def _predictions(table: pa.Table, info: Mapping[str, Any]) -> Predictions:
    """Format 1 has no folds and no groups: it tested on one split, and each row stood alone."""
    target, index = Target.from_record(info), table["source_index"].to_numpy().astype(np.int32)
    labels, predicted = (target.array(table[name].to_pylist()) for name in ("label", "prediction"))
    groups = table["group"].to_numpy() if "group" in table.column_names else index
    folds = table["fold"].to_numpy() if "fold" in table.column_names else np.zeros_like(index)
    groups, folds = (np.unique(numbers, return_inverse=True)[1].astype(np.int32) for numbers in (groups, folds))
    logits = table["logits"].combine_chunks().flatten().to_numpy().reshape(len(labels), -1)
    texts, lines = (table[name].to_pylist() if name in table.column_names else None for name in ("text", "line"))
    return Predictions(target, index, labels, predicted, groups, folds, logits, texts, lines)


def read_results(results_dir: Path) -> Evidence:
    """Every run in the folder."""
    require(results_dir.is_dir(), f"There is no folder {results_dir}. Give --results_dir or --scores_file.")
    stored = [read_run(folder) for folder in store.oldest_first(results_dir / "runs")]
    require(stored, f"{results_dir} holds no finished run. Run run_finetune.py first, or give --scores_file.")
    evidence = as_evidence(_told_apart(stored), results_dir)
    evidence.fold_runs = [read_run(folder).run for folder in store.oldest_first(results_dir / plan.FOLDS_DIR / "runs")]
    evidence.notes += failures.describe(results_dir)
    return evidence


class _Variants:
    """For a name that stands for several set-ups, the settings in which they differ."""

    def __init__(self, uses: Iterable[tuple[str, Mapping[str, Any]]]) -> None:
        first: dict[str, Mapping[str, Any]] = {}
        self._varying: dict[str, set[str]] = defaultdict(set)
        for name, settings in uses:
            other = first.setdefault(name, settings)
            self._varying[name] |= {key for key in {*settings, *other} if settings.get(key) != other.get(key)}

    def of(self, name: str, settings: Mapping[str, Any]) -> str:
        return ", ".join(f"{key}={settings.get(key, 'default')}" for key in sorted(self._varying[name]))

    def label(self, name: str, settings: Mapping[str, Any]) -> str:
        variant = self.of(name, settings)
        return f"{name} [{variant}]" if variant else name


def _test_rows(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {"data": settings["data"][:8], "folds": settings.get("folds"), "splits": settings.get("splits_version")}


def _without_draw(recipe: Mapping[str, Any] | None) -> dict[str, Any]:
    """Sets that differ only in their seed are draws of one method."""
    return {name: value for name, value in (recipe or {}).items() if name != "seed"}


def _told_apart(stored: Sequence[StoredRun]) -> list[StoredRun]:
    all_settings = [entry.manifest.settings for entry in stored]
    tasks = _Variants((settings["task"], _test_rows(settings)) for settings in all_settings)
    models = _Variants((settings["model"], settings["training"]) for settings in all_settings)
    # Where one training seed ran on several draws of a method, the draws are arms of their own.
    draws = defaultdict(set)
    for settings in all_settings:
        rest = {name: value for name, value in settings.items() if name != "augmented_rows"}
        rest["augmentation"] = _without_draw(settings["augmentation"])
        draws[settings["method"], store.fingerprint(rest)].add((settings["augmentation"] or {}).get("seed"))
    by_draw = {method for (method, _), seeds in draws.items() if len(seeds) > 1}

    def recipe(settings: Mapping[str, Any]) -> dict[str, Any]:
        return settings["augmentation"] if settings["method"] in by_draw else _without_draw(settings["augmentation"])

    methods = _Variants((settings["method"], recipe(settings)) for settings in all_settings)
    renamed = []
    for entry, settings in zip(stored, all_settings, strict=True):
        run = replace(
            entry.run,
            task=tasks.label(settings["task"], _test_rows(settings)),
            model=models.label(settings["model"], settings["training"]),
            arm=replace(entry.run.arm, variant=methods.of(settings["method"], recipe(settings))),
        )
        renamed.append(replace(entry, run=run))
    return renamed


def as_evidence(stored: Sequence[StoredRun], results_dir: Path) -> Evidence:
    """These runs, with their settings and the strength of the sets that they were trained on."""
    evidence, runs = Evidence([]), {}
    arms: dict[str, set[tuple[str, str]]] = defaultdict(set)
    used: dict[str, set[str]] = defaultdict(set)
    for entry in stored:
        run, settings, results = entry.run, entry.manifest.settings, entry.results
        key = run.task, run.model, run.fraction, run.arm, run.seed
        if key in runs:
            evidence.notes.append(f"{entry.folder.name} repeats an older run on a remade set; only it is used.")
        runs[key] = run
        trained_on = store.fingerprint([settings["train_data"], settings["method"], settings["augmentation"]])
        arms[trained_on].add((run.task, run.arm.method_label))
        tested = f"{settings['folds']}-fold cross-validation" if settings.get("folds") else "one test split"
        used[f"Model {run.model}"].add(_listed(settings["training"]))
        used[f"Data {run.task}"].add(f"fingerprint {settings['data']}, {results['test_rows']:,} test rows, {tested}")
        used[f"Data {run.task}"].add(Target.from_record(entry.manifest.info).metric)
        if settings["augmentation"]:
            used[f"Method {run.arm.method_label}"].add(_listed(_without_draw(settings["augmentation"])))
        used["Hardware"].add(f"{results['hardware']} ({results['precision']})")
        used["Versions"].add(", ".join(f"{name} {version}" for name, version in entry.manifest.versions.items()))
    evidence.runs = list(runs.values())
    if leaking := sum(entry.results.get("copies_equal_to_held_out", 0) for entry in stored):
        evidence.notes.append(f"Augmented rows left out of a run because they equal a test text: {leaking:,}.")
    add_strengths(evidence, results_dir, arms, used)
    evidence.settings = {name: "; ".join(sorted(values)) for name, values in sorted(used.items())}
    return evidence


def _listed(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={value}" for key, value in settings.items() if value not in (None, []))
