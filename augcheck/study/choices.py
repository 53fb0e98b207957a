"""What a blend costs to serve, and the best classifier of at most half its size."""

__lazy_modules__ = ["augcheck.learners.encoder"]

import shlex
import statistics
import timeit
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from augcheck.arms.arm import BASELINE_ARM
from augcheck.evaluation.decision import Decision, decide
from augcheck.evaluation.design import Design
from augcheck.evaluation.runs import Evidence
from augcheck.learners.encoder import load_encoder
from augcheck.learners.learner import texts_of
from augcheck.runs.stored_best import Choice
from augcheck.study.task import StudyTask

type Costs = Mapping[str, tuple[float, float]]  # of each encoder: megabytes, and milliseconds a text
_TIMED_TEXTS = 7


def cost(name: str, task: StudyTask) -> tuple[float, float]:
    """Of an encoder in float32, as `api.load` runs it. Fine-tuning changes neither figure."""
    learner, rows = next(iter(task.learners.values())), task.corpus.train
    encoder = load_encoder(name, replace(learner.hardware(), precision="fp32"), learner.hyper.max_seq_length)
    texts = texts_of(rows[:: len(rows) // _TIMED_TEXTS + 1])
    seconds = statistics.median(timeit.timeit(partial(encoder.embed, [text]), number=1) for text in texts)
    return sum(weights.nbytes for weights in encoder.model.parameters()) / 1e6, 1000 * seconds


def choices(task: StudyTask, decision: Decision, design: Design, evidence: Evidence, costs: Costs) -> list[Choice]:
    recommended = _choice("recommended", decision, task, costs)
    place = decision.task, decision.fraction, BASELINE_ARM
    smaller = []
    for encoders in {tuple(learner.encoders) for learner in design.learners} - {()}:
        members = [learner for learner in design.learners if tuple(learner.encoders) in ((), encoders)]
        names = {learner.model for learner in members}
        runs = [run for run in evidence.runs if (run.task, run.fraction, run.arm) == place and run.model in names]
        for alone in decide(runs, replace(design, learners=members), evidence.fold_runs):
            if alone.blend and alone.has_classifier:
                smaller.append(_choice("small", alone, task, costs))
    smaller = [choice for choice in smaller if 0 < choice.megabytes <= recommended.megabytes / 2]
    return [recommended, *sorted(smaller, reverse=True)[:1]] if recommended.megabytes else []


def _choice(name: str, decision: Decision, task: StudyTask, costs: Costs) -> Choice:
    members = [task.learners[model] for model, _, _ in decision.recipe()]
    # Frozen members share their encoder. A fine-tuned one has its own.
    encoders = {(model, member.is_fine_tuned) for member in members for model in member.models}
    megabytes, milliseconds = (sum(costs[model][unit] for model, _ in encoders) for unit in range(2))
    flags = ["--model", *(member.name for member in members), "--blend"]
    for flag in "trained_layers", "learning_rate":
        if (value := getattr(task.settings.hyper, flag)) and any(member.is_fine_tuned for member in members):
            flags += f"--{flag}", str(value)
    return Choice(name, decision.f1 or 0.0, megabytes, milliseconds, shlex.join(flags))
