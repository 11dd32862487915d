"""Whether two cameras see the same ground, and how far their clocks differ, from the people who walk there.

RANSAC fits a homography to simultaneous foot points, drawing those that look alike more often. Only at the true
offset of the clocks does one map explain most of them, so the fits at other offsets show what chance achieves.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from crosscam.association.footprints import TICK, Footprints
from crosscam.association.homography import fit_homographies, squared_errors
from crosscam.core.arrays import Floats, Ints, row_cosines, spread

#: In box heights.
INLIER_ERROR = 0.25
_SEARCHED_SECONDS = 30
_ANCHORS = 200
_QUICK_TRIES, _CAREFUL_TRIES, _REFITS = 32, 192, 3
_LEAST_SUPPORT, _LEAST_SHIFTED_SUPPORT, _LEAST_COVERAGE = 8, 40, 0.6
_NULL_SECONDS = (-9, -6, -4, -2.5, 2.5, 4, 6, 9)
#: The true fit must beat the best of chance's by this factor.
_MARGIN = 1.5


@dataclass(frozen=True)
class Overlap:
    #: How many ticks the second camera's clock is ahead of the first's.
    shift: int
    #: (2, 3, 3): from the first view to the second, and back.
    maps: Floats
    #: How many of the sampled footprints it explains.
    support: float

    def errors(self, one: Footprints, other: Footprints) -> Floats:
        """(2, pairs): the transfer error in box heights, into each view."""
        return np.sqrt(_squared(self.maps, one, other))


def find_overlap(
    one: Footprints, other: Footprints, vectors: Floats, centres: list[float], stated: bool, shared_clock: bool
) -> Overlap | None:
    """None if no fit stands out. Offsets are searched about each of `centres`, in seconds, unless the clock is shared.

    `vectors` are the tracklets'. A `stated` overlap need not beat chance.
    """
    anchors = one.take(one.clear & one.walking)
    if min(len(anchors), int(other.clear.sum())) < _LEAST_SUPPORT:
        return None
    search = _Search(anchors.take(spread(len(anchors), _ANCHORS)), other, vectors)
    usual = search.climb(0) if not shared_clock else search.fit(0, _CAREFUL_TRIES)
    if search.stands_out(usual):
        return usual
    if not shared_clock:
        reach = round(_SEARCHED_SECONDS / TICK)
        shifts = {3 * round(each / TICK / 3) + by for each in centres for by in range(-reach, reach + 1, 3)}
        ranked = sorted(sorted(shifts), key=lambda shift: -search.fit(shift, _QUICK_TRIES).support)
        best = max(map(search.climb, ranked[:2]), key=lambda fit: fit.support)
        if best.support > usual.support and search.stands_out(best):
            return best
    return usual if stated and usual.support >= _LEAST_SUPPORT else None


class _Search:
    def __init__(self, anchors: Footprints, other: Footprints, vectors: Floats) -> None:
        self._anchors, self._everyone, self._other, self._vectors = anchors, other, other.take(other.clear), vectors
        self._fits: dict[tuple[int, int], Overlap] = {}
        draws = np.random.default_rng(0).integers((len(anchors), len(other)), size=(500, 2))
        cosines = row_cosines(vectors, anchors.tracklets[draws[:, 0]], other.tracklets[draws[:, 1]])
        self._usual, self._deviation = cosines.mean(), cosines.std() + 1e-3

    def stands_out(self, fit: Overlap) -> bool:
        nulls = (self.fit(fit.shift + round(by / TICK), _CAREFUL_TRIES).support for by in _NULL_SECONDS)
        # Among hundreds of offsets, some fit by chance.
        sound = (
            fit.support >= (_LEAST_SUPPORT if abs(fit.shift) * TICK <= 1 else _LEAST_SHIFTED_SUPPORT)
            and self._coverage(fit) >= _LEAST_COVERAGE
        )
        return sound and all(fit.support > _MARGIN * each for each in nulls)

    def _coverage(self, fit: Overlap) -> float:
        """Of all who walk where the map holds while the other camera films, the share that it sees there too."""
        anchors, rows, columns = self._anchors, *self._anchors.at_once(self._everyone, fit.shift)
        errors = fit.errors(anchors.take(rows), self._everyone.take(columns)).mean(axis=0)
        found = np.bincount(rows, errors < INLIER_ERROR, len(anchors)) > 0
        distances = np.linalg.norm(anchors.feet[:, None] - anchors.feet[found], axis=-1) / anchors.heights[:, None]
        timestamps, filmed = anchors.ticks + fit.shift, self._everyone.ticks[[0, -1]]
        there = (distances < INLIER_ERROR).any(axis=1) & (timestamps >= filmed[0]) & (timestamps <= filmed[1])
        return float(found.sum() / max(there.sum(), 1))

    def climb(self, shift: int) -> Overlap:
        """The nearest peak of support."""
        best = self.fit(shift, _CAREFUL_TRIES)
        for _ in range(8):
            nearby = max((self.fit(best.shift + by, _CAREFUL_TRIES) for by in (-1, 1)), key=lambda fit: fit.support)
            if nearby.support <= best.support:
                break
            best = nearby
        return best

    def fit(self, shift: int, tries: int) -> Overlap:
        if (shift, tries) not in self._fits:
            self._fits[shift, tries] = self._ransac(shift, tries)
        return self._fits[shift, tries]

    def _ransac(self, shift: int, tries: int) -> Overlap:
        rows, columns = self._anchors.at_once(self._other, shift)
        starts = np.flatnonzero(np.diff(rows, prepend=-1))
        if len(starts) < (_LEAST_SUPPORT if tries == _CAREFUL_TRIES else _LEAST_SHIFTED_SUPPORT / 2):
            return Overlap(shift, np.zeros((2, 3, 3)), 0)
        one, other = self._anchors.take(rows), self._other.take(columns)
        likeness = ((row_cosines(self._vectors, one.tracklets, other.tracklets) - self._usual) / self._deviation).clip(
            -3, 3
        )
        worth, probabilities = 2 * expit(2 * likeness - 1), np.exp(1.5 * likeness)

        def agreement(maps: Floats) -> Floats:
            return np.asarray((1 - _squared(maps, one, other).mean(axis=0) / INLIER_ERROR**2).clip(0) * worth)

        def support(maps: Floats) -> Floats:
            return np.asarray(np.maximum.reduceat(agreement(maps), starts, axis=-1).sum(axis=-1))

        drawn: Ints = np.random.default_rng(0).choice(len(rows), (tries, 4), p=probabilities / probabilities.sum())
        # A quick fit only ranks offsets, for which one way is enough.
        ways, refits = (2, _REFITS) if tries == _CAREFUL_TRIES else (1, 1)
        maps = _each_way(one.feet[drawn], other.feet[drawn], np.ones(drawn.shape), ways)
        maps = maps[:, np.argsort(-support(maps))[: max(2, tries // 48)]]
        for _ in range(refits):
            maps = _each_way(one.feet, other.feet, agreement(maps), ways)
        supports = support(maps)
        return Overlap(shift, maps[:, supports.argmax()], float(supports.max()))


def _each_way(one: Floats, other: Floats, weights: Floats, ways: int) -> Floats:
    """Each way is fitted by itself, since a fit to points on a line has no inverse."""
    return np.stack(
        [fit_homographies(*pair, weights) for pair in ((one, other), (other, one))[:ways]], dtype=np.float32
    )


def _squared(maps: Floats, one: Footprints, other: Footprints) -> Floats:
    ways = zip(maps, (one, other), (other, one), strict=False)
    return np.stack([squared_errors(each, start.feet, end.feet) / end.heights**2 for each, start, end in ways])
