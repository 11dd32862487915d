from dataclasses import replace

import numpy as np
import pytest

from crosscam.association.identities import DAY, group_pairs, group_tracks
from crosscam.association.numbering import lasting_ids
from crosscam.core.arrays import unit
from crosscam.core.tracks import Tracks
from crosscam.metrics.links import count_pairs


def site(people=150, cameras=4, noise=0.75, staying=0.0, pieces=1, seed=0):
    """Vectors, tracks and true people. Each camera's clock is hours from the others'."""
    rng = np.random.default_rng(seed)
    seen = np.where(rng.random((people, 1)) < staying, np.eye(cameras)[rng.integers(cameras, size=people)], 1)
    camera, person = np.repeat(np.nonzero(seen.T), pieces, axis=1)
    vectors = unit(rng.normal(size=(people, 48))[person] + noise * rng.normal(size=(len(person), 48)))
    start = rng.uniform(0, 7200, people)[person] + 9000 * camera + rng.normal(0, 8, len(person))
    tracks = Tracks(camera, start, start + 4, np.zeros(len(person), bool), np.empty((0, 2), int))
    return vectors.astype(np.float32), tracks, person


def scores(groups, people):
    right = count_pairs(groups, people)
    return right / max(count_pairs(groups), 1), right / count_pairs(people)


@pytest.mark.parametrize("options", [{}, {"staying": 0.8, "people": 400}, {"pieces": 2}])
@pytest.mark.parametrize("precision", [0.9, 0.99])
def test_the_promise_is_kept(options, precision):
    vectors, tracks, people = site(**options)
    grouping = group_tracks(vectors, tracks, precision=precision)
    true_precision, recall = scores(grouping.groups, people)
    assert grouping.precision >= precision
    assert true_precision >= precision - 0.02
    assert recall > 0.8
    assert ((grouping.confidence >= 0) & (grouping.confidence <= 1)).all()


@pytest.mark.parametrize("seed", range(3))
def test_strangers_are_left_alone(seed):
    vectors, tracks, _ = site(people=750, staying=1, seed=seed)
    assert count_pairs(group_tracks(vectors, tracks, precision=0.95).groups) <= 2


def test_time_helps_without_synchronised_clocks_and_noise_does_no_harm():
    vectors, tracks, people = site(noise=1.03)

    def linked(start, use_time=True):
        timed = replace(tracks, start=start, end=start + 4)
        return scores(group_tracks(vectors, timed, precision=0.95, use_time=use_time).groups, people)

    blind = linked(tracks.start, use_time=False)
    assert linked(tracks.start)[1] > blind[1] + 0.05
    precision, recall = linked(np.random.default_rng(1).uniform(0, 9 * DAY, len(tracks)))
    assert precision >= 0.93
    assert recall >= blind[1] - 0.03
    assert linked(np.zeros(len(tracks))) == pytest.approx(blind)


def test_tracks_that_share_a_frame_are_never_joined():
    vectors, tracks, _ = site(pieces=2)
    twins = np.arange(40).reshape(-1, 2)
    vectors[twins[:, 1]] = vectors[twins[:, 0]]
    groups = group_tracks(vectors, replace(tracks, concurrent=twins), precision=0.5).groups
    assert (groups[twins[:, 0]] != groups[twins[:, 1]]).all()


def test_answers_are_obeyed():
    vectors, tracks, _ = site()
    groups = group_tracks(
        vectors, tracks, precision=0.95, same=np.array([[0, 151]]), different=np.array([[2, 152]])
    ).groups
    assert groups[0] == groups[151]
    assert groups[2] != groups[152]


def test_only_dated_tracks_within_the_window_are_compared_but_chains_last():
    vectors, tracks, people = site(cameras=6, noise=0.5)
    days = np.array([0, 0.7, 1.4, 2.1, 9, 9.1])[tracks.cameras] * DAY + tracks.start % 9000
    dated = replace(tracks, start=days, end=days, dated=~tracks.dated)
    groups = group_tracks(vectors, dated, precision=0.95).groups
    late = tracks.cameras[group_pairs(groups)] >= 4
    assert (late[:, 0] == late[:, 1]).all()
    assert (groups[tracks.cameras == 0] == groups[tracks.cameras == 3]).mean() > 0.9
    assert scores(group_tracks(vectors, dated, precision=0.95, window=30 * DAY).groups, people)[1] > 0.95


@pytest.mark.parametrize("count", [1, 2, 3, 9])
def test_a_handful_of_tracks(count):
    vectors, tracks, _ = site(people=count, staying=1)
    grouping = group_tracks(vectors, tracks, precision=0.95)
    assert count_pairs(grouping.groups) == 0
    assert np.isfinite(grouping.confidence).all()


def test_ids_last_through_merges_and_splits():
    earlier = np.array([3, 5, 7, 7, 7, -1, -1])
    ids, following = lasting_ids(np.array([0, 0, 1, 2, 2, 2, 3]), earlier, np.arange(7.0), next_id=9)
    assert (ids.tolist(), following) == ([3, 3, 9, 7, 7, 7, 10], 11)
