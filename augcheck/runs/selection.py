"""What a run does with an arm's rows before it trains: label them, filter them, balance them.

Each step sees that run's training rows and no others. The judge is a quick learner that was fitted on those.
"""

import functools
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np

from augcheck.data.corpus import Corpus, Example
from augcheck.data.near_copies import text_key
from augcheck.data.target import Target
from augcheck.learners.learner import Learner, TrainingRows, texts_of
from augcheck.learners.tfidf import TfidfLearner

_PSEUDO_ROWS_PER_ROW = 4
_LEAST_SUPPORT = 0.5  # a copy's label must be at least this likely, as a share of the judge's own choice


class Judge(NamedTuple):
    target: Target
    scores: Callable[[Sequence[Example]], np.ndarray]


def judge_of(learner: Learner, training: list[Example], target: Target) -> Judge:
    """It is fitted when it is first asked."""
    fitted = functools.cache(lambda: learner.fit(TrainingRows(training)))
    return Judge(target, lambda examples: fitted().scores(texts_of(examples)))


def chosen(
    added: Sequence[Example], originals: Sequence[Example], judge: Judge, settings: Mapping[str, Any], seed: int
) -> list[Example]:
    """The added rows that the arm's settings `filter` and `balance` leave."""
    kept = filtered(added, originals, judge) if settings.get("filter") else list(added)
    return balanced(kept, originals, judge.target, seed) if settings.get("balance") else kept


def without_held_out_texts(
    copies: Sequence[Example], originals: Sequence[Example], held_out: Sequence[Example]
) -> list[Example]:
    """An edit can turn a training text into a test text. An unchanged copy is as safe as its source, and stays."""
    forbidden, unchanged = set(map(text_key, held_out)), set(originals)
    return [copy for copy in copies if copy in unchanged or text_key(copy) not in forbidden]


def pseudo_labelled(texts: Sequence[Example], originals: Sequence[Example], judge: Judge) -> list[Example]:
    """For each label, the surer half of the texts that the judge gives it, dealt out as copies of that label's rows.

    A set of tags is one label here, so a text gets only a set that some training row has.
    """
    scores, target = judge.scores(texts), judge.target
    confidence = target.confidence(scores)
    by_label, given = defaultdict(list), defaultdict(list)
    for row in originals:
        by_label[row.label].append(row)
    for position, label in enumerate(target.labels(target.decide(scores))):
        given[label].append(position)
    copies = []
    for label, rows in by_label.items():
        own = np.array(given[label], int)
        surest = own[np.argsort(-confidence[own], kind="stable")]
        taken = surest[: min((len(own) + 1) // 2, _PSEUDO_ROWS_PER_ROW * len(rows))]
        copies += [row._replace(text=texts[i].text, first=texts[i].first) for i, row in zip(taken, cycle(rows))]
    return copies


def filtered(copies: Sequence[Example], originals: Sequence[Example], judge: Judge) -> list[Example]:
    """The copies whose label the judge finds plausible.

    A judge often misses a rare tag even in its own training rows. So with tags, a copy is held only to what its
    source row reaches.
    """
    if not copies:
        return []
    of_sources = {}
    if judge.target.is_multi_label:
        of_sources = dict(zip((row.source_index for row in originals), _support(originals, judge), strict=True))
    judged = zip(copies, _support(copies, judge), strict=True)
    return [copy for copy, support in judged if support >= _LEAST_SUPPORT * of_sources.get(copy.source_index, 1)]


def _support(rows: Sequence[Example], judge: Judge) -> np.ndarray:
    """How likely each row's label is, as a share of the label that the judge would give it."""
    scores, target = judge.scores(rows), judge.target
    own = target.log_loss(scores, target.indicators([row.label for row in rows]))
    return np.exp(target.log_loss(scores, target.indicators(target.decide(scores))) - own).clip(max=1)


def balanced(copies: Sequence[Example], originals: Sequence[Example], target: Target, seed: int) -> list[Example]:
    """Only as many copies as bring each class up to the size of the largest, spread evenly over its rows.

    A copy with several tags is kept while any of them has room.
    """
    sizes = Counter(number for row in originals for number in target.classes(row.label))
    room = Counter({number: max(sizes.values()) - size for number, size in sizes.items()})
    rng, seen, turns = random.Random(f"balance/{seed}"), Counter[int](), []
    for position, copy in enumerate(copies):
        turns.append((seen[copy.source_index], rng.random(), position))
        seen[copy.source_index] += 1
    kept = []
    for _, _, position in sorted(turns):
        classes = target.classes(copies[position].label)
        if any(room[number] > 0 for number in classes):
            room.subtract(classes)
            kept.append(position)
    return [copies[position] for position in sorted(kept)]


def for_export(copies: Sequence[Example], corpus: Corpus, balance: bool, filter: bool) -> list[Example]:
    """Filter and balance copies that are handed to the user. The judge is TF-IDF, fitted on all the source rows."""
    can_judge = len({row.label for row in corpus.train}) > 1
    judge = judge_of(TfidfLearner(corpus.target), corpus.train, corpus.target)
    return chosen(copies, corpus.train, judge, {"balance": balance, "filter": filter and can_judge}, 0)
