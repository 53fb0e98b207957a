"""More test metrics, from the evaluate library."""

__lazy_modules__ = ["evaluate"]

from collections.abc import Sequence
from typing import Any

import evaluate
import numpy as np

from augcheck.errors import UserError, brief


def load_extra(names: Sequence[str]) -> dict[str, Any]:
    if not names:
        return {}
    loaded = {}
    for name in names:
        try:
            loaded[name] = evaluate.load(name, keep_in_memory=True)
        except Exception as error:  # a metric is a script, which may raise anything
            raise UserError(
                f"Could not load --metric {name} ({brief(error)}). Check the name and the connection to the Hub, "
                "or give the path of its script."
            ) from error
    return loaded


def extra_scores(metrics: dict[str, Any], labels: list[int], predictions: list[int]) -> dict[str, Any]:
    results = {}
    for name, metric in metrics.items():
        try:
            values = metric.compute(predictions=predictions, references=labels)
        except Exception as error:
            raise UserError(f"The run is saved, but --metric {name} failed on it ({brief(error)}).") from error
        for key, value in values.items():
            # Never in place of our own scores, which verdicts rest on.
            own = key in ("f1", "macro_f1", "accuracy", "rows")
            results[f"test_evaluate_{key}" if own else f"test_{key}"] = np.asarray(value).tolist()
    return results
