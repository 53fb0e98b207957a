"""The rows of a run under equal steps, in their order. Every arm gets the same source rows in the same slots."""

import math
from itertools import cycle

import numpy as np

from augcheck.arms.arm import TWO_STEP
from augcheck.data.corpus import Example
from augcheck.learners.learner import TrainingRows


def fill_slots(rows: TrainingRows, slots: int, seed: int) -> list[Example]:
    """Which source row a slot belongs to depends on the seed alone. An arm may put its own rows into half of them.

    Under 1-step that is every second visit to a row, and under 2-step the first half of the run. So however many rows
    an arm adds, the originals keep the other half. A row's slot takes its copies in turn, or else a new row.
    """
    rng, count = np.random.default_rng(seed), len(rows.originals)
    visits = rng.integers(2**30, size=count)  # counted from anywhere, so that each epoch mixes originals and copies
    halves = slots // 2, slots - slots // 2  # each starts an epoch, so that 2-step leaves out no original
    order = [row for half in halves for row in _epochs(count, half, rng)]
    by_source = rows.copies_by_source()
    new_rows = cycle([rows.new_rows[i] for i in rng.permutation(len(rows.new_rows))])
    new_share = 2 * len(rows.new_rows) / (count + len(rows.new_rows))  # a new row comes as often as an original

    filled = []
    for slot, position in enumerate(order):
        visits[position] += 1
        original, visit = rows.originals[position], visits[position]
        copies = by_source[original.source_index]
        is_the_arms, turn = (slot < slots // 2, visit) if rows.strategy == TWO_STEP else (visit % 2 == 1, visit // 2)
        if is_the_arms and copies:
            filled.append(copies[turn % len(copies)])
        elif is_the_arms and rng.random() < new_share:
            filled.append(next(new_rows))
        else:
            filled.append(original)
    return filled


def _epochs(rows: int, slots: int, rng: np.random.Generator) -> list[int]:
    return [row for _ in range(math.ceil(slots / rows)) for row in rng.permutation(rows).tolist()][:slots]
