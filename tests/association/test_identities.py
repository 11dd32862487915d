from dataclasses import replace

import numpy as np
import pytest

from crosscam.association.request import DAY
from crosscam.core.arrays import group_pairs, unit
from crosscam.core.links import PERSON, SCENERY, SCRAP
from crosscam.metrics.links import count_pairs


@pytest.mark.parametrize("options", [{}, {"staying": 0.8, "people": 400}, {"pieces": 2}])
@pytest.mark.parametrize("precision", [0.9, 0.99])
def test_the_promise_is_kept(tabled, options, precision):
    site = tabled(**options)
    found = site.link(precision)
    true_precision, recall = site.scores(found)
    assert found.estimates.precision >= precision
    assert true_precision >= precision - 0.02
    assert recall > 0.8
    assert ((found.confidence >= 0) & (found.confidence <= 1)).all()


@pytest.mark.parametrize(("people", "laps"), [(2, 1), (3, 6), (9, 5)])
def test_few_people_with_few_or_many_tracks_are_counted(filmed, people, laps):
    site = filmed(("a", "b"), people, laps, noise=0.6)
    found = site.link()
    assert found.estimates.head_count.people == people
    assert min(site.scores(found)) > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_strangers_are_left_alone(tabled, seed):
    assert count_pairs(tabled(people=750, staying=1, seed=seed).link().groups) <= 2


@pytest.mark.parametrize(("teams", "least_precision"), [(2, 0.5), (6, 0.85)])
def test_people_in_one_uniform_are_not_one_person(tabled, teams, least_precision):
    site = tabled(people=24, noise=0.6)
    uniforms = unit(np.random.default_rng(1).normal(size=(teams, site.vectors.shape[1]))).astype(np.float32)
    site = replace(site, vectors=unit(site.vectors + 1.5 * uniforms[site.truth % teams]))
    precision, recall = site.scores(site.link(use_time=False))
    assert precision > least_precision
    assert recall > 0.85


def test_confidence_is_calibrated_for_linked_and_lone_tracks(tabled):
    stated, true, lone = [], [], []
    for seed in range(4):
        site = tabled(people=250, cameras=3, noise=1.05, staying=0.4, seed=seed)
        found = site.link(0.5, use_time=False)
        same, linked = (
            np.equal.outer(each, each) & ~np.eye(len(each), dtype=bool) for each in (site.people, found.groups)
        )
        stated.append(found.confidence)
        lone.append(~linked.any(1))
        true.append(np.where(lone[-1], ~same.any(1), (same & linked).sum(1) / linked.sum(1).clip(1)))
    stated, true, lone = map(np.concatenate, (stated, true, lone))
    for kind in (lone, ~lone):
        for band in np.array_split(np.flatnonzero(kind)[np.argsort(stated[kind])], 3):
            # Simulated people have fewer look-alikes than real ones, so some modesty is allowed.
            assert -0.25 < stated[band].mean() - true[band].mean() < 0.08


def test_what_is_missed_is_estimated_and_the_range_reaches_towards_the_truth(tabled):
    site = tabled(people=200, cameras=3, noise=1.0)
    found = site.link(use_time=False)
    missed = count_pairs(site.people) - count_pairs(site.people, found.groups)
    assert missed > 50
    assert missed / 3 < found.estimates.missed_pairs < 2 * missed
    assert (
        found.estimates.head_count.low
        < 1.05 * 200
        < found.estimates.head_count.people
        <= found.estimates.head_count.high
    )


def test_a_track_that_suits_two_people_seen_together_is_not_sure_of_either(tabled):
    site = tabled(cameras=2, noise=0.5)
    times, vectors = site.crops.numbers("time").copy(), site.vectors.copy()
    times[2:4], vectors[2:4] = times[:2], vectors[:2]  # Track 1 is the twin of track 0, and walks beside it.
    found = replace(site, vectors=vectors).changed(time=times).link(use_time=False)
    assert found.groups[0] != found.groups[1]
    assert found.confidence[[0, 1, 150]].max() < 0.75


def test_answers_are_obeyed(tabled):
    groups = tabled().link(same=np.array([[0, 151]]), different=np.array([[2, 152]])).groups
    assert groups[0] == groups[151]
    assert groups[2] != groups[152]


def test_only_dated_tracks_within_the_window_are_compared_but_chains_last(tabled):
    site = tabled(cameras=6, noise=0.5)
    days = np.array([0, 0.7, 1.4, 2.1, 9, 9.1])[site.crops.cameras] * DAY + site.crops.numbers("time") % 9000
    site = site.changed(time=days, clock=["local"] * len(days))
    groups, cameras = site.link().groups, site.tracklets.cameras
    late = cameras[group_pairs(groups)] >= 4
    assert (late[:, 0] == late[:, 1]).all()
    assert (groups[cameras == 0] == groups[cameras == 3]).mean() > 0.9
    assert site.scores(site.link(window=30 * DAY))[1] > 0.95


@pytest.mark.parametrize("count", [1, 2, 3, 9])
def test_a_handful_of_strangers(tabled, count):
    found = tabled(people=count, staying=1, noise=0.4).link()
    assert count_pairs(found.groups) == 0
    assert np.isfinite(found.confidence).all()


def test_a_switched_track_is_cut_and_each_part_goes_to_its_person(filmed):
    site = filmed(("a",), people=4, breaks=0, noise=0.5)
    tracklets, people, labels = site.tracklets, site.people, np.array(site.crops.table["track"].to_pylist())
    one, other = next(
        pair for pair in tracklets.seen_apart if (tracklets.tracks[pair - 2] == tracklets.tracks[pair]).all()
    )
    swapped = labels.copy()
    for own, taken in ((one, other), (other, one)):
        later = (site.crops.tracks == tracklets.tracks[own]) & (site.crops.tracklets >= own)
        swapped[later] = labels[site.crops.tracklet_rows[taken]]
    site = site.changed(track=swapped)
    found = site.link()
    assert people[one] != people[other]
    assert site.scores(found)[0] > 0.99
    assert found.parts.max() >= site.tracklets.tracks.max() + 2


def test_no_identity_is_ever_in_two_places_in_one_frame(filmed):
    site = filmed(people=10, noise=1.6, breaks=0.05)
    groups, apart = site.link(0.5).groups, site.tracklets.seen_apart
    assert (groups[apart[:, 0]] != groups[apart[:, 1]]).all()


def test_scenery_and_scraps_are_not_people(filmed):
    site = filmed(("a",), people=4, laps=2, noise=0.5)
    poor = np.where(site.truth == 1, 0.01, site.crops.quality)
    site = site.changed(crop_permanence=(site.truth == 0) * 0.9, crop_quality=poor)
    found = site.link()
    assert [set(found.kinds[found.groups[site.people == each]]) for each in range(3)] == [{SCENERY}, {SCRAP}, {PERSON}]
    assert found.estimates.head_count.people == 2
