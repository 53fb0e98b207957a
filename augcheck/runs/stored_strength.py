"""The strength scores in a results folder that belong to a report's runs."""

__lazy_modules__ = ["pyarrow.compute"]

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import pyarrow.compute as pc

from augcheck.evaluation.runs import Evidence, Strength
from augcheck.io import store
from augcheck.strength import run as strength


def add_strengths(
    evidence: Evidence, results_dir: Path, arms: Mapping[str, set[tuple[str, str]]], used: dict[str, set[str]]
) -> None:
    """Only scores of the very sets that were trained on, and for each task and metric only of one setting."""
    options: dict[tuple[str, str], dict[str, dict[str, tuple[Path, store.Manifest]]]] = defaultdict(dict)
    for folder in store.oldest_first(results_dir / "strength"):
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
                diagnosis = found.info.get("diagnosis", {})
                facts = {"scored": found.info["rows"], **found.info["augmentation"], **diagnosis}
                examples = _extreme_edits(folder, metric)
                if diagnosis.get("worst"):
                    examples["Most likely to change the label"] = tuple(diagnosis["worst"][0])
                strengths[task, method] = Strength(task, method, {}, facts, examples)
            strengths[task, method].means[metric] = found.info["means"][metric]
            used[f"Strength {metric}"].add(found.info["signatures"][metric])
    evidence.strengths = list(strengths.values())


def _extreme_edits(folder: Path, metric: str) -> dict[str, tuple[str, str]]:
    table = store.read_table(folder)
    changed = table.filter(pc.not_equal(table["original"], table["augmented"]))
    if not len(changed):
        return {}
    scores = changed[metric].to_numpy()
    rows = {"Mildest": int(scores.argmax()), "Harshest": int(scores.argmin())}
    return {name: (changed["original"][row].as_py(), changed["augmented"][row].as_py()) for name, row in rows.items()}
