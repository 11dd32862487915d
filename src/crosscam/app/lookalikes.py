"""Who resembles whom, though not linked: likely duplicates, and pairs by which missed links are measured."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from crosscam.core.arrays import Floats, Ints, members, renumber, sum_by, unit
from crosscam.core.descriptors import pooled
from crosscam.core.links import TrackKey, track_keys
from crosscam.core.neighbours import top_k
from crosscam.core.spans import span_of_each
from crosscam.gallery.store import VECTORS, Index
from crosscam.site.corrections import TOLERATED_SECONDS, seconds_together

_COMPARED_PEOPLE, _TRIED = 1000, 4


@dataclass(frozen=True)
class Likenesses:
    """The mean vectors of the latest tracks, by label, so that they outlast corrections."""

    rows: dict[TrackKey, int]
    vectors: Floats
    weights: Floats

    @classmethod
    def of(cls, held: Index, most_crops: int) -> Likenesses:
        parts, links = held.parts(), held.links().table
        parts = parts[int((np.cumsum([0, *(part.rows for part in parts[:0:-1])]) >= most_crops).sum()) :]
        if not parts:
            return cls({}, np.empty((0, 1)), np.empty(0))
        crops = held.crops(parts, boxes=False).anonymous()
        rows, owners = np.unique(span_of_each(links, crops), return_inverse=True)
        sums = pooled(held.features(VECTORS, parts), owners, crops.quality, np.empty(0, np.int64))[0][rows >= 0]
        keys, weights = track_keys(links.take(rows[rows >= 0])), np.bincount(owners, crops.quality)[rows >= 0]
        return cls({key: row for row, key in enumerate(keys)}, unit(sums), weights.clip(max=10))

    def among(self, links: pa.Table) -> Lookalikes:
        places = np.array([self.rows.get(key, -1) for key in track_keys(links)], np.int64)
        known = np.flatnonzero(places >= 0)
        return Lookalikes(links, known, self.vectors[places[known]], self.weights[places[known]])


class Lookalikes:
    """`known` are the rows of `links` that have these `vectors`."""

    def __init__(self, links: pa.Table, known: Ints, vectors: Floats, weights: Floats) -> None:
        self._links, self._known, self._vectors, self._weights = links, known, vectors, weights
        identities = links["identity"].to_numpy()
        self._ids, self._people = np.unique(identities[known], return_inverse=True)
        self._own = dict(zip(np.unique(identities).tolist(), members(renumber(identities)), strict=True))
        self._means = unit(sum_by(self._people, vectors, len(self._ids), weights))

    def of_person(self, identity: int, count: int) -> list[tuple[int, float]]:
        """The others who look most like them, and could be them, each with their cosine."""
        cosines = (self._means @ self._means[self._ids == identity].T).ravel()
        found = ((int(self._ids[each]), float(cosines[each])) for each in np.argsort(-cosines)[: 4 * count])
        return [each for each in found if self._could_be(identity, each[0])][:count]

    def duplicates(self, count: int) -> list[tuple[int, int]]:
        """Pairs of identities that are as alike as a usual track is to the rest of its own person."""
        sums = sum_by(self._people, self._vectors, len(self._ids), self._weights)
        linked = np.flatnonzero(np.bincount(self._people)[self._people] > 1)[-2000:]
        rests = unit(sums[self._people[linked]] - self._weights[linked, None] * self._vectors[linked])
        least = float(np.quantile(np.vecdot(self._vectors[linked], rests), 0.25)) if len(linked) else 0.5
        ids, means = self._ids[-_COMPARED_PEOPLE:].tolist(), self._means[-_COMPARED_PEOPLE:]
        ones, others = np.nonzero((cosines := np.triu(means @ means.T, 1)) > max(least, 0))
        pairs = ((ids[ones[at]], ids[others[at]]) for at in np.argsort(-cosines[ones, others])[: 2 * count])
        return [pair for pair in pairs if self._could_be(*pair)][:count]

    def nearest_pairs(self, count: int) -> list[tuple[int, int]]:
        """Rows: tracks drawn at random, each with the one most like it of anyone else who could be them."""
        drawn, pairs = np.random.default_rng(len(self._known)).permutation(len(self._known))[:count], []
        for row in drawn if len(self._ids) > 1 else ():
            own = self._people[row]
            for other in top_k((self._means @ self._vectors[row])[None], _TRIED + 1)[0][0]:
                if self._could_be(self._ids[own], self._ids[other]):
                    theirs = np.flatnonzero(self._people == other)
                    best = theirs[(self._vectors[theirs] @ self._vectors[row]).argmax()]
                    pairs.append((int(self._known[row]), int(self._known[best])))
                    break
        return list({frozenset(pair): pair for pair in pairs}.values())

    def _could_be(self, one: int, other: int) -> bool:
        tables = (self._links.select(["spells", "clip_id"]).take(self._own[each][-300:]) for each in (one, other))
        return bool(one != other and seconds_together(*tables).sum() <= TOLERATED_SECONDS)
