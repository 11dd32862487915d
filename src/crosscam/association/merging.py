"""Average linkage over a sparse graph of log-odds."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from crosscam.core.arrays import Bools, Floats, Ints, renumber


@dataclass(frozen=True)
class Graph:
    """Candidate pairs of tracks, with all that is known for and against them."""

    cameras: Ints
    first: Ints
    second: Ints
    log_odds: Floats
    #: The part of `log_odds` that comes from time.
    timing: Floats
    #: What a pair that was compared, but is no candidate, counts for in an average.
    floor: float
    #: Added once when two groups share a camera: the log of how much rarer that is among true matches.
    revisit: float
    #: (pairs, 2): tracks that no group may hold together.
    apart: Ints
    #: As given to `find_candidates`.
    moments: Floats
    window: float

    @property
    def inside(self) -> Bools:
        return np.asarray(self.cameras[self.first] == self.cameras[self.second])


class Merges(NamedTuple):
    """Joins of two groups. Each is named by the likeliest pair of tracks that it links."""

    first: Ints
    second: Ints
    heights: Floats
    #: How many pairs of tracks each links.
    pairs: Ints
    #: Whether the two groups shared a camera.
    revisits: Bools

    def strongest(self, lowest: float) -> "Merges":
        """Those that reach `lowest`, highest first."""
        kept = np.flatnonzero(self.heights >= lowest)
        kept = kept[np.argsort(-self.heights[kept], kind="stable")]
        return Merges._make(column[kept] for column in self)


def components(count: int, first: Ints, second: Ints) -> Ints:
    """The group of each of `count` things, where each `first` is tied to its `second`."""
    ties = sparse.coo_array((np.ones(len(first)), (first, second)), (count, count))
    return connected_components(ties, directed=False)[1].astype(np.int64)


def share_a_camera(groups: Ints, cameras: Ints, one: Ints, other: Ints) -> Bools:
    seen = np.zeros((groups.max() + 1, cameras.max() + 1), bool)
    seen[groups, cameras] = True
    packed = np.packbits(seen, axis=1)
    return np.asarray((packed[one] & packed[other]).any(axis=1))


@dataclass(frozen=True)
class _Edges:
    """One for each two groups that could merge, named by their likeliest pair of tracks; likeliest first."""

    first: Ints
    second: Ints
    #: Sums over the two groups' candidate pairs: of their log-odds above the floor, of the same by looks alone,
    #: and of their times' likelihood ratios above 1.
    excess: Floats
    likeness: Floats
    timeliness: Floats

    @classmethod
    def of(cls, graph: Graph) -> "_Edges":
        order = np.argsort(-graph.log_odds, kind="stable")
        above, timing = (graph.log_odds - graph.revisit * graph.inside - graph.floor)[order], graph.timing[order]
        return cls(graph.first[order], graph.second[order], above.clip(0), (above - timing).clip(0), np.expm1(timing))

    def between(self, groups: Ints, apart: Ints) -> "_Edges":
        """The edges that are left once tracks have formed these groups."""
        keys, kept, edge = np.unique(_keys(groups, self.first, self.second), return_index=True, return_inverse=True)
        allowed = (groups[self.first[kept]] != groups[self.second[kept]]) & ~np.isin(keys, _keys(groups, *apart.T))
        order = np.flatnonzero(allowed)[np.argsort(kept[allowed])]
        sums = (np.bincount(edge, each).astype(float)[order] for each in (self.excess, self.likeness, self.timeliness))
        return _Edges(self.first[kept[order]], self.second[kept[order]], *sums)

    def as_merges(self, graph: Graph, groups: Ints) -> Merges:
        one, other, sizes = groups[self.first], groups[self.second], np.bincount(groups)
        revisits = share_a_camera(groups, graph.cameras, one, other)
        pairs = _compared(graph, groups, one, other)
        # Between two visits, every pair must look alike, but one well-timed walk is enough.
        returning = self.likeness / pairs + np.log1p(np.maximum(self.timeliness / pairs, -0.999)) + graph.revisit
        heights = graph.floor + np.where(revisits, returning, self.excess / pairs)
        return Merges(self.first, self.second, heights, sizes[one] * sizes[other], revisits)


def merge(graph: Graph, groups: Ints, lowest: float) -> Merges:
    """From `groups`, join those that are each other's best, again and again, down to the height `lowest`."""
    edges, rounds = _Edges.of(graph), []
    while True:
        edges = edges.between(groups, graph.apart)
        offered = edges.as_merges(graph, groups).strongest(lowest)
        one, other, places = groups[offered.first], groups[offered.second], np.arange(len(offered.first))
        best = np.full(groups.max() + 1, len(places))
        np.minimum.at(best, one, places)
        np.minimum.at(best, other, places)
        mutual = places[(best[one] == places) & (best[other] == places)]
        rounds.append([column[mutual] for column in offered])
        if not len(mutual):
            return Merges(*map(np.concatenate, zip(*rounds, strict=True))).strongest(lowest)
        into = np.arange(len(best))
        into[other[mutual]] = one[mutual]
        groups = renumber(into)[groups]


def _keys(groups: Ints, first: Ints, second: Ints) -> Ints:
    one, other = groups[first], groups[second]
    return np.asarray(np.minimum(one, other) * (groups.max() + 1) + np.maximum(one, other))


def _compared(graph: Graph, groups: Ints, one: Ints, other: Ints) -> Floats:
    """How many pairs of two groups' tracks lie within the window. The others are no evidence against."""
    sizes, timed = np.bincount(groups), np.flatnonzero(np.isfinite(graph.moments))
    compared: Floats = (sizes[one] * sizes[other]).astype(float)
    if not len(timed) or np.ptp(graph.moments[timed]) <= graph.window:
        return compared
    # Lay the groups end to end on one line, far enough apart for one sorted search to serve them all.
    stretch = np.ptp(graph.moments[timed]) + 2 * graph.window + 1
    line = np.sort(groups[timed] * stretch + graph.moments[timed] - graph.moments[timed].min())
    counts = np.bincount(groups[timed], minlength=len(sizes))
    edges = np.repeat(np.arange(len(one)), counts[one])
    within = np.arange(len(edges)) - (np.cumsum(counts[one]) - counts[one])[edges]
    moved = line[(np.cumsum(counts) - counts)[one[edges]] + within] + (other - one)[edges] * stretch
    near = np.searchsorted(line, moved + graph.window, side="right") - np.searchsorted(line, moved - graph.window)
    return np.asarray(compared - counts[one] * counts[other] + np.bincount(edges, near, len(one))).clip(min=1)
