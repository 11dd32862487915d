"""Queries and a gallery whose people are known, to score a model on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from crosscam.core.arrays import Floats, Ints, best_by, sum_by, unit
from crosscam.core.crops import Crops, Embeddings
from crosscam.gallery.reranking import reranked_chunks
from crosscam.metrics.links import track_people
from crosscam.metrics.ranking import (
    Labels,
    RankingScores,
    average_precision,
    rank_matches,
    similarity_chunks,
    summarise_ranks,
)


@dataclass(frozen=True)
class Ranked:
    """One query's ranking."""

    query: int
    average_precision: float
    #: By rank from 1, rows of the gallery: the first few, and then the first true matches that lie beyond those.
    top: dict[int, int]
    missed: dict[int, int]


@dataclass(frozen=True)
class Retrieval:
    queries: Embeddings
    gallery: Embeddings
    rerank: bool = False

    @classmethod
    def of(cls, embeddings: Embeddings, rerank: bool = False) -> Retrieval:
        """Without splits, every crop is a query against all the others."""
        if not embeddings.crops.has("split"):
            return cls(embeddings, embeddings, rerank)
        queries, gallery = (embeddings.take(embeddings.crops.in_split(split)) for split in ("query", "gallery"))
        return cls(queries, gallery, rerank)

    def by_track(self) -> Retrieval:
        """Each track's crops among the queries become one, by their mean; and so do those in the gallery."""
        queries = _track_means(self.queries)
        gallery = queries if self.gallery is self.queries else _track_means(self.gallery)
        return replace(self, queries=queries, gallery=gallery)

    def scores(self) -> RankingScores:
        return summarise_ranks(self._ranks)

    def worst(self, count: int, top: int, missed: int) -> list[Ranked]:
        """The queries of lowest average precision, one for each person."""
        asked, shown = self._labels
        precisions = {query: average_precision(ranks) for query, ranks in enumerate(self._ranks) if len(ranks)}
        order = np.array(sorted(precisions, key=precisions.__getitem__))
        chosen = order[np.sort(np.unique(asked.people[order], return_index=True)[1])][:count].tolist()
        found = {}
        for query, row in enumerate(row for chunk in self._similarities() for row in chunk):
            if query in chosen:
                same = shown.people == asked.people[query]
                rows = np.lexsort((same, -row))
                rows = rows[~(same & (shown.cameras == asked.cameras[query]))[rows]]
                ranks = self._ranks[query]
                first, later = range(1, min(top, len(rows)) + 1), ranks[ranks > top][:missed].tolist()
                found[query] = [{rank: int(rows[rank - 1]) for rank in each} for each in (first, later)]
        return [Ranked(query, precisions[query], *found[query]) for query in chosen]

    def _similarities(self) -> Iterator[Floats]:
        return (reranked_chunks if self.rerank else similarity_chunks)(self.queries.vectors, self.gallery.vectors)

    @cached_property
    def _labels(self) -> tuple[Labels, Labels]:
        """Numbered over both sides at once."""
        sides = [each.crops.table.select(["person", "camera"]) for each in (self.queries, self.gallery)]
        both, count = Crops(pa.concat_tables(sides)), len(sides[0])
        return Labels(both.people[:count], both.cameras[:count]), Labels(both.people[count:], both.cameras[count:])

    @cached_property
    def _ranks(self) -> list[Ints]:
        return rank_matches(self._similarities(), *self._labels)


def _track_means(embeddings: Embeddings) -> Embeddings:
    crops = embeddings.crops
    means = unit(sum_by(crops.tracks, embeddings.vectors, len(crops.first_rows), crops.quality))
    # A crop of the track's usual person stands for it.
    return Embeddings(
        crops.take(best_by(crops.tracks, 1.0 * (crops.people == track_people(crops)[crops.tracks]))), means
    )
