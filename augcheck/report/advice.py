"""What to do, in plain words. The page, the Markdown and the terminal all print these sentences."""

import math
from dataclasses import dataclass, field
from enum import Enum

from augcheck.errors import some
from augcheck.evaluation import classes
from augcheck.evaluation.curve import Curve
from augcheck.evaluation.evidence import Commitment
from augcheck.evaluation.intervals import HELPS, HURTS, Difference
from augcheck.evaluation.verdicts import DECISIVE, ArmResult, Comparison, Question, decides, seeds_to_decide


class Decision(Enum):
    USE = "use"
    DO_NOT = "do_not_augment"
    CANNOT_TELL = "cannot_tell"


@dataclass
class Answer:
    question: Question
    comparison: Comparison  # of the recommended model
    recommended: ArmResult | None  # None means the baseline
    f1: float | None
    decision: Decision
    headline: str
    classifier: str  # the second sentence: which model, and how good it is
    details: list[str] = field(default_factory=list)
    command: str = ""  # that would sharpen an answer which cannot tell yet


def points(value: float, signed: bool = True, digits: int = 2) -> str:
    sign = "+" if signed else ""
    return f"{value * 100:{sign}.{digits}f}".replace("-", "−")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def _rounded_up(gain: float) -> str:
    return f"{math.ceil(max(gain, 0) * 1000 - 1e-6) / 10:.1f}"


def _gain(difference: Difference) -> str:
    text = f"{points(difference.delta, digits=1)} points"
    if difference.interval:
        low, high = (points(end, digits=1) for end in difference.interval)
        text += f" ({low} to {high})"
    return text


def answer(question: Question, commitment: Commitment, curve: Curve | None) -> Answer:
    leader, f1 = question.leader(), question.honest_f1()
    winner, bound = leader.winner(), leader.gain_at_most
    classifier = ""
    if f1 is not None and not leader.failure:
        subject = "The best classifier is" if len(question.comparisons) > 1 else "The classifier is"
        how = "with those rows" if winner else "on your own rows"
        classifier = f"{subject} {leader.model} {how}, with an F1 of about {f1:.3f}."
    result = Answer(question, leader, winner, f1, Decision.CANNOT_TELL, "", classifier)

    if leader.failure:
        result.headline = f"No verdict: no model learned this task. {leader.model} came closest, and {leader.failure}."
        result.details.append("Check that the label column is the right one, or label more rows.")
        return result
    if not leader.baseline or (leader.arms and not leader.paired()):
        result.headline = "No verdict: no run has a baseline with the same seed."
        result.details.append("Run the baseline too.")
        return result
    if winner:
        _say_use(result, winner)
    elif bound is None:
        _say_too_few_runs(result, commitment)
    elif bound <= max(DECISIVE, commitment.min_gain):
        result.decision = Decision.DO_NOT
        result.headline = f"Do not augment: nothing tried gains more than {_rounded_up(bound)} points."
    else:
        _say_cannot_tell(result, bound, commitment)
    result.details += _about_arms(question, leader, commitment)
    if curve:
        result.details += _about_more_rows(curve, leader)
    return result


def _say_use(result: Answer, winner: ArmResult) -> None:
    assert winner.difference is not None and winner.difference.interval is not None
    low, high = winner.difference.interval
    gain = f"it gains between {math.floor(low * 1000) / 10:.1f} and {_rounded_up(high)} points"
    result.decision, result.headline = Decision.USE, f"Use {winner.name}: {gain}."
    control = winner.over_control
    if winner.arm.is_control:
        result.headline = f"Train longer: {winner.name} only repeats rows, and {gain}."
    elif control and control.verdict == HELPS:
        result.details.append(f"It also beats copy, the control for training longer, by {_gain(control)}.")
    elif control:
        result.headline = f"Use {winner.name}, though merely training longer may do as well: {gain}."
        result.details.append(f"Against copy, which only repeats rows, it is at {_gain(control)}.")
    if others := [other.name for other in result.comparison.arms if other.verdict == HELPS and other is not winner]:
        result.details.append(f"These help too: {some(others)}.")


def _say_too_few_runs(result: Answer, commitment: Commitment) -> None:
    if result.comparison.arms:
        result.headline = "Cannot tell yet: one seed on one split cannot tell a gain from noise."
        _say_how_to_go_on(result, commitment, 5)
    elif commitment.arms.get(result.comparison.model) and not commitment.is_finished:
        result.headline = "Cannot tell yet: no method has run on the best classifier."
        _say_how_to_go_on(result, commitment, 1)
    else:
        result.headline = "No verdict: only the baseline was run."


def _say_cannot_tell(result: Answer, bound: float, commitment: Commitment) -> None:
    comparison = result.comparison
    result.headline = f"Cannot tell yet: no method clearly helps, but one may gain up to {_rounded_up(bound)} points."
    open_arm, difference = next(pair for pair in comparison.paired() if pair[1].gain_at_most == bound)
    result.details.append(f"The open question is {open_arm.name}, now at {_gain(difference)}.")

    threshold = max(DECISIVE, commitment.min_gain)
    seeds = seeds_to_decide(difference, threshold)
    if seeds and not (commitment.is_race and commitment.is_finished):
        result.details.append(f"If that stays, about {counted(seeds - difference.seeds, 'more seed')} would decide it.")
        _say_how_to_go_on(result, commitment, seeds)
    else:
        factor = next((factor for factor in (2, 3, 5, 10) if decides(difference.with_rows(factor), threshold)), None)
        needed = {None: "over ten times", 2: "about twice"}.get(factor, f"about {factor} times")
        result.details.append(f"More runs would hardly narrow it: that takes {needed} as many labelled rows.")
    if deciding := classes.deciding_class(comparison, open_arm):
        name, rows = deciding
        result.details.append(
            f"Most of the doubt comes from the class {name!r}, which has {counted(rows, 'test row')}. "
            "Labelling more of that class is the cure."
        )


def _say_how_to_go_on(result: Answer, commitment: Commitment, seeds: int) -> None:
    if commitment.is_race or not commitment.is_finished:
        result.details.append("Running it again goes on from where it stopped.")
        result.command = commitment.command
    else:
        result.details.append(f"Run {seeds} seeds in all.")
        result.command = commitment.command and f"{commitment.command} --seeds {seeds}"


def _about_arms(question: Question, leader: Comparison, commitment: Commitment) -> list[str]:
    sentences = []
    bounded = [result for result in leader.arms if result.gain_at_most is not None]
    planned = commitment.arms.get(leader.model, [])
    if bounded and len(bounded) < max(len(planned), len(leader.arms)):
        sentences.append(f"This covers {len(bounded)} of that model's {max(len(planned), len(leader.arms))} arms.")
    if hurting := [result.name for result, difference in reversed(leader.paired()) if difference.verdict == HURTS]:
        sentences.append(f"These hurt: {some(hurting)}.")
    for other in question.comparisons:
        if other is not leader and (winner := other.winner()):
            sentences.append(f"{winner.name} helps {other.model}, but that does not make it the better choice.")
        if other.baseline and not other.failure and other.best_f1() > leader.best_f1():
            sentences.append(f"{other.model} scores under a point higher, which is too little to prefer fine-tuning.")
    runs = [run for result in leader.arms for run in result.runs.values()] + list(leader.baseline.values())
    if collapsed := sum(bool(run.flags) for run in runs):
        sentence = f"{collapsed} of {len(runs)} runs collapsed, and are counted as they are."
        if of_baseline := sum(bool(run.flags) for run in leader.baseline.values()):
            sentence += f" {of_baseline} of them are baselines, so gains may only mean that training started."
        sentences.append(sentence)
    return sentences


def _about_more_rows(curve: Curve, leader: Comparison) -> list[str]:
    doubling = curve.gain_from_doubling()
    if doubling < 0.005:
        return ["Labelling twice as many rows would gain little, going by the learning curve."]
    sentence = f"Labelling twice as many rows would gain about {points(doubling, False, 1)} points."
    winner = leader.winner()
    gain = winner.difference.delta if winner and winner.difference else leader.gain_at_most
    if gain is not None and (growth := curve.growth_worth(gain)):
        amount = f"{growth * curve.size:,.0f} more rows" if curve.counts_rows else f"{growth:.0%} more rows"
        sentence += f" The best arm is worth {'about' if winner else 'at most'} {amount}."
    return [sentence]
