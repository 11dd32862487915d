"""Stretches of real time. Periods are (periods, 2) arrays of first and last second, sorted and apart."""

import numpy as np

from crosscam.core.arrays import Floats


def periods_of(start: Floats, end: Floats, bridged: float = 0) -> Floats:
    """The union of these intervals, without gaps of up to `bridged` seconds. Those that start at NaN are left out."""
    order = np.argsort(start)[: np.isfinite(start).sum()]
    start, reached = start[order], np.maximum.accumulate(end[order])
    firsts = np.flatnonzero(start > np.append(-np.inf, reached[:-1]) + bridged)
    return np.column_stack([start[firsts], reached[np.append(firsts[1:], len(start))[: len(firsts)] - 1]])


def distance_to(periods: Floats, start: Floats, end: Floats) -> Floats:
    """The seconds from each interval to the nearest period: 0 if they meet, infinity if there is none, NaN for NaN."""
    following = np.searchsorted(periods[:, 1], start)
    ahead, behind = (
        np.append(periods[:, 0], np.inf)[following] - end,
        start - np.append(-np.inf, periods[:, 1])[following],
    )
    return np.asarray(np.minimum(ahead, behind).clip(0))
