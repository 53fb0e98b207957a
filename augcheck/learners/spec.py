"""A learner as a value: which classifier, with every setting that can change its results. It loads without torch."""

__lazy_modules__ = ["augcheck.nn.hardware"]

import math
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from enum import Enum
from pathlib import Path
from typing import Any, NamedTuple

from augcheck.data.class_names import NAMES_PREFIX
from augcheck.errors import require
from augcheck.io import store
from augcheck.learners.finetune import arguments, lengths
from augcheck.learners.finetune.arguments import PATIENCE, STEPS, Hyperparameters
from augcheck.learners.finetune.tracking import require_trackers
from augcheck.nn.hardware import Hardware, choose_hardware
from augcheck.nn.shapes import shape_of

TFIDF, FROZEN_PREFIX, LAYERS_PREFIX = "tfidf", "frozen:", "layers:"
# Raise one with any change that gives the same flags another result. The second is that of the paper's protocol.
LEARNERS_VERSION, PROTOCOL_VERSION = 2, 2

# The default learning rates, each for models that are narrower than its width.
_RATES = {
    STEPS: {256: 5e-4, 768: 1e-4, 1024: 4e-5, math.inf: 2e-5},
    PATIENCE: {256: 3e-4, 768: 1e-4, math.inf: 2e-5},
}
_FIT_WORK, _FIT_WORK_PER_ROW = 1e10, 4e7  # a linear head's, which is bound by memory more than by arithmetic
_OPTIMISER_TOKENS = 200  # a step of the optimiser takes as long as training on this many tokens
_USUAL_EPOCHS = 8


class Kind(Enum):
    TFIDF = "TF-IDF"
    FROZEN = "frozen encoder"
    LAYERS = "frozen encoder's layers"
    NAMES = "likeness to the classes' names"
    STEPS = "fine-tuned for equal steps"
    PATIENCE = "fine-tuned with early stopping"


_PREFIXES = {Kind.FROZEN: FROZEN_PREFIX, Kind.LAYERS: LAYERS_PREFIX, Kind.NAMES: NAMES_PREFIX}


class RunSize(NamedTuple):
    fits: int
    train_rows: int  # of one fit, without copies
    copies: int  # of each row
    new_rows: int  # that no earlier run has embedded
    test_rows: int  # of all fits
    tokens: float  # of a row


@dataclass(frozen=True)
class LearnerSpec:
    name: str  # as --model takes it
    kind: Kind
    models: tuple[str, ...]  # the pretrained models that it loads
    hyper: Hyperparameters
    trainer_flags: dict[str, Any]  # those that differ from the stopping rule's defaults

    @property
    def is_fine_tuned(self) -> bool:
        """Any other learner has one best fit, which it finds in a moment whatever the order of its rows."""
        return self.kind in (Kind.STEPS, Kind.PATIENCE)

    @property
    def stops_early(self) -> bool:
        return self.kind is Kind.PATIENCE

    def hardware(self) -> Hardware:
        return choose_hardware(self.hyper.precision, self.trainer_flags.get("use_cpu", False))

    def trainer_settings(self) -> dict[str, Any]:
        return arguments.trainer_defaults(self.hyper.stopping) | self.trainer_flags

    @property
    def batch_size(self) -> int:
        """The rows of one optimiser step, over all processes."""
        settings = self.trainer_settings()
        accumulated = settings.get("gradient_accumulation_steps", 1)
        return settings["per_device_train_batch_size"] * accumulated * int(os.environ.get("WORLD_SIZE", 1))

    def steps(self, original_rows: int) -> int:
        """The length of a run under equal steps."""
        if self.trainer_flags.get("max_steps", 0) > 0:
            return int(self.trainer_flags["max_steps"])
        if self.hyper.num_train_epochs:
            return math.ceil(self.hyper.num_train_epochs * original_rows / self.batch_size)
        return lengths.equal_steps(original_rows, self.batch_size, self.hyper.trained_layers)

    def work(self, size: RunSize) -> float:
        """What a run costs, in the arithmetic operations of a matrix product that would take as long."""
        shapes = [shape_of(model) for model in self.models]
        if not self.is_fine_tuned:
            fitting = size.fits * (_FIT_WORK + size.train_rows * (1 + size.copies) * _FIT_WORK_PER_ROW)
            return fitting + size.new_rows * size.tokens * sum(shape.work_per_token for shape in shapes)
        (shape,) = shapes
        steps: float = self.steps(size.train_rows)
        if self.stops_early:
            epoch = size.train_rows * (1 + size.copies) / self.batch_size
            steps = max(_USUAL_EPOCHS * epoch, lengths.LEAST_STEPS / 2)
            steps = min(steps, (self.hyper.num_train_epochs or steps) * max(epoch, 1))
        trained = min(1, (self.hyper.trained_layers or shape.layers) / shape.layers)
        # The backward pass costs two forward ones. Every training row goes through once more, for the head.
        training = 3 * steps * (self.batch_size * size.tokens + _OPTIMISER_TOKENS) + size.train_rows * size.tokens
        tokens = size.fits * trained * training + (size.new_rows * (1 - trained) + size.test_rows) * size.tokens
        return tokens * shape.work_per_token

    def identity(self) -> str:
        """The name, with a local model known by its content."""
        return _PREFIXES.get(self.kind, "") + "+".join(map(store.identify, self.models)) or TFIDF

    def settings(self) -> dict[str, Any]:
        """Everything besides the model and the rows that can change a result."""
        hyper, settings = asdict(self.hyper), {"version": PROTOCOL_VERSION if self.stops_early else LEARNERS_VERSION}
        if self.kind is Kind.TFIDF:
            return settings
        if not self.is_fine_tuned:
            return settings | {name: hyper[name] for name in ("max_seq_length", "precision")}
        del hyper["trained_layers" if self.stops_early else "patience"]
        # A run split over processes, or accumulated, takes the same steps as one with that total batch.
        split = "per_device_train_batch_size", "gradient_accumulation_steps"
        flags = {
            name: value for name, value in arguments.consequential(self.trainer_flags).items() if name not in split
        }
        return hyper | flags | {"batch_size": self.batch_size} | settings

    def judge(self) -> LearnerSpec:
        """The quick learner that filters copies and labels unlabelled texts for this one."""
        if self.kind in (Kind.STEPS, Kind.LAYERS, Kind.NAMES):
            return replace(self, name=FROZEN_PREFIX + "+".join(self.models), kind=Kind.FROZEN)
        if self.kind is Kind.PATIENCE:
            return replace(self, name=TFIDF, kind=Kind.TFIDF, models=())
        return self


def resolve_learner(name: str, hyper: Hyperparameters, trainer_flags: Mapping[str, Any]) -> LearnerSpec:
    """Check a learner's settings, and fill in those that depend on the model and the launcher."""
    hyper.check()
    stopping = hyper.stopping or PATIENCE
    flags = arguments.checked_trainer_flags(trainer_flags, stopping)
    require_trackers(flags.get("report_to"))
    hyper = replace(hyper, precision=_precision(hyper.precision, flags), stopping=stopping)
    if name.lower().replace("-", "") == TFIDF:
        return LearnerSpec(TFIDF, Kind.TFIDF, (), hyper, flags)
    for kind, prefix in _PREFIXES.items():
        if name.lower().startswith(prefix):
            listed = name[len(prefix) :]
            models = (listed,) if Path(listed).exists() else tuple(listed.split("+"))
            require(listed and all(models), f"Name the encoder in {name}, as in {prefix}intfloat/e5-small-v2.")
            for model in models:
                shape_of(model)  # the quick check that a name is right
            return LearnerSpec(prefix + listed, kind, models, hyper, flags)

    require(stopping == STEPS or not hyper.trained_layers, "--trained_layers goes with --stopping steps.")
    width = shape_of(name).width
    rate = hyper.learning_rate or next(rate for limit, rate in _RATES[stopping].items() if width < limit)
    epochs = hyper.num_train_epochs and float(hyper.num_train_epochs)
    hyper = replace(hyper, learning_rate=float(rate), num_train_epochs=epochs)
    return LearnerSpec(name, Kind.STEPS if stopping == STEPS else Kind.PATIENCE, (name,), hyper, flags)


def _precision(precision: str, flags: dict[str, Any]) -> str:
    """Take Trainer's --fp16 and --bf16 out of `flags`, and return the precision that all three ask for."""
    switches = {name: flags.pop(name) for name in ("fp16", "bf16") if name in flags}
    require(sum(switches.values()) < 2, "Give --fp16 or --bf16, not both.")
    if precision != "auto" or not switches:
        return precision
    return next((name for name, is_on in switches.items() if is_on), "fp32")
