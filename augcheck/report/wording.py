"""Numbers and names, spelt the same way in every sentence, table and figure."""

import math

from augcheck.arms.arm import TWO_STEP
from augcheck.evaluation.comparisons import ArmResult, Comparison
from augcheck.evaluation.design import BLEND
from augcheck.evaluation.intervals import HELPS, HURTS, Difference


def points(value: float, signed: bool = True) -> str:
    return f"{round(value * 100, 1) + 0.0:{'+' if signed else ''}.1f}".replace("-", "−")


def outward(low: float, high: float, digits: int = 3) -> tuple[float, float]:
    """Round a range so that it loses nothing."""
    scale = 10**digits
    return math.floor(low * scale + 1e-6) / scale, math.ceil(high * scale - 1e-6) / scale


def at_most(gain: float) -> str:
    return points(outward(0, max(gain, 0))[1], signed=False)


def of_100(share: float) -> str:
    """Only all is 100, and only none is 0."""
    return f"{share if share in (0, 1) else min(max(share, 0.01), 0.99):.0%}".removesuffix("%")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def short_name(model: str) -> str:
    """Without the owners of its models, as in `frozen e5-small-v2`."""
    if model == BLEND:
        return "the blend"
    model, bracket, settings = model.partition(" [")
    kind, colon, names = model.rpartition(":")
    return (
        f"{kind} " * bool(colon) + "+".join(name.rpartition("/")[2] for name in names.split("+")) + bracket + settings
    )


def arm_name(result: ArmResult, comparison: Comparison) -> str:
    """The strategy is named only where there is a choice of them."""
    has_two_steps = any(other.arm.strategy == TWO_STEP for other in comparison.arms)
    return result.name if has_two_steps else result.arm.method_label


def gain_range(difference: Difference) -> tuple[float, float] | None:
    """The least and the most that an arm gains, which is all that a reader is shown.

    Unless the arm helps, the upper end is the bound that the headline quotes, and not the end of the wider interval
    behind the verdict. So nothing reaches past the headline, and a range includes zero exactly if the arm is unclear.
    """
    if difference.interval is None or difference.gain_at_most is None:
        return None
    low, high = difference.interval
    if difference.verdict != HELPS:
        high = difference.gain_at_most if difference.verdict == HURTS else max(difference.gain_at_most, 0.0)
    return outward(low, high)
