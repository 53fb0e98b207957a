"""Where a study runs: the hardware, how many workers share it, and how fast each of them is."""

__lazy_modules__ = ["torch"]

import os
import time
from collections.abc import Iterable
from dataclasses import dataclass

import psutil
import torch

from augcheck.learners.spec import LearnerSpec
from augcheck.nn.hardware import Hardware, cores, detect
from augcheck.nn.shapes import shape_of
from augcheck.study.arguments import Settings

_GPU_SPEED = 5e12  # a first guess for small batches, which the finished jobs correct
# A model's speed, as a share of that of its matrix products alone. The slower they are, the less the rest matters.
_EFFICIENCY_IN_FP32, _EFFICIENCY_IN_HALF = 0.75, 0.6
_SLURM_WORKERS = 32
_MOST_WORKERS = 4  # on one CPU or one GPU
_WORKER_BYTES = 3e9  # of memory, with a small model
_GPU_WORKER_BYTES = 7e9  # of a card's memory, with a base model


@dataclass(frozen=True)
class Machine:
    description: str
    whole_speed: float  # the work that it does in a second
    threads: int  # that the study may use
    gpus: list[str]  # as CUDA_VISIBLE_DEVICES names them
    gpu_bytes: int = 0
    is_cluster: bool = False
    is_apple_gpu: bool = False

    @property
    def on_gpu(self) -> bool:
        return self.is_cluster or bool(self.gpus)

    def speed(self, workers: int = 1) -> float:
        """Of each of so many workers."""
        return self.whole_speed if self.on_gpu else self.whole_speed / workers

    def suitable_workers(self, learners: Iterable[LearnerSpec]) -> int:
        """Small models keep neither several cores nor a GPU busy, so several of their runs go side by side."""
        if self.is_cluster:
            return _SLURM_WORKERS
        tuned = [learner for learner in learners if learner.is_fine_tuned]
        width = max((shape_of(learner.name).width for learner in tuned), default=0)
        stops_early = any(learner.stops_early for learner in tuned)
        if self.gpus:
            sharing = min(_MOST_WORKERS, self.gpu_bytes // _GPU_WORKER_BYTES, self.threads // len(self.gpus))
            return len(self.gpus) * (1 if width > 768 or stops_early else max(1, int(sharing)))
        is_large = any(shape_of(own.name).width >= 768 and not own.hyper.trained_layers for own in tuned)
        if is_large or stops_early or self.is_apple_gpu or "AUGCHECK_THREADS" in os.environ:
            return 1
        return max(1, min(_MOST_WORKERS, self.threads, int(psutil.virtual_memory().total / _WORKER_BYTES)))


def find_machine(settings: Settings) -> Machine:
    if settings.study.executor == "slurm":
        return Machine("Slurm", _GPU_SPEED, 1, [], is_cluster=True)
    hardware = detect(settings.hyper.precision, settings.trainer_flags.get("use_cpu", False))
    threads = int(os.environ.get("AUGCHECK_THREADS") or cores())
    if hardware.device != "cuda":
        return Machine(
            str(hardware), _measured_speed(hardware) * threads, threads, [], is_apple_gpu=hardware.device == "mps"
        )
    count, visible = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    gpus = visible.split(",")[:count] if visible else list(map(str, range(count)))
    return Machine(str(hardware), _GPU_SPEED, threads, gpus, torch.cuda.get_device_properties(0).total_memory)


def _measured_speed(hardware: Hardware) -> float:
    """Of one core, from the quickest of a few matrix products of the size that a small model has.

    It takes one thread, as a worker does. Several may be no quicker at this size, and the core would then seem slow.
    """
    rows, weights = (torch.ones(shape, dtype=hardware.dtype) for shape in [(512, 384), (1536, 384)])
    seconds, threads = [], torch.get_num_threads()
    torch.set_num_threads(1)
    for _ in range(12):
        started = time.perf_counter()
        torch.nn.functional.linear(rows, weights)
        seconds.append(time.perf_counter() - started)
    torch.set_num_threads(threads)
    efficiency = _EFFICIENCY_IN_FP32 if hardware.precision == "fp32" else _EFFICIENCY_IN_HALF
    return efficiency * 2 * len(rows) * weights.numel() / min(seconds)
