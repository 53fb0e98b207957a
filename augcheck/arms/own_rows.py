"""file:rows.csv: labelled rows from elsewhere. Some may be rewritten test rows, so each is given an origin.

A row's origin is the labelled row that it resembles more than real rows resemble each other. If many rows are that
close, the file is taken to be made from the labelled rows, and every row follows the one that it resembles most.
"""

__lazy_modules__ = ["sklearn.feature_extraction.text"]

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from augcheck.arms.added import NO_SOURCE, Added
from augcheck.data.corpus import Corpus, Example
from augcheck.data.near_copies import find_groups

_CLOSE_BY_CHANCE = 0.05  # of new real rows, the share that counts as close to a labelled one
_CLOSE_IF_REWRITTEN = 0.2  # a file with a larger share is made of rewrites
_SAMPLED_ROWS = 2_000


def with_origins(rows: Sequence[Example], corpus: Corpus) -> list[Added]:
    """Leaves out the rows whose origin is a given validation or test row. A row that names its source keeps it."""
    added = [Added(row, (row.source_index,)) for row in rows if row.source_index != NO_SOURCE]
    unknown = [row for row in rows if row.source_index == NO_SOURCE]
    if not unknown:
        return added
    labelled = [*corpus.validation, *corpus.test, *corpus.train]  # held-out rows first, so that they win a tie
    held_out = len(labelled) - len(corpus.train)
    nearest, is_close = _nearest(unknown, labelled)
    are_rewrites = is_close.mean() > _CLOSE_IF_REWRITTEN
    for row, place, close, copied in zip(unknown, nearest, is_close, _nearly_copied(unknown, labelled), strict=True):
        places = {*copied, place} if close or are_rewrites else set(copied)
        if all(own >= held_out for own in places):
            source = labelled[place].source_index if are_rewrites else NO_SOURCE
            origin = sorted(labelled[own].source_index for own in places)
            added.append(Added(row._replace(source_index=source), tuple(origin)))
    return added


def _nearest(rows: Sequence[Example], labelled: Sequence[Example]) -> tuple[list[int], np.ndarray]:
    """For each row, the place of the most similar labelled row, and whether that is unusually similar."""

    def texts(examples: Sequence[Example]) -> list[str]:
        return [f"{row.first or ''} {row.text}" for row in examples]

    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4), sublinear_tf=True, dtype=np.float32)
    known = vectorizer.fit(texts([*labelled, *rows])).transform(texts(labelled))
    # What is usual is measured between groups, or a file's own repeats would make every likeness look usual.
    distinct = known[np.unique(find_groups([row._replace(group=None) for row in labelled]), return_index=True)[1]]
    _, usual = _best_matches(distinct[:_SAMPLED_ROWS], distinct, skip_itself=True)
    places, similarity = _best_matches(vectorizer.transform(texts(rows)), known)
    return places.tolist(), similarity > np.quantile(usual, 1 - _CLOSE_BY_CHANCE)


def _best_matches(vectors: Any, known: Any, skip_itself: bool = False) -> tuple[np.ndarray, np.ndarray]:
    step, columns, places, best = max(1, 20_000_000 // known.shape[0]), known.T.tocsr(), [], []
    for start in range(0, vectors.shape[0], step):
        similarity = (vectors[start : start + step] @ columns).toarray()
        if skip_itself:
            np.fill_diagonal(similarity[:, start:], 0)
        places.append(similarity.argmax(1))
        best.append(similarity.max(1))
    return np.concatenate(places), np.concatenate(best)


def _nearly_copied(rows: Sequence[Example], labelled: Sequence[Example]) -> list[list[int]]:
    """For each row, the places of the labelled rows that it would share a group with."""
    groups = find_groups([row._replace(group=None) for row in (*labelled, *rows)])
    members: dict[int, list[int]] = {}
    for place, group in enumerate(groups[: len(labelled)]):
        members.setdefault(group, []).append(place)
    return [members.get(group, []) for group in groups[len(labelled) :]]
