"""The rules of the paper's protocol that a run's key must know. This module loads without torch."""

import math

PROTOCOL_VERSION = 2  # raise it with any change that gives the same flags another result

USUAL_EPOCHS = 20
# An epoch of a small file is a handful of optimiser steps, and a model needs hundreds. Until this many are taken,
# patience does not count, unless the model already fits its training rows.
LEAST_STEPS = 400


def default_epochs(steps_per_epoch: int) -> int:
    """Return the epoch limit of a run that names none. At `LEAST_STEPS`, half of the learning rate is still left."""
    return max(USUAL_EPOCHS, math.ceil(2 * LEAST_STEPS / steps_per_epoch))
