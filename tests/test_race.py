"""The scheduler, on simulated results."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import simulation
from simulation import World

from augcheck.evaluation.decision import decide
from augcheck.evaluation.design import Design, LearnerDesign
from augcheck.study import scheduler


@pytest.mark.parametrize("is_blend", [False, True])
def test_at_most_one_race_in_twenty_gives_a_false_verdict_however_often_it_is_read(is_blend):
    assert max(simulation.race_errors(40, is_blend=is_blend, min_gain=0.03)) <= 0.05


def test_at_most_one_race_in_twenty_ends_with_a_bound_under_a_planted_gain():
    assert simulation.race_errors(40, gains={"m3": 0.11}, min_gain=0.03)[1] <= 0.05


def test_it_finds_the_grids_answer_with_a_quarter_of_the_fine_tunes():
    agreement, share = simulation.race_against_grid(8)
    assert agreement >= 0.75 and share <= 0.25


def test_cheap_learners_try_every_method_and_the_best_six_are_fine_tuned():
    decisions, keys = World(0, {"m11": 0.3}, skills=(0.5, 1.3, 0.8)).play()
    methods = {model: {key.arm.method for key in keys if key.model == model} - {"none"} for model in World(0).skills}
    assert len(methods["tfidf"]) == len(methods["frozen:e"]) == 12
    assert len(methods["tuned"]) == 6 and "m11" in methods["tuned"]
    assert [key.model for key in keys[:3]] == ["tfidf", "tfidf", "frozen:e"]
    assert (decisions[-1].leader.model, decisions[-1].leader.winner().arm.method) == ("frozen:e", "m11")


def test_an_arm_that_cannot_gain_is_dropped_and_still_counts_as_tried():
    decisions, keys = World(0, {"m2": -0.4}, skills=(0.5, 1.3, 0.8)).play()
    seeds = Counter(key.arm.method for key in keys if key.model == "frozen:e")
    assert seeds["m2"] == 1 and max(seeds[method] for method in simulation.METHODS) > 2
    assert {difference.arms_tried for _, difference in decisions[-1].leader.paired()} == {48}


def test_results_that_it_has_not_asked_for_do_not_change_the_order():
    world = World(3)
    _, calm = world.play()
    everything = {key: world.run(key) for key in [*calm, *scheduler.grid_runs(replace(world.design, seeds=8))]}
    assert [key for keys in scheduler.rounds(world.design, everything) for key in keys] == calm


def test_the_runs_that_the_estimate_counts_are_about_those_of_a_race_that_a_cheap_learner_leads():
    worlds = [World(seed, skills=(0.5, 1.3, 0.8)) for seed in range(3)]
    likely = Counter(key.model for key in scheduler.likely_runs(worlds[0].design))
    assert likely == {"tfidf": 13, "frozen:e": 13, "tuned": 7}
    for world in worlds:
        assert Counter(key.model for key in world.play()[1])["tuned"] == likely["tuned"]


def test_slow_methods_wait_and_a_failing_one_is_not_asked_for_again():
    world, results, rounds = World(1), {}, []
    design = replace(world.design, slow_methods=["m0", "m1"], postponed_methods=["m1"])
    for keys in scheduler.rounds(design, results):
        results |= {key: None if key.arm.method == "m5" else world.run(key) for key in keys}
        rounds.append({key.arm.method for key in keys})
    first_round = {method: next(i for i, own in enumerate(rounds) if method in own) for method in ("m0", "m1", "m2")}
    assert first_round["m2"] == 0 and first_round["m0"] == 2 and first_round["m1"] > 4
    assert {key.seed for key in results if key.arm.method == "m5"} == {1}


def test_a_method_that_changes_nothing_is_no_finalist_however_little_it_loses():
    world, results = World(0, dict.fromkeys(simulation.METHODS[1:], -0.1)), {}
    for keys in scheduler.rounds(world.design, results):
        results |= {key: replace(world.run(key), changed_share=0.01 if key.arm.method == "m0" else 1.0) for key in keys}
    tuned = {key.arm.method for key in results if key.model == "tuned"}
    assert "m0" not in tuned and len(tuned) == 7


def test_a_blend_tries_every_method_on_its_frozen_members_and_few_on_the_fine_tuned_one():
    decisions, keys = World(0, {"m5": 0.3}, is_blend=True, min_gain=0.03).play()
    assert len({key.arm for key in keys if key.model == "frozen:e"}) == 13
    assert {key.arm.method for key in keys if key.model == "tuned"} == {"none", "m5"}
    assert {(model, arm.method) for model, arm, _ in decisions[-1].recipe()} >= {("frozen:e", "m5"), ("tuned", "m5")}


def test_a_race_stops_as_soon_as_it_is_decided_and_a_smaller_least_gain_takes_more_runs():
    (*_, loose), few = World(0, min_gain=0.1).play()
    (*_, strict), many = World(0, min_gain=0.01).play()
    assert max(key.seed for key in few) == 1 and loose.action.value == "do_not_augment"
    assert len(many) > len(few) and strict.action.value == "cannot_tell"


def test_a_blend_that_is_mostly_fine_tuned_covers_only_the_methods_that_this_member_got():
    decisions, keys = World(0, skills=(0.4, 0.4, 1.5), is_blend=True, min_gain=0.1).play()
    on_tuned = {key.arm.method for key in keys if key.model == "tuned"} - {"none"}
    assert decisions[-1].blend.shares["tuned"] > 0.75 and len(on_tuned) == 6
    assert decisions[-1].covered == sorted(on_tuned)


@pytest.mark.parametrize(("size", "is_kept"), [(1.0, False), (0.1, True)])
def test_a_small_gain_keeps_a_model_in_the_blend_only_if_that_model_is_small(size, is_kept):
    """Each member sees the label through noise of its own. The second adds about a third of a point."""
    rng, labels = np.random.default_rng(0), np.arange(20_000) % 2
    skills, sizes = {"frozen:a": 1.0, "frozen:b": 0.15}, {"frozen:a": 1.0, "frozen:b": size}
    margins = {model: skill * (2 * labels - 1) + rng.normal(size=len(labels)) for model, skill in skills.items()}
    runs = [
        simulation.run_of(labels, (own > 0).astype(int), model=model, logits=np.stack([-own, own], 1))
        for model, own in margins.items()
    ]
    learners = [LearnerDesign(model, False, [], encoders=[model], size=sizes[model]) for model in skills]
    (decision,) = decide(runs, Design(learners=learners, is_blend=True))
    assert list(decision.blend.weights) == ["frozen:a", "frozen:b"][: 1 + is_kept]
