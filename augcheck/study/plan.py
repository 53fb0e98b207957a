"""The jobs of a study, checked before any of them starts."""

from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from augcheck.arms import BASELINE_ARM, CONTROL
from augcheck.augment import registry
from augcheck.data import splits
from augcheck.data.corpus import Corpus
from augcheck.data.load import load_corpus
from augcheck.errors import require
from augcheck.finetune.arguments import RunArguments
from augcheck.finetune.plan import settle
from augcheck.study.arguments import Settings
from augcheck.study.jobs import AugmentJob, RunJob, StrengthJob

_MOST_RUNS = 100_000


@dataclass
class Study:
    settings: Settings
    corpora: list[Corpus]
    augmenting: list[AugmentJob]
    scoring: list[StrengthJob]
    runs: list[RunJob]  # seed by seed, so that an interrupted study has every arm


def load_corpora(settings: Settings) -> list[Corpus]:
    data = settings.data
    if data.sources or not settings.study.tasks:
        return [load_corpus(data)]
    return [load_corpus(replace(data, task=task)) for task in dict.fromkeys(settings.study.tasks)]


def plan_study(settings: Settings, corpora: list[Corpus]) -> Study:
    args = settings.study
    models, fractions = list(dict.fromkeys(args.model)), sorted(set(args.train_fraction))
    methods = registry.resolve([CONTROL, *args.method])
    arms = [BASELINE_ARM, *((s, method.name) for method in methods for s in dict.fromkeys(args.strategy))]
    total = args.seeds * len(corpora) * len(models) * len(fractions) * len(arms)
    require(0 < total <= _MOST_RUNS, f"--seeds must be above 0, and a study at most {_MOST_RUNS:,} runs.")
    require(args.workers is None or args.workers > 0, "--workers must be above 0.")
    settings.options.check()
    settings.strength.check()
    for fraction in fractions:
        RunArguments(train_fraction=fraction).check()
    for model in models:
        settle(model, settings.hyper, settings.trainer_flags)

    study, seeds = Study(settings, corpora, [], [], []), range(1, args.seeds + 1)
    for corpus in corpora:
        corpus.require_trainable()
        aug_dir = Path(args.output_dir, "aug", corpus.name if len(corpora) > 1 else "")
        used = sorted({example for seed in seeds for example in splits.subset(corpus.train, fractions[-1], seed)})
        jobs = [AugmentJob(corpus, settings, aug_dir, method, used) for method in methods]
        study.augmenting += jobs
        study.scoring.append(StrengthJob(corpus, settings, aug_dir, [job.folder for job in jobs]))
        for seed, model, fraction, arm in product(seeds, models, fractions, arms):
            study.runs.append(RunJob(corpus, settings, aug_dir, model, fraction, seed, *arm))
    study.runs.sort(key=lambda job: (job.seed, models.index(job.model)))
    return study
