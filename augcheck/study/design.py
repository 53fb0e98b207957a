"""What a study commits to: its arms, learners, splits and rules, as study.json records them."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from augcheck.arms.arm import Arm
from augcheck.errors import UserError, brief, require
from augcheck.io import store

FILE = "study.json"


class RunKey(NamedTuple):
    """One run of a study: all the folds of one arm, with one seed."""

    task: str
    fraction: float
    model: str
    arm: Arm
    seed: int

    @property
    def name(self) -> str:
        return f"{self.task}, {self.model}, {self.fraction:g}, {self.arm.name}, seed {self.seed}"


@dataclass(frozen=True)
class Entrant:
    """A learner in a study."""

    model: str
    is_cheap: bool  # TF-IDF or a frozen encoder
    arms: list[Arm]
    settings: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Design:
    data: dict[str, str]  # each task's fingerprint
    fractions: list[float]
    entrants: list[Entrant]  # the cheap ones first
    folds: int | None
    on_one_split: list[str]  # the tasks that have one split, so that a single seed shows no noise
    seeds: int | None  # None for a race
    min_gain: float  # in F1, from 0 to 1
    with_curve: bool = True  # whether baselines also run on fewer rows, for the learning curve
    slow_methods: list[str] = field(default_factory=list)  # slowest first; a race's first answer is without these
    postponed_methods: list[str] = field(default_factory=list)  # and comes to these only when all else is done
    earlier_arms: list[list[str]] = field(default_factory=list)  # model, strategy and method, from earlier commands

    def tried(self) -> list[list[str]]:
        """Every arm that could have been picked as the winner, now or before. Intervals allow for all of them."""
        now = {(entrant.model, arm.strategy, arm.method) for entrant in self.entrants for arm in entrant.arms}
        return sorted(map(list, now | set(map(tuple, self.earlier_arms))))


def write_design(design: Design, output_dir: Path) -> None:
    store.write_json(output_dir / FILE, {"format_version": store.FORMAT_VERSION, **asdict(design)})


def read_design(output_dir: Path) -> Design | None:
    """None if the folder has no study, or one of format 1, which recorded no design."""
    path = output_dir / FILE
    if not path.exists():
        return None
    try:
        fields = json.loads(path.read_bytes())
        version = fields.pop("format_version")
        require(version <= store.FORMAT_VERSION, f"{path} has format version {version}. Upgrade augcheck to read it.")
        entrants = [Entrant(**own | {"arms": [Arm(**arm) for arm in own["arms"]]}) for own in fields["entrants"]]
        return Design(**fields | {"entrants": entrants})
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise UserError(f"{path} is not a study's design ({brief(error)}). Move it, or name another folder.") from error
