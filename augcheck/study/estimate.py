"""How long a study will take."""

import statistics
from collections.abc import Sequence

from augcheck.arms import BASELINE, TWO_STEP
from augcheck.finetune.arguments import BATCH_SIZE, width_of
from augcheck.nn.loading import read_config
from augcheck.study.arguments import Settings
from augcheck.study.jobs import AugmentJob, Job, RunJob, StrengthJob

_USUAL_EPOCHS = 8


def estimate(jobs: Sequence[Job], settings: Settings) -> list[float]:
    """Each job's seconds, from its arithmetic and the usual speed of such hardware. Good to a factor of about two."""
    from augcheck.nn.hardware import cores, detect

    hardware = detect(settings.hyper.precision) if settings.study.executor == "local" else None
    if hardware and hardware.device != "cuda":
        flops, per_layer = cores() * (2.4e11 if hardware.precision == "bf16" else 7e10), 0.004
    else:
        flops, per_layer = 2e13, 0.002
    speed_up = min(flops / 4.8e11, 20)  # over the two cores on which the methods' rates were seen
    tokens = {
        id(corpus): statistics.fmean(len(e.text) + len(e.first or "") for e in corpus.train[:2000]) / 4.5 + 3
        for corpus in {id(job.corpus): job.corpus for job in jobs}.values()
    }
    configs = {model: read_config(model) for model in settings.study.model}

    def seconds(job: Job) -> float:
        copies, length = settings.options.num_copies, tokens[id(job.corpus)]
        if isinstance(job, AugmentJob):
            slow = job.method.rows_per_second < 100
            return 2 + job.rows_left() * copies / job.method.rows_per_second / (speed_up * 25 / length if slow else 1)
        if isinstance(job, StrengthJob):
            rows = min(settings.strength.strength_rows or len(job.corpus.train), len(job.corpus.train))
            return 5 + rows * copies * len(job.folders) * length * 4e8 / flops * (settings.strength.metrics != ["bleu"])
        assert isinstance(job, RunJob)
        config = configs[job.model]
        layers = next((config[key] for key in ("num_hidden_layers", "n_layer", "n_layers") if key in config), 12)
        per_row = 24 * layers * width_of(config) ** 2 * min(length, 512) / flops  # one forward pass
        trained = len(job.corpus.train) * job.fraction * (1 if job.strategy == BASELINE else 1 + copies)
        validated = len(job.corpus.validation) * (2 if job.strategy == TWO_STEP else 1)
        epoch = trained * (3 * per_row + layers * per_layer / BATCH_SIZE) + validated * per_row
        return 0.5 + min(_USUAL_EPOCHS, settings.hyper.num_train_epochs) * epoch + len(job.corpus.test) * per_row

    return [seconds(job) for job in jobs]


def in_words(seconds: float) -> str:
    for unit, size in ("days", 86400), ("hours", 3600), ("minutes", 60):
        if seconds >= 1.5 * size:
            return f"{seconds / size:.0f} {unit}"
    return "a minute"
