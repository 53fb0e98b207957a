"""What to do, in plain words. The page, the Markdown and the terminal all print these sentences."""

from collections.abc import Sequence
from dataclasses import dataclass

from augcheck.errors import some
from augcheck.report.evidence import is_control
from augcheck.report.intervals import MOST_SEEDS, Difference
from augcheck.report.verdicts import Arm, Comparison, mean_f1, percent


@dataclass
class Answer:
    comparison: Comparison
    headline: str
    details: list[str]
    recommended: Arm | None = None  # None means the baseline


def points(value: float, signed: bool = True) -> str:
    return f"{value * 100:{'+' * signed}.2f}".replace("-", "−")


def _gain(difference: Difference) -> str:
    bounds = difference.interval
    return f"{points(difference.delta)} points" + (f" ({points(bounds[0])} to {points(bounds[1])})" if bounds else "")


def answer(comparison: Comparison, others: Sequence[Comparison]) -> Answer:
    paired = comparison.paired()
    if not comparison.arms:
        return Answer(comparison, "No verdict: only the baseline was run.", [_baseline(comparison)])
    if not paired:
        return Answer(comparison, "No verdict: no run has a baseline with the same seed.", ["Run the baseline too."])
    if all(difference.seeds < 2 for _, difference in paired):
        best = (
            f"The best was {paired[0][0].name} at {_gain(paired[0][1])}, which may be chance. Run five seeds or more."
        )
        result = Answer(comparison, "Unclear: one seed cannot tell a gain from noise.", [best])
    elif helping := [(arm, difference) for arm, difference in paired if difference.verdict == "helps"]:
        result = _helps(comparison, helping)
    else:
        result = _nothing_helps(comparison, paired)
    if hurting := [arm.name for arm, difference in reversed(paired) if difference.verdict == "hurts"]:
        result.details.append(f"These hurt: {some(hurting)}.")
    result.details += [_baseline(comparison), *_more_labels(comparison, others)]
    runs = [
        run for by_seed in (comparison.baseline, *(arm.runs for arm in comparison.arms)) for run in by_seed.values()
    ]
    if flagged := [run for run in runs if run.flags]:
        of_baseline = sum(bool(run.flags) for run in comparison.baseline.values())
        caution = f" {of_baseline} of them are baselines, so gains may only mean that training started." * bool(
            of_baseline
        )
        result.details.append(f"{len(flagged)} of {len(runs)} runs collapsed, and are counted as they are.{caution}")
    return result


def _baseline(comparison: Comparison) -> str:
    seeds = len(comparison.baseline)
    return f"The baseline's F1 is {mean_f1(comparison.baseline):.4f} over {seeds} seed{'s' * (seeds > 1)}."


def _helps(comparison: Comparison, helping: Sequence[tuple[Arm, Difference]]) -> Answer:
    # Rather an arm that also beats the control, than one with a larger mean that does not.
    arm, gain = next(((a, d) for a, d in helping if a.over_copy and a.over_copy.verdict == "helps"), helping[0])
    details = [f"It gains {_gain(gain)} over the baseline, in {gain.seeds} seeds."]
    headline = f"Use {arm.name}."
    if is_control(arm.method):
        headline = f"Train longer: {arm.name}, which only repeats rows, helps most."
    elif arm.over_copy is None:
        details.append("Run the copy control too, to see whether merely training longer gains as much.")
    elif arm.over_copy.verdict == "helps":
        details.append(f"It also beats copy, the control for training longer, by {_gain(arm.over_copy)}.")
    else:
        headline = f"Use {arm.name}, though merely training longer may do as well."
        details.append(f"Against copy, which only repeats rows, it is at {_gain(arm.over_copy)}.")
    if others := [other.name for other, _ in helping if other is not arm]:
        details.append(f"These help too: {some(others)}.")
    return Answer(comparison, headline, details, arm)


def _nothing_helps(comparison: Comparison, paired: Sequence[tuple[Arm, Difference]]) -> Answer:
    ceilings = [difference.interval[1] for _, difference in paired if difference.interval]
    scope = "" if len(ceilings) == len(comparison.arms) else f" for the {len(ceilings)} arms with two seeds or more"
    ceiling = max(ceilings)
    if ceiling <= 0:
        details = [f"Any gain is ruled out{scope}."]
    elif ceiling < 1 - mean_f1(comparison.baseline):
        details = [f"Gains above {points(ceiling, signed=False)} points are ruled out{scope}."]
    else:
        details = ["The intervals are still too wide to rule out a gain of any size."]
    arm, best = next(pair for pair in paired if pair[1].interval)
    if best.delta > 0:
        needed = best.seeds_needed()
        outlook = (
            f"If that is real, about {needed - best.seeds} more seed{'s' * (needed - best.seeds > 1)} would show it."
            if needed
            else f"Even {MOST_SEEDS} seeds would not show a gain so small on this test set."
        )
        details.append(f"The best was {arm.name} at {_gain(best)}. {outlook}")
    return Answer(comparison, "Do not augment on this evidence: nothing clearly beat the baseline.", details)


def _more_labels(comparison: Comparison, others: Sequence[Comparison]) -> list[str]:
    best = next((difference for arm, difference in comparison.paired() if not is_control(arm.method)), None)
    same = (c for c in others if (c.task, c.model) == (comparison.task, comparison.model))
    larger = min(
        (c for c in same if c.fraction > comparison.fraction and c.baseline), key=lambda c: c.fraction, default=None
    )
    gain = larger and Difference.between(larger.baseline, comparison.baseline, 1)
    if not (larger and gain and best):
        return []
    return [
        f"Labelling more rows, from {percent(comparison.fraction)} to {percent(larger.fraction)}, gives "
        f"{points(gain.delta)} points in {gain.seeds} seed{'s' * (gain.seeds > 1)}; "
        f"the best augmentation gave {points(best.delta)}."
    ]
