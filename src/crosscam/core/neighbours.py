"""Exact top-k search by cosine."""

import numpy as np

from crosscam.core.arrays import Floats, Ints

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
        best, highest = top_k(cosines, count)
        neighbours[order[rows], : best.shape[1]] = order[low + best]
        nearest[order[rows], : best.shape[1]] = highest
    return neighbours, nearest


def top_k(values: Floats, count: int) -> tuple[Ints, Floats]:
    """(rows, at most count) twice: the columns of each row's highest `values`, and those values, highest first."""
    columns = _top_columns(values, count)
    return columns, np.take_along_axis(values, columns, 1)


def _top_columns(values: Floats, count: int) -> Ints:
    rows, width = values.shape
    if (blocks := width // _BLOCK) > 4 * count:
        # The highest values lie in the blocks with the highest maxima, which one quick pass finds.
        leading = _top_columns(values[:, : blocks * _BLOCK].reshape(rows, _BLOCK, blocks).max(axis=1), count)
        spare = np.broadcast_to(np.arange(blocks * _BLOCK, width), (rows, width % _BLOCK))
        columns = np.hstack([(leading[:, :, None] + blocks * np.arange(_BLOCK)).reshape(rows, -1), spare])
        return np.take_along_axis(columns, _top_columns(np.take_along_axis(values, columns, 1), count), 1)
    best = np.argpartition(values, -min(count, width), axis=1)[:, -count:]
    return np.take_along_axis(best, np.argsort(-np.take_along_axis(values, best, 1), axis=1), 1)
