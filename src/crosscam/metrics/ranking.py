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
    return summarise_ranks(rank_matches(similarities, queries, gallery))


def rank_matches(similarities: Iterable[Floats], queries: Labels, gallery: Labels) -> list[Ints]:
    """From chunks of query rows, the ranks of each query's true matches, ascending from 1.

    A query's own person in its own camera is left out of its ranking.
    """
    crops_of = members(gallery.people + 1, int(queries.people.max()) + 2)
    # No comparison with NaN holds, so nobody would be ahead of a match.
    rows = (row for chunk in similarities for row in np.nan_to_num(chunk, nan=-np.inf))
    ranks: list[Ints] = []
    for row, person, camera in zip(rows, queries.people, queries.cameras, strict=True):
        same = crops_of[person + 1]
        matches = np.sort(row[same[gallery.cameras[same] != camera]])[::-1]
        if person < 0 or not len(matches):
            ranks.append(np.empty(0, np.int64))
            continue
        # Only non-matches ahead of the last match matter, which spares sorting the gallery. Ties go to them.
        ahead = row >= matches[-1]
        ahead[same] = False
        non_matches = np.sort(row[ahead])
        ranks.append(np.arange(1, len(matches) + 1) + len(non_matches) - np.searchsorted(non_matches, matches))
    return ranks


def average_precision(ranks: Ints) -> float:
    return float(np.mean(np.arange(1, len(ranks) + 1) / ranks))


def summarise_ranks(ranks: list[Ints]) -> RankingScores:
    if not (scored := [each for each in ranks if len(each)]):
        raise InputError(
            "No query's person is in the gallery under another camera, so there is nothing to score. "
            "Check that person labels hold across cameras, and that the cameras are the real ones."
        )
    first = np.array([each[0] for each in scored])
    rank1, rank5, rank10, rank20 = (100 * float(np.mean(first <= k)) for k in (1, 5, 10, 20))
    precision = 100 * float(np.mean([average_precision(each) for each in scored]))
    penalty = 100 * float(np.mean([len(each) / each[-1] for each in scored]))
    return RankingScores(rank1, rank5, rank10, rank20, precision, penalty, len(scored), len(ranks) - len(scored))
