"""What a run does with an arm's rows before it trains: label them, filter them, balance them.

Each step sees that run's training rows and no others. The judge is a quick learner that was fitted on those.
"""

import functools
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np

from augcheck.data.corpus import Corpus, Example
from augcheck.data.near_copies import text_key
from augcheck.learners.learner import Learner, TrainingRows, texts_of
from augcheck.learners.tfidf import TfidfLearner

type Judge = Callable[[Sequence[Example]], np.ndarray]  # each class's probability for each row
_PSEUDO_ROWS_PER_ROW = 4
_LEAST_SUPPORT = 0.5  # a copy's label must be at least this likely, as a share of the likeliest label


def judge_of(learner: Learner, training: list[Example]) -> Judge:
    """It is fitted when it is first asked."""
    fitted = functools.cache(lambda: learner.fit(TrainingRows(training)))
    return lambda examples: fitted().target.probabilities(fitted().scores(texts_of(examples)))


def chosen(
    added: Sequence[Example], originals: Sequence[Example], judge: Judge, settings: Mapping[str, Any], seed: int
) -> list[Example]:
    """The added rows that the arm's settings `filter` and `balance` leave."""
    kept = filtered(added, judge) if settings.get("filter") else list(added)
    return balanced(kept, originals, seed) if settings.get("balance") else kept


def without_held_out_texts(
    copies: Sequence[Example], originals: Sequence[Example], held_out: Sequence[Example]
) -> list[Example]:
    """An edit can turn a training text into a test text. An unchanged copy is as safe as its source, and stays."""
    forbidden, unchanged = set(map(text_key, held_out)), set(originals)
    return [copy for copy in copies if copy in unchanged or text_key(copy) not in forbidden]


def pseudo_labelled(texts: Sequence[Example], originals: Sequence[Example], judge: Judge) -> list[Example]:
    """For each class, the surer half of the texts that the judge gives it, dealt out as copies of that class's rows."""
    judged = judge(texts)
    predicted, confidence = judged.argmax(1), judged.max(1)
    by_class = defaultdict(list)
    for row in originals:
        by_class[row.label].append(row)
    copies = []
    for label, rows in by_class.items():
        own = np.flatnonzero(predicted == label)
        surest = own[np.argsort(-confidence[own], kind="stable")]
        taken = surest[: min((len(own) + 1) // 2, _PSEUDO_ROWS_PER_ROW * len(rows))]
        copies += [row._replace(text=texts[i].text, first=texts[i].first) for i, row in zip(taken, cycle(rows))]
    return copies


def filtered(copies: Sequence[Example], judge: Judge) -> list[Example]:
    """The copies whose label the judge finds plausible."""
    if not copies:
        return []
    judged = zip(copies, judge(copies), strict=True)
    return [copy for copy, chances in judged if chances[copy.label] >= _LEAST_SUPPORT * chances.max()]


def balanced(copies: Sequence[Example], originals: Sequence[Example], seed: int) -> list[Example]:
    """Only as many copies as bring each class up to the size of the largest, spread evenly over its rows."""
    sizes = Counter(row.label for row in originals)
    room = {label: max(sizes.values()) - size for label, size in sizes.items()}
    rng, seen, turns = random.Random(f"balance/{seed}"), Counter[int](), []
    for position, copy in enumerate(copies):
        turns.append((seen[copy.source_index], rng.random(), position))
        seen[copy.source_index] += 1
    kept = []
    for _, _, position in sorted(turns):
        if room.get(copies[position].label, 0) > 0:
            room[copies[position].label] -= 1
            kept.append(position)
    return [copies[position] for position in sorted(kept)]


def for_export(copies: Sequence[Example], corpus: Corpus, balance: bool, filter: bool) -> list[Example]:
    """Filter and balance copies that are handed to the user. The judge is TF-IDF, fitted on all the source rows."""
    can_judge = len({row.label for row in corpus.train}) > 1
    judge = judge_of(TfidfLearner(corpus.target), corpus.train)
    return chosen(copies, corpus.train, judge, {"balance": balance, "filter": filter and can_judge}, 0)
