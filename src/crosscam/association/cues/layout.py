"""The user's layout: nobody is seen by two cameras sooner than the stated ways between them allow."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse.csgraph import csgraph_from_dense, shortest_path

from crosscam.association.groups import Groups
from crosscam.core.arrays import Floats, Ints, expand_ranges
from crosscam.core.tracklets import Tracklets

# This many tracklets, and this share of them, may be impure and break the layout.
_TOLERATED, _TOLERATED_SHARE, _COST_AT_TOLERANCE = 0.5, 0.05, 5.0
_CHUNK_PAIRS = 1 << 12


@dataclass(frozen=True)
class StatedLayout:
    #: (cameras, cameras): the least seconds from leaving one to entering the other. It is infinite where no way leads,
    #: and minus infinity where nothing is stated.
    least: Floats
    cameras: Ints
    start: Floats
    end: Floats
    #: The tracklets that are taken to be pure, so that one breach forbids a link.
    trusted: Floats

    @classmethod
    def fit(cls, tracklets: Tracklets, clock_errors: Floats) -> StatedLayout:
        """`clock_errors` are the seconds to take off each camera's times."""
        layout = tracklets.layout
        # A camera that has no tracks yet may still lie on a way.
        names = [*tracklets.camera_names, *sorted(layout.cameras - {*tracklets.camera_names})]
        steps, overlap = np.full((len(names), len(names)), np.inf), np.eye(len(names), dtype=bool)
        routed = np.zeros(len(names), bool)
        for route in layout.routes:
            ends = names.index(route.origin), names.index(route.destination)
            routed[list(ends)] = True
            for way in (ends,) if route.one_way else (ends, ends[::-1]):
                steps[way] = min(steps[way], route.least_seconds)
        for cameras in layout.overlaps or ():
            overlap[np.ix_(*[list(map(names.index, cameras))] * 2)] = True
        least = shortest_path(csgraph_from_dense(np.where(overlap, 0, steps), null_value=np.inf))
        least[~np.outer(routed, routed)] = 0
        least[overlap | ((least == 0) & (layout.overlaps is None))] = -np.inf
        errors, untraced = clock_errors[tracklets.cameras], (tracklets.seconds == 0).astype(float)
        return cls(least, tracklets.cameras, tracklets.start - errors, tracklets.end - errors, untraced)

    @property
    def binding(self) -> bool:
        return bool((self.least > -np.inf).any())

    def strict(self) -> StatedLayout:
        return replace(self, trusted=np.ones(len(self.cameras)))

    def score(self, groups: Groups, one: Ints, other: Ints) -> Floats:
        smaller = np.where(groups.sizes[one] <= groups.sizes[other], one, other)
        scores = np.zeros(len(one))
        for pairs, first, second in self._breaches(groups, smaller, one + other - smaller):
            once = np.unique(pairs * len(self.cameras) + first) // len(self.cameras)
            np.subtract.at(
                scores, once, _COST_AT_TOLERANCE / (_TOLERATED + _TOLERATED_SHARE * groups.sizes[smaller[once]])
            )
            scores[pairs[self.trusted[first] * self.trusted[second] > 0]] = -np.inf
        return scores

    def breaches_inside(self, groups: Groups) -> Ints:
        """(pairs, 2): tracklets of one group that the layout keeps apart."""
        several = np.flatnonzero(groups.sizes > 1)
        found = [np.column_stack(ends)[ends[0] < ends[1]] for _, *ends in self._breaches(groups, several, several)]
        return np.concatenate([np.empty((0, 2), np.int64), *found])

    def _breaches(self, groups: Groups, one: Ints, other: Ints) -> Iterator[tuple[Ints, Ints, Ints]]:
        """A few at a time: the place in `one` and `other`, and a tracklet of each."""
        if not (self.binding and len(timed := np.flatnonzero(np.isfinite(self.start)))):
            return
        order = timed[np.lexsort((self.start[timed], groups.labels[timed]))]
        line, borders = groups.labels[order] + 1j * self.start[order], np.arange(len(groups) + 1)
        borders = np.searchsorted(groups.labels[order], borders)
        reach = min(float(self.least.max()), 1e12) + (self.end - self.start)[timed].max()
        for chunk in range(0, len(one), _CHUNK_PAIRS):
            asked = one[chunk : chunk + _CHUNK_PAIRS]
            pairs, places = expand_ranges(borders[asked], borders[asked + 1])
            middles = other[chunk + pairs] + 1j * self.start[order[places]]
            rows, near = expand_ranges(*(np.searchsorted(line, middles + 1j * by) for by in (-reach, reach + 1e-3)))
            first, second = order[places[rows]], order[near]
            early = self.start[second] - self.end[first] < self.least[self.cameras[first], self.cameras[second]]
            early &= self.start[first] - self.end[second] < self.least[self.cameras[second], self.cameras[first]]
            yield chunk + pairs[rows[early]], first[early], second[early]
