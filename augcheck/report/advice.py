"""A decision in plain words. The page, the Markdown and the terminal all print these sentences."""

import math
from dataclasses import dataclass, field

from augcheck.errors import listing
from augcheck.evaluation import classes
from augcheck.evaluation.comparisons import ArmResult
from augcheck.evaluation.curve import Curve
from augcheck.evaluation.decision import Action, Decision
from augcheck.evaluation.design import BLEND, Design
from augcheck.evaluation.intervals import HELPS, HURTS, Difference


@dataclass(frozen=True)
class Continuation:
    """Whether the study has done all that it planned, and the command that goes on with it."""

    is_finished: bool = True
    command: str = ""


@dataclass
class Answer:
    decision: Decision
    headline: str = ""
    classifier: str = ""  # the second sentence: which model, and how good it is
    details: list[str] = field(default_factory=list)
    command: str = ""  # that would sharpen the answer


def points(value: float, signed: bool = True, digits: int = 2) -> str:
    sign = "+" if signed else ""
    return f"{value * 100:{sign}.{digits}f}".replace("-", "−")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def short_name(model: str) -> str:
    """Without the owners of its models, as in `frozen e5-small-v2`."""
    kind, colon, names = model.rpartition(":")
    return f"{kind} " * bool(colon) + "+".join(name.rpartition("/")[2] for name in names.split("+"))


def _rounded_up(gain: float) -> str:
    return f"{math.ceil(max(gain, 0) * 1000 - 1e-6) / 10:.1f}"


def _gain(difference: Difference) -> str:
    text = f"{points(difference.delta, digits=1)} points"
    if difference.interval:
        low, high = (points(end, digits=1) for end in difference.interval)
        text += f" ({low} to {high})"
    return text


def answer(decision: Decision, design: Design, continuation: Continuation, curve: Curve | None) -> Answer:
    leader = decision.leader
    if leader.failure:
        headline = f"No verdict: no model learned this task. {leader.model} came closest, and {leader.failure}."
        return Answer(decision, headline, details=["Check that the label column is the right one, or label more rows."])
    if not leader.baseline or (leader.arms and not leader.paired()):
        return Answer(
            decision, "No verdict: no run has a baseline with the same seed.", details=["Run the baseline too."]
        )

    result, seeds = Answer(decision, classifier=_about_the_classifier(decision)), None
    if decision.winner:
        _say_use(result, decision.winner)
    elif decision.gain_at_most is None:
        seeds = _say_why_there_is_no_bound(result, design, continuation)
    elif decision.action is Action.DO_NOT:
        result.headline = f"Do not augment: nothing tried gains more than {_rounded_up(decision.gain_at_most)} points."
    else:
        seeds = _say_cannot_tell(result, can_run_more=not (design.is_race and continuation.is_finished))
    result.details += _about_methods(decision, design) + _about_other_learners(decision) + _about_collapses(decision)
    if curve:
        result.details.append(_about_more_rows(curve, decision))
    if not continuation.is_finished:
        result.details.append("The study is not finished. Running it again goes on from where it stopped.")
        result.command = continuation.command
    elif seeds:
        result.details.append(f"Run {seeds} seeds in all.")
        result.command = continuation.command and f"{continuation.command} --seeds {seeds}"
    return result


def _about_the_classifier(decision: Decision) -> str:
    name = decision.leader.model
    if decision.blend:
        members = sorted(decision.blend.shares, key=decision.blend.shares.__getitem__, reverse=True)
        name = "a blend of " * (len(members) > 1) + listing([short_name(member) for member in members], 10)
    interval = " ({:.3f} to {:.3f})".format(*decision.f1_interval) if decision.f1_interval else ""
    rows = "with those rows added" if decision.winner else "on your own rows"
    return f"Your classifier has an F1 of about {decision.f1:.3f}{interval}. It is {name}, trained {rows}."


def _say_use(result: Answer, winner: ArmResult) -> None:
    assert winner.difference is not None and winner.difference.interval is not None
    low, high = winner.difference.interval
    gain = f"it gains between {math.floor(low * 1000) / 10:.1f} and {_rounded_up(high)} points"
    result.headline, control = f"Use {winner.name}: {gain}.", winner.over_control
    if winner.arm.is_control:
        result.headline = f"Train longer: {winner.name} only repeats rows, and {gain}."
    elif control and control.verdict == HELPS:
        result.details.append(f"It also beats copy, the control for training longer, by {_gain(control)}.")
    elif control:
        result.headline = f"Use {winner.name}, though merely training longer may do as well: {gain}."
        result.details.append(f"Against copy, which only repeats rows, it is at {_gain(control)}.")
    if others := [
        other.name for other in result.decision.leader.arms if other.verdict == HELPS and other is not winner
    ]:
        result.details.append(f"These help too: {listing(others)}.")


def _say_why_there_is_no_bound(result: Answer, design: Design, continuation: Continuation) -> int | None:
    """Returns the seeds that would give one."""
    leader = result.decision.leader
    if any(not arm.changed_nothing for arm in leader.arms):
        result.headline = "Cannot tell yet: one seed on one split cannot tell a gain from noise."
        return 5
    if design.arms(leader.model) and not continuation.is_finished:
        result.headline = "Cannot tell yet: no method has run on the best classifier."
        return 1
    result.headline = f"No verdict: {'no method changed these texts' if leader.arms else 'only the baseline was run'}."
    return None


def _say_cannot_tell(result: Answer, can_run_more: bool) -> int | None:
    """Returns the seeds that would decide it, if any would."""
    decision = result.decision
    bound, comparison, open_arm = decision.bounds[0]
    difference = open_arm.difference
    assert difference is not None
    result.headline = f"Cannot tell yet: no method clearly helps, but one may gain up to {_rounded_up(bound)} points."
    where = "" if comparison is decision.leader else f" on {comparison.model}"
    result.details.append(f"The open question is {open_arm.name}{where}, now at {_gain(difference)}.")

    seeds = difference.seeds_to_decide(decision.min_gain) if can_run_more else None
    if seeds:
        result.details.append(f"If that stays, about {counted(seeds - difference.seeds, 'more seed')} would decide it.")
    else:
        factor = next((n for n in (2, 3, 5, 10) if difference.with_rows(n).is_decided(decision.min_gain)), None)
        needed = {None: "over ten times", 2: "about twice"}.get(factor, f"about {factor} times")
        result.details.append(f"More runs would hardly narrow it: that takes {needed} as many labelled rows.")
    if deciding := classes.deciding_class(comparison, open_arm):
        name, rows = deciding
        result.details.append(
            f"Most of the doubt comes from the class {name!r}, which has {counted(rows, 'test row')}. "
            "Labelling more of that class is the cure."
        )
    return seeds


def _about_methods(decision: Decision, design: Design) -> list[str]:
    """Which methods the answer is about, and which it is not about."""
    leader, sentences = decision.leader, []
    inert = {result.arm.method for result in leader.arms if result.changed_nothing} - set(decision.covered)
    planned = {arm.method for arm in design.arms(leader.model) if not arm.is_control}
    on_leader = {result.arm.method for result in leader.bounded()}
    if on_leader and (left_out := sorted(planned - on_leader - inert)):
        where = "" if leader.model == BLEND else " on that model"
        sentences.append(f"Not tried{where}, so not covered: {listing(left_out, 20)}.")
    for member in decision.members:
        methods = {result.arm.method for result in member.arms}
        if member.is_fine_tuned and methods and methods < on_leader:
            sentences.append(f"The fine-tuned member was tried with {' and '.join(sorted(methods))} only.")
    if inert:
        sentences.append(f"No verdict on methods that left nearly every text as it was: {listing(sorted(inert), 20)}.")
    if hurting := [result.name for result, difference in reversed(leader.paired()) if difference.verdict == HURTS]:
        sentences.append(f"These hurt: {listing(hurting)}.")
    return sentences


def _about_other_learners(decision: Decision) -> list[str]:
    sentences = []
    for other in decision.comparisons:
        if other is not decision.leader and (winner := other.winner()):
            sentences.append(f"{winner.name} helps {other.model}, but that does not make it the better choice.")
        if other.baseline and not other.failure and other.best_f1() > decision.leader.best_f1():
            sentences.append(f"{other.model} scores under a point higher, which is too little to prefer fine-tuning.")
    return sentences


def _about_collapses(decision: Decision) -> list[str]:
    leader = decision.leader
    runs = [run for result in leader.arms for run in result.runs.values()] + list(leader.baseline.values())
    sentences = []
    if collapsed := sum(bool(run.flags) for run in runs):
        sentences.append(f"{collapsed} of {len(runs)} runs collapsed, and are counted as they are.")
    if of_baseline := sum(bool(run.flags) for run in leader.baseline.values()):
        sentences.append(f"{of_baseline} of them are baselines, so gains may only mean that training started.")
    return sentences


def _about_more_rows(curve: Curve, decision: Decision) -> str:
    doubling, winner = curve.gain_from_doubling(), decision.winner
    if doubling < 0.005:
        return "Labelling twice as many rows would gain little, going by the learning curve."
    sentence = f"Labelling twice as many rows would gain about {points(doubling, False, 1)} points."
    gain = winner.difference.delta if winner and winner.difference else decision.gain_at_most
    if gain is not None and (growth := curve.growth_worth(gain)):
        amount = f"{growth * curve.size:,.0f} more rows" if curve.counts_rows else f"{growth:.0%} more rows"
        as_much = "about as much as that method" if winner else "at least as much as any method tried"
        sentence += f" Just {amount} would gain {as_much}."
    return sentence
