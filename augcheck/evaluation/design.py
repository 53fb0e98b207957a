"""What a study commits to before it sees a score: its arms, learners, splits and rules, as study.json records them."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from augcheck.arms.arm import Arm
from augcheck.data.class_names import NAMES_PREFIX
from augcheck.errors import UserError, brief, require
from augcheck.io import store

FILE = "study.json"
DEFAULT_MIN_GAIN = 0.03
BLEND = "blend"  # the name of the classifier that a study blends from its learners


@dataclass(frozen=True)
class LearnerDesign:
    model: str
    is_fine_tuned: bool
    arms: list[Arm]
    settings: dict[str, Any] = field(default_factory=dict)
    encoders: list[str] = field(default_factory=list)  # the pretrained weights that it adds to a classifier
    size: float = 0.0  # of those, as the work of one token

    @property
    def screens_methods(self) -> bool:
        """Whether it learns from rows, and so quickly that every method is tried on it."""
        return not self.is_fine_tuned and not self.model.startswith(NAMES_PREFIX)


@dataclass(frozen=True)
class Design:
    """Runs from anywhere but a study have the defaults."""

    data: dict[str, str] = field(default_factory=dict)  # each task's fingerprint
    fractions: list[float] = field(default_factory=list)
    learners: list[LearnerDesign] = field(default_factory=list)  # those that are not fine-tuned first
    folds: int | None = None
    on_one_split: list[str] = field(default_factory=list)  # the tasks on which one seed shows too little noise
    seeds: int | None = 1  # None for a race
    min_gain: float = DEFAULT_MIN_GAIN  # in F1, from 0 to 1
    with_curve: bool = True  # whether baselines also run on fewer rows, for the learning curve
    slow_methods: list[str] = field(default_factory=list)  # slowest first
    postponed_methods: list[str] = field(default_factory=list)  # a race comes to these only when all else is done
    earlier_arms: list[list[str]] = field(default_factory=list)  # as `tried` gave them in earlier commands
    is_blend: bool = False  # whether the learners are members of one classifier, and not rivals
    with_test_file: list[str] = field(default_factory=list)  # the tasks whose blend needs folds of its own
    method_settings: dict[str, str] = field(default_factory=dict)  # a fingerprint of all that decides each one's rows

    @property
    def is_race(self) -> bool:
        return self.seeds is None

    def learner(self, model: str) -> LearnerDesign:
        return next(learner for learner in self.learners if learner.model == model)

    def arms(self, model: str) -> list[Arm]:
        if model != BLEND:
            return next((learner.arms for learner in self.learners if learner.model == model), [])
        return list(dict.fromkeys(blend_arm(arm, own) for own in self.learners for arm in own.arms))

    def tried(self) -> list[list[str]]:
        """Every arm that could have been picked as the winner, now or before. Intervals allow for all of them.

        An arm with another setting of its learner or its method is another try.
        """
        settings = {learner.model: learner.settings for learner in self.learners}
        now = [
            [model, arm.strategy, arm.method_label, store.fingerprint([own, self.method_settings.get(arm.method)])]
            for model, own in ({BLEND: settings} if self.is_blend else settings).items()
            for arm in self.arms(model)
        ]
        return sorted(now + [arm for arm in self.earlier_arms if arm not in now])


def blend_arm(arm: Arm, learner: LearnerDesign) -> Arm:
    """A method changes a blend's frozen members. Changing the fine-tuned one too is an arm of its own."""
    return Arm(arm.strategy, arm.method, "fine-tuned too") if learner.is_fine_tuned else arm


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
        if version == 2:
            fields["learners"] = [{"is_fine_tuned": not own.pop("is_cheap"), **own} for own in fields.pop("entrants")]
            fields["min_gain"] = max(fields["min_gain"], DEFAULT_MIN_GAIN)  # a smaller one did not decide then
        learners = [LearnerDesign(**own | {"arms": [Arm(**arm) for arm in own["arms"]]}) for own in fields["learners"]]
        return Design(**fields | {"learners": learners})
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise UserError(f"{path} is not a study's design ({brief(error)}). Move it, or name another folder.") from error
