"""The forms in which what is known about pairs of tracklets counts for their groups."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from crosscam.association.groups import Groups, pair_table
from crosscam.core.arrays import Floats, Ints

# One person's tracklets still conflict for a moment, and for a share of their time, where a switch went uncut.
_TOLERATED_SECONDS, _TOLERATED_SHARE = 0.25, 0.05
_COST_AT_TOLERANCE = 5.0


@dataclass(frozen=True)
class Ties:
    """Tracklets that are in the right place at the right time to be one person."""

    #: (tracklets, tracklets): log(1 + odds), which adds up over independent ties.
    strengths: sparse.csr_array
    #: The log-odds of two groups picked at random. A tie's odds already say how many people it could have been.
    prior: float = 0.0

    @classmethod
    def of(cls, count: int, first: Ints, second: Ints, odds: Floats) -> Ties:
        return cls(pair_table(count, first, second, np.log1p(odds)))

    def score(self, groups: Groups, one: Ints, other: Ints) -> Floats:
        strength = groups.between(self.strengths, one, other)
        return np.asarray(strength + np.log(np.exp(-strength) - np.expm1(-strength) * np.exp(-self.prior)))


@dataclass(frozen=True)
class Conflicts:
    """Tracklets that were in two places at once: soft cannot-links, since a tracklet may be impure."""

    #: (tracklets, tracklets): for how long.
    seconds: sparse.csr_array
    #: Each tracklet's time in view.
    durations: Floats

    def score(self, groups: Groups, one: Ints, other: Ints) -> Floats:
        durations = groups.total(self.durations)
        tolerated = _TOLERATED_SECONDS + _TOLERATED_SHARE * np.minimum(durations[one], durations[other])
        return -_COST_AT_TOLERANCE * groups.between(self.seconds, one, other) / tolerated


@dataclass(frozen=True)
class CannotLinks:
    """Tracklets that no group may hold together."""

    pairs: sparse.csr_array

    def score(self, groups: Groups, one: Ints, other: Ints) -> Floats:
        return np.where(groups.between(self.pairs, one, other) > 0, -np.inf, 0)


@dataclass(frozen=True)
class KeptApart:
    """Cannot-links between all tracklets of different `identities`. Those of identity -1 may join any."""

    identities: Ints

    def score(self, groups: Groups, one: Ints, other: Ints) -> Floats:
        held = np.full(len(groups), -1)
        np.maximum.at(held, groups.labels, self.identities)
        return np.where((held[one] >= 0) & (held[other] >= 0) & (held[one] != held[other]), -np.inf, 0)


def against_rivals(first: Ints, second: Ints, weights: Floats, apart: sparse.csr_array) -> Floats:
    """Each match's odds, once those that exclude it have had their share: a soft one-to-one assignment.

    `weights` are odds against there being no match at all. The match of a with b excludes that of a with anyone whom
    `apart` marks as seen apart from b, and the other way round.
    """
    if not len(first):
        return weights
    table = sparse.csr_array((weights, (first, second)), apart.shape)
    rivals = table @ apart + apart @ table
    rivals.sort_indices()
    return np.asarray(weights / (1 + rivals[first, second]))
