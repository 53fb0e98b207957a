"""The clock of one command: whether there is still time for a job."""

import math
import time
from collections import defaultdict

from augcheck.arms.arm import BASELINE_ARM
from augcheck.study import costs
from augcheck.study.design import RunKey
from augcheck.study.jobs import BestJob, Job, RunsJob, StrengthJob
from augcheck.study.plan import Study
from augcheck.study.workspace import Workspace

_REPORT_SECONDS = 12  # the last report, and the start and the end of the command
_MOST_RESERVED = 0.4  # of the budget, for the recommended model and the strength scores
_BUSY_SHARE = 0.85  # of their time, several workers compute; otherwise they start up, or wait for a round to end


class Budget:
    """Estimates start from arithmetic, and are corrected by how long the finished jobs of each kind really took."""

    def __init__(self, study: Study) -> None:
        args = study.settings.study
        is_limited = args.seeds is None or "time_budget" in study.settings.given
        self.seconds = args.time_budget * 60 if is_limited else math.inf
        self._study, self._speed = study, study.machine.speed(study.workers)
        self._started = time.monotonic()
        self._reserved = self._longest_refused = 0.0
        self._estimated: dict[object, float] = defaultdict(float)
        self._taken: dict[object, float] = defaultdict(float)
        self._estimates: dict[int, float] = {}  # of the jobs that are under way

    @property
    def spent(self) -> float:
        return time.monotonic() - self._started

    def whole_command(self, jobs: list[RunsJob]) -> float:
        """Estimate the seconds of a command that has these jobs to do, and all the time that it needs."""
        work = sum(map(self.estimate, jobs))
        for workspace in self._study.workspaces.values() if jobs else ():
            slowest_model = list(workspace.learners)[-1]
            work += self.estimate(BestJob(workspace, slowest_model, BASELINE_ARM))
            work += self.estimate(StrengthJob(workspace, list(workspace.methods)))
        workers = self._study.workers
        return _REPORT_SECONDS + work / max(1, workers * _BUSY_SHARE)

    def reserve_for(self, closing_jobs: list[Job]) -> None:
        """Keep back the time of the jobs that end every command."""
        each = [self.estimate(job) for job in closing_jobs]
        longest = max([*each, sum(each) / self._study.workers])
        self._reserved = min(longest + _REPORT_SECONDS, _MOST_RESERVED * self.seconds)

    def allows(self, job: Job) -> bool:
        self._estimates[id(job)] = estimate = self.estimate(job)
        kind = _kind(job)
        correction = (self._taken[kind] + 10) / (self._estimated[kind] + 10)
        needed = estimate * correction + self._reserved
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
            self._estimated[_kind(job)] += self._estimates.pop(id(job))
            self._taken[_kind(job)] += seconds

    def estimate(self, job: Job) -> float:
        workspace, speed = job.workspace, self._speed
        tokens, settings = costs.tokens_per_row(workspace.corpus), workspace.settings
        if isinstance(job, StrengthJob):
            strength = settings.strength
            rows = min(strength.strength_rows or math.inf, len(workspace.corpus.train)) * (len(job.methods) + 1)
            per_token = (
                {"sbert": 1e8, "bertscore": 2.4e8}
                if strength.strength_rows is None
                else {"sbert": 3e7, "bertscore": 9e7}
            )
            return 4 + rows * tokens * sum(per_token.get(metric, 0) for metric in strength.metrics) / speed.flops
        if not isinstance(job, RunsJob):
            count = len(workspace.corpus.train)  # a fine-tuned model embeds them all once, to start its head
            size = costs.RunSize(fits=1, train_rows=count, copies=0, new_rows=count, test_rows=count)
            return 3 + costs.run_seconds(workspace.learners[job.model], size, tokens, speed)

        seconds = sum(self._run_seconds(workspace, key, tokens) for key in job.keys)
        if job.method in workspace.methods:
            needed = workspace.rows_to_augment(job.keys)
            if missing := needed if job.remake else workspace.rows_missing(job.method, job.draw, needed):
                seconds += costs.method_seconds(
                    workspace.methods[job.method], settings.options, len(missing), tokens, speed
                )
        return seconds

    def _run_seconds(self, workspace: Workspace, key: RunKey, tokens: float) -> float:
        splits, learner = workspace.splits(key), workspace.learners[key.model]
        rows, tested = len(splits[0].train), sum(len(split.test) for split in splits)
        method = workspace.methods.get(key.arm.method)
        copies = 0 if key.arm == BASELINE_ARM else method.copies(workspace.settings.options) if method else 1
        trained, originals = (rows, rows + tested) if len(splits) == 1 else (max(rows, tested), max(rows, tested))
        new_rows = originals if key.arm == BASELINE_ARM else trained * copies
        size = costs.RunSize(len(splits), rows, copies, new_rows, tested)
        return costs.run_seconds(learner, size, tokens, self._speed)


def _kind(job: Job) -> object:
    return tuple(dict.fromkeys(key.model for key in job.keys)) if isinstance(job, RunsJob) else type(job)
