"""How long work takes, from its arithmetic and the usual speed of such hardware."""

import functools
import statistics
from dataclasses import dataclass

from augcheck.arms.arguments import MethodOptions
from augcheck.arms.registry import Method
from augcheck.data.corpus import Corpus
from augcheck.learners.finetune import protocol
from augcheck.learners.finetune.arguments import depth_of, width_of
from augcheck.learners.spec import Kind, LearnerSpec
from augcheck.nn.loading import read_config

_CORE_FLOPS = {"fp32": 7.5e10, "bf16": 1.9e11}
_GPU_FLOPS = 2e13
_LOAD_SECONDS = 1.5
_USUAL_EPOCHS = 8
# A method's rows_per_second is for this speed, a base model and texts of this length.
_METHOD_FLOPS, _BASE_FLOPS_PER_TOKEN, _METHOD_TOKENS = 4e11, 1.7e8, 25


@dataclass(frozen=True)
class Speed:
    """Of one worker."""

    flops: float
    layer_seconds: float  # what a training step costs for each layer, however few its tokens

    @classmethod
    def of_cpu(cls, precision: str, threads: float) -> Speed:
        return cls(_CORE_FLOPS.get(precision, _CORE_FLOPS["fp32"]) * threads, 0.003)

    @classmethod
    def of_gpu(cls) -> Speed:
        return cls(_GPU_FLOPS, 0.002)


def tokens_per_row(corpus: Corpus) -> float:
    sample = corpus.train[:: len(corpus.train) // 2000 + 1]
    return statistics.fmean(min(len(f"{row.first or ''}{row.text}".encode()) / 4.3 + 3, 512) for row in sample)


@functools.cache
def _shape(model: str) -> tuple[int, float]:
    """A model's layers, and the arithmetic of one token's forward pass through one of them."""
    config = read_config(model)
    return depth_of(config), 24.0 * width_of(config) ** 2


def forward_flops(model: str) -> float:
    layers, per_layer = _shape(model)
    return layers * per_layer


def method_seconds(method: Method, options: MethodOptions, rows: float, tokens: float, speed: Speed) -> float:
    seconds = rows * method.copies(options) / method.rows_per_second
    if models := method.models(options):
        size = statistics.fmean(map(forward_flops, models)) / _BASE_FLOPS_PER_TOKEN
        seconds *= size * tokens / _METHOD_TOKENS * max(_METHOD_FLOPS / speed.flops, 0.05)
    return seconds + _LOAD_SECONDS * (1 + len(models))


@dataclass(frozen=True)
class RunSize:
    fits: int
    train_rows: int  # of one fit, without copies
    copies: int  # of each row
    new_rows: int  # that no earlier run has embedded
    test_rows: int  # of all fits


def run_seconds(learner: LearnerSpec, size: RunSize, tokens: float, speed: Speed) -> float:
    fits, train_rows, copies, new_rows = size.fits, size.train_rows, size.copies, size.new_rows
    linear = fits * (0.1 + train_rows * (1 + copies) / 4_000)
    if learner.kind is Kind.TFIDF:
        return linear + new_rows * tokens / 1e5
    if learner.kind is Kind.FROZEN:
        return linear + _LOAD_SECONDS + new_rows * tokens * sum(map(forward_flops, learner.models)) / speed.flops

    depth, per_layer = _shape(learner.models[0])
    layers = min(learner.hyper.trained_layers or depth, depth)
    batch = learner.settings()["batch_size"]
    if learner.kind is Kind.STEPS:
        steps = float(learner.steps(train_rows))
    else:
        epoch = train_rows * (1 + copies) / batch
        steps = max(_USUAL_EPOCHS * epoch, protocol.LEAST_STEPS / 2)
        steps = min(steps, (learner.hyper.num_train_epochs or steps) * max(epoch, 1))
    # The backward pass costs two forward ones, and the optimiser as much as about 80 tokens.
    step = layers * ((batch * tokens + 80) * 3 * per_layer / speed.flops + speed.layer_seconds)
    # New rows go once through the fixed layers, and test rows through the trained ones.
    inference = (new_rows * (depth - layers) + size.test_rows * layers) * tokens * per_layer / speed.flops
    return _LOAD_SECONDS + inference + fits * steps * step


def in_words(seconds: float) -> str:
    """A large unit is used only from four of it, so that rounding changes the figure little."""
    for unit, size, least in ("days", 86400, 4), ("hours", 3600, 4), ("minutes", 60, 1.5):
        if seconds >= least * size:
            return f"{seconds / size:.0f} {unit}"
    return "a minute"
