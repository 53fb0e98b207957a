"""Run jobs on this machine: in this process, or in workers that share its cores or its GPUs."""

__lazy_modules__ = ["augcheck.nn.hardware", "tqdm"]

import os
import signal
import threading
import time
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait

import psutil
from loky import BrokenProcessPool, ProcessPoolExecutor
from tqdm import tqdm

from augcheck.nn.hardware import trim_heap, tune_process
from augcheck.study.jobs import Done, Errors, Job, MayStart, runner
from augcheck.terminal import commands
from augcheck.terminal.console import console

_SECONDS_BETWEEN_TRIMS = 5


class LocalExecutor:
    def __init__(self, workers: int, threads: int, gpus: Sequence[str]) -> None:
        self.workers = workers
        self._environments = []
        for number in range(workers):
            environment = dict.fromkeys(["AUGCHECK_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], str(threads))
            environment["RAYON_NUM_THREADS"] = str(threads)  # the tokenizers'
            environment["LOKY_MAX_MEMORY_LEAK_SIZE"] = "1e15"  # loky would take a loaded model for a leak
            if gpus:
                environment["CUDA_VISIBLE_DEVICES"] = gpus[number % len(gpus)]
            self._environments.append(environment)
        # A pool of one for each worker, so that one which the system kills takes only its own job with it.
        self._pools: dict[int, ProcessPoolExecutor] = {}

    def __call__(self, jobs: Sequence[Job], may_start: MayStart) -> Done:
        if self.workers == 1:
            yield from ((job, *_timed(job)) for job in jobs if may_start(job))
            return
        waiting = filter(may_start, jobs)  # each job is asked about only when a worker is free for it
        idle = list(reversed(range(self.workers)))
        running: dict[Future[tuple[Errors, float]], tuple[Job, int]] = {}
        while True:
            while idle and (job := next(waiting, None)):
                worker = idle.pop()
                running[self._pool(worker).submit(_timed, job)] = job, worker
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                job, worker = running.pop(future)
                idle.append(worker)
                try:
                    errors, seconds = future.result()
                except BrokenProcessPool:
                    self._pools.pop(worker).shutdown(kill_workers=True)
                    errors, seconds = {job.name: "Its process died, most likely for lack of memory."}, 0.0
                yield job, errors, seconds

    def _pool(self, worker: int) -> ProcessPoolExecutor:
        if worker not in self._pools:
            environment = self._environments[worker]
            self._pools[worker] = ProcessPoolExecutor(
                1, initializer=_start_worker, initargs=(os.getpid(),), env=environment
            )
        return self._pools[worker]

    def close(self) -> None:
        for pool in self._pools.values():
            pool.shutdown(kill_workers=True)
        self._pools.clear()
        runner.cache_clear()


def _timed(job: Job) -> tuple[Errors, float]:
    started = time.perf_counter()
    return job(), time.perf_counter() - started


def _start_worker(study_process: int) -> None:
    def exit_with_the_study() -> None:
        study = psutil.Process(study_process)
        while study.is_running() and psutil.Process().ppid() == study_process:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the study stops its workers itself
    threading.Thread(target=exit_with_the_study, daemon=True).start()
    commands.quieten_libraries()
    commands.collect_garbage_rarely()
    console.quiet = True
    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which Python reports as leaked if the worker is killed
    tune_process()
    threading.Thread(target=_keep_the_heap_small, daemon=True).start()


def _keep_the_heap_small() -> None:
    """Batches of ever new sizes leave gaps in the heap, which add up to hundreds of megabytes within one job."""
    while True:
        time.sleep(_SECONDS_BETWEEN_TRIMS)
        trim_heap()
