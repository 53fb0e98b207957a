"""Should I augment? A decision in plain words."""

from dataclasses import dataclass, field

from augcheck.errors import listing
from augcheck.evaluation import classes
from augcheck.evaluation.comparisons import ArmResult
from augcheck.evaluation.decision import Action, Decision
from augcheck.evaluation.design import BLEND, Design
from augcheck.evaluation.intervals import HELPS, HURTS, Difference
from augcheck.report.wording import arm_name, at_most, counted, gain_range, points, short_name


@dataclass
class Advice:
    headline: str
    details: list[str] = field(default_factory=list)
    seeds: int | None = None  # in all, that would sharpen it


def advise(decision: Decision, design: Design, is_finished: bool) -> Advice:
    leader = decision.leader
    if leader.failure:
        return Advice("No verdict: no model learned this task.")
    if not leader.baseline or (leader.arms and not leader.paired()):
        return Advice("No verdict: no run has a baseline with the same seed.", ["Run the baseline too."])

    if decision.winner:
        advice = _use(decision, decision.winner)
    elif decision.gain_at_most is None:
        advice = _without_a_bound(decision, design, is_finished)
    elif decision.action is Action.DO_NOT:
        advice = Advice(f"Do not augment: nothing tried gains more than {at_most(decision.gain_at_most)} points.")
    else:
        advice = _cannot_tell(decision, can_run_more=not (design.is_race and is_finished))
    advice.details += _about_methods(decision, design) + _about_other_learners(decision) + _about_collapses(decision)
    if decision.covered:
        tried = decision.covered[0] if len(decision.covered) == 1 else f"{len(decision.covered)} ways to do that"
        meaning = f"To augment is to train on edited or new texts beside your own. The study tried {tried}."
        advice.details.append(f"{meaning} A point is 0.01 of F1.")
    return advice


def _gain(difference: Difference) -> str:
    ends = gain_range(difference)
    return f"{points(difference.delta)} points" + (f" ({points(ends[0])} to {points(ends[1])})" if ends else "")


def _use(decision: Decision, winner: ArmResult) -> Advice:
    ends = gain_range(winner.difference) if winner.difference else None
    assert ends is not None
    leader, control = decision.leader, winner.over_control
    name, gain = arm_name(winner, leader), f"it gains between {points(ends[0], False)} and {at_most(ends[1])} points"
    advice = Advice(f"Use {name}: {gain}.")
    if winner.arm.is_control:
        advice.headline = f"Train longer: {name} only repeats rows, and {gain}."
    elif control and control.verdict == HELPS:
        advice.details.append(f"It also beats merely repeating the rows, by {_gain(control)}.")
    elif control:
        advice.headline = f"Use {name}, though merely training longer may do as well: {gain}."
        advice.details.append(f"It differs from merely repeating the rows by {_gain(control)}.")
    if others := [arm_name(other, leader) for other in leader.arms if other.verdict == HELPS and other is not winner]:
        advice.details.append(f"These help too: {listing(others)}.")
    return advice


def _without_a_bound(decision: Decision, design: Design, is_finished: bool) -> Advice:
    leader = decision.leader
    if any(not arm.changed_nothing for arm in leader.arms):
        why = "Training is partly random, and each seed repeats it with other random choices."
        return Advice("Cannot tell yet: one seed on one split cannot tell a gain from noise.", [why], seeds=5)
    if design.arms(leader.model) and not is_finished:
        return Advice("Cannot tell yet: no method has run on the best classifier.")
    return Advice(f"No verdict: {'no method changed these texts' if leader.arms else 'only the baseline was run'}.")


def _cannot_tell(decision: Decision, can_run_more: bool) -> Advice:
    bound, comparison, open_arm = decision.bounds[0]
    difference = open_arm.difference
    assert difference is not None
    advice = Advice(f"Cannot tell yet: no method clearly helps, but one may gain up to {at_most(bound)} points.")
    where = "" if comparison is decision.leader else f" on {short_name(comparison.model)}"
    advice.details.append(
        f"That one is {arm_name(open_arm, comparison)}{where}, which changed F1 by {points(difference.delta)} points."
    )

    advice.seeds = difference.seeds_to_decide(decision.min_gain) if can_run_more else None
    if advice.seeds:
        advice.details.append(f"About {counted(advice.seeds - difference.seeds, 'more seed')} would decide it.")
    else:
        factor = next((n for n in (2, 3, 5, 10) if difference.with_rows(n).is_decided(decision.min_gain)), None)
        needed = {None: "over ten times", 2: "about twice"}.get(factor, f"about {factor} times")
        advice.details.append(f"Running longer would not decide it. That takes {needed} as many labelled rows.")
    if deciding := classes.deciding_class(comparison, open_arm):
        name, rows = deciding
        advice.details.append(
            f"Most of the doubt comes from the class {name!r}, which has {counted(rows, 'test row')}. Label more."
        )
    return advice


def _about_methods(decision: Decision, design: Design) -> list[str]:
    """Which methods the answer is about, and which it is not about."""
    leader, sentences = decision.leader, []
    inert = {result.arm.method for result in leader.arms if result.changed_nothing} - set(decision.covered)
    planned = {arm.method for arm in design.arms(leader.model) if not arm.is_control}
    on_leader = {result.arm.method for result in leader.bounded()}
    if on_leader and (left_out := sorted(planned - on_leader - inert)):
        where = "" if leader.model == BLEND else " on the best classifier"
        sentences.append(f"The answer does not cover what was not tried{where}: {listing(left_out, 20)}.")
    for member in decision.members:
        methods = {result.arm.method for result in member.arms}
        if member.is_fine_tuned and methods and methods < on_leader:
            sentences.append(
                f"One part of the classifier is slow to train, and was tried with {' and '.join(sorted(methods))} only."
            )
    if partly := sorted(_tried_on_a_part(decision, design) & on_leader):
        sentences.append(f"Tried on only a part of the classifier so far: {listing(partly, 20)}.")
    if inert:
        sentences.append(f"No verdict on methods that left nearly every text as it was: {listing(sorted(inert), 20)}.")
    if hurting := [arm_name(result, leader) for result, _ in reversed(leader.paired()) if result.verdict == HURTS]:
        sentences.append(f"These hurt: {listing(hurting)}.")
    return sentences


def _tried_on_a_part(decision: Decision, design: Design) -> set[str]:
    """The methods that one of a blend's frozen members has yet to run."""
    if decision.blend is None:
        return set()
    frozen = {model for model in decision.blend.weights if design.learner(model).screens_methods}
    return {arm.method for arm, changed in decision.blend.changed.items() if not frozen <= changed.keys()}


def _about_other_learners(decision: Decision) -> list[str]:
    sentences = []
    for other in decision.comparisons:
        model = short_name(other.model)
        if other is not decision.leader and (winner := other.winner()):
            sentences.append(f"{arm_name(winner, other)} helps {model}, but that does not make it the better choice.")
        if other.baseline and not other.failure and other.best_f1() > decision.leader.best_f1():
            sentences.append(f"{model} scores under a point higher, which is too little to prefer fine-tuning.")
    return sentences


def _about_collapses(decision: Decision) -> list[str]:
    leader = decision.leader
    runs = [run for result in leader.arms for run in result.runs.values()] + list(leader.baseline.values())
    sentences = []
    if collapsed := sum(bool(run.flags) for run in runs):
        sentences.append(f"In {collapsed} of {len(runs)} runs the model learned nothing. Their scores count too.")
    if of_baseline := sum(bool(run.flags) for run in leader.baseline.values()):
        sentences.append(f"{of_baseline} of those had no augmentation, so a gain may only mean that training started.")
    return sentences
