"""What should I do next?"""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from augcheck.evaluation.curve import Curve
from augcheck.evaluation.decision import Decision
from augcheck.evaluation.label_errors import Suspect
from augcheck.report.wording import counted, of_100, points
from augcheck.runs.stored_best import LABEL_NEXT, BestFacts

_WORTH_LABELLING = 0.005  # of F1, for twice the rows


@dataclass(frozen=True)
class Continuation:
    """Whether the study has done all that it planned, the command that goes on with it, and where its models are."""

    is_finished: bool = True
    command: str = ""
    models: Mapping[str, Path] = field(default_factory=dict)  # by task


class Step(NamedTuple):
    action: str
    reason: str = ""
    command: str = ""


def to_sharpen(continuation: Continuation, seeds: int | None, untried_models: int) -> list[Step]:
    if not continuation.is_finished:
        reason = "Running it again goes on from where it stopped."
        if untried_models:
            reason += f" It has yet to try {counted(untried_models, 'model')}, so the classifier may get better."
        return [Step("Finish the study.", reason, continuation.command)]
    if seeds:
        command = continuation.command and f"{continuation.command} --seeds {seeds}"
        return [Step(f"Run {seeds} seeds in all.", "Each seed repeats the training.", command)]
    return []


def to_improve(
    decision: Decision, curve: Curve | None, suspects: Sequence[Suspect], facts: BestFacts | None
) -> list[Step]:
    if decision.leader.failure:
        return [Step("Check that the label column is the right one, or label more rows.")]
    steps = []
    if suspects:
        action = f"Check {counted(len(suspects), 'label')} that may be wrong."
        steps.append(Step(action, "See label_errors.csv, beside the report."))
    which = f" Start at the top of report/{LABEL_NEXT}." if facts and facts.label_next else ""
    if curve and curve.gain_from_doubling() < _WORTH_LABELLING:
        steps.append(Step("More rows can wait.", f"Labelling twice as many rows would gain little.{which}"))
    elif curve or which:
        if facts and not which:
            which = " With --unlabeled_file, the study picks the most useful ones."
        steps.append(Step("Label more rows.", ((_worth_of_rows(curve, decision) if curve else "") + which).strip()))
    return steps


def _worth_of_rows(curve: Curve, decision: Decision) -> str:
    winner = decision.winner
    sentence = f"Labelling twice as many rows would gain about {points(curve.gain_from_doubling(), False)} points."
    gain = winner.difference.delta if winner and winner.difference else decision.gain_at_most
    if gain is not None and (growth := curve.growth_worth(gain)):
        amount = f"{growth:.0%}"
        if curve.labelled_rows:
            amount = f"{max(float(f'{growth * curve.labelled_rows:.2g}'), 1):,.0f}"
        as_much = "about as much as that method" if winner else "at least as much as any method tried"
        sentence += f" About {amount} more would gain {as_much}."
    return sentence


def to_use(decision: Decision, folder: Path | None, facts: BestFacts | None, has_tags: bool) -> list[Step]:
    if folder is None or facts is None:
        return []
    model, trade = shlex.quote(str(folder)), facts.review.chosen
    use = "It was trained with that method." if decision.winner else ""
    if trade.answered < 1:
        use += (
            f" It marks about {of_100(1 - trade.answered)} of 100 texts like yours for a person to review, and gets "
            f"{of_100(trade.right)}% of the others {'exactly right' if has_tags else 'right'}."
        )
    ship = "An export runs without augcheck and torch."
    for choice in facts.choices:
        if choice.name == "small":
            size = f"{choice.megabytes:,.0f} MB in place of {facts.choices[0].megabytes:,.0f}"
            ship += f" A smaller classifier, of {size}, has an F1 of {choice.f1:.2f}."
    return [
        Step("Classify new texts.", use.strip(), f"augcheck predict --model {model} --input_file F --output_file G"),
        Step("Put it into service.", ship, f"augcheck export --model {model} --output_dir exported"),
    ]
