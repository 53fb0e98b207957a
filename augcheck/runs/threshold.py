"""Give a trained classifier its `Review`, with a threshold from rows that it, or one like it, did not train on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from augcheck.data.corpus import Corpus, Example
from augcheck.data.target import Counts
from augcheck.evaluation.scores import class_f1
from augcheck.learners.classifier import Classifier
from augcheck.learners.learner import sample_of, texts_of
from augcheck.learners.review import Review, spellings
from augcheck.runs.stored_best import OutOfScopeScores, ReviewFacts, Trade

DEFAULT_RATE = 0.05
_SHOWN_RATES = 0.0, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5
_PARTS = 20  # a held-out row is set against the training rows outside its own part of them
_FOR_SPELLING = 0.25  # at most this share of the flagged ordinary texts are flagged for their spelling
_FAMILIAR_ENOUGH = 0.6
_LEAST_OUT_OF_SCOPE = 1 / 3  # of real traffic, however few such rows the file has


class HeldOut(NamedTuple):
    rows: list[Example]
    scores: np.ndarray  # by classifiers that did not train on them
    groups: np.ndarray


def add_review(
    classifier: Classifier, corpus: Corpus, training: list[Example], held_out: HeldOut, rate: float | None = None
) -> ReviewFacts:
    """Without a `rate`, the corpus's out-of-scope training rows set the threshold, if it has any."""
    target, kept = corpus.target, sample_of(training, corpus.target)
    parts = classifier.frozen_parts() if corpus.columns.first is None else []
    has = target.indicators([row.label for row in kept])
    review = Review.of(texts_of(kept), has, classifier.embeddings(texts_of(kept), parts), parts)
    trust, familiarity, is_right = _as_new_texts(classifier, review, kept, held_out)
    least_familiar = np.quantile(familiarity, _FOR_SPELLING * (DEFAULT_RATE if rate is None else rate))
    review = replace(review, least_familiar=min(float(least_familiar), _FAMILIAR_ENOUGH))
    trust[familiarity < review.least_familiar] = 0

    strangers = corpus.out_of_scope.train if corpus.out_of_scope and rate is None else []
    if strangers:
        threshold = _taught_threshold(trust, is_right, _trust(classifier, review, strangers)[1])
    else:
        threshold = _threshold_at(trust, DEFAULT_RATE if rate is None else rate)
    label = corpus.out_of_scope.value if corpus.out_of_scope else None
    classifier.review = replace(review, threshold=threshold, out_of_scope=label)

    def trade(threshold: float) -> Trade:
        answered = trust >= threshold
        return Trade(float(answered.mean()), float(is_right[answered].sum() / max(answered.sum(), 1)))

    trades = [trade(_threshold_at(trust, shown)) for shown in _SHOWN_RATES]
    return ReviewFacts(trade(threshold), trades, len(strangers), _on_test_file(classifier, classifier.review, corpus))


def _as_new_texts(
    classifier: Classifier, review: Review, kept: Sequence[Example], held_out: HeldOut
) -> list[np.ndarray]:
    """Of a sample of the held-out rows: each one's trust and familiarity, and whether its label came out right."""
    target, sampled = classifier.target, set(sample_of(held_out.rows, classifier.target))
    part_of = dict(zip(held_out.rows, held_out.groups % _PARTS, strict=True))
    spelled, found = [spellings(texts) for texts in texts_of(kept)], []
    for part in sorted({part_of[row] for row in sampled}):
        places = [place for place, row in enumerate(held_out.rows) if part_of[row] == part and row in sampled]
        rows, scores = [held_out.rows[place] for place in places], np.nan_to_num(held_out.scores[places])
        without = review.with_only([place for place, row in enumerate(kept) if part_of.get(row) != part], spelled)
        texts, counts = texts_of(rows), target.counts([row.label for row in rows], target.decide(scores))
        trust = without.trust(texts, scores, classifier.embeddings(texts, review.parts), target)
        found.append((trust, without.familiarity(texts), counts.is_right))
    return [np.concatenate(column) for column in zip(*found, strict=True)]


def _trust(classifier: Classifier, review: Review, rows: Sequence[Example]) -> tuple[np.ndarray, np.ndarray]:
    """The classes that each row is given, and its trust."""
    scores, trust = classifier.scores_and_trust(texts_of(rows), review)
    return classifier.target.indicators(classifier.target.decide(scores)), trust


def _threshold_at(trust: np.ndarray, rate: float) -> float:
    """At any rate above 0, a text without any trust needs review."""
    return max(float(np.quantile(trust, rate)), 1e-9) if rate else 0.0


def _taught_threshold(trust: np.ndarray, is_right: np.ndarray, of_strangers: np.ndarray) -> float:
    """The one under which most traffic comes out right: answered with its label, or flagged as out of scope."""
    share = max(len(of_strangers) / (len(of_strangers) + len(trust)), _LEAST_OUT_OF_SCOPE)
    values = np.unique([0.0, *trust, *of_strangers, 1.0])
    between = (values[1:] + values[:-1]) / 2
    lost = np.searchsorted(np.sort(trust[is_right]), between) / len(trust)
    caught = np.searchsorted(np.sort(of_strangers), between) / len(of_strangers)
    return float(between[(share * caught - (1 - share) * lost).argmax()])


def _on_test_file(classifier: Classifier, review: Review, corpus: Corpus) -> OutOfScopeScores | None:
    if not (corpus.out_of_scope and corpus.out_of_scope.test):
        return None
    rows, target = corpus.test + corpus.out_of_scope.test, corpus.target
    given, trust = _trust(classifier, review, rows)
    is_flagged, is_stranger = trust < review.threshold, np.arange(len(rows)) >= len(corpus.test)
    has = np.zeros_like(given)
    has[~is_stranger] = target.indicators([row.label for row in corpus.test])
    counts = Counts.of(np.column_stack([has, is_stranger]), np.column_stack([given & ~is_flagged[:, None], is_flagged]))
    return OutOfScopeScores(
        int(is_stranger.sum()),
        float(is_flagged[is_stranger].mean()),
        float(is_flagged[~is_stranger].sum() / max(len(corpus.test), 1)),
        float(counts.is_right.mean()),
        float(np.average(class_f1(counts), weights=counts.sizes)),
    )
