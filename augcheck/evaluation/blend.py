"""One classifier from several learners: a weighted sum of their logits, fitted to rows that they did not train on.

The weights minimise log loss, so they also calibrate the blend. An arm changes some members, and keeps the weights.
"""

__lazy_modules__ = ["scipy.optimize"]

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from augcheck.arms.arm import BASELINE_ARM, ONE_STEP, Arm
from augcheck.data.target import Counts, Target
from augcheck.evaluation.design import BLEND, Design, LearnerDesign, blend_arm
from augcheck.evaluation.runs import NOT_FINITE, Run
from augcheck.evaluation.scores import class_f1, scores

_WORTH_ITS_SIZE = 0.005  # what a pretrained model must add to stay in the blend, if it is as large as the rest
_LEAST_FROZEN_SHARE = 0.25  # most methods are tried on the frozen members only, so those must have a say
_OFFSET_PRIOR = 2.0  # the precision of a Gaussian prior on each tag's own offset
_LEAST_SHARE = 0.02  # of the blend's logits; a member with less is left out

type ByArm = Mapping[Arm, Mapping[int, Run]]  # one learner's runs, by arm and seed
type ByRows = list[tuple[np.ndarray | slice, Weights]]  # the rows that each set of weights is for


@dataclass(frozen=True)
class Blend:
    weights: dict[str, float]  # of the members that were kept
    offsets: list[float]  # that are added to the classes' logits
    shares: dict[str, float]  # of the blend's logits, which add up to 1
    main_frozen: str | None  # of the members that every method is tried on, the one with the largest share
    runs: dict[Arm, dict[int, Run]]
    changed: dict[Arm, dict[str, Arm]]  # for each of its arms, the arm of each member that it changes
    in_folds: Run  # its baseline on the training rows
    is_mostly_fine_tuned: bool  # then a method on the frozen members alone shows nothing, and is no arm of the blend


class Weights(NamedTuple):
    of_members: np.ndarray
    offsets: np.ndarray  # of the classes. Only tags have any

    def __call__(self, members: np.ndarray) -> np.ndarray:
        return np.tensordot(self.of_members, members, 1) + self.offsets

    def shares(self, members: np.ndarray) -> np.ndarray:
        parts = self.of_members * _spreads(members)
        return parts / max(parts.sum(), 1e-12)


def fit_weights(target: Target, members: np.ndarray, labels: np.ndarray) -> Weights:
    """`members` are logits, as members by rows by classes. No weight is negative."""
    spreads, has = _spreads(members), target.indicators(labels)
    scaled, doubt = members / spreads[:, None, None], 1 / (len(labels) + 2)
    wanted = has * (1 - doubt) + doubt * target.chance  # or a faultless member would get no end
    # A head shrinks rare tags most. So a tag's offset has three parts: a common one, one by its rarity, and its own.
    parts = np.vstack([np.ones(len(target)), np.log(has.mean(0) + doubt), np.eye(len(target))])
    parts = parts if target.is_multi_label else parts[:0]
    prior = _OFFSET_PRIOR * (np.arange(len(members) + len(parts)) >= len(members) + 2)

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        logits = np.tensordot(values[: len(members)], scaled, 1) + values[len(members) :] @ parts
        errors = target.probabilities(logits) - wanted
        gradient = np.concatenate([np.tensordot(scaled, errors, 2), parts @ errors.sum(0)]) + prior * values
        return (target.log_loss(logits, wanted).sum() + prior @ values**2 / 2) / len(labels), gradient / len(labels)

    start = [1 / len(members)] * len(members) + [0.0] * len(parts)
    values = minimize(loss, start, jac=True, bounds=[(0, None)] * len(members) + [(None, None)] * len(parts)).x
    return Weights(values[: len(members)] / spreads, values[len(members) :] @ parts)


def _spreads(members: np.ndarray) -> np.ndarray:
    """How far each member's logits vary from row to row."""
    return (members - members.mean(1, keepdims=True)).std((1, 2)) + 1e-9


def _logits(runs: Sequence[Run]) -> np.ndarray:
    return np.nan_to_num(np.array([run.predictions.scores for run in runs if run.predictions], np.float64))


def _methods_have_a_say(members: Sequence[LearnerDesign], shares: Mapping[str, float]) -> bool:
    """Whether the members that every method is tried on have enough of the weight of those that learn from rows."""
    screening = sum(shares[member.model] for member in members if member.screens_methods)
    fine_tuned = sum(shares[member.model] for member in members if member.is_fine_tuned)
    return screening >= _LEAST_FROZEN_SHARE * (screening + fine_tuned)


def _choose_members(learners: Sequence[LearnerDesign], in_folds: Mapping[str, Run]) -> list[str]:
    """Leave out, largest first, each pretrained model that adds too little, and then the members with no weight."""
    rows = next(iter(in_folds.values())).predictions
    assert rows is not None

    def fitted(members: Sequence[LearnerDesign]) -> tuple[dict[str, float], float]:
        """The members' shares, and the F1 that their probabilities expect, which is steadier than the one they get."""
        logits = _logits([in_folds[member.model] for member in members])
        weights = fit_weights(rows.target, logits, rows.labels)
        chances, has = rows.target.probabilities(weights(logits)), rows.target.indicators(rows.labels)
        expected = rows.target.scored(Counts(chances * has, chances * ~has, (1 - chances) * has))
        shares = zip((member.model for member in members), weights.shares(logits).tolist(), strict=True)
        return dict(shares), float(class_f1(expected).mean())

    kept = list(learners)
    for learner in sorted(learners, key=lambda learner: (-learner.size, not learner.is_fine_tuned)):
        others = [member for member in kept if member.encoders != learner.encoders]
        if learner.encoders and len(others) < len(kept) and any(member.screens_methods for member in others):
            shares_of_others, f1 = fitted(others)
            if _methods_have_a_say(others, shares_of_others) and fitted(kept)[1] - f1 < _least_gain(learner, others):
                kept = others
    shares = fitted(kept)[0]
    # One frozen member always stays, for the methods to be tried on.
    main = _main_frozen(kept, shares)
    return [model for model, share in shares.items() if share >= _LEAST_SHARE or model == main] or [*shares][:1]


def _least_gain(learner: LearnerDesign, others: Sequence[LearnerDesign]) -> float:
    """A model that is smaller than the others together has to add less, in proportion."""
    rest = sum({tuple(member.encoders): member.size for member in others}.values())
    return _WORTH_ITS_SIZE * (learner.size / rest if learner.size < rest else 1)


def _main_frozen(members: Sequence[LearnerDesign], shares: Mapping[str, float]) -> str | None:
    return max((member.model for member in members if member.screens_methods), key=shares.__getitem__, default=None)


def blend_of(design: Design, by_model: Mapping[str, ByArm], fold_runs: Mapping[str, Run]) -> Blend | None:
    """The blend of the learners that have a baseline. `fold_runs` are needed where the runs are on a test file."""
    in_folds = {}
    for learner in design.learners:
        run = by_model.get(learner.model, {}).get(BASELINE_ARM, {}).get(1)
        own = fold_runs.get(learner.model) if run and run.is_on_a_test_file else run
        if run and own and NOT_FINITE not in run.flags + own.flags:
            in_folds[learner.model] = own
    if not in_folds:
        return None
    members = _choose_members([design.learner(model) for model in in_folds], in_folds)
    calibration = [in_folds[model] for model in members]
    rows, logits = calibration[0].predictions, _logits(calibration)
    assert rows is not None
    weights = fit_weights(rows.target, logits, rows.labels)
    learners, by_fold = [design.learner(model) for model in members], _weights_by_fold(calibration)
    shares = dict(zip(members, weights.shares(logits).tolist(), strict=True))
    is_mostly_fine_tuned = not _methods_have_a_say(learners, shares)
    changed = _arms(design, {model: by_model[model] for model in members})
    if is_mostly_fine_tuned:
        changed = {arm: own for arm, own in changed.items() if arm == BASELINE_ARM or arm.variant}
    runs: dict[Arm, dict[int, Run]] = {}
    for seed in sorted(set.intersection(*(set(by_model[model][BASELINE_ARM]) for model in members))):
        baselines = [by_model[model][BASELINE_ARM][seed] for model in members]
        of_rows: ByRows = [(slice(None), weights)]
        if not baselines[0].is_on_a_test_file:
            of_rows = by_fold if seed == 1 else _weights_by_fold(baselines)
        for arm, of_members in changed.items():
            found = [by_model[model][of_members.get(model, BASELINE_ARM)].get(seed) for model in members]
            if all(found):
                runs.setdefault(arm, {})[seed] = _blended([run for run in found if run], of_rows, arm)
    return Blend(
        dict(zip(members, weights.of_members.tolist(), strict=True)),
        weights.offsets.tolist(),
        shares,
        _main_frozen(learners, shares),
        runs,
        changed,
        _blended(calibration, by_fold, BASELINE_ARM),
        is_mostly_fine_tuned,
    )


def _arms(design: Design, by_model: Mapping[str, ByArm]) -> dict[Arm, dict[str, Arm]]:
    """An arm changes each frozen member that its method has run on, and a fine-tuned one only if it says so."""
    changed: dict[Arm, dict[str, Arm]] = {BASELINE_ARM: {}}
    for model, by_arm in by_model.items():  # the frozen ones come first
        for arm, runs in by_arm.items():
            if arm != BASELINE_ARM and 1 in runs:
                own = blend_arm(arm, design.learner(model))
                changed.setdefault(own, dict(changed.get(Arm(ONE_STEP, arm.method), {})))[model] = arm
    return changed


def _weights_by_fold(baselines: Sequence[Run]) -> ByRows:
    """A row's weights are fitted to the other folds or, of one split, to four fifths of it."""
    rows, logits = baselines[0].predictions, _logits(baselines)
    assert rows is not None
    parts = rows.folds if rows.folds.any() else rows.groups % 5
    found: ByRows = []
    for part in np.unique(parts):
        others = parts != part if len(np.unique(parts)) > 1 else parts == part
        found.append((parts == part, fit_weights(rows.target, logits[:, others], rows.labels[others])))
    return found


def _blended(members: Sequence[Run], of_rows: ByRows, arm: Arm) -> Run:
    changed, logits = [run for run in members if run.arm != BASELINE_ARM], _logits(members)
    blended = np.empty(logits.shape[1:])
    for rows, weights in of_rows:
        blended[rows] = weights(logits[:, rows])
    assert members[0].predictions is not None
    predictions = members[0].predictions.with_scores(blended)
    return replace(
        members[0],
        model=BLEND,
        arm=arm,
        f1=scores(predictions.target, predictions.labels, predictions.predicted)["f1"],
        flags=[NOT_FINITE] if any(NOT_FINITE in run.flags for run in members) else [],
        predictions=predictions,
        is_fine_tuned=any(run.is_fine_tuned for run in changed),
        changed_share=max((run.changed_share or 0.0 for run in changed), default=None),
    )
