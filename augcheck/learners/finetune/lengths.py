"""How long each stopping rule trains. docs/protocol.md has the reasons. This module loads without torch."""

import math

_USUAL_EPOCHS = 20
# An epoch of a small file is a handful of optimiser steps, and a model needs hundreds. Until this many are taken,
# patience does not count, unless the model already fits its training rows.
LEAST_STEPS = 400

_FEWEST_EQUAL_STEPS = 60
_STEPS_PER_ROOT_ROW, _STEPS_PER_ROOT_ROW_PARTIAL = 5.0, 3.5


def most_epochs(steps_per_epoch: int) -> int:
    """The limit under patience. At `LEAST_STEPS`, half of the learning rate is still left."""
    return max(_USUAL_EPOCHS, math.ceil(2 * LEAST_STEPS / steps_per_epoch))


def equal_steps(original_rows: int, batch_size: int, trained_layers: int | None) -> int:
    """100 steps for 400 rows, or 70 for top layers only, growing with the root of the rows. At least one epoch."""
    per_root_row = _STEPS_PER_ROOT_ROW_PARTIAL if trained_layers else _STEPS_PER_ROOT_ROW
    return math.ceil(max(_FEWEST_EQUAL_STEPS, per_root_row * math.sqrt(original_rows), original_rows / batch_size))
