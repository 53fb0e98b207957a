"""How good is the classifier? Its scores in plain words."""

from dataclasses import dataclass

import numpy as np

from augcheck.data.target import Target
from augcheck.evaluation.comparisons import mean_f1
from augcheck.evaluation.decision import Decision
from augcheck.evaluation.scores import class_f1
from augcheck.report.wording import counted, of_100, outward, short_name
from augcheck.runs.stored_best import BestFacts, OutOfScopeScores, Previous

_EASY_GUESS = 0.1  # a class with this share of the rows makes any classifier look better


@dataclass(frozen=True)
class Quality:
    """The recommended classifier's scores beside its F1. Each is lowered as that is, by the luck of being chosen."""

    target: Target
    is_on_a_test_file: bool
    accuracy: float  # the share of rows that get exactly their label
    macro_f1: float
    recall: float  # over all classes together, as is the precision
    precision: float
    commonest: tuple[str, float]  # class, and the share of rows that have it


def has_tags(quality: Quality | None) -> bool:
    return quality is not None and quality.target.is_multi_label


def measure(decision: Decision) -> Quality | None:
    """None without a classifier, and for scores that came without predictions."""
    runs = decision.winner.runs if decision.winner else decision.leader.baseline
    tested = [run.predictions for run in runs.values() if run.predictions]
    if not tested or not decision.has_classifier or decision.f1 is None:
        return None
    by_seed = []
    for counts in (own.counts for own in tested):
        true, false, missed = (part.sum() for part in counts)
        macro_f1 = class_f1(counts.of_present_classes()).mean()
        by_seed.append([counts.is_right.mean(), macro_f1, true / max(true + missed, 1), true / max(true + false, 1)])
    luck = max(mean_f1(runs) - decision.f1, 0.0)
    accuracy, macro_f1, recall, precision = (np.mean(by_seed, axis=0) - luck).clip(0).tolist()
    target, sizes = tested[0].target, tested[0].counts.sizes
    commonest = target.names[sizes.argmax()], float(sizes.max() / len(tested[0].labels))
    return Quality(target, runs[min(runs)].is_on_a_test_file, accuracy, macro_f1, recall, precision, commonest)


def describe(decision: Decision, quality: Quality | None, facts: BestFacts | None) -> tuple[str, list[str]]:
    """One sentence, and those that explain it."""
    leader = decision.leader
    if leader.failure:
        return "There is no classifier.", [f"{short_name(leader.model)} came closest, and {leader.failure}."]
    if decision.f1 is None:
        return "There is no score without augmentation.", []
    f1 = f"about {decision.f1:.2f}"
    if decision.f1_interval:
        f1 += ", and very likely between {:.2f} and {:.2f}".format(*outward(*decision.f1_interval, digits=2))
    if quality is None:
        meaning = "F1 runs from 0 to 1, and falls with every mistake. It holds for texts like those that were tested."
        return f"The best classifier, {short_name(leader.model)}, has an F1 of {f1}.", [meaning]

    lead, details = _about_tags(quality, f1) if quality.target.is_multi_label else _about_classes(quality, f1)
    rows = "the test rows" if quality.is_on_a_test_file else "your own rows"
    details.append(f"These scores are for texts like {rows}. Expect less on texts of another kind.")
    if facts and facts.review.on_test_file:
        details.append(_about_out_of_scope(facts.review.on_test_file))
    if facts and facts.previous:
        details.append(_about_previous(facts.previous))
    return lead, details


def _about_classes(quality: Quality, f1: str) -> tuple[str, list[str]]:
    target, (name, share) = quality.target, quality.commonest
    if target.positive is None:
        meaning = "falls with every mistake. Each class counts equally in it, however few rows it has (macro-F1)."
    else:
        meaning = (
            f"falls with every text of the class {target.names[target.positive]!r} that is missed or wrongly found."
        )
    details = [f"Its F1 is {f1}. F1 runs from 0 to 1, and {meaning}"]
    if share >= _EASY_GUESS:
        details.append(f"Always answering {name!r} would get {of_100(share)} of 100 right.")
    return f"Your classifier gets about {of_100(quality.accuracy)} of 100 texts like yours right.", details


def _about_tags(quality: Quality, f1: str) -> tuple[str, list[str]]:
    found, right, exact = map(of_100, (quality.recall, quality.precision, quality.accuracy))
    return f"Your classifier finds about {found} of 100 tags in texts like yours.", [
        f"Of 100 tags that it gives, {right} are right. Of 100 texts, {exact} get exactly their tags.",
        f"Its micro-F1 is {f1}. F1 runs from 0 to 1, and falls with every tag that is missed or wrongly given.",
        f"Its macro-F1, in which a rare tag counts as much as a common one, is {quality.macro_f1:.2f}.",
    ]


def _about_out_of_scope(scores: OutOfScopeScores) -> str:
    return (
        f"The test file also has {counted(scores.rows, 'out-of-scope row')}. With those, it gets "
        f"{of_100(scores.accuracy)} of 100 right."
    )


def _about_previous(previous: Previous) -> str:
    verdict = "better than" if previous.low > 0 else "worse than" if previous.high < 0 else "not clearly different from"
    return (
        f"It is {verdict} the previous classifier: on the same {previous.rows:,} rows its F1 is "
        f"{previous.f1_now:.2f}, and that one's is {previous.f1_then:.2f}."
    )
