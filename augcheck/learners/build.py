"""From a learner's description to the learner. Most bring torch, so each is imported when it is first built."""

__lazy_modules__ = [
    "augcheck.learners.finetune.equal_steps",
    "augcheck.learners.finetune.patience",
    "augcheck.learners.frozen",
]

from augcheck.learners.finetune.equal_steps import EqualStepsLearner
from augcheck.learners.finetune.patience import PatienceLearner
from augcheck.learners.frozen import FrozenLearner, NamesLearner
from augcheck.learners.learner import Context, Learner
from augcheck.learners.spec import Kind, LearnerSpec
from augcheck.learners.tfidf import TfidfLearner


def build_learner(spec: LearnerSpec, context: Context) -> Learner:
    match spec.kind:
        case Kind.TFIDF:
            return TfidfLearner(context.corpus.target)
        case Kind.FROZEN | Kind.LAYERS:
            return FrozenLearner(spec, context)
        case Kind.NAMES:
            return NamesLearner(spec, context)
        case Kind.STEPS:
            return EqualStepsLearner(spec, context)
        case Kind.PATIENCE:
            return PatienceLearner(spec, context)
