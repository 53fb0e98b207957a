"""The pieces of a study's work. Each can be sent to another process, and does nothing if it is already on disk."""

import errno
import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from augcheck.arms import run as augment
from augcheck.arms.arm import BASELINE_ARM, Arm
from augcheck.data.corpus import Example
from augcheck.errors import UserError, brief
from augcheck.runs.execute import Runner
from augcheck.strength import run as strength
from augcheck.study import best
from augcheck.study.design import RunKey
from augcheck.study.workspace import Workspace

Errors = dict[str, str]  # by the name of the work that failed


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


def _make_set(workspace: Workspace, method: str, draw: int, rows: list[Example], remake: bool = False) -> None:
    if method in workspace.methods and (remake or workspace.rows_missing(method, draw, rows)):
        loads_models = workspace.methods[method].models(workspace.settings.options)
        if loads_models:  # a worker holds the models of one method or one learner at a time
            runner().unload()
        overwrite, folder = workspace.may_replace_set(method, draw), workspace.aug_dir(draw)
        augment.make_set(workspace.corpus, workspace.augmenter(method, draw), folder, rows, overwrite, remake)
        if loads_models:
            runner().unload()


@dataclass
class RunsJob:
    """Runs that share one draw of one method, which is made first. So no worker waits for another's rows."""

    workspace: Workspace
    keys: list[RunKey]
    remake: bool = False

    @property
    def method(self) -> str:
        return self.keys[0].arm.method

    @property
    def draw(self) -> int:
        return self.workspace.draw(self.method, self.keys[0].seed)

    @property
    def name(self) -> str:
        return self.keys[0].name if self.keys[0].arm == BASELINE_ARM else f"{self.keys[0].task}, {self.method}"

    def __call__(self) -> Errors:
        rows = self.workspace.rows_to_augment(self.keys)
        errors = _attempt(self.name, lambda: _make_set(self.workspace, self.method, self.draw, rows, self.remake))
        for key in self.keys if not errors else ():
            errors |= _attempt(key.name, functools.partial(self._run, key))
        return errors

    def _run(self, key: RunKey) -> None:
        runner().run(self.workspace.plan(key))


@dataclass
class StrengthJob:
    workspace: Workspace
    methods: list[str]

    @property
    def name(self) -> str:
        return f"{self.workspace.corpus.name}, strength"

    def __call__(self) -> Errors:
        return _attempt(self.name, self._score)

    def _score(self) -> None:
        runner().unload()
        settings = self.workspace.settings
        precision = "fp32" if settings.hyper.precision == "fp32" else "auto"
        found = [strength.from_set(self.workspace.set_folder(method)) for method in self.methods]
        sources = [source for source in found if source.pairs]
        strength.score_sources(sources, settings.strength, precision, self.workspace.results_dir)


@dataclass
class BestJob:
    workspace: Workspace
    model: str
    arm: Arm

    @property
    def name(self) -> str:
        return f"{self.workspace.corpus.name}, the recommended model"

    def __call__(self) -> Errors:
        return _attempt(self.name, self._train)

    def _train(self) -> None:
        _make_set(self.workspace, self.arm.method, 1, self.workspace.corpus.train)
        best.train_and_save(self.workspace.final_plan(self.model, self.arm), runner(), self.workspace.best_dir)


Job = RunsJob | StrengthJob | BestJob
# An executor takes jobs and a test of whether there is still time for one, and yields each job that it ran.
Done = Iterable[tuple[Job, Errors, float]]  # with its errors and its seconds
MayStart = Callable[[Job], bool]
