"""Run jobs as Slurm job arrays, through submitit."""

__lazy_modules__ = ["submitit"]

import json
import math
import re
import shutil
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import submitit

from augcheck.errors import UserError, brief, require
from augcheck.nn.hardware import is_cpu_only, tune_process
from augcheck.study.jobs import Done, Errors, Job, MayStart

_DEFAULTS = {"job_name": "augcheck", "gpus_per_node": 1, "cpus_per_task": 4, "mem": "32G", "time": 12 * 60}
# Slurm refuses, or adds up, two ways of asking for one resource. So each of these takes the place of a default.
_REPLACED_BY = {
    "gpus_per_node": {"gpus", "gpus_per_task", "gpus_per_socket", "num_gpus"},
    "cpus_per_task": {"cpus_per_gpu"},
    "mem": {"mem_per_cpu", "mem_per_gpu"},
}
_MOST_TASKS = 1000  # Slurm's usual MaxArraySize


def _parameters(given: dict[str, Any]) -> dict[str, Any]:
    """The user's parameters for submitit, with the defaults that they leave open."""
    extra = {name.replace("-", "_"): value for name, value in dict(given.get("additional_parameters") or {}).items()}
    asked = given | extra
    for name in "nodes", "ntasks", "ntasks_per_node":
        require(asked.get(name) in (None, 0, 1, "1"), f"Each job is one process. Leave {name} out of --slurm_args.")
    for name in "use_srun", "stderr_to_stdout":
        require(isinstance(asked.get(name, True), bool), f"In --slurm_args, {name} is true or false, without quotes.")
    parameters = dict(_DEFAULTS)
    for name, others in _REPLACED_BY.items():
        if any(map(asked.get, others)):
            del parameters[name]
    if is_cpu_only() or "gpu" in str(asked.get("gres")):
        parameters.pop("gpus_per_node", None)
    parameters |= given
    parameters["time"] = _minutes(extra.pop("time", parameters["time"]))
    parameters["additional_parameters"] = extra
    # 0, false and null leave a flag out. These two are submitit's own, and leaving them out would undo the choice.
    return {name: value for name, value in parameters.items() if value or name in ("use_srun", "signal_delay_s")}


def _minutes(limit: object) -> int:
    """A time limit in any of Slurm's forms. submitit computes with it to decide whether to queue a job again."""
    match = re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", str(limit).strip())
    seconds = 0
    if match:
        days, parts = match[1], [int(part) for part in match[2].split(":")]
        units = (3600, 60, 1) if days or len(parts) == 3 else (60, 1)
        seconds = 86400 * int(days or 0) + sum(part * unit for part, unit in zip(parts, units, strict=False))
    require(seconds, f'In --slurm_args, time is a number of minutes or a text such as "1-12:00:00", not {limit!r}.')
    return math.ceil(seconds / 60)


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
            self._executor.update_parameters(**_parameters({"array_parallelism": workers} | json.loads(slurm_args)))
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
