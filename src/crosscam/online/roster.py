"""Who has been seen lately: a bounded set of tracklets with their identities, and the merges among those."""

from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np
from scipy.special import expit

from crosscam.association.groups import Groups
from crosscam.association.online import CANDIDATES, Looks, SavedFit
from crosscam.association.sightings import views_worth
from crosscam.core.arrays import Bools, Floats, Ints, best_by, members, renumber, spread, sum_by, unit
from crosscam.core.layout import Layout
from crosscam.core.neighbours import top_k
from crosscam.online.pieces import Piece, tracklets_of
from crosscam.online.refitting import Refit
from crosscam.site.numbering import lasting_ids

#: Pieces are clustered one by one for so many seconds. Then they only count towards their identity's past.
_RECENT_SECONDS, _SUMMING_SECONDS = 5.0, 2.0
#: So many of the latest pieces are remembered; and of older ones so many, shared among the latest identities.
_LATEST, _OLDER, _LEAST_EACH = 1000, 1000, 3
#: The log-odds by appearance at which a refit's word is taken that pieces belong to another identity.
_LEAST_LIKENESS = 1.5


class Roster:
    """`cameras` are named in order of their numbers. `issue` gives an id that has never been used."""

    def __init__(self, cameras: list[str], layout: Layout, issue: Callable[[], int]) -> None:
        self.cameras, self.layout, self._issue = cameras, layout, issue
        self.pieces: list[Piece] = []
        self.fit: SavedFit | None = None
        self.merged: dict[int, int] = {}
        #: Since they were last taken: the merges, and the pieces whose identity or extent has changed.
        self.new_merges: list[tuple[int, int]] = []
        self.changed: set[Piece] = set()
        self._recent: list[Piece] = []
        self._past: list[Piece] = []
        self._past_looks = Looks(np.empty((0, 0)), np.empty(0), np.empty(0))
        self._summed = -np.inf

    def current(self, identity: int) -> int:
        while identity in self.merged:
            identity = self.merged[identity]
        return identity

    def add(self, pieces: Iterable[Piece]) -> None:
        for piece in pieces:
            self.pieces.append(piece)
            self._recent.append(piece)

    def decide(self, now: float, clocks: list[float], has_news: bool) -> None:
        """Place the open pieces, and any that have no identity. `clocks` are the cameras' latest times."""
        if self.fit and now - self._summed >= _SUMMING_SECONDS:
            self._sum_up(self.fit, clocks)
            self._summed = now
        recent = sorted(self._recent, key=lambda piece: piece.place)
        free = np.array([each.is_open or not each.identity for each in recent], bool)
        if self.fit and has_news and free.any():
            self._place(self.fit, recent, free)
        for piece in recent:
            piece.identity = piece.identity or self._issue()
        self.changed.update(recent)

    def _place(self, fit: SavedFit, recent: list[Piece], free: Bools) -> None:
        known = np.where(free, -1, [each.identity for each in recent])
        looks = self._looks(fit, recent, np.where(free, -1 - np.arange(len(recent)), known))
        rows = self._past_worth_comparing(looks.vectors, {each.identity for each in recent})
        pieces, past = recent + [self._past[row] for row in rows], self._past_looks
        if len(rows):
            looks = Looks(*(np.concatenate([own, vars(past)[name][rows]]) for name, own in vars(looks).items()))
        earlier = np.array([each.identity for each in pieces])
        established = np.arange(len(pieces)) >= len(recent)
        known = np.append(known, earlier[established])
        groups, merges = fit.place(
            tracklets_of(pieces, self.cameras, self.layout), looks, earlier, known < 0, established
        )
        odds = np.zeros(len(pieces))
        for side in merges[:2]:
            np.maximum.at(odds, side, merges.log_odds)

        taken = set(known.tolist())
        for group in members(groups):
            # The oldest id lasts. An open piece that is alone keeps its own, unless that is someone else's.
            held, own = np.unique(known[group][known[group] > 0]), np.setdiff1d(earlier[group], [0, *taken])
            identity = int(held[0] if len(held) else own[0] if len(own) else self._issue())
            taken.add(identity)
            for row in group[~established[group]]:
                if row < len(free) and free[row]:
                    pieces[row].identity, pieces[row].confidence = identity, float(expit(odds[row]))
            self.merge({int(each): identity for each in held[1:]})
        # An id that only an open piece had goes where that has gone.
        self.merge(
            {int(old): each.identity for old, each in zip(earlier, recent, strict=False) if old and old not in taken}
        )

    def _looks(self, fit: SavedFit, pieces: list[Piece], identities: Ints) -> Looks:
        """A sighting is taken to be the pieces of one track that have one identity."""
        if new := [each for each in pieces if each.vector is None]:
            network, colours = map(np.array, zip(*(each.seen.means for each in new), strict=True))
            for piece, vector in zip(
                new, fit.metric(tracklets_of(new, self.cameras, self.layout), network, colours), strict=True
            ):
                piece.vector = vector.astype(np.float32)
        vectors, weights = (
            np.array([each.vector for each in pieces]),
            np.array([each.seen.quality.sum() for each in pieces]),
        )
        sightings = renumber(identities + 1j * np.array([each.source.track for each in pieces]))
        crops = np.bincount(sightings, weights).astype(float)
        shares = weights / crops[sightings]
        lengths = np.linalg.norm(sum_by(sightings, vectors, len(crops), shares), axis=1, keepdims=True).clip(1e-6)
        hubness = np.array([each.hubness for each in pieces])
        return Looks(vectors / lengths[sightings], views_worth(crops)[sightings] * shares, hubness)

    def _sum_up(self, fit: SavedFit, clocks: list[float]) -> None:
        """One boxless piece for each identity in each camera stands for all that is not recent."""
        self._recent, old = [], list[Piece]()
        for each in self.pieces:
            lately = not each.settled and each.seen.end > clocks[each.source.camera] - _RECENT_SECONDS
            (self._recent if lately or each.is_open or not each.identity else old).append(each)
        self._past = []
        if not old:
            return
        identities = np.array([each.identity for each in old])
        looks, rows = (
            self._looks(fit, old, identities),
            renumber(identities + 1j * np.array([each.source.camera for each in old])),
        )
        views = np.bincount(rows, looks.views).astype(float)
        vectors = sum_by(rows, looks.vectors, len(views), looks.views / views[rows])
        self._past_looks = Looks(vectors, views, np.bincount(rows, looks.views * looks.hubness) / views)
        self._past = [old[row] for row in best_by(rows, np.nan_to_num([each.seen.end for each in old]))]
        self._past = [each.without_boxes(track=-1 - place) for place, each in enumerate(self._past)]

    def _past_worth_comparing(self, vectors: Floats, present: set[int]) -> Ints:
        identities = np.array([each.identity for each in self._past], np.int64)
        if not len(identities):
            return identities
        alike = top_k(vectors @ unit(self._past_looks.vectors).T, CANDIDATES)[0]
        return np.flatnonzero(np.isin(identities, [*identities[alike.ravel()], *present]))

    def merge(self, merged: dict[int, int]) -> None:
        merged = {
            old: self.current(new) for old, new in merged.items() if old not in self.merged and self.current(new) != old
        }
        if merged:
            self.merged |= merged
            self.new_merges += merged.items()
            for piece in (*self.pieces, *self._past):
                piece.identity = self.current(piece.identity)

    def question(self, earliest: float) -> list[Piece]:
        """Forget what began before `earliest`, or is too much to remember. Returns the rest, for a refit."""
        kept = [each for each in self.pieces if each.is_open or not (each.source.dated and each.seen.start < earliest)]
        older, latest = kept[:-_LATEST], kept[-_LATEST:]
        by_identity = defaultdict(list)
        for piece in reversed(older):
            by_identity[piece.identity].append(piece)
        share, chosen = max(_LEAST_EACH, _OLDER // max(len(by_identity), 1)), []
        for own in by_identity.values():
            best = sorted(own, key=lambda piece: -piece.seen.quality.sum())[: 2 * share]
            chosen += [best[row] for row in spread(len(best), share)]
        remembered = set(chosen[:_OLDER])
        self.pieces = [each for each in older if each in remembered or each.is_open] + latest
        self._summed = -np.inf
        return sorted((each for each in self.pieces if each.identity), key=lambda piece: piece.place)

    def forget(self, identities: set[int]) -> None:
        self.pieces = [each for each in self.pieces if each.identity not in identities or each.is_open]
        self._summed = -np.inf

    def take(self, asked: list[Piece], refit: Refit) -> None:
        """Follow a refit of the `asked` pieces, though newer ones have come since."""
        self.fit, self._summed = refit.fit, -np.inf
        for piece in self.pieces:
            piece.vector = None
        for piece, hubness in zip(asked, refit.hubness.tolist(), strict=True):
            piece.hubness = hubness
        earlier = np.array([self.current(each.identity) for each in asked])
        settled, first_new = np.array([each.settled for each in asked]), int(earlier.max()) + 1
        numbering = lasting_ids(refit.groups, earlier, settled, earlier * 0.0, np.zeros(len(asked), bool), first_new)
        ids = np.where(self._borne_out(refit.fit, asked, earlier, numbering.ids), numbering.ids, earlier)

        fresh, moves = defaultdict[int, int](self._issue), {}
        for piece, old, new, confidence in zip(asked, earlier.tolist(), ids.tolist(), refit.confidence, strict=True):
            if not piece.settled:
                piece.identity, piece.confidence = fresh[new] if new >= first_new else new, float(confidence)
                moves[piece.source.track, old] = piece.identity
        # What a track has added since goes the way of its last piece.
        for piece in set(self.pieces).difference(asked):
            piece.identity = moves.get((piece.source.track, piece.identity), piece.identity)
        self.changed.update(self.pieces)
        self.merge({old: new for old, new in numbering.merged.items() if new in ids[earlier == old]})

    def _borne_out(self, fit: SavedFit, pieces: list[Piece], earlier: Ints, later: Ints) -> Bools:
        """Whether each piece may change its id. Those who join another identity must plainly look like it."""
        keys, labels = np.unique(earlier + 1j * later, return_inverse=True)
        homes = np.searchsorted(keys, keys.imag * (1 + 1j)).clip(max=len(keys) - 1)
        joining = np.flatnonzero((keys.real != keys.imag) & (keys[homes] == keys.imag * (1 + 1j)))
        allowed, cameras = np.ones(len(keys), bool), np.array([each.source.camera for each in pieces])
        if len(joining):
            odds = fit.likeness(self._looks(fit, pieces, labels), cameras, Groups(labels), joining, homes[joining])
            allowed[joining] = odds >= _LEAST_LIKENESS
        return np.asarray(allowed[labels])
