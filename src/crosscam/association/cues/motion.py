"""Motion inside a camera: which tracklet carries on where another ended, and which two boxes lie on one body."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from crosscam.association.constants import FITTED
from crosscam.association.groups import pair_table
from crosscam.association.pairwise import Conflicts, Ties, against_rivals
from crosscam.core.arrays import Floats, Ints, expand_ranges, row_cosines
from crosscam.core.boxes import centres, sizes
from crosscam.core.tracklets import Tracklets

_LONGEST_GAP = 2.0
_VELOCITY_BOXES = 5
# The error's scale in box heights, at no gap and for each second of one, until the site's own tracks say more.
_USUAL_ERROR = np.array([0.05, 0.2])
_USUAL_PAIRS = 10
_DEGREES_OF_FREEDOM = 3
# In box heights, the volume of positions and sizes over which someone else might turn up.
_ROOM = 10.0
#: A box inside another may be that person's head, so it counts for this share of a box beside them.
_NESTED_SHARE = 0.3
# What it is worth that the tracker itself followed on, to the odds and to the most that they can be.
_FOLLOWED_GAIN, _UNFOLLOWED_SHARE = 5.0, 0.3
_SECONDS_TO_FADE, _SECONDS_TO_DOUBT = 1.0, 0.5


@dataclass(frozen=True)
class Motion:
    """A constant-velocity model with Student's t errors, scaled on the pieces of the site's own tracks."""

    #: The error's scale in box heights: at no gap, and for each second of one.
    error: Floats
    #: Of pieces of one track, and of tracklets seen apart: the mean cosines, and the variance that they share.
    match: float
    non_match: float
    variance: float

    @classmethod
    def fit(cls, tracklets: Tracklets, vectors: Floats) -> Motion:
        first, second, gaps, errors = _junctions(tracklets)
        own = tracklets.tracks[first] == tracklets.tracks[second]
        shares = errors[own] / _scale(_USUAL_ERROR, gaps[own])
        # The median length of a Student's t error in three dimensions, with three degrees of freedom, is root 3.
        stretch = np.median(np.concatenate([shares / np.sqrt(3), np.ones(_USUAL_PAIRS)]))
        met = tracklets.meetings
        same = _cosines(tracklets, vectors, first[own], second[own])
        different = _cosines(tracklets, vectors, met.first[met.apart > 0], met.second[met.apart > 0])
        if min(len(same), len(different)) < 2:
            return cls(_USUAL_ERROR * max(stretch, 0.5), 0, 0, 1)
        variance = (same.var() + different.var()) / 2 + 0.1 / min(len(same), len(different))
        return cls(_USUAL_ERROR * max(stretch, 0.5), float(same.mean()), float(different.mean()), float(variance))

    def ties(self, tracklets: Tracklets, vectors: Floats, apart: sparse.csr_array) -> Ties:
        first, second, gaps, errors = _junctions(tracklets)
        scale, freedom = _scale(self.error, gaps), _DEGREES_OF_FREEDOM
        density = 0.078 / scale**3 * (1 + (errors / scale) ** 2 / freedom) ** (-(freedom + 3) / 2)
        followed = (tracklets.tracks[first] == tracklets.tracks[second]) & (second == first + 1)
        weights = _ROOM * density * np.exp(-gaps / _SECONDS_TO_FADE) * np.where(followed, _FOLLOWED_GAIN, 1)
        # However smooth the motion, one person may have stepped out of another's shadow.
        most = np.where(followed, 1, _UNFOLLOWED_SHARE) * FITTED.tracker_odds / (1 + gaps / _SECONDS_TO_DOUBT)
        likeness = self._likeness(tracklets, vectors, first, second)
        odds = np.minimum(against_rivals(first, second, weights * likeness, apart), most * likeness)

        met = tracklets.meetings
        twins = met.together > 2 * (met.apart + met.nested)
        one, other = met.first[twins], met.second[twins]
        shared = met.together[twins] / np.minimum(tracklets.seconds[one], tracklets.seconds[other])
        first, second, odds = map(np.concatenate, ([first, one], [second, other], [odds, 3 * shared]))
        return Ties.of(len(tracklets), first, second, np.where(odds > 0.02, odds, 0))

    def _likeness(self, tracklets: Tracklets, vectors: Floats, first: Ints, second: Ints) -> Floats:
        """The likelihood ratio of appearance across a short gap, which counts for less between poor crops."""
        above = _cosines(tracklets, vectors, first, second) - (self.match + self.non_match) / 2
        clear = np.minimum(tracklets.weights[first], tracklets.weights[second]).clip(0.3, 1)
        return np.asarray(np.exp(clear * (above * (self.match - self.non_match) / self.variance).clip(-4, 3)))


def frame_conflicts(tracklets: Tracklets) -> Conflicts:
    """Two boxes apart in one frame are two people."""
    met = tracklets.meetings
    seconds = (met.apart + _NESTED_SHARE * met.nested) * (met.apart + met.nested > met.together)
    return Conflicts(pair_table(len(tracklets), met.first, met.second, seconds), tracklets.seconds)


def _cosines(tracklets: Tracklets, vectors: Floats, first: Ints, second: Ints) -> Floats:
    """With the tracklets before `first` and after `second` too. One in which a track switches resembles both people."""
    earlier, later = (first - 1).clip(0), (second + 1).clip(max=len(tracklets) - 1)
    earlier = np.where(tracklets.tracks[earlier] == tracklets.tracks[first], earlier, first)
    later = np.where(tracklets.tracks[later] == tracklets.tracks[second], later, second)
    return np.asarray(
        np.mean([row_cosines(vectors, one, other) for one in (first, earlier) for other in (second, later)], axis=0)
    )


def _scale(error: Floats, gaps: Floats) -> Floats:
    return np.asarray(error[0] + error[1] * gaps)


def _junctions(tracklets: Tracklets) -> tuple[Ints, Ints, Floats, Floats]:
    """Tracklets that end, those that begin soon after in the same clip, the gaps, and the errors in box heights."""
    paths = tracklets.paths
    clips, starts = tracklets.clips[paths.traced], paths.seconds[paths.first].astype(float)
    order = np.lexsort((starts, clips))
    line, ends = (clips + 1j * starts)[order], clips + 1j * paths.seconds[paths.last].astype(float)
    before, places = expand_ranges(*(np.searchsorted(line, ends + 1j * by, side="right") for by in (0, _LONGEST_GAP)))
    after = order[places]

    def velocities(early: Ints, late: Ints) -> Floats:
        moved = centres(paths.boxes[late]) - centres(paths.boxes[early])
        return np.asarray(moved / (paths.seconds[late] - paths.seconds[early]).clip(0.2)[:, None])

    leaving = velocities(np.maximum(paths.last - _VELOCITY_BOXES, paths.first), paths.last)[before]
    entering = velocities(paths.first, np.minimum(paths.first + _VELOCITY_BOXES, paths.last))[after]
    last, first = paths.last[before], paths.first[after]
    gaps = (paths.seconds[first] - paths.seconds[last]).astype(float)
    missed = centres(paths.boxes[first]) - centres(paths.boxes[last]) - gaps[:, None] * (leaving + entering) / 2
    old, new = (sizes(paths.boxes[rows])[:, 1].clip(1) for rows in (last, first))
    errors = np.sqrt((missed**2).sum(axis=1) + (new - old) ** 2 / 4) / np.maximum(old, new)
    return paths.traced[before], paths.traced[after], gaps, errors
