from dataclasses import replace

import numpy as np
import pytest

from crosscam.association.identities import DAY, form_groups, group_tracks, weigh_pairs
from crosscam.core.arrays import unit
from crosscam.core.tracks import Tracks, sum_by
from crosscam.methods.ledger import Ledger
from crosscam.metrics.links import count_pairs


def site(crossing=150, staying=600):
    rng = np.random.default_rng(0)
    people = np.concatenate([np.repeat(np.arange(crossing), 2), crossing + np.arange(staying)])
    looks = rng.normal(size=(crossing + staying, 48))[people] + 0.75 * rng.normal(size=(len(people), 48))
    unknown = np.full(len(people), np.nan)
    tracks = Tracks(np.arange(len(people)) % 2, unknown, unknown, np.zeros(len(people), bool), np.empty((0, 2), int))
    return unit(looks).astype(np.float32), tracks, people


def learn_by_heart(vectors, tracks, rounds=10):
    """A learner whose noise fades, and which draws each round's groups together, right or wrong."""
    ledger, noise = Ledger(len(tracks)), unit(np.random.default_rng(1).normal(size=vectors.shape))
    for number in range(rounds):
        graph = weigh_pairs(unit(vectors + 0.6 * (1 - number / rounds) * noise), tracks, use_time=True)
        groups = form_groups(graph, precision=0, least_chances=(0.05, 0.5)).groups
        ledger.note(graph, groups)
        vectors = unit(vectors + 0.02 * unit(sum_by(groups, vectors, groups.max() + 1))[groups])
    return vectors, ledger.evidence(draws=100)


def test_links_learned_by_heart_are_doubted():
    vectors, tracks, people = site()
    vectors, evidence = learn_by_heart(vectors, tracks)
    naive, wary = (group_tracks(vectors, tracks, precision=0.95, trained=each) for each in (None, evidence.about))
    assert count_pairs(naive.groups, people) / count_pairs(naive.groups) < 0.85
    assert count_pairs(wary.groups, people) / count_pairs(wary.groups) > 0.9
    assert count_pairs(wary.groups, people) / count_pairs(people) > 0.4
    credited = group_tracks(vectors, tracks, precision=0.95, trained=replace(evidence, credit=1).about)
    np.testing.assert_array_equal(credited.groups, naive.groups)


def test_there_is_no_evidence_where_no_link_was_taught():
    vectors, tracks, _ = site()
    ledger = Ledger(len(tracks))
    ledger.note(weigh_pairs(vectors, tracks, use_time=True), np.arange(len(tracks)))
    assert ledger.evidence(draws=100) is None


@pytest.mark.parametrize(
    ("pair", "known"), [((0, 1), True), ((1, 0), True), ((2, 3), False), ((0, -1), False), ((0, 0), False)]
)
def test_it_speaks_only_of_pairs_that_training_compared(pair, known):
    vectors, tracks, _ = site()
    dates = 1.8e9 + 3 * DAY * (np.arange(len(tracks)) == 3)
    _, evidence = learn_by_heart(vectors, replace(tracks, start=dates, end=dates, dated=~tracks.dated), rounds=1)
    assert np.isfinite(evidence.about(*np.array([pair]).T)[0]).all() == known
