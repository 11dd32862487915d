"""Agglomerative clustering on the sum of any cues."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from crosscam.association.constants import FITTED
from crosscam.association.groups import Groups
from crosscam.core.arrays import Bools, Floats, Ints, best_by

#: A pair with lower log-odds is not scored again, unless another pair of the same groups brings it back.
_HOPELESS = -8.0
_ALONE_ROUNDS = 4
#: A rival has at least these log-odds, and this share of the size.
_LEAST_RIVAL, _RIVAL_SIZE = -2.0, 0.7


class Cue(Protocol):
    def score(self, groups: Groups, one: Ints, other: Ints) -> Floats:
        """The log likelihood ratio that each `one` and `other` group are the same person; -inf for a cannot-link."""


@dataclass(frozen=True)
class Against:
    """Only what a cue has against a link."""

    cue: Cue

    def score(self, groups: Groups, one: Ints, other: Ints) -> Floats:
        return np.minimum(self.cue.score(groups, one, other), 0)


class Pairs(NamedTuple):
    """Pairs of groups, each named by one of its tracklets."""

    first: Ints
    second: Ints
    log_odds: Floats

    @classmethod
    def joined(cls, parts: Sequence[Pairs]) -> Pairs:
        nothing = cls(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))
        return cls(*map(np.concatenate, zip(nothing, *parts, strict=True)))

    def take(self, rows: Ints | Bools) -> Pairs:
        return Pairs(self.first[rows], self.second[rows], self.log_odds[rows])


def weigh(cues: Sequence[Cue], groups: Groups, one: Ints, other: Ints) -> Floats:
    """(pairs,): the log-odds that each `one` and `other` group is one person, by naive Bayes. The prior is a cue."""
    return sum((cue.score(groups, one, other) for cue in cues), np.zeros(len(one)))


def agglomerate(
    groups: Groups,
    cues: Sequence[Cue],
    first: Ints,
    second: Ints,
    least: float,
    sizes: Floats | None = None,
) -> tuple[Groups, Pairs, Pairs]:
    """Merge groups that are each other's likeliest, again and again, while their log-odds reach `least`.

    Only groups that a pair of tracklets in `first` and `second` connects are compared. With the tracklets' `sizes`, in
    sightings, the odds allow for each group's other choices. Returns the final groups, the merges in the order in which
    they were made, and the pairs that were left.
    """
    one, other = groups.distinct_pairs(first, second)
    log_odds = weigh(cues, groups, one, other)
    merges: list[Pairs] = []
    while True:
        totals = None if sizes is None else groups.total(sizes)
        judged = log_odds if totals is None else _among_choices(totals, one, other, log_odds)
        unrivalled, judged, leaders = Pairs(one, other, judged), judged.copy(), groups.leaders
        offered = np.flatnonzero(judged >= least)
        offered, settled = offered[np.argsort(-log_odds[offered], kind="stable")], np.zeros(len(one), bool)
        while len(made := _mutually_best(one, other, offered, len(groups))) and totals is not None:
            new = made[~settled[made]]
            judged[new] += _for_rivals(cues, groups, totals, unrivalled, new)
            settled[new] = True
            if (judged[new] >= least).all():
                break
            offered = offered[judged[offered] >= least]
        if not len(made):
            return groups, Pairs.joined(merges), Pairs(leaders[one], leaders[other], judged)
        merges.append(Pairs(leaders[one[made]], leaders[other[made]], judged[made]))
        into, changed = np.arange(len(groups)), np.zeros(len(groups), bool)
        into[other[made]], changed[one[made]], changed[other[made]] = one[made], True, True
        groups = Groups.of(into[groups.labels])

        hopeful, stale = log_odds > _HOPELESS, changed[one] | changed[other]
        fresh = groups.distinct_pairs(leaders[one[hopeful & stale]], leaders[other[hopeful & stale]])
        kept = hopeful & ~stale
        one, other = (
            np.concatenate([groups.labels[leaders[old[kept]]], new])
            for old, new in zip((one, other), fresh, strict=True)
        )
        log_odds = np.concatenate([log_odds[kept], weigh(cues, groups, *fresh)])


def _among_choices(sizes: Floats, one: Ints, other: Ints, log_odds: Floats) -> Floats:
    """The log-odds of pairs of groups of these `sizes`, given the odds of all other pairs.

    A pair's own odds are against either group being anyone else, or alone. Where few are alone and nobody else fits,
    less speaks against it.
    """
    odds, order = np.exp(log_odds.clip(max=20)), np.argsort(sizes)
    choices = np.bincount(one, odds, len(sizes)) + np.bincount(other, odds, len(sizes))
    peers, alone = np.searchsorted(sizes[order], 1.5 * sizes.clip(1), side="right") - 1, np.ones(len(sizes))
    for _ in range(_ALONE_ROUNDS):  # By EM: the share of sightings whose person has no more than about so many.
        lonely = sizes * alone / (alone + choices)
        alone = FITTED.least_alone + np.cumsum(lonely[order])[peers] / sizes.sum()
    against = (np.log((alone[each] + choices[each] - odds).clip(FITTED.least_alone, 1)) for each in (one, other))
    return np.asarray(log_odds - sum(against))


def _for_rivals(cues: Sequence[Cue], groups: Groups, sizes: Floats, pairs: Pairs, chosen: Ints) -> Floats:
    """What the `chosen` of these pairs of groups lose in log-odds, because either side has another good choice.

    If a suits b, and c as well, it can be both only in so far as b and c can be one person. Look-alikes who were seen
    together cannot, so a is then either one's at even odds. A smaller c may be a piece of anyone, and is no rival.
    """
    ends, others = np.concatenate([pairs.first, pairs.second]), np.concatenate([pairs.second, pairs.first])
    partners, log_odds = np.full(len(groups), -1), np.tile(pairs.log_odds, 2)
    partners[pairs.first[chosen]], partners[pairs.second[chosen]] = pairs.second[chosen], pairs.first[chosen]
    rivals = (partners[ends] >= 0) & (partners[ends] != others) & (log_odds > _LEAST_RIVAL)
    rivals = np.flatnonzero(rivals & (sizes[others] >= _RIVAL_SIZE * sizes[ends]))
    rivals = rivals[best_by(ends[rivals], log_odds[rivals])]
    compatible = np.minimum(weigh(cues, groups, partners[ends[rivals]], others[rivals]) + FITTED.rival_leeway, 0)
    losses = np.zeros(len(groups))
    losses[ends[rivals]] = np.logaddexp(0, log_odds[rivals] + compatible) - np.logaddexp(0, log_odds[rivals])
    return np.minimum(losses[pairs.first[chosen]], losses[pairs.second[chosen]])


def _mutually_best(one: Ints, other: Ints, ranked: Ints, count: int) -> Ints:
    """Those of the `ranked` pairs that come first for both of their groups."""
    places, best = np.arange(len(ranked)), np.full(count, len(ranked))
    np.minimum.at(best, one[ranked], places)
    np.minimum.at(best, other[ranked], places)
    return np.asarray(ranked[(best[one[ranked]] == places) & (best[other[ranked]] == places)])
