from dataclasses import replace

import numpy as np
import pytest

from crosscam.association.fitting import fit_cues
from crosscam.association.groups import Groups
from crosscam.association.history import summarise_round
from crosscam.association.request import DAY, Request
from crosscam.core.arrays import sum_by, unit
from crosscam.models.history import Histories
from crosscam.models.history_recorder import HistoryRecorder


@pytest.fixture(scope="module")
def site(tabled):
    return tabled(people=750, cameras=2, staying=0.8, noise=0.85)


def learn_by_heart(site, rounds=8):
    """A learner whose noise fades, and which draws each round's groups together, right or wrong."""
    recorder, tracks = HistoryRecorder(len(site.people)), site.crops.tracks
    noise = unit(np.random.default_rng(1).normal(size=site.vectors.shape)).astype(np.float32)
    for number in range(rounds):
        seen = replace(site, vectors=unit(site.vectors + 0.6 * (1 - number / rounds) * noise))
        fit = fit_cues(site.tracklets, seen.views, Request(use_time=site.tracklets.dated.any()))
        groups = fit.cluster(fit.start, least=-1.5)[0]
        recorder.note(summarise_round(fit, groups))
        centres = unit(sum_by(groups.labels[tracks], site.vectors, len(groups)))
        site = replace(site, vectors=unit(site.vectors + 0.035 * centres[groups.labels[tracks]]))
    return site, recorder.history(100, DAY)


def test_links_learned_by_heart_are_doubted(site):
    site, history = learn_by_heart(site)
    naive, wary, credited = (
        site.link(
            use_time=False, history=each and Histories([(each, site.tracklets.tracks)], np.ones(len(site.people), bool))
        )
        for each in (None, history, replace(history, credit=1))
    )
    assert site.scores(naive)[0] < 0.87
    assert site.scores(wary)[0] > 0.92
    assert site.scores(wary)[1] > 0.15
    np.testing.assert_array_equal(credited.groups, naive.groups)


def test_there_is_no_history_where_no_link_was_taught(site):
    recorder = HistoryRecorder(len(site.people))
    recorder.note(summarise_round(fit_cues(site.tracklets, site.views, Request()), Groups(np.arange(len(site.people)))))
    assert recorder.history(100, DAY) is None


def test_it_speaks_only_of_pairs_that_training_compared(site):
    dates = 1.8e9 + 3 * DAY * (site.crops.tracks == 3)
    _, history = learn_by_heart(site.changed(time=dates, clock=["local"] * len(dates)), rounds=1)
    met, _ = history.look_up(*np.array([(0, 1), (1, 0), (2, 3), (0, -1), (0, 0)]).T)
    assert met.tolist() == [0, 1]
