"""Run jobs as Slurm job arrays, through submitit."""

__lazy_modules__ = ["augcheck.nn.hardware", "submitit"]

import json
import shutil
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import submitit

from augcheck.errors import UserError, brief, require
from augcheck.nn.hardware import tune_process
from augcheck.study.jobs import Done, Errors, Job, MayStart

_DEFAULTS = {"job_name": "augcheck", "gpus_per_node": 1, "cpus_per_task": 4, "mem": "32G", "time": 12 * 60}
_MOST_TASKS = 1000  # Slurm's usual MaxArraySize


class _Task:
    """One job of an array. Started again, it skips the runs that are finished."""

    def __init__(self, job: Job) -> None:
        self.job = job

    def __call__(self) -> tuple[Errors, float]:
        tune_process()
        started = time.perf_counter()
        return self.job(), time.perf_counter() - started

    def checkpoint(self) -> Any:
        """submitit calls this at pre-emption or the time limit, and puts the task back in the queue."""
        return submitit.helpers.DelayedSubmission(self)


class SlurmExecutor:
    def __init__(self, output_dir: str, workers: int, slurm_args: str) -> None:
        require(shutil.which("sbatch"), "There is no sbatch here. Run --executor slurm on a cluster's login node.")
        self.workers = workers
        self._executor = submitit.SlurmExecutor(Path(output_dir) / "slurm", max_num_timeout=20)
        try:
            parameters = _DEFAULTS | {"array_parallelism": self.workers} | json.loads(slurm_args)
            self._executor.update_parameters(**{name: value for name, value in parameters.items() if value})
        except (ValueError, TypeError) as error:
            raise UserError(f"--slurm_args must be a JSON object of submitit's parameters ({brief(error)}).") from None

    def close(self) -> None:
        """Each array cancels its own jobs if it is left early."""

    def __call__(self, jobs: Sequence[Job], may_start: MayStart) -> Done:
        tasks = [_Task(job) for job in jobs if may_start(job)]
        for start in range(0, len(tasks), _MOST_TASKS):
            yield from self._array(tasks[start : start + _MOST_TASKS])

    def _array(self, tasks: list[_Task]) -> Done:
        try:
            waiting = dict(zip(self._executor.submit_array(tasks), tasks, strict=True))
        except submitit.core.utils.FailedJobError as error:
            raise UserError(f"Slurm refused the jobs ({brief(error)}). Check --slurm_args.") from error
        try:
            for submitted in submitit.helpers.as_completed(list(waiting), poll_frequency=2):
                job = waiting.pop(submitted).job
                try:
                    errors, seconds = submitted.result()
                except submitit.core.utils.FailedJobError, submitit.core.utils.UncompletedJobError:
                    lost = f"Slurm job {submitted.job_id} ended early. See {submitted.paths.stderr}"
                    errors, seconds = {job.name: lost}, 0.0
                yield job, errors, seconds
        finally:
            for submitted in waiting:
                submitted.cancel(check=False)
