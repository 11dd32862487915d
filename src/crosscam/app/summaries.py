"""What the report shows of a table of links. Tracks are named by their rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from crosscam.core.arrays import Floats, Ints, members

_HISTOGRAM_BINS = 24
_AT_ONCE_SECONDS = 2


def random_pairs(identities: Ints, count: int, answered: set[frozenset[int]]) -> list[tuple[int, int]]:
    """Linked pairs, each as likely as any other, so that answers on them estimate the precision.

    `identities` are sorted. Pairs that have been answered are passed over.
    """
    later = np.searchsorted(identities, identities, side="right") - np.arange(len(identities)) - 1
    ends, total = np.cumsum(later), int(later.sum())
    drawn = np.random.default_rng(total).choice(total, min(total, count + len(answered)), replace=False)
    firsts = np.searchsorted(ends, drawn, side="right")
    pairs = zip(firsts.tolist(), (firsts + ends[firsts] - drawn).tolist(), strict=True)
    return [pair for pair in pairs if frozenset(pair) not in answered][:count]


def doubtful_pairs(
    identities: Ints, confidence: Floats, count: int, answered: set[frozenset[int]]
) -> list[tuple[int, int]]:
    """The least certain track of an identity beside its most certain, for the least certain identities."""
    pairs = []
    for rows in members(np.unique(identities, return_inverse=True)[1]):
        if len(rows) > 1:
            ranked = rows[np.argsort(confidence[rows], kind="stable")]
            pairs.append((int(ranked[0]), int(ranked[-1])))
    pairs.sort(key=lambda pair: confidence[pair[0]])
    return [pair for pair in pairs if frozenset(pair) not in answered][:count]


def flows(
    identities: Ints, cameras: Ints, start: Floats, end: Floats, overlaps: Sequence[tuple[int, int]]
) -> list[dict[str, Any]]:
    """Each route from one camera to another, with the seconds from leaving to arriving, busiest first.

    The arrays are by visit. To be seen by two cameras that overlap, or by two at once, is no move.
    """
    timed = np.flatnonzero(np.isfinite(start))
    timed = timed[np.lexsort((start[timed], identities[timed]))]
    # A visit that lies inside an earlier one leads nowhere. Complex numbers are ordered by their real part first.
    ends = identities[timed] + 1j * end[timed]
    rows = timed[ends == np.maximum.accumulate(ends)] if len(timed) else timed
    before, after = rows[:-1], rows[1:]
    shared = np.eye(cameras.max(initial=0) + 1 + max(map(max, overlaps), default=0), dtype=bool)
    for pair in overlaps:
        shared[pair] = shared[pair[::-1]] = True
    moved = (identities[before] == identities[after]) & ~shared[cameras[before], cameras[after]]
    moved &= start[after] > end[before] - _AT_ONCE_SECONDS
    before, after = before[moved], after[moved]
    routes, route_of = np.unique(np.column_stack([cameras[before], cameras[after]]), axis=0, return_inverse=True)
    found = []
    for (origin, destination), moves in zip(routes.tolist(), members(route_of.ravel()), strict=True):
        gaps = start[after[moves]] - end[before[moves]]
        lowest, low, median, high, highest = np.percentile(gaps, [2, 25, 50, 75, 98]).round(1).tolist()
        span = (max(lowest, low - 3 * (high - low)), min(highest, high + 3 * (high - low)))
        histogram = np.histogram(gaps.round(1), _HISTOGRAM_BINS, span)[0].tolist()
        found.append(
            {
                "from": origin,
                "to": destination,
                "count": len(gaps),
                "people": len(np.unique(identities[before[moves]])),
                "low": low,
                "median": median,
                "high": high,
            }
            | {"histogram": histogram, "span": span}
        )
    return sorted(found, key=lambda flow: (-flow["people"], -flow["count"]))
