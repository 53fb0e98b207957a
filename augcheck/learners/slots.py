"""The batches of a run under equal steps. Every arm gets the same source rows in the same slots."""

import math

import numpy as np

from augcheck.arms.arm import TWO_STEP
from augcheck.data.corpus import Example
from augcheck.learners.interface import TrainingRows


def fill_slots(rows: TrainingRows, steps: int, batch_size: int, seed: int) -> list[list[Example]]:
    """Which source row a slot holds depends on the seed alone. The arm only decides which of its texts is used.

    Under 1-step a row's visits go round its original and its copies. Under 2-step the first half of the steps go round
    the copies, and the second half take the originals.
    """
    rng, count, slots = np.random.default_rng(seed), len(rows.originals), steps * batch_size
    starts = rng.integers(2**30, size=count)  # so that each epoch mixes originals and copies
    order = np.concatenate([rng.permutation(count) for _ in range(math.ceil(slots / count))])[:slots]
    by_source = rows.copies_by_source()

    filled = []
    for slot, position in enumerate(order):
        original = rows.originals[position]
        copies = by_source[original.source_index]
        if rows.strategy != TWO_STEP:
            variants = [original, *copies]
        elif slot // batch_size < steps // 2 and copies:
            variants = copies
        else:
            variants = [original]
        filled.append(variants[(starts[position] + slot // count) % len(variants)])
    return [filled[start : start + batch_size] for start in range(0, slots, batch_size)]
