import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from crosscam.association.calibration import EDGES, calibrate
from crosscam.association.cues.layout import StatedLayout
from crosscam.association.cues.motion import Motion, frame_conflicts
from crosscam.association.cues.transit import Transit
from crosscam.association.groups import Groups, pair_table
from crosscam.association.places import fit_places, place_effects
from crosscam.association.request import DAY
from crosscam.association.sightings import Sightings
from crosscam.core.arrays import group_pairs, unit
from crosscam.core.findings import CameraPair
from crosscam.core.layout import Layout


def test_calibration_finds_the_odds_of_a_known_mixture():
    rng = np.random.default_rng(0)
    strangers, matches = rng.gumbel(-0.04, 0.06, 200_000), rng.normal(0.6, 0.14, 1000)
    histograms = np.zeros((4, len(EDGES) - 1))
    histograms[0] = np.histogram(np.concatenate([strangers, matches]), EDGES)[0]
    fitted = calibrate(histograms, np.full(50, 0.75), sightings=600)
    assert fitted.priors[0] == pytest.approx(np.log(1000 / 200_000), abs=0.4)
    for score in (0.35, 0.45, 0.55):
        counts = [(np.abs(each - score) < 0.02).sum() for each in (matches, strangers)]
        assert fitted(np.array([score]), 0) + fitted.priors[0] == pytest.approx(np.log(counts[0] / counts[1]), abs=1)
    assert (np.diff(fitted(np.linspace(-1, 1, 99), 0)) >= 0).all()


def test_look_alikes_are_not_taken_for_revisits_where_no_match_is_known():
    """The counts are of an untrained network's cosines on VIPeR's training half, where nobody comes back."""
    counts = json.loads(Path(__file__).with_name("viper_cosines.json").read_text())
    histograms = np.zeros((4, len(EDGES) - 1))
    histograms[:2] = counts["across"], counts["inside"]
    partners_across, revisits = 316 * np.exp(calibrate(histograms, np.empty(0), sightings=632).priors)
    assert partners_across < 2
    assert revisits < 2


def test_the_metric_shrinks_what_varies_inside_a_track(tabled):
    site = tabled(noise=0.5)
    glare = np.random.default_rng(0).normal(0, 2, (len(site.crops), 1)) * np.eye(site.vectors.shape[1])[0]
    site = replace(site, vectors=unit(site.vectors + glare).astype(np.float32))
    tracks = site.tracklets.tracks
    whitened = site.views.whitened(tracks, tracks).vectors

    def rank1(vectors):
        return np.mean(site.people[(vectors @ vectors.T - 2 * np.eye(len(vectors))).argmax(1)] == site.people)

    assert rank1(whitened) > 0.95 > rank1(unit(site.looks.network.means)) + 0.1


def test_a_dark_corner_is_taken_out_of_looks_but_a_person_is_not(filmed):
    site = filmed(("a",), people=8)
    tracklets, paths = site.tracklets, site.tracklets.paths
    dark = np.exp(-(((paths.boxes[(paths.first + paths.last) // 2, 0] - 200) / 90) ** 2))
    features = np.column_stack([dark, site.people]).astype(np.float32)
    effects = place_effects(fit_places(tracklets, features, tracklets.tracks), tracklets, 2)
    assert (dark - effects[:, 0]).std() < 0.4 * dark.std()
    assert np.abs(effects[:, 1]).max() < 0.01


def test_motion_mends_broken_tracks_without_looks(filmed):
    site = filmed(("a",), people=3, breaks=0.05)
    tracklets, blank = site.tracklets, np.zeros((len(site.people), 2), np.float32)
    apart = pair_table(len(tracklets), *tracklets.seen_apart.T)
    first, second = (Motion.fit(tracklets, blank).ties(tracklets, blank, apart).strengths > np.log1p(3)).nonzero()
    mended = tracklets.tracks[first] != tracklets.tracks[second]
    assert mended.sum() / 2 > 0.7 * (tracklets.tracks.max() + 1 - 12)
    assert np.mean(site.people[first] == site.people[second]) > 0.97


def test_boxes_apart_conflict_and_two_on_one_body_do_not(filmed):
    site = filmed(("a",), people=4)
    twice = np.tile(np.arange(len(site.crops)), 2)
    labels = [f"{track}-{row // len(site.crops)}" for row, track in enumerate(site.crops.tracks[twice])]
    site = replace(site, crops=site.crops.take(twice), truth=site.truth[twice], vectors=site.vectors[twice]).changed(
        track=labels
    )
    first, second = frame_conflicts(site.tracklets).seconds.nonzero()
    assert len(first)
    assert (site.people[first] != site.people[second]).all()
    assert site.link().estimates.head_count.people == 4


@pytest.mark.parametrize("offset", [0, 5, -17.5, 3600])
def test_geometry_finds_the_overlap_and_the_clock_offset(filmed, offset):
    site = filmed(clocks={"b": offset})
    assert site.link().camera_pairs == [CameraPair("a", "b", "overlap", offset)]


def test_geometry_links_three_views_of_people_whom_looks_can_hardly_tell_apart(filmed):
    site = filmed(("abc",), people=4, laps=1, noise=5, clocks={"c": 2})
    found = site.link()
    assert [pair.clock_offset for pair in found.camera_pairs] == [0, 2, 2]
    assert min(site.scores(found)) > 0.9 > min(site.scores(site.link(without=["geometry", "transit"])))


def test_separate_rooms_are_found_never_to_see_one_person_at_once(filmed):
    found = filmed(("a", "b"), people=8).link()
    assert found.camera_pairs == [CameraPair("a", "b", "exclusive")]


@pytest.mark.parametrize("options", [{"rooms": ("ab",), "shaky": "b"}, {"rooms": ("a", "b"), "clocks": {"b": -13}}])
def test_a_moving_camera_or_a_wrong_clock_does_no_harm(filmed, options):
    site = filmed(people=8, noise=0.6, **options)
    found = site.link()
    assert "exclusive" not in [pair.relation for pair in found.camera_pairs]
    assert min(site.scores(found)) > min(site.scores(site.link(use_time=False))) - 0.03


def test_transit_times_help_without_synchronised_clocks_and_noise_does_no_harm(tabled):
    site = tabled(noise=1.1)
    blind = site.scores(site.link(use_time=False))
    assert site.scores(site.link())[1] > blind[1] + 0.05
    for times in (np.random.default_rng(1).uniform(0, 9 * DAY, len(site.people)).repeat(2), np.zeros(len(site.crops))):
        precision, recall = site.scores(site.changed(time=times).link())
        assert precision >= 0.93
        assert recall >= blind[1] - 0.05


def test_least_times_add_up_along_routes(filmed):
    routes = [
        {"from": "a", "to": "x", "least_seconds": 3},
        {"from": "x", "to": "b", "least_seconds": 4, "one_way": True},
    ]
    tracklets = replace(filmed(("a", "b", "c"), 1, 1).tracklets, layout=Layout(routes=routes))
    least = StatedLayout.fit(tracklets, np.zeros(3)).least
    assert (least[0, 1], least[1, 0], least[0, 2], least[0, 0]) == (7, np.inf, -np.inf, -np.inf)


@pytest.mark.parametrize(
    ("rooms", "layout", "least"),
    [(("a", "b"), {"routes": [{"from": "a", "to": "b", "least_seconds": 20}]}, 20), (("ab",), {"overlaps": []}, 0)],
)
def test_a_stated_layout_is_obeyed_even_against_the_footage(filmed, rooms, layout, least):
    site = filmed(rooms, people=4, laps=2).changed(layout=layout)
    tracklets, (one, other) = site.tracklets, group_pairs(site.link().groups).T
    gaps = np.maximum(tracklets.start[other] - tracklets.end[one], tracklets.start[one] - tracklets.end[other])
    assert (gaps[tracklets.cameras[one] != tracklets.cameras[other]] >= least).all()
    assert len(one) > len(tracklets)


def test_a_true_layout_costs_no_link_and_a_shared_clock_is_not_questioned(filmed):
    site = filmed(("a", "b"), noise=0.6).changed(
        layout={"overlaps": [], "routes": [{"from": "a", "to": "b", "least_seconds": 3}]}
    )
    assert min(site.scores(site.link())) > 0.95
    found = filmed(clocks={"b": 5}).changed(layout={"shared_clock": True, "overlaps": [["a", "b"]]}).link()
    assert [(pair.relation, pair.clock_offset or 0) for pair in found.camera_pairs] == [("overlap", 0)]


def test_one_impure_tracklet_does_not_forbid_a_link_of_two_large_groups(filmed):
    site = filmed(("a",), people=2, laps=8)
    labels = site.people * 2 + (site.tracklets.start > np.median(site.tracklets.start))
    impostor = site.tracklets.seen_apart[0, site.people[site.tracklets.seen_apart[0]].argmax()]
    labels[impostor] = 1 - labels[impostor] % 2
    halves, strangers = frame_conflicts(site.tracklets).score(Groups.of(labels), np.array([0, 0]), np.array([1, 2]))
    assert strangers < -10 < halves < 0


def test_a_gap_that_strangers_share_is_no_evidence(tabled):
    site = tabled(people=8, cameras=1)
    tracks = site.crops.tracks
    site = site.changed(time=3600.0 * (tracks // 4) + 2 * (tracks % 4))  # Two short clips, an hour apart.
    sightings = Sightings.of(site.tracklets, Groups(np.arange(8)), use_time=True)
    first, second = np.triu_indices(8, 1)
    log_odds = np.where((first < 4) & (second >= 4), 0.0, -3.0)
    assert Transit.fit(sightings, first, second, log_odds).log_ratios.max() < 1
