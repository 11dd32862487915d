"""The pairs of tracks worth weighing, scored against what is usual for each track."""

from dataclasses import dataclass

import numpy as np

from crosscam.core.arrays import Floats, Ints

NEIGHBOURS = 64
_CHUNK_VALUES = 1 << 24
_CHUNK_ROWS = 1024


@dataclass(frozen=True)
class Candidates:
    """Each pair once, with the lower number first."""

    first: Ints
    second: Ints
    #: How far a pair's cosine stands above its two tracks' levels, in units of the site's scale. All are positive.
    scores: Floats
    #: The score that a cosine of 1 would usually get.
    ceiling: float


def level_of(nearest: Floats) -> Floats:
    """The cosine that each track's nearest strangers reach, which is high for common clothes.

    `nearest` has rows of descending cosines. Their first quarter is passed over, since true matches lie there.
    """
    found, ranks = np.isfinite(nearest).sum(axis=1), np.arange(nearest.shape[1])
    counted = (ranks >= found[:, None] // 4) & (ranks < found[:, None])
    return np.asarray(nearest.sum(axis=1, where=counted) / np.maximum(counted.sum(axis=1), 1))


def scale_of(nearest: Floats) -> float:
    """The rise in cosine over which strangers become e times rarer: halving the rank gains ln 2 of it."""
    full = nearest[np.isfinite(nearest[:, -1])]
    gaps = full[:, (nearest.shape[1] - 1) // 2] - full[:, -1]
    return max(float(np.median(gaps)) / np.log(2), 0.01) if len(gaps) else 0.1


def neighbour_count(tracks: int) -> int:
    return min(NEIGHBOURS, max(tracks // 2, min(tracks, 8)))


def find_candidates(vectors: Floats, moments: Floats, window: float) -> Candidates:
    """Tracks whose `moments` differ by more than `window` are not compared. A moment of NaN meets all."""
    count = neighbour_count(len(vectors) - 1)
    neighbours, nearest = _nearest(vectors, moments, window, count)
    levels, scale = level_of(nearest), scale_of(nearest)
    scores = (nearest - (levels[:, None] + levels[neighbours]) / 2) / scale
    tracks, ranks = np.nonzero(scores > 0)
    others = neighbours[tracks, ranks]
    first, second = np.minimum(tracks, others), np.maximum(tracks, others)
    distinct = np.unique(first * len(vectors) + second, return_index=True)[1]
    ceiling = float(1 - np.median(levels)) / scale
    return Candidates(first[distinct], second[distinct], scores[tracks, ranks][distinct].astype(float), ceiling)


def _nearest(vectors: Floats, moments: Floats, window: float, count: int) -> tuple[Ints, Floats]:
    """Each track's `count` nearest others and their cosines, best first, padded with minus infinity."""
    order = np.argsort(moments, kind="stable")  # NaN sorts last.
    vectors, moments = vectors[order], moments[order]
    timed = int(np.isfinite(moments).sum())
    neighbours = np.zeros((len(order), count), np.int64)
    nearest = np.full((len(order), count), -np.inf, np.float32)
    step = max(1, min(_CHUNK_ROWS, _CHUNK_VALUES // len(order)))
    for start in range(0, len(order), step):
        rows = np.arange(start, min(start + step, len(order)))
        low, high = 0, len(order)
        if rows[-1] < timed:
            low = int(np.searchsorted(moments, moments[start] - window))
            if timed == len(order):
                high = int(np.searchsorted(moments, moments[rows[-1]] + window, side="right"))
        cosines = vectors[rows] @ vectors[low:high].T
        if start < timed and moments[timed - 1] - moments[0] > window:
            early, late = moments[rows, None] - window, moments[rows, None] + window
            cosines[(moments[low:high] < early) | (moments[low:high] > late)] = -np.inf
        cosines[np.arange(len(rows)), rows - low] = -np.inf
        kept = min(count, high - low)
        best = np.argpartition(cosines, -kept, axis=1)[:, -kept:]
        best = np.take_along_axis(best, np.argsort(-np.take_along_axis(cosines, best, 1), axis=1), 1)
        neighbours[order[rows], :kept] = order[low + best]
        nearest[order[rows], :kept] = np.take_along_axis(cosines, best, 1)
    return neighbours, nearest
