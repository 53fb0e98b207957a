"""Evidence from a results folder.

Work that must not be pooled gets different names here, so nothing later can pair or average it.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from augcheck import failures, store
from augcheck.errors import UserError, brief, require
from augcheck.finetune import plan
from augcheck.finetune.run import RESULTS
from augcheck.report.evidence import Evidence, Run, Strength
from augcheck.strength import run as strength


def _text(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={value}" for key, value in settings.items() if value not in (None, []))


class _Names:
    """A name as it is, or, where it stands for several set-ups, with the settings in which they differ."""

    def __init__(self, uses: Iterable[tuple[str, Mapping[str, Any]]]) -> None:
        first: dict[str, Mapping[str, Any]] = {}
        self._varying: dict[str, set[str]] = defaultdict(set)
        for name, settings in uses:
            other = first.setdefault(name, settings)
            self._varying[name] |= {key for key in {*settings, *other} if settings.get(key) != other.get(key)}

    def __call__(self, name: str, settings: Mapping[str, Any]) -> str:
        varying = ", ".join(f"{key}={settings.get(key, 'default')}" for key in sorted(self._varying[name]))
        return f"{name} [{varying}]" if varying else name


def read_results(results_dir: Path, only_data: Collection[str] | None = None) -> Evidence:
    """`only_data` keeps the runs on some corpora, by their fingerprints."""
    require(results_dir.is_dir(), f"There is no folder {results_dir}. Give --results_dir or --scores_file.")
    stored = {folder: store.read(folder, plan.KIND) for folder in _oldest_first(results_dir / "runs")}
    stored = {folder: found for folder, found in stored.items() if not only_data or found.settings["data"] in only_data}
    require(stored, f"{results_dir} holds no finished run. Run run_finetune.py first, or give --scores_file.")
    all_settings = [found.settings for found in stored.values()]
    tasks = _Names((s["task"], {"data": s["data"][:8]}) for s in all_settings)
    models = _Names((s["model"], s["training"]) for s in all_settings)
    methods = _Names((s["method"], s["augmentation"] or {}) for s in all_settings)

    evidence, runs = Evidence([]), {}
    arms: dict[str, set[tuple[str, str]]] = defaultdict(set)
    used: dict[str, set[str]] = defaultdict(set)
    for folder, found in stored.items():
        s = found.settings
        task, model = tasks(s["task"], {"data": s["data"][:8]}), models(s["model"], s["training"])
        method = methods(s["method"], s["augmentation"] or {})
        key = task, model, s["fraction"], s["strategy"], method, s["seed"]
        if key in runs:
            evidence.notes.append(f"{folder.name} repeats an older run on a remade augmented set; only it is used.")
        results, runs[key] = _read_run(folder, key, found.info["positive"])
        arms[store.fingerprint([s["train_data"], s["method"], s["augmentation"]])].add((task, method))
        used[f"Model {model}"].add(_text(s["training"]))
        used[f"Data {task}"].add(f"fingerprint {s['data']}, {results['test_rows']:,} test rows")
        used[f"Data {task}"].add("macro-F1" if found.info["positive"] is None else "F1 of the positive class")
        if s["augmentation"]:
            used[f"Method {method}"].add(_text(s["augmentation"]))
        used["Hardware"].add(f"{results['hardware']} ({results['precision']})")
        used["Versions"].add(", ".join(f"{name} {version}" for name, version in found.versions.items()))
    evidence.runs = list(runs.values())
    _add_strengths(evidence, results_dir, arms, used)
    evidence.notes += failures.describe(results_dir, only_data)
    evidence.settings = {name: "; ".join(sorted(values)) for name, values in sorted(used.items())}
    return evidence


def _oldest_first(parent: Path) -> list[Path]:
    return sorted(store.children(parent), key=lambda folder: (folder / store.MANIFEST).stat().st_mtime_ns)


def _read_run(
    folder: Path, key: tuple[str, str, float, str, str, int], positive: int | None
) -> tuple[dict[str, Any], Run]:
    table = store.read_table(folder)
    try:
        results = json.loads((folder / RESULTS).read_bytes())
        labels, predictions = (table[name].to_numpy().astype(np.int16) for name in ("label", "prediction"))
        outcome = results["test_f1"], results["flags"], results["original_rows"], labels, predictions
        return results, Run(*key, *outcome, positive, folder.name)
    except (OSError, ValueError, KeyError) as error:
        raise UserError(f"{folder} is damaged ({brief(error)}). Delete it to redo it.") from error


def _add_strengths(
    evidence: Evidence, results_dir: Path, arms: Mapping[str, set[tuple[str, str]]], used: dict[str, set[str]]
) -> None:
    """Only scores of the very sets that were trained on, and for each task and metric only of one setting."""
    options: dict[tuple[str, str], dict[str, dict[str, tuple[Path, store.Manifest]]]] = defaultdict(dict)
    for folder in _oldest_first(results_dir / "strength"):
        found = store.read(folder, strength.KIND)
        source = found.settings["source"]
        for task, method in arms.get(
            store.fingerprint([source.get(key) for key in ("train_data", "method", "recipe")]), ()
        ):
            for metric, setting in found.settings["metrics"].items():
                sample = f" on {found.settings['sample']} source rows" if found.settings["sample"] else ""
                options[task, metric].setdefault(setting + sample, {})[method] = folder, found
    strengths: dict[tuple[str, str], Strength] = {}
    for (task, metric), by_setting in options.items():
        setting, scored = max(reversed(by_setting.items()), key=lambda item: len(item[1]))
        if len(by_setting) > 1:
            evidence.notes.append(f"{task}: {metric} was scored in several ways; only {setting} is used.")
        for method, (folder, found) in scored.items():
            if (task, method) not in strengths:
                facts = {"scored": found.info["rows"], **found.info["augmentation"]}
                strengths[task, method] = Strength(task, method, {}, facts, _extreme_edits(folder, metric))
            strengths[task, method].means[metric] = found.info["means"][metric]
            used[f"Strength {metric}"].add(found.info["signatures"][metric])
    evidence.strengths = list(strengths.values())


def _extreme_edits(folder: Path, metric: str) -> dict[str, tuple[str, str]]:
    import pyarrow.compute as pc

    table = store.read_table(folder)
    changed = table.filter(pc.not_equal(table["original"], table["augmented"]))
    if not len(changed):
        return {}
    scores = changed[metric].to_numpy()
    rows = {"Mildest": int(scores.argmax()), "Harshest": int(scores.argmin())}
    return {name: (changed["original"][row].as_py(), changed["augmented"][row].as_py()) for name, row in rows.items()}
