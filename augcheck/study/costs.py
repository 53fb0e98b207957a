"""What a study's work costs, counted as the arithmetic of a matrix product that would take as long.

A machine's measured speed turns that into seconds. Choices are made by the work alone, so they are the same every time.
"""

import math
import statistics
from collections.abc import Sequence

from augcheck.arms.arm import BASELINE_ARM
from augcheck.arms.method import Method
from augcheck.learners.spec import RunSize
from augcheck.nn.shapes import Shape, shape_of
from augcheck.study.jobs import BestJob, Job, StrengthJob
from augcheck.study.scheduler import RunKey
from augcheck.study.task import StudyTask

CORE_SPEED = 1.5e11  # a usual core's work in a second
_LOADING = 1.5 * CORE_SPEED  # a model, or language data
# A method's rows_per_second is for two such cores, a base model and texts of this length.
_BASE_MODEL, _USUAL_TOKENS = Shape(12, 768), 25


def method_work(method: Method, task: StudyTask, rows: float) -> float:
    options = task.settings.options
    work = rows * method.copies(options) / method.rows_per_second * CORE_SPEED
    if models := method.models(options):
        size = statistics.fmean(shape_of(model).work_per_token for model in models) / _BASE_MODEL.work_per_token
        work *= 2 * size * task.corpus_tokens / _USUAL_TOKENS
    return work + _LOADING * (1 + len(models))


def job_work(job: Job) -> float:
    task, rows = job.task, len(job.task.corpus.train)
    if isinstance(job, StrengthJob):
        options = task.settings.strength
        tokens = min(options.strength_rows or math.inf, rows) * (len(job.methods) + 1) * task.corpus_tokens
        return _LOADING + len(options.models()) * (_LOADING + tokens * _BASE_MODEL.work_per_token / 2)
    if isinstance(job, BestJob):
        return final_model_work(task, [model for model, _, _ in job.recipe.members])

    work, embedded = 0.0, set()
    for key in job.keys:
        embedding = task.learners[key.model].models, key.arm.method, key.fraction
        work += _run_work(task, key, is_embedded=embedding in embedded)
        embedded.add(embedding)
    if job.method in task.methods and (
        missing := task.rows_missing(job.method, job.draw, task.rows_to_augment(job.keys))
    ):
        work += method_work(task.methods[job.method], task, len(missing))
    return work


def final_model_work(task: StudyTask, models: Sequence[str]) -> float:
    """The frozen learners find the training rows' vectors in the cache."""
    rows, learners = len(task.corpus.train), [task.learners[model] for model in models]
    new_rows = [rows * learner.is_fine_tuned + len(task.unlabelled) for learner in learners]
    sizes = [RunSize(1, rows, 0, own, 0, task.corpus_tokens) for own in new_rows]
    return sum(_LOADING + learner.work(size) for learner, size in zip(learners, sizes, strict=True))


def _run_work(task: StudyTask, key: RunKey, is_embedded: bool) -> float:
    splits, learner = task.splits(key), task.learners[key.model]
    rows, tested = len(splits[0].train), sum(len(split.test) for split in splits)
    method = task.methods.get(key.arm.method)
    copies = 0 if key.arm == BASELINE_ARM else method.copies(task.settings.options) if method else 1
    trained, originals = (rows, rows + tested) if len(splits) == 1 else (max(rows, tested), max(rows, tested))
    new_rows = originals if key.arm == BASELINE_ARM else trained * copies
    if is_embedded and not learner.is_fine_tuned:
        new_rows = 0
    return learner.work(RunSize(len(splits), rows, copies, new_rows, tested, task.corpus_tokens))


def in_words(seconds: float) -> str:
    """A large unit is used only from four of it, so that rounding changes the figure little."""
    for unit, size, least in ("days", 86400, 4), ("hours", 3600, 4), ("minutes", 60, 1.5):
        if seconds >= least * size:
            return f"{seconds / size:.0f} {unit}"
    return "a minute"
