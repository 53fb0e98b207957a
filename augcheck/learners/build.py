"""From a learner's description to the learner. Each is imported only when it is needed, as most bring torch."""

from augcheck.learners.interface import Context, Learner
from augcheck.learners.spec import Kind, LearnerSpec


def build_learner(spec: LearnerSpec, context: Context) -> Learner:
    if spec.kind is Kind.TFIDF:
        from augcheck.learners.tfidf import TfidfLearner

        return TfidfLearner(len(context.corpus.labels))
    if spec.kind is Kind.FROZEN:
        from augcheck.learners.frozen import FrozenLearner

        return FrozenLearner(spec, context)
    if spec.kind is Kind.STEPS:
        from augcheck.learners.steps import StepsLearner

        return StepsLearner(spec, context)
    from augcheck.learners.patience import PatienceLearner

    return PatienceLearner(spec, context)
