"""CMC, mAP and mINP under Market-1501's protocol."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import torch

from crosscam.core.arrays import Floats, Ints, members
from crosscam.core.errors import InputError

_CHUNK_VALUES = 1 << 23


@dataclass(frozen=True)
class Labels:
    """Person -1 matches nobody."""

    people: Ints
    cameras: Ints


@dataclass(frozen=True)
class RankingScores:
    """In percent, over the queries that have a true match in another camera."""

    rank1: float
    rank5: float
    rank10: float
    rank20: float
    mAP: float
    mINP: float
    queries: int
    skipped_queries: int


def similarity_chunks(queries: Floats, gallery: Floats) -> Iterator[Floats]:
    """The rows of `queries @ gallery.T`, a bounded number at a time."""
    columns = torch.from_numpy(gallery).T
    for chunk in torch.from_numpy(queries).split(max(1, _CHUNK_VALUES // len(gallery))):
        yield (chunk @ columns).numpy()


def score_ranking(similarities: Iterable[Floats], queries: Labels, gallery: Labels) -> RankingScores:
    """Score chunks of query rows. A query's own person in its own camera is left out of its ranking."""
    crops_of = members(gallery.people + 1, int(queries.people.max()) + 2)
    # No comparison with NaN holds, so nobody would be ahead of a match.
    rows = (row for chunk in similarities for row in np.nan_to_num(chunk, nan=-np.inf))
    first_ranks, precisions, penalties = [], [], []
    for row, person, camera in zip(rows, queries.people, queries.cameras, strict=True):
        same = crops_of[person + 1]
        matches = np.sort(row[same[gallery.cameras[same] != camera]])[::-1]
        if person < 0 or not len(matches):
            continue
        # Only non-matches ahead of the last match matter, which spares sorting the gallery. Ties go to them.
        ahead = row >= matches[-1]
        ahead[same] = False
        non_matches = np.sort(row[ahead])
        found = np.arange(1, len(matches) + 1)
        ranks = found + len(non_matches) - np.searchsorted(non_matches, matches)
        first_ranks.append(ranks[0])
        precisions.append((found / ranks).mean())
        penalties.append(len(matches) / ranks[-1])
    if not first_ranks:
        raise InputError(
            "No query's person is in the gallery under another camera, so there is nothing to score. "
            "Check that person labels hold across cameras, and that the cameras are the real ones."
        )
    rank1, rank5, rank10, rank20 = (100 * float(np.mean(np.array(first_ranks) <= k)) for k in (1, 5, 10, 20))
    mean_precision, mean_penalty = 100 * float(np.mean(precisions)), 100 * float(np.mean(penalties))
    scored = len(first_ranks)
    return RankingScores(
        rank1, rank5, rank10, rank20, mean_precision, mean_penalty, scored, len(queries.people) - scored
    )
