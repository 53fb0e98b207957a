"""From a learner's description to the learner. Each is imported only when it is needed, as most bring torch."""

__lazy_modules__ = [
    "augcheck.learners.frozen",
    "augcheck.learners.patience",
    "augcheck.learners.steps",
    "augcheck.learners.tfidf",
]

from augcheck.learners.frozen import FrozenLearner
from augcheck.learners.interface import Context, Learner
from augcheck.learners.patience import PatienceLearner
from augcheck.learners.spec import Kind, LearnerSpec
from augcheck.learners.steps import StepsLearner
from augcheck.learners.tfidf import TfidfLearner


def build_learner(spec: LearnerSpec, context: Context) -> Learner:
    if spec.kind is Kind.TFIDF:
        return TfidfLearner(len(context.corpus.target))
    if spec.kind is Kind.FROZEN:
        return FrozenLearner(spec, context)
    if spec.kind is Kind.STEPS:
        return StepsLearner(spec, context)
    return PatienceLearner(spec, context)
