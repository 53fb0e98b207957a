"""Run jobs on this machine: in this process, or in one worker for each GPU."""

import multiprocessing
import os
import queue
import signal
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool

from threadpoolctl import threadpool_limits
from tqdm import tqdm

from augcheck.console import console
from augcheck.study.jobs import Job, runner

Done = Iterator[tuple[Job, str | None]]  # each job with its error, as it ends


class LocalExecutor:
    def __init__(self, workers: int | None) -> None:
        import torch

        from augcheck.nn.hardware import cores

        count = torch.cuda.device_count()
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        gpus = visible.split(",")[:count] if visible else list(map(str, range(count)))
        self.workers = workers or max(1, count)
        threads = os.environ.get("AUGCHECK_THREADS") or str(max(1, cores() // self.workers))
        self._environments = [
            {"AUGCHECK_THREADS": threads, "OMP_NUM_THREADS": threads}
            | ({"CUDA_VISIBLE_DEVICES": gpus[i % count]} if gpus else {})
            for i in range(self.workers)
        ]

    def __call__(self, jobs: Sequence[Job]) -> Done:
        if self.workers > 1:
            yield from self._in_workers(jobs)
        else:
            yield from ((job, job.attempt()) for job in jobs)
            runner.cache_clear()

    def _in_workers(self, jobs: Sequence[Job]) -> Done:
        workers = [_Worker(environment) for environment in self._environments]
        idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
        for worker in workers:
            idle.put(worker)

        def attempt(job: Job) -> tuple[Job, str | None]:
            worker = idle.get()
            try:
                return job, worker.attempt(job)
            finally:
                idle.put(worker)

        threads, finished = ThreadPoolExecutor(self.workers), False
        try:
            yield from (future.result() for future in as_completed([threads.submit(attempt, job) for job in jobs]))
            finished = True
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
            for worker in workers:
                worker.stop(at_once=not finished)


class _Worker:
    """A pool of one, so that a worker which the system kills takes only its own job with it."""

    def __init__(self, environment: dict[str, str]) -> None:
        self._environment = environment
        self._pool: ProcessPoolExecutor | None = None

    def attempt(self, job: Job) -> str | None:
        context = multiprocessing.get_context("spawn")
        self._pool = self._pool or ProcessPoolExecutor(1, context, _start_worker, (self._environment,))
        try:
            return self._pool.submit(job.attempt).result()
        except BrokenProcessPool:
            self._pool = None
            return "Its process died, most likely for lack of memory."

    def stop(self, at_once: bool) -> None:
        if pool := self._pool:
            # There is no public way to kill a pool's process before Python 3.14.
            for process in list((pool._processes or {}).values()) if at_once else ():
                process.kill()
            pool.shutdown()


def _start_worker(environment: dict[str, str]) -> None:
    def exit_with(parent: multiprocessing.process.BaseProcess) -> None:
        parent.join()
        os._exit(1)

    os.environ.update(environment)
    threadpool_limits(int(environment["AUGCHECK_THREADS"]), "blas")  # NumPy is loaded already, and has read them
    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which Python reports as leaked if the worker is killed
    console.quiet = True  # the study's own bar is the only one
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the study stops its workers itself
    threading.Thread(target=exit_with, args=[multiprocessing.parent_process()], daemon=True).start()
