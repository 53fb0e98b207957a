"""The pieces of a study. Each can be sent to another process, and does nothing if its work is already on disk."""

import errno
import functools
from dataclasses import dataclass
from pathlib import Path

from augcheck import store
from augcheck.arms import STRATEGIES
from augcheck.augment import registry
from augcheck.augment import run as augment
from augcheck.augment.engine import Augmenter
from augcheck.data.augmented import AugmentedSet
from augcheck.data.corpus import Corpus, Example
from augcheck.errors import UserError, brief
from augcheck.finetune import plan
from augcheck.finetune.arguments import RunArguments
from augcheck.finetune.run import Runner
from augcheck.strength import run as strength
from augcheck.study.arguments import Settings


@dataclass
class Job:
    corpus: Corpus
    settings: Settings
    aug_dir: Path

    @property
    def results_dir(self) -> Path:
        return Path(self.settings.study.output_dir) / "results"

    @property
    def name(self) -> str:
        raise NotImplementedError

    def run(self) -> None:
        raise NotImplementedError

    def attempt(self) -> str | None:
        """The error, if any. A full disk would fail every job, so it ends the study instead."""
        try:
            self.run()
        except Exception as error:
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise UserError(
                    f"The disk is full ({brief(error)}). Free some space and repeat the command."
                ) from error
            return brief(error)
        return None


@dataclass
class AugmentJob(Job):
    method: registry.Method
    examples: list[Example]

    @property
    def name(self) -> str:
        return f"{self.corpus.name}, {self.method.name}"

    @property
    def folder(self) -> Path:
        return augment.folder_for(self.aug_dir, self.method.name)

    def augmenter(self) -> Augmenter:
        return Augmenter(self.method, self.settings.options, self.settings.study.augment_seed)

    def existing(self) -> AugmentedSet | None:
        wanted = augment.settings_for(self.corpus, self.augmenter())
        return augment.reusable(self.folder, wanted, self.settings.study.overwrite)

    def rows_left(self) -> int:
        existing = self.existing()
        return len({example.source_index for example in self.examples} - set(existing.indices if existing else ()))

    def run(self) -> None:
        augment.make_set(self.corpus, self.augmenter(), self.aug_dir, self.examples, self.settings.study.overwrite)


@dataclass
class StrengthJob(Job):
    folders: list[Path]

    @property
    def name(self) -> str:
        return f"{self.corpus.name}, strength"

    def run(self) -> None:
        precision = "fp32" if self.settings.hyper.precision == "fp32" else "auto"
        sources = [strength.from_set(folder) for folder in self.folders]
        strength.score_sources(sources, self.settings.strength, precision, self.results_dir)


@functools.cache
def runner() -> Runner:
    """One for each process, so that the model and its tokenised texts stay loaded from run to run."""
    return Runner(lambda message: None, keep_loaded=True)


@dataclass
class RunJob(Job):
    model: str
    fraction: float
    seed: int
    strategy: str
    method: str

    @property
    def name(self) -> str:
        return f"{self.corpus.name}, {self.model}, {self.fraction:g}, {self.method} ({self.strategy}), seed {self.seed}"

    def arguments(self) -> RunArguments:
        folder = str(augment.folder_for(self.aug_dir, self.method))
        one_step, two_step = (folder if self.strategy == strategy else None for strategy in STRATEGIES)
        return RunArguments(self.model, one_step, two_step, self.fraction, self.seed, str(self.results_dir))

    def plan(self) -> plan.Plan:
        return plan.plan_run(self.corpus, self.arguments(), self.settings.hyper, self.settings.trainer_flags)

    def is_finished(self) -> bool:
        try:
            return store.find(self.plan().folder, plan.KIND) is not None
        except UserError:  # its augmented rows are yet to be made
            return False

    def run(self) -> None:
        runner()(self.plan())
