"""Exact nearest neighbours, and the hubness that they show."""

import numpy as np

from crosscam.association.constants import FITTED
from crosscam.core.arrays import Floats, Ints

NEIGHBOURS = 64
_CHUNK_VALUES = 1 << 24
_CHUNK_ROWS = 1024
_BLOCK = 16


def nearest_neighbours(vectors: Floats, dates: Floats, window: float, count: int) -> tuple[Ints, Floats]:
    """(rows, count) twice: each row's nearest others and their cosines, best first, padded with minus infinity.

    Rows whose `dates` differ by more than `window` are not compared. A date of NaN is compared with every row.
    """
    order = np.argsort(dates, kind="stable")  # NaN sorts last.
    vectors, dates = vectors[order], dates[order]
    timed = int(np.isfinite(dates).sum())
    neighbours = np.zeros((len(order), count), np.int64)
    nearest = np.full((len(order), count), -np.inf, np.float32)
    step = max(1, min(_CHUNK_ROWS, _CHUNK_VALUES // len(order)))
    for start in range(0, len(order), step):
        rows = np.arange(start, min(start + step, len(order)))
        low, high = 0, len(order)
        if rows[-1] < timed:
            low = int(np.searchsorted(dates, dates[start] - window))
            if timed == len(order):
                high = int(np.searchsorted(dates, dates[rows[-1]] + window, side="right"))
        cosines = vectors[rows] @ vectors[low:high].T
        if start < timed and dates[timed - 1] - dates[0] > window:
            early, late = dates[rows, None] - window, dates[rows, None] + window
            cosines[(dates[low:high] < early) | (dates[low:high] > late)] = -np.inf
        cosines[np.arange(len(rows)), rows - low] = -np.inf
        best = top_columns(cosines, count)
        neighbours[order[rows], : best.shape[1]] = order[low + best]
        nearest[order[rows], : best.shape[1]] = np.take_along_axis(cosines, best, 1)
    return neighbours, nearest


def top_columns(values: Floats, count: int) -> Ints:
    """The columns of each row's `count` highest values, highest first."""
    rows, width = values.shape
    if (blocks := width // _BLOCK) > 4 * count:
        # The highest values lie in the blocks with the highest maxima, which one quick pass finds.
        leading = top_columns(values[:, : blocks * _BLOCK].reshape(rows, _BLOCK, blocks).max(axis=1), count)
        spare = np.broadcast_to(np.arange(blocks * _BLOCK, width), (rows, width % _BLOCK))
        columns = np.hstack([(leading[:, :, None] + blocks * np.arange(_BLOCK)).reshape(rows, -1), spare])
        return np.take_along_axis(columns, top_columns(np.take_along_axis(values, columns, 1), count), 1)
    best = np.argpartition(values, -min(count, width), axis=1)[:, -count:]
    return np.take_along_axis(best, np.argsort(-np.take_along_axis(values, best, 1), axis=1), 1)


def crowd_levels(nearest: Floats) -> Floats:
    """The cosine that each row's nearest strangers reach, which is high for common clothes, as in CSLS.

    `nearest` has rows of descending cosines. Their first quarter is passed over, since true matches lie there.
    """
    found, ranks = np.isfinite(nearest).sum(axis=1), np.arange(nearest.shape[1])
    counted = (ranks >= found[:, None] // 4) & (ranks < found[:, None])
    return np.asarray(nearest.sum(axis=1, where=counted) / np.maximum(counted.sum(axis=1), 1))


def hubness_weight(count: int) -> float:
    """How far to believe `crowd_levels` among so many. Among few, neighbours are too often the same person."""
    return count / (count + FITTED.hubness_sightings)
