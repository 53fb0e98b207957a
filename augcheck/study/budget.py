"""The clock of one command: whether there is still time for a job."""

import math
import time
from collections import defaultdict
from collections.abc import Sequence

from augcheck.arms.arm import BASELINE_ARM
from augcheck.study.costs import final_model_work, job_work
from augcheck.study.jobs import Job, RunsJob
from augcheck.study.plan import Study

_REPORT_SECONDS = 5  # the last report, and the end of the command
_START_SECONDS = 15  # a worker's imports
_MOST_RESERVED = 0.4  # of the budget, for the recommended model and the strength scores
_USUAL_EXCESS = 1.4  # an estimate may be so many times too long, until jobs of its kind have corrected it
_BUSY_SHARE = 0.85  # of their time, several workers compute; otherwise they wait for a round to end


class Budget:
    """Estimates start from the machine's speed, and are corrected by how long each kind of job really took."""

    def __init__(self, study: Study) -> None:
        args = study.settings.study
        is_limited = args.seeds is None or "time_budget" in study.settings.given
        self.seconds = args.time_budget * 60 if is_limited else math.inf
        self._workers, self._speed = study.workers, study.machine.speed(study.workers)
        self._slow_methods = study.design.slow_methods
        self._started = time.monotonic()
        self._reserved = self._longest_refused = 0.0
        self._estimated: dict[object, float] = defaultdict(float)
        self._taken: dict[object, float] = defaultdict(float)
        self._estimates: dict[int, float] = {}  # of the jobs that are under way

    @property
    def spent(self) -> float:
        return time.monotonic() - self._started

    def whole_command(self, work: Sequence[float]) -> float:
        """Estimate the seconds of a command that has jobs of so much work, and all the time that it needs."""
        each = [own / self._speed for own in work]
        return _START_SECONDS + _REPORT_SECONDS + max([*each, sum(each) / max(1, self._workers * _BUSY_SHARE)])

    def reserve_for(self, closing_jobs: Sequence[Job]) -> None:
        """Keep back the time of the jobs that end every command."""
        self._reserved = min(self._seconds_for(closing_jobs) + _REPORT_SECONDS, _MOST_RESERVED * self.seconds)

    def is_far_too_short_for(self, jobs: Sequence[Job]) -> bool:
        """Whether these jobs will not all fit, even if their estimates are too long."""
        return self.spent + self._seconds_for(jobs) / _USUAL_EXCESS + self._reserved > self.seconds

    def _seconds_for(self, jobs: Sequence[Job]) -> float:
        each = [job_work(job) / self._speed * self._correction(job) for job in jobs]
        return max([*each, sum(each) / self._workers])

    def allows(self, job: Job) -> bool:
        self._estimates[id(job)] = estimate = job_work(job) / self._speed
        if isinstance(job, RunsJob) and job.keys[0].arm == BASELINE_ARM and job.keys[0].seed == 1:
            # Its learners may have to be trained on all rows too.
            estimate += final_model_work(job.task, list({key.model for key in job.keys})) / self._speed
        needed = estimate * self._correction(job) + self._reserved
        if self.spent + needed <= self.seconds:
            return True
        self._longest_refused = max(self._longest_refused, needed)
        return False

    def minutes_to_go_on(self) -> int | None:
        """The budget that the next command needs, if some job that is left would never fit this one's."""
        needed = 1.3 * self._longest_refused
        return math.ceil(needed / 60) if needed > self.seconds else None

    def record(self, job: Job, seconds: float) -> None:
        if id(job) in self._estimates:
            self._estimated[self._kind(job)] += self._estimates.pop(id(job))
            self._taken[self._kind(job)] += seconds

    def _correction(self, job: Job) -> float:
        return (self._taken[self._kind(job)] + 10) / (self._estimated[self._kind(job)] + 10)

    def _kind(self, job: Job) -> object:
        """A slow method's job is mostly its own model's work, about which the learners' other jobs say nothing."""
        if not isinstance(job, RunsJob):
            return type(job)
        return *dict.fromkeys(key.model for key in job.keys), job.method if job.method in self._slow_methods else None
