"""Run jobs as Slurm job arrays, through submitit."""

import json
import shutil
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from augcheck.errors import UserError, brief, require
from augcheck.study.jobs import Job, RunJob
from augcheck.study.local import Done

_DEFAULTS = {"job_name": "augcheck", "gpus_per_node": 1, "cpus_per_task": 4, "mem": "32G", "time": 12 * 60}
_MOST_TASKS = 1000  # Slurm's usual MaxArraySize


class _Task:
    """Jobs that share a loaded model. Started again, it skips those that are finished."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self.jobs = jobs

    def __call__(self) -> list[str | None]:
        return [job.attempt() for job in self.jobs]

    def checkpoint(self) -> Any:
        """submitit calls this at pre-emption or the time limit, and puts the task back in the queue."""
        import submitit

        return submitit.helpers.DelayedSubmission(self)


class SlurmExecutor:
    def __init__(self, output_dir: str, workers: int | None, slurm_args: str) -> None:
        try:
            import submitit
        except ImportError:
            raise UserError("--executor slurm needs submitit. Install it with: pip install submitit") from None
        require(shutil.which("sbatch"), "There is no sbatch here. Run --executor slurm on a cluster's login node.")
        self.workers = workers or 32
        self._executor = submitit.SlurmExecutor(Path(output_dir) / "slurm", max_num_timeout=20)
        try:
            parameters = _DEFAULTS | {"array_parallelism": self.workers} | json.loads(slurm_args)
            self._executor.update_parameters(**{name: value for name, value in parameters.items() if value})
        except (ValueError, TypeError) as error:
            raise UserError(f"--slurm_args must be a JSON object of submitit's parameters ({brief(error)}).") from None

    def __call__(self, jobs: Sequence[Job]) -> Done:
        def group(job: Job) -> object:
            return (job.corpus.name, job.model, job.fraction, job.seed) if isinstance(job, RunJob) else id(job)

        tasks = [_Task(list(members)) for _, members in groupby(jobs, group)]
        for start in range(0, len(tasks), _MOST_TASKS):
            yield from self._array(tasks[start : start + _MOST_TASKS])

    def _array(self, tasks: list[_Task]) -> Done:
        import submitit

        try:
            waiting = dict(zip(self._executor.submit_array(tasks), tasks, strict=True))
        except submitit.core.utils.FailedJobError as error:
            raise UserError(f"Slurm refused the jobs ({brief(error)}). Check --slurm_args.") from error
        try:
            for submitted in submitit.helpers.as_completed(list(waiting), poll_frequency=2):
                jobs = waiting.pop(submitted).jobs
                try:
                    errors = submitted.result()
                except (submitit.core.utils.FailedJobError, submitit.core.utils.UncompletedJobError):
                    lost = f"Slurm job {submitted.job_id} ended early. See {submitted.paths.stderr}"
                    errors = [None if isinstance(job, RunJob) and job.is_finished() else lost for job in jobs]
                yield from zip(jobs, errors, strict=True)
        finally:
            for submitted in waiting:
                submitted.cancel(check=False)
