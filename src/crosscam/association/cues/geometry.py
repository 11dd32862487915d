"""Geometry between overlapping views: two boxes on one spot at one time are one person, and on two spots are two."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from crosscam.association.footprints import TICK, Footprints
from crosscam.association.groups import pair_table
from crosscam.association.overlaps import INLIER_ERROR, Overlap, find_overlap
from crosscam.association.pairwise import Conflicts, Ties, against_rivals
from crosscam.core.arrays import Bools, Floats, Ints
from crosscam.core.tracklets import Tracklets

Numbers = tuple[int, int]

# In box heights: nobody is on the same spot beyond this, and the least scale of true errors.
_FAR, _LEAST_SCALE = 0.8, 0.05
#: People for each squared box height, at the least.
_LEAST_CROWDING = 0.1
#: In frame heights: a map is believed this far from the footprints that it explains.
_REACH = 0.08
#: Feet may be hidden, so a second on two spots counts for less than a second in two boxes of one frame.
_CONFLICT_SHARE = 0.3
_MOST_ODDS = 200.0


@dataclass(frozen=True)
class Geometry:
    """The pairs of cameras that were found to overlap, with the lower number first."""

    overlaps: dict[Numbers, Overlap]

    @classmethod
    def fit(
        cls, tracklets: Tracklets, footprints: list[Footprints], vectors: Floats, lags: dict[Numbers, float]
    ) -> Geometry:
        """Only pairs in `lags` are tried: those that share people, with the usual seconds between their sightings."""
        names, layout, found = tracklets.camera_names, tracklets.layout, {}
        for pair in combinations(range(len(names)), 2):
            stated = layout.states_overlap(names[pair[0]], names[pair[1]])
            if stated or (layout.overlaps is None and pair in lags):
                one, other = (footprints[camera] for camera in pair)
                centres = [0, lags.get(pair, 0), *_between_starts(tracklets, pair)]
                if overlap := find_overlap(one, other, vectors, centres, stated, layout.shared_clock):
                    found[pair] = overlap
        return cls(found)

    def evidence(
        self, tracklets: Tracklets, footprints: list[Footprints], apart: sparse.csr_array
    ) -> tuple[Ties, Conflicts]:
        count = len(tracklets)
        strengths = seconds = pair_table(count, np.empty(0, int), np.empty(0, int))
        for (one, other), overlap in self.overlaps.items():
            first, second, weights, far = _compare(overlap, footprints[one], footprints[other], count)
            odds = np.minimum(against_rivals(first, second, weights, apart), _MOST_ODDS)
            strengths = strengths + Ties.of(count, first, second, np.where(odds > 0.1, odds, 0)).strengths
            seconds = seconds + pair_table(count, first, second, _CONFLICT_SHARE * far)
        return Ties(strengths), Conflicts(seconds, tracklets.seconds)


def _between_starts(tracklets: Tracklets, pair: Numbers) -> list[float]:
    """The offset at which two cameras' lone clips would begin together, where their dates cannot be relied on."""
    origins = tracklets.start - tracklets.paths.at_ends(tracklets.paths.seconds)[0]
    one, other = (origins[(tracklets.cameras == camera) & np.isfinite(origins)] for camera in pair)
    doubted = not tracklets.dated[np.isin(tracklets.cameras, pair)].all()
    return [float(other.min() - one.min())] if doubted and len(one) and len(other) else []


def _compare(overlap: Overlap, one: Footprints, other: Footprints, count: int) -> tuple[Ints, Ints, Floats, Floats]:
    """Pairs of tracklets seen at once, their odds by place alone, and the seconds that they spent far apart."""
    rows, columns = one.at_once(other, overlap.shift)
    one, other = one.take(rows), other.take(columns)
    each_way = overlap.errors(one, other)
    errors = np.sqrt((each_way**2).mean(axis=0))
    inliers = (errors < INLIER_ERROR) & one.clear & other.clear
    scale = max(float(np.median(errors[inliers])) if inliers.any() else 0, _LEAST_SCALE)
    ring = (errors > 2 * INLIER_ERROR) & (errors < 4 * INLIER_ERROR)
    crowding = max(ring.sum() / (inliers.sum() + 1) / (12 * np.pi * INLIER_ERROR**2), _LEAST_CROWDING)
    ratios = (1 + (errors / scale) ** 2 / 4) ** -3 / (2 * np.pi * scale**2 * crowding)  # Student's t, 4 degrees.
    (whole, mapped), (other_whole, other_mapped) = (_believable(each, inliers) for each in (one, other))
    far = (each_way.min(axis=0) > _FAR) & whole & other_whole & (mapped | other_mapped)

    pairs, places, ticks = np.unique(one.tracklets * count + other.tracklets, return_inverse=True, return_counts=True)
    mean = np.bincount(places, np.log(ratios + 0.05), len(pairs)) / ticks
    # Errors within a second are much alike, so they count as one.
    weights = np.exp(mean * (ticks * TICK).clip(0.3, 1.5))
    return *np.divmod(pairs, count), np.where(mean > 0, weights, 0), TICK * np.bincount(places, far, len(pairs))


def _believable(footprints: Footprints, inliers: Bools) -> tuple[Bools, Bools]:
    """Whether each box is as tall as a whole person on that spot; and whether the map was fitted near there."""
    if inliers.sum() < 3:
        return np.zeros(len(inliers), bool), np.zeros(len(inliers), bool)
    places = np.column_stack([footprints.feet, np.ones(len(inliers))])
    usual = places @ np.linalg.lstsq(places[inliers], footprints.heights[inliers])[0]
    whole = footprints.clear & (np.abs(footprints.heights - usual) < 0.2 * usual)
    known = np.unique((footprints.feet[inliers] * 100).round(), axis=0) / 100
    return whole, np.asarray(KDTree(known).query(footprints.feet, distance_upper_bound=_REACH)[0] < _REACH)
