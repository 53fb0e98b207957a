"""What a report rests on, whether it comes from a results folder or from files made elsewhere."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from augcheck.arms import CONTROL


@dataclass
class Run:
    task: str
    model: str
    fraction: float
    strategy: str
    method: str
    seed: int
    f1: float
    flags: list[str] = field(default_factory=list)
    rows: int | None = None  # original training rows
    # Stored test predictions, where there are any, and how F1 comes from them.
    labels: np.ndarray | None = None
    predictions: np.ndarray | None = None
    positive: int | None = None
    folder: str = ""  # its name under results/runs


@dataclass
class Strength:
    task: str
    method: str
    means: dict[str, float]
    facts: dict[str, Any] = field(default_factory=dict)  # rows scored, and the augmented set's counts and time
    examples: dict[str, tuple[str, str]] = field(default_factory=dict)  # the mildest and the harshest edit


@dataclass
class Evidence:
    runs: list[Run]
    strengths: list[Strength] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    settings: dict[str, str] = field(default_factory=dict)


def is_control(method: str) -> bool:
    return method.partition(" [")[0] == CONTROL
