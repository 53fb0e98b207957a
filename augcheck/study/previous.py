"""Is today's classifier better than the one from before the data changed?

Their headlines cannot say, since they are about different rows. So both are scored on today's rows with today's labels,
and each answers a row only through a model that did not train on it.
"""

import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from augcheck.data.corpus import Corpus, Example
from augcheck.data.near_copies import text_key
from augcheck.data.target import Counts, Target
from augcheck.evaluation.intervals import differences
from augcheck.evaluation.samples import Observation
from augcheck.evaluation.scores import class_f1
from augcheck.io import store
from augcheck.learners.learner import texts_of
from augcheck.learners.saved import load_classifier
from augcheck.runs.stored_best import Previous
from augcheck.runs.threshold import HeldOut

_FILE = "held_out.json"  # in best/: by its text's hash, the classes that each row was given while it was held out
_FEWEST_ROWS = 20


def _key(row: Example) -> str:
    return store.fingerprint(text_key(row))


def _names(target: Target, scores: np.ndarray) -> list[list[str]]:
    return [[target.names[number] for number in target.classes(own)] for own in target.labels(target.decide(scores))]


def record(folder: Path, target: Target, training: Iterable[Example], tested: HeldOut) -> None:
    """Keep what a later comparison needs. A row that was only ever trained on has no answer."""
    answers = dict(zip(map(_key, tested.rows), _names(target, tested.scores), strict=True))
    store.write_json(folder / _FILE, dict.fromkeys(map(_key, training)) | answers)


def compare(earlier: Path, corpus: Corpus, tested: HeldOut) -> Previous | None:
    """`earlier` is the best/ that --overwrite set aside. None if there is none, or if it is about another task."""
    if not (earlier / _FILE).exists():
        return None
    target, model = corpus.target, load_classifier(earlier / "model")
    is_paired = model.columns is not None and model.columns.first is not None
    if set(target.names).isdisjoint(model.target.names) or is_paired != (corpus.columns.first is not None):
        return None
    answers, keys = json.loads((earlier / _FILE).read_bytes()), list(map(_key, tested.rows))
    # The model itself answers the new rows, except the near-copies of rows that it knows.
    known = {group for key, group in zip(keys, tested.groups, strict=True) if key in answers}
    new = [row for row, group in zip(tested.rows, tested.groups, strict=True) if group not in known]
    if new:
        answers |= zip(map(_key, new), _names(model.target, model.scores_and_trust(texts_of(new))[0]), strict=True)
    places = [place for place, key in enumerate(keys) if answers.get(key) is not None]
    if len(places) < _FEWEST_ROWS:
        return None

    has = target.indicators([tested.rows[place].label for place in places])
    groups = np.unique(tested.groups[places], return_inverse=True)[1]

    def observed(given: np.ndarray) -> Observation:
        counts = target.scored(Counts.of(has, given))
        f1 = float(class_f1(counts).mean())
        return Observation.of_counts(f1, counts, groups, np.zeros_like(groups), False, is_on_a_test_file=True)

    then = observed(np.array([np.isin(target.names, answers[keys[place]]) for place in places]))
    now = observed(target.indicators(target.decide(tested.scores[places])))
    (difference,) = differences({1: then}, [{1: now}], 1)
    assert difference and difference.interval
    return Previous(len(places), then.f1, now.f1, *difference.interval)
