"""What stands below the answer, in the order that a user needs it. Every format draws this one outline."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from augcheck.arms.arm import TWO_STEP
from augcheck.evaluation.comparisons import Comparison, method_order
from augcheck.evaluation.runs import Strength
from augcheck.report import figures, quality, tables
from augcheck.report.analysis import Answer, Report
from augcheck.report.figures import Plot
from augcheck.report.tables import Grid
from augcheck.report.wording import counted, of_100, points, short_name

_ROWS_IN_VIEW = 10


@dataclass
class Folded:
    """What a page shows only on a click."""

    title: str
    parts: list[Part]


@dataclass
class Edits:
    strengths: list[Strength]


type Part = str | Grid | Plot | Folded | Edits


@dataclass
class Chapter:
    title: str
    parts: list[Part]


def _chapters(candidates: dict[str, list[Part]]) -> list[Chapter]:
    return [Chapter(title, parts) for title, parts in candidates.items() if parts]


def of_answer(answer: Answer, report: Report) -> list[Chapter]:
    chapters = _chapters(
        {
            "Against the previous classifier": _against_previous(answer),
            "Where it goes wrong": _mistakes(answer),
            "Texts that need review": _review(answer),
            "What more rows would gain": _more_rows(answer),
            "What augmentation gains": _gains(answer),
            "Which classifier it is": _classifiers(answer),
        }
    )
    if len(report.answers) > 1:  # a title has to stand alone, as in LaTeX
        for part in flat(part for chapter in chapters for part in chapter.parts):
            if isinstance(part, Grid | Plot):
                part.title += f" ({answer.decision.title})"
    return chapters


def of_report(report: Report) -> list[Chapter]:
    return _chapters({"What the methods did to the texts": _edits(report), "The paper's tables": _paper(report)})


def flat(parts: Iterable[Part]) -> Iterator[Part]:
    for part in parts:
        yield from flat(part.parts) if isinstance(part, Folded) else [part]


def _first_rows(grid: Grid, others: str) -> list[Part]:
    if len(grid.rows) <= _ROWS_IN_VIEW + 2:
        return [grid] if grid.rows else []
    rest = replace(grid, title=f"{grid.title}, continued", rows=grid.rows[_ROWS_IN_VIEW:], note="")
    return [replace(grid, rows=grid.rows[:_ROWS_IN_VIEW]), Folded(f"{len(rest.rows):,} more {others}", [rest])]


def _against_previous(answer: Answer) -> list[Part]:
    if answer.facts is None or (previous := answer.facts.previous) is None:
        return []
    return [
        f"F1 has changed by {points(previous.f1_now - previous.f1_then)} points, and very likely by between "
        f"{points(previous.low)} and {points(previous.high)}. Both were scored on the same {previous.rows:,} rows, by "
        "models that had not trained on them. Do not compare the two reports' own scores: those are for different rows."
    ]


def _mistakes(answer: Answer) -> list[Part]:
    has_tags = quality.has_tags(answer.quality)
    by_class = tables.class_table(answer.decision.leader, answer.class_results, has_tags)
    suspects = tables.suspect_table(answer.suspects)
    return _first_rows(by_class, "tags" if has_tags else "classes") + _first_rows(suspects, "rows")


def _review(answer: Answer) -> list[Part]:
    if answer.facts is None:
        return []
    review = answer.facts.review
    parts: list[Part] = [
        "Every prediction says whether it needs review. It does if the classifier is unsure, or if the text is unlike "
        "your rows. The more texts a person reviews, the more of the remaining answers are right."
    ]
    if review.taught_by:
        parts.append(f"Your {counted(review.taught_by, 'out-of-scope row')} set how many are marked.")
    parts.append(tables.review_table(review))
    if scores := review.on_test_file:
        parts.append(
            f"In the test file it marks {of_100(scores.flagged)}% of the {counted(scores.rows, 'out-of-scope row')}, "
            f"and {of_100(scores.others_flagged)}% of the other rows. With out of scope as one more class, "
            f"{of_100(scores.accuracy)}% of all rows come out right. Their F1, with each class weighted by its rows, "
            f"is {scores.weighted_f1:.2f}."
        )
    return parts


def _more_rows(answer: Answer) -> list[Part]:
    if answer.curve is None:
        return []
    return [
        "The classifier was also trained on fewer rows, and carrying that trend on gives a rough guess. Rows that were "
        "held back for testing are not counted here.",
        figures.learning_curve(answer.curve),
    ]


def _gains(answer: Answer) -> list[Part]:
    decision, leader = answer.decision, answer.decision.leader
    parts: list[Part] = []
    if leader.paired():
        reading = "Each mark is the change in F1 that a method brought."
        if leader.gain_at_most is not None:
            reading += (
                " Part of it is luck, so the line shows what the true change could be. A method helps only if its "
                "whole line is to the right of zero."
            )
        parts += [reading, *_about_names(leader)]
        bound = None if decision.winner else decision.gain_at_most
        parts += [figures.forest(leader, bound), Folded("The numbers", [tables.verdict_table(leader)])]
    for other in decision.comparisons:
        if other is not leader and other.paired():
            name = short_name(other.model)
            start = f"These changes are from the score of {name} without augmentation. The answer is not about it."
            parts.append(Folded(f"On {name}", [start, figures.forest(other, None), tables.verdict_table(other)]))
    return parts


def _about_names(comparison: Comparison) -> list[str]:
    arms, sentences = [result.arm for result in comparison.arms], []
    if any(arm.strategy == TWO_STEP for arm in arms):
        sentences.append("1-step trains on the copies and your rows together. 2-step trains on the copies first.")
    if any(arm.is_control for arm in arms):
        sentences.append("copy only repeats the rows, to show what training longer does. It is no augmentation.")
    return [" ".join(sentences)] if sentences else []


def _classifiers(answer: Answer) -> list[Part]:
    decision = answer.decision
    if not decision.has_classifier or (answer.quality is None and len(decision.ranked()) < 2):  # the answer names it
        return []
    what = f"It is the model {short_name(decision.leader.model)}."
    if decision.blend and len(decision.blend.shares) > 1:
        what = f"It is a blend, in which {len(decision.blend.shares)} models vote on each text."
    elif decision.blend:
        what = f"It is {short_name(*decision.blend.shares)} alone. Blending other models with it gained too little."
    parts: list[Part] = [what]
    if answer.facts and answer.facts.choices:
        parts.append(tables.choice_table(answer.facts.choices))
    return [*parts, tables.learner_table(decision)] if len(decision.ranked()) > 1 else parts


def _edits(report: Report) -> list[Part]:
    parts: list[Part] = []
    for task in sorted({strength.task for strength in report.evidence.strengths}):
        own = [strength for strength in report.evidence.strengths if strength.task == task]
        own.sort(key=lambda strength: method_order(strength.method))
        parts.append(tables.strength_table(task, own))
        if with_examples := [strength for strength in own if strength.examples]:
            parts.append(Folded("Examples of each method's edits", [Edits(with_examples)]))
    return parts


def _paper(report: Report) -> list[Part]:
    parts: list[Part] = []
    if report.table1:
        parts += ["The scores of every method, as in Table 1 of Okimura et al. (2022).", *report.table1]
    if report.table2:
        parts += ["Do methods that change the texts less do better? Table 2 of Okimura et al. (2022) asks that."]
        parts += report.table2
    if scatters := figures.scatters(report):
        parts.append(Folded("The same as pictures", [*scatters]))
    return parts
