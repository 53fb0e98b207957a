"""The pieces of a study's work. Each can be sent to another process, and does nothing if it is already on disk."""

import errno
import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from augcheck.arms import run as augment
from augcheck.arms.arm import BASELINE_ARM
from augcheck.data.corpus import Example
from augcheck.errors import UserError, brief
from augcheck.runs.execute import Runner
from augcheck.strength import run as strength
from augcheck.study import best
from augcheck.study.scheduler import RunKey
from augcheck.study.task import StudyTask

type Errors = dict[str, str]  # by the name of the work that failed


@functools.cache
def runner() -> Runner:
    """One for each process, so that a model stays loaded from run to run."""
    return Runner(lambda message: None, keep_loaded=True)


def _attempt(name: str, work: Callable[[], object]) -> Errors:
    """A full disk would fail every job, so it ends the study instead."""
    try:
        work()
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise UserError(f"The disk is full ({brief(error)}). Free some space and repeat the command.") from error
        return {name: brief(error)}
    return {}


def _make_set(task: StudyTask, method: str, draw: int, rows: list[Example]) -> None:
    if task.rows_missing(method, draw, rows):
        loads_models = task.methods[method].models(task.settings.options)
        if loads_models:  # a worker holds the models of one method or of its learners, never both
            runner().unload()
        overwrite, remake = task.may_replace_set(method, draw), task.must_remake(method, draw)
        augment.make_set(task.corpus, task.augmenter(method, draw), task.aug_dir(draw), rows, overwrite, remake)
        if loads_models:
            runner().unload()


@dataclass
class RunsJob:
    """Runs that share one draw of one method, which is made first. So no worker waits for another's rows."""

    task: StudyTask
    keys: list[RunKey]

    @property
    def method(self) -> str:
        return self.keys[0].arm.method

    @property
    def draw(self) -> int:
        return self.task.draw(self.method, self.keys[0].seed)

    @property
    def name(self) -> str:
        return self.keys[0].name if self.keys[0].arm == BASELINE_ARM else f"{self.keys[0].task}, {self.method}"

    def __call__(self) -> Errors:
        rows = self.task.rows_to_augment(self.keys)
        errors = _attempt(self.name, lambda: _make_set(self.task, self.method, self.draw, rows))
        for key in self.keys if not errors else ():
            errors |= _attempt(key.name, functools.partial(self._run, key))
        return errors

    def _run(self, key: RunKey) -> None:
        runner().run(self.task.plan(key))


@dataclass
class StrengthJob:
    task: StudyTask
    methods: list[str]

    @property
    def name(self) -> str:
        return f"{self.task.corpus.name}, strength"

    def __call__(self) -> Errors:
        return _attempt(self.name, self._score)

    def _score(self) -> None:
        runner().unload()
        settings = self.task.settings
        precision = "fp32" if settings.hyper.precision == "fp32" else "auto"
        found = [strength.from_set(self.task.set_folder(method)) for method in self.methods]
        sources = [source for source in found if source.pairs]
        strength.score_sources(sources, settings.strength, precision, self.task.results_dir)


@dataclass
class BestJob:
    task: StudyTask
    recipe: best.Recipe

    @property
    def name(self) -> str:
        return f"{self.task.corpus.name}, the recommended model"

    def __call__(self) -> Errors:
        return _attempt(self.name, self._train)

    def _train(self) -> None:
        for _, arm, _ in self.recipe.members:
            _make_set(self.task, arm.method, 1, self.task.corpus.train)
        best.train_and_save(self.task, self.recipe, runner())


type Job = RunsJob | StrengthJob | BestJob
# An executor takes jobs and a test of whether there is still time for one, and yields each job that it ran.
type Done = Iterable[tuple[Job, Errors, float]]  # with its errors and its seconds
type MayStart = Callable[[Job], bool]
