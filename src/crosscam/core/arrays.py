"""Array types, and grouping by number."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Bools = NDArray[np.bool_]
Pixels = NDArray[np.uint8]

_GATHERED_ROWS = 256
_CHUNK_PAIRS = 1 << 20


def members(groups: Ints, count: int = 0) -> list[Ints]:
    """For each group number from 0, the ascending positions that hold it. At least `count` lists."""
    ends = np.cumsum(np.bincount(groups, minlength=count))
    return list(np.split(np.argsort(groups, kind="stable"), ends)[:-1])


def renumber(labels: NDArray[Any]) -> Ints:
    """Number distinct labels from 0, in sorted order."""
    return np.unique(labels, return_inverse=True)[1]


def rank_within(groups: Ints) -> Ints:
    """How many earlier positions hold the same group as each position."""
    order = np.argsort(groups, kind="stable")
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return ranks


def spread(count: int, wanted: int) -> Ints:
    """At most `wanted` positions among `count`, evenly spaced."""
    wanted = min(count, wanted)
    return (2 * np.arange(wanted) + 1) * count // (2 * max(wanted, 1))


def unit(vectors: Floats) -> Floats:
    """Scale rows to length 1. A row of zeros stays as it is."""
    scaled: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
    return scaled


def expand_ranges(starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """Every (k, value) with starts[k] <= value < stops[k], as two arrays."""
    counts = np.maximum(stops - starts, 0)
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) + (starts - np.cumsum(counts) + counts)[owners]


def sum_by(groups: Ints, vectors: Floats, count: int, weights: Floats | None = None) -> Floats:
    """(count, width): the weighted sum of each group's rows."""
    weights = np.ones(len(groups), vectors.dtype) if weights is None else weights.astype(vectors.dtype)
    return np.asarray(sparse.csr_array((weights, (groups, np.arange(len(groups)))), (count, len(groups))) @ vectors)


def ranges_by(groups: Ints, lows: Floats, highs: Floats) -> tuple[Floats, Floats]:
    """Each group's least of `lows` and greatest of `highs`. NaN is passed over, unless a group has nothing else."""
    low, high = np.full((2, groups.max(initial=-1) + 1), np.nan)
    np.fmin.at(low, groups, lows)
    np.fmax.at(high, groups, highs)
    return low, high


def best_by(groups: Ints, values: Floats) -> Ints:
    """The position of the greatest value in each group that occurs, in the groups' order. The first wins a tie."""
    order = np.lexsort((-values, groups))
    return order[np.flatnonzero(np.diff(groups[order], prepend=-1))]


def overlapping(scopes: Ints, starts: Floats, ends: Floats) -> tuple[Ints, Ints]:
    """Every two intervals of one scope that meet, with the earlier first. One that starts at NaN meets none."""
    known = np.flatnonzero(np.isfinite(starts))
    # NumPy orders complex numbers by their real part first, so one search serves all scopes.
    order = known[np.argsort(scopes[known] + 1j * starts[known], kind="stable")]
    stops = np.searchsorted(scopes[order] + 1j * starts[order], scopes[order] + 1j * ends[order], side="right")
    first, second = expand_ranges(np.arange(1, len(order) + 1), stops)
    return order[first], order[second]


def components(count: int, first: Ints, second: Ints) -> Ints:
    """The group of each of `count` things, where each `first` is tied to its `second`."""
    ties = sparse.coo_array((np.ones(len(first)), (first, second)), (count, count))
    return connected_components(ties, directed=False)[1].astype(np.int64)


def row_cosines(vectors: Floats, first: Ints, second: Ints) -> Floats:
    """The dot product of each `first` row with its `second`, without gathering them all at once."""
    products = np.empty(len(first))
    for start in range(0, len(first), _GATHERED_ROWS):
        rows = slice(start, start + _GATHERED_ROWS)
        products[rows] = np.vecdot(vectors[first[rows]], vectors[second[rows]])
    return products


def group_pairs(groups: Ints) -> Ints:
    """(pairs, 2): every two positions that hold the same group, the lower first."""
    order = np.argsort(groups, kind="stable")
    pairs = expand_ranges(np.arange(1, len(order) + 1), np.searchsorted(groups[order], groups[order], side="right"))
    return np.asarray(order[np.column_stack(pairs)])


def group_pairs_in_chunks(groups: Ints) -> Iterator[Ints]:
    """The same as (2, pairs) arrays of bounded size, each of whole groups."""
    order = np.argsort(groups, kind="stable")
    _, starts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
    for rows in np.split(order, starts[np.flatnonzero(np.diff(np.cumsum(sizes**2) // (2 * _CHUNK_PAIRS))) + 1]):
        yield rows[group_pairs(groups[rows]).T]
