"""Where a study runs: the hardware, how many workers share it, and how fast each of them is."""

__lazy_modules__ = ["augcheck.nn.hardware", "torch"]

import os
from collections.abc import Iterable
from dataclasses import dataclass

import psutil
import torch

from augcheck.learners.finetune.arguments import width_of
from augcheck.learners.spec import LearnerSpec
from augcheck.nn.hardware import cores, detect
from augcheck.nn.loading import read_config
from augcheck.study.arguments import Settings
from augcheck.study.costs import Speed

_SLURM_WORKERS = 32
_MOST_WORKERS = 4  # on one CPU or one GPU
_WORKER_BYTES = 3e9  # of memory, with a small model
_GPU_WORKER_BYTES = 7e9  # of a card's memory, with a base model


@dataclass(frozen=True)
class Machine:
    description: str
    precision: str
    threads: int  # that the study may use
    gpus: list[str]  # as CUDA_VISIBLE_DEVICES names them
    gpu_bytes: int = 0
    is_cluster: bool = False

    @property
    def on_gpu(self) -> bool:
        return self.is_cluster or bool(self.gpus)

    def speed(self, workers: int = 1) -> Speed:
        """Of each of so many workers."""
        return Speed.of_gpu() if self.on_gpu else Speed.of_cpu(self.precision, self.threads / workers)

    def suitable_workers(self, learners: Iterable[LearnerSpec]) -> int:
        """Small models keep neither several cores nor a GPU busy, so several of their runs go side by side."""
        if self.is_cluster:
            return _SLURM_WORKERS
        tuned = [learner for learner in learners if not learner.is_convex]
        width = max((width_of(read_config(learner.name)) for learner in tuned), default=0)
        stops_early = any(learner.stops_early for learner in tuned)
        if self.gpus:
            sharing = min(_MOST_WORKERS, self.gpu_bytes // _GPU_WORKER_BYTES, self.threads // len(self.gpus))
            return len(self.gpus) * (1 if width > 768 or stops_early else max(1, int(sharing)))
        if width >= 768 or stops_early or "AUGCHECK_THREADS" in os.environ:
            return 1
        return max(1, min(_MOST_WORKERS, self.threads, int(psutil.virtual_memory().total / _WORKER_BYTES)))


def find_machine(settings: Settings) -> Machine:
    if settings.study.executor == "slurm":
        return Machine("Slurm", settings.hyper.precision, 1, [], is_cluster=True)
    hardware = detect(settings.hyper.precision, settings.trainer_flags.get("use_cpu", False))
    threads = int(os.environ.get("AUGCHECK_THREADS") or cores())
    if hardware.device != "cuda":
        return Machine(str(hardware), hardware.precision, threads, [])
    count, visible = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    gpus = visible.split(",")[:count] if visible else list(map(str, range(count)))
    return Machine(str(hardware), hardware.precision, threads, gpus, torch.cuda.get_device_properties(0).total_memory)
