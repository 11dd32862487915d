"""Array types, and grouping by number."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Bools = NDArray[np.bool_]
Pixels = NDArray[np.uint8]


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
