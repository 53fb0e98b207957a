"""What a run does with an arm's rows before it trains: label them, filter them, balance them.

Each step sees that run's training rows and no others. The judge is a quick learner that was fitted on those.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import cycle

import numpy as np

from augcheck.data.corpus import Example
from augcheck.data.near_copies import text_key

Judge = Callable[[Sequence[Example]], np.ndarray]  # each class's probability for each row
_PSEUDO_ROWS_PER_ROW = 4
_LEAST_SUPPORT = 0.5  # a copy's label must be at least this likely, as a share of the likeliest label


def without_held_out_texts(
    copies: Sequence[Example], originals: Sequence[Example], held_out: Sequence[Example]
) -> list[Example]:
    """An edit can turn a training text into a test text. An unchanged copy is as safe as its source, and stays."""
    forbidden, unchanged = set(map(text_key, held_out)), set(originals)
    return [copy for copy in copies if copy in unchanged or text_key(copy) not in forbidden]


def pseudo_labelled(texts: Sequence[Example], originals: Sequence[Example], judge: Judge) -> list[Example]:
    """For each class, the surer half of the texts that the judge gives it, dealt out as copies of that class's rows."""
    probabilities = judge(texts)
    predicted, confidence = probabilities.argmax(1), probabilities.max(1)
    by_class = defaultdict(list)
    for row in originals:
        by_class[row.label].append(row)
    copies = []
    for label, rows in by_class.items():
        own = np.flatnonzero(predicted == label)
        surest = own[np.argsort(-confidence[own], kind="stable")]
        chosen = surest[: min((len(own) + 1) // 2, _PSEUDO_ROWS_PER_ROW * len(rows))]
        copies += [row._replace(text=texts[i].text, first=texts[i].first) for i, row in zip(chosen, cycle(rows))]
    return copies


def keeps_label(copies: Sequence[Example], judge: Judge) -> np.ndarray:
    """For each copy, whether the judge finds its label plausible."""
    probabilities = judge(copies)
    own = probabilities[np.arange(len(copies)), [copy.label for copy in copies]]
    return own >= _LEAST_SUPPORT * probabilities.max(1)


def filtered(copies: Sequence[Example], judge: Judge) -> list[Example]:
    if not copies:
        return []
    return [copy for copy, is_kept in zip(copies, keeps_label(copies, judge), strict=True) if is_kept]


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
