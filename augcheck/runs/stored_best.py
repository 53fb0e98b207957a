"""What a study knows about its recommended classifier, beside the answer about augmentation."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from augcheck.io import store

KIND = "a recommended model"
LABEL_NEXT = "label_next.csv"


class Trade(NamedTuple):
    """What one threshold does to texts like the training rows. Both are shares."""

    answered: float  # the texts that need no review. The rest is the --review_rate that gives this threshold
    right: float  # of the answered texts, those that get exactly their label


class OutOfScopeScores(NamedTuple):
    """On a test file that has such rows, with the out-of-scope label as one more class."""

    rows: int  # that are out of scope
    flagged: float  # the share of those that need review
    others_flagged: float
    accuracy: float
    weighted_f1: float


@dataclass(frozen=True)
class ReviewFacts:
    chosen: Trade  # at the classifier's own threshold
    trades: list[Trade]  # from answering every text to answering few
    taught_by: int  # the out-of-scope training rows that set the threshold; 0 if --review_rate did
    on_test_file: OutOfScopeScores | None


class Previous(NamedTuple):
    """The classifier from before the data changed, and today's, each on the same rows that it had not trained on."""

    rows: int
    f1_then: float
    f1_now: float
    low: float  # a 95% interval for now minus then
    high: float


class Choice(NamedTuple):
    name: str  # recommended or small
    f1: float
    megabytes: float  # of its encoders
    milliseconds: float  # for one text alone, in float32, as one of the study's workers measured it
    flags: str  # that train just this classifier


@dataclass(frozen=True)
class BestFacts:
    review: ReviewFacts
    previous: Previous | None
    label_next: int  # the rows in label_next.csv; 0 without --unlabeled_file
    costs: dict[str, tuple[float, float]]  # of each encoder: megabytes, and milliseconds a text
    choices: list[Choice] = field(default_factory=list)  # the study adds these when it reports. Only a blend has any


def read_best(folder: Path) -> BestFacts | None:
    """`folder` is a study's best/. None if it has no model, or one from a release before 0.4."""
    found = store.find(folder, KIND)
    if found is None or "review" not in found.info:
        return None
    review, previous = found.info["review"], found.info["previous"]
    facts = ReviewFacts(
        Trade(*review["chosen"]),
        [Trade(*trade) for trade in review["trades"]],
        review["taught_by"],
        review["on_test_file"] and OutOfScopeScores(*review["on_test_file"]),
    )
    return BestFacts(facts, previous and Previous(*previous), found.info["label_next"], found.info["costs"])
