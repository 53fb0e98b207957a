"""Two things that can be said of an augmented set before any model is fine-tuned on it.

How often its copies seem to change the label: a TF-IDF classifier that never saw a row gets the row right and its copy
wrong, or misses in the copy a tag that it found in the row. And how much they add: the share of their words that no
source row of their classes has.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from augcheck.arms.sets import AugmentedSet
from augcheck.data.corpus import Example
from augcheck.data.target import Tags, Target
from augcheck.io import store
from augcheck.learners.learner import TrainingRows, texts_of
from augcheck.learners.terms import words_of
from augcheck.learners.tfidf import TfidfLearner

_MOST_ROWS = 1_000
_FOLDS = 5
_WORST_SHOWN = 2


def diagnose(made: AugmentedSet) -> dict[str, Any]:
    """`label_changes` and `new_words` as shares, or None where they cannot be told, and the `worst` edits."""
    class_names = made.class_names
    target = (Tags if made.has_tags else Target)(sorted({name for names in class_names for name in names}))
    numbers = {name: number for number, name in enumerate(target.names)}
    labels = [target.label([numbers[name] for name in names]) for names in class_names]
    is_paired = made.table.column_names[0] != made.manifest.settings["text_column"]
    firsts = made.table.column(0).to_pylist() if is_paired else [None] * len(made.table)
    copies = list(map(Example, made.indices, made.texts, labels, firsts, strict=True))
    sources = {copy.source_index: copy._replace(text=text) for copy, text in zip(copies, made.originals, strict=True)}

    sample = set(sorted(sources, key=store.fingerprint)[:_MOST_ROWS])
    sampled = [copy for copy in copies if copy.source_index in sample]
    found = _label_changes([sources[index] for index in sorted(sample)], sampled, target)
    return found | {"new_words": _new_words(list(sources.values()), sampled, target)}


def _new_words(sources: Sequence[Example], copies: Sequence[Example], target: Target) -> float | None:
    known = defaultdict(set)  # by class, and under None for the rows without a tag
    for row in sources:
        for number in target.classes(row.label) or [None]:
            known[number].update(words_of(row.text))
    is_new = [
        all(word not in known[number] for number in target.classes(copy.label) or [None])
        for copy in copies
        for word in words_of(copy.text)
    ]
    return float(np.mean(is_new)) if is_new else None


def _label_changes(sources: list[Example], copies: list[Example], target: Target) -> dict[str, Any]:
    judge = TfidfLearner(target)
    judge.prepare([texts_of(sources), texts_of(copies)])
    by_class = sorted(sources, key=lambda row: row.label)
    judged, lost = 0, []
    for fold in range(_FOLDS):
        tested = {row.source_index: row for row in by_class[fold::_FOLDS]}
        training = [row for row in sources if row.source_index not in tested]
        own = [copy for copy in copies if copy.source_index in tested]
        if own and len({row.label for row in training}) > 1:
            asked = [tested[copy.source_index] for copy in own] + own
            scores = judge.fit(TrainingRows(training)).scores(texts_of(asked))
            in_source, in_copy = np.split(target.indicators(target.decide(scores)), 2)
            before, after = np.split(target.probabilities(scores), 2)
            found = in_source & target.indicators([copy.label for copy in own])
            judged += int(found.any(1).sum())
            for row in np.flatnonzero((found & ~in_copy).any(1)):
                lost.append(((after - before)[row, found[row]].min(), asked[row].text, own[row].text))
    worst = [[original, text] for _, original, text in sorted(lost)[:_WORST_SHOWN]]
    return {"label_changes": len(lost) / judged if judged else None, "worst": worst}
