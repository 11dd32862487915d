"""k-reciprocal re-ranking (Zhong et al., 2017), in sparse matrices: memory grows with the crops, not their square."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from crosscam.core.arrays import Floats, Ints, row_cosines
from crosscam.core.neighbours import top_k

_CHUNK_VALUES = 1 << 24


def reranked_chunks(
    queries: Floats, gallery: Floats, neighbours: int = 20, averaged: int = 6, plain_share: float = 0.3
) -> Iterator[Floats]:
    """Rows of (queries, gallery) similarities: the final distance of Eq. 12, negated. The vectors have unit length.

    The last three are the paper's k1, k2 and lambda. As in the authors' code, the plain distance is the
    squared Euclidean one, as a share of each crop's largest.
    """
    vectors = queries if gallery is queries else np.concatenate([queries, gallery])
    nearest, largest = _nearest(vectors, max(neighbours + 1, averaged))
    weights = _weights(vectors, _expanded(nearest, neighbours), largest)
    weights = (_marks(nearest[:, :averaged]) / min(averaged, len(vectors))) @ weights  # Eq. 11.
    by_neighbour = weights[len(vectors) - len(gallery) :].tocsc()
    step = max(1, _CHUNK_VALUES // len(gallery))
    for start in range(0, len(queries), step):
        rows = slice(start, min(start + step, len(queries)))
        cosines = queries[rows] @ gallery.T
        similarities = (cosines - 1) * (2 * plain_share / largest[rows, None])
        for query, row in enumerate(similarities, start):
            own = slice(*weights.indptr[query : query + 2])
            others = by_neighbour[:, weights.indices[own]]
            least = np.minimum(others.data, np.repeat(weights.data[own], np.diff(others.indptr)))
            shared = np.bincount(others.indices, least, len(gallery)).astype(np.float32)
            row -= (1 - plain_share) * (1 - shared / (2 - shared))  # Eq. 10, where each crop's weights sum to 1.
        yield similarities


def _nearest(vectors: Floats, count: int) -> tuple[Ints, Floats]:
    """Each crop's nearest, itself first, and its largest squared distance."""
    count, step = min(count, len(vectors)), max(1, _CHUNK_VALUES // len(vectors))
    nearest, lowest = np.empty((len(vectors), count), np.int64), np.empty(len(vectors), np.float32)
    for start in range(0, len(vectors), step):
        cosines = vectors[start : start + step] @ vectors.T
        lowest[start : start + step] = cosines.min(axis=1)
        np.fill_diagonal(cosines[:, start:], 2)  # Ahead of any duplicate.
        nearest[start : start + step] = top_k(cosines, count)[0]
    return nearest, (2 - 2 * lowest).clip(1e-12)


def _marks(nearest: Ints) -> sparse.csr_array:
    count, each = nearest.shape
    starts = np.arange(count + 1) * each
    return sparse.csr_array((np.ones(nearest.size, np.float32), nearest.flatten(), starts), (count, count))


def _expanded(nearest: Ints, neighbours: int) -> sparse.coo_array:
    """Eqs. 3 and 4: reciprocal neighbours, with each one's own closer ones where over two thirds are already there."""
    wide, close = (_marks(nearest[:, : count + 1]) for count in (neighbours, round(neighbours / 2)))
    wide, close = wide * wide.T, close * close.T
    overlaps = (wide @ close * wide).tocoo()
    overlaps.data = (3 * overlaps.data > 2 * close.sum(axis=1)[overlaps.col]).astype(np.float32)
    return sparse.coo_array(wide + overlaps @ close)


def _weights(vectors: Floats, pairs: sparse.coo_array, largest: Floats) -> sparse.csr_array:
    """Eq. 7, with each row scaled to sum to 1."""
    cosines = row_cosines(vectors, pairs.row, pairs.col).astype(np.float32)
    weights = np.exp((2 * cosines - 2) / largest[pairs.row])
    weights /= np.bincount(pairs.row, weights)[pairs.row]
    return sparse.csr_array((weights, (pairs.row, pairs.col)), pairs.shape)
