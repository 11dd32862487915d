"""Tracks to groups that are each believed to be one person. docs/linking.md explains the method."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import expit

from crosscam.association.appearance import fit_odds
from crosscam.association.candidates import find_candidates
from crosscam.association.chances import merge_chances
from crosscam.association.merging import Graph, Merges, components, merge
from crosscam.association.timing import time_evidence
from crosscam.core.arrays import Bools, Floats, Ints, members
from crosscam.core.tracks import Tracks
from crosscam.metrics.links import count_pairs

DAY = 24 * 3600.0
_LOWEST_HEIGHT = -5.0
_NO_PAIRS = np.empty((0, 2), np.int64)

#: Answers for pairs of tracks as `Evidence.about` does.
Trained = Callable[[Ints, Ints], tuple[Floats, Floats]]


@dataclass(frozen=True)
class Grouping:
    #: Each track's group, numbered from 0.
    groups: Ints
    #: For a linked track, the probability that another track of its group is the same person.
    #: For a lone track, the probability that its best candidate is someone else.
    confidence: Floats
    #: The expected share of linked pairs that are right, or None where there are none.
    precision: float | None


def group_tracks(
    vectors: Floats,
    tracks: Tracks,
    *,
    precision: float,
    use_time: bool = True,
    window: float = DAY,
    same: Ints = _NO_PAIRS,
    different: Ints = _NO_PAIRS,
    trained: Trained | None = None,
) -> Grouping:
    """Link as many pairs as can be while `precision` of them are expected to be right.

    The (pairs, 2) of tracks in `same` and `different` are obeyed.
    """
    if len(tracks) < 2:
        return Grouping(np.arange(len(tracks)), np.ones(len(tracks)), None)
    return form_groups(weigh_pairs(vectors, tracks, use_time, window, different, trained), precision, same)


def weigh_pairs(
    vectors: Floats,
    tracks: Tracks,
    use_time: bool,
    window: float = DAY,
    different: Ints = _NO_PAIRS,
    trained: Trained | None = None,
) -> Graph:
    # Without real dates, two cameras' clocks may be any distance apart, and a window would mean nothing.
    moments = np.where(tracks.dated & use_time, tracks.start, np.nan)
    found = find_candidates(vectors, moments, window)
    inside = tracks.cameras[found.first] == tracks.cameras[found.second]
    recorded, credit = trained(found.first, found.second) if trained else (np.inf, 1)
    log_odds, lowest = np.zeros(len(inside)), _LOWEST_HEIGHT
    matches = np.zeros(2)  # Across cameras, and inside one.
    # Matches that the network was taught score far higher than others, and would hide them in one histogram.
    for within, taught in product((False, True), repeat=2):
        if (kind := (inside == within) & (np.isfinite(recorded) == taught)).any():
            odds, expected = fit_odds(found.scores[kind], found.ceiling)
            log_odds[kind] = odds(found.scores[kind])
            matches[int(within)] += expected
            lowest = lowest if within else min(lowest, float(odds.values[0]))
    revisit = _revisit(matches, tracks.cameras)
    timing = time_evidence(tracks, found.first, found.second, log_odds) if use_time else np.zeros(len(inside))
    doubtful = (1 - credit) * (log_odds - recorded - revisit * inside).clip(0)
    return Graph(
        cameras=tracks.cameras,
        first=found.first,
        second=found.second,
        log_odds=log_odds - doubtful + timing,
        timing=timing,
        floor=lowest - 1,
        revisit=revisit,
        apart=np.concatenate([tracks.concurrent, different]),
        moments=moments,
        window=window,
    )


def _revisit(matches: Floats, cameras: Ints) -> float:
    inside = count_pairs(cameras)
    rates = (matches + 1e-3) / (np.array([len(cameras) * (len(cameras) - 1) // 2 - inside, inside]) + 1e-3)
    return min(0.0, float(np.log(rates[1] / rates[0])))


def form_groups(
    graph: Graph, precision: float, same: Ints = _NO_PAIRS, least_chances: tuple[float, float] = (0.5, 0.5)
) -> Grouping:
    """No merge is made whose own probability is under `least_chances`: the first for groups with no camera in
    common, the second for the rest.
    """
    given = components(len(graph.cameras), *same.T)
    merges = merge(graph, given, _LOWEST_HEIGHT)
    chances = merge_chances(graph, merges)
    made = chances >= np.take(least_chances, merges.revisits)
    # Only revisits link tracks inside a camera, so holding each kind to the promise keeps it for both.
    for kind in (merges.revisits, ~merges.revisits):
        made[kind] &= np.cumsum((merges.pairs * (chances - precision))[kind]) >= 0
    return _apply(graph, given, merges, chances, made)


def _apply(graph: Graph, given: Ints, merges: Merges, chances: Floats, made: Bools) -> Grouping:
    groups = given.copy()
    tracks_of: dict[int, list[int]] = {}
    for track, group in enumerate(groups.tolist()):
        tracks_of.setdefault(group, []).append(track)
    right = np.bincount(groups)[groups] - 1.0  # For each track, its partners that are expected to be right.
    for first, second, chance in zip(merges.first[made], merges.second[made], chances[made], strict=True):
        kept, joining = tracks_of[groups[first]], tracks_of.pop(groups[second])
        right[kept] += chance * len(joining)
        right[joining] += chance * len(kept)
        groups[joining] = groups[first]
        kept += joining
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    partners = sizes[groups] - 1

    doubt = np.zeros(len(groups))
    for ends in (merges.first, merges.second):
        np.maximum.at(doubt, ends, np.maximum(chances, expit(merges.heights)))
    confidence = np.where(partners > 0, right / np.maximum(partners, 1), 1 - doubt)
    return Grouping(groups, confidence, float(right.sum() / partners.sum()) if partners.any() else None)


def group_pairs(groups: Ints) -> Ints:
    """(pairs, 2): every two tracks in one group."""
    pairs = [tracks[np.column_stack(np.triu_indices(len(tracks), 1))] for tracks in members(groups) if len(tracks) > 1]
    return np.concatenate([_NO_PAIRS, *pairs])
