"""Which identities are people, and how many people there may truly be."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.special import expit

from crosscam.association.clustering import Pairs
from crosscam.association.groups import Groups
from crosscam.association.tree import Cut
from crosscam.core.arrays import Floats, Ints
from crosscam.core.links import PERSON, SCENERY, SCRAP
from crosscam.core.tracklets import Tracklets

#: In clear crops, of which a second gives about three: the least that makes a person; and the least that makes one
#: of someone who is probably one of the others, though it is not clear which.
_LEAST_CROPS, _LEAST_CROPS_IN_DOUBT = 3.0, 12.0
#: Furniture's place looks the same for at least this share of its clip, and it never moves.
_PERMANENT, _SCENERY_SHARE = 0.5, 0.7
#: The range allows for the odds of all merges being too high, or too low, by these logs.
_OVERSTATED, _UNDERSTATED = 1.0, 2.5


@dataclass(frozen=True)
class Census:
    #: By identity: its place in `KINDS`, and the probability that no other identity is the same person.
    kinds: Ints
    alone: Floats
    #: The probabilities of there being one person fewer, and one more, each with the (2, events) tracklets concerned.
    fewer: tuple[Ints, Floats]
    more: tuple[Ints, Floats]


def take_census(tracklets: Tracklets, groups: Groups, left: Pairs, cut: Cut, outbid: Floats) -> Census:
    """`left` are the unmerged pairs of `groups`, and `outbid` how likely each group lost its partner to a rival."""
    one, other = groups.labels[left.first], groups.labels[left.second]
    odds = np.exp(left.log_odds.clip(max=20))
    alone = 1 / (1 + np.bincount(one, odds, len(groups)) + np.bincount(other, odds, len(groups)))
    alone = np.minimum(alone, 1 - outbid)
    kinds, seen = kinds_of(tracklets, groups, alone), _clear_crops(tracklets)
    crops = groups.total(seen)

    # Each true merge that is still to be made is one person fewer, as long as it closes no cycle.
    both = (kinds[one] == PERSON) & (kinds[other] == PERSON) & (odds > 1e-4)
    forest = minimum_spanning_tree(
        sparse.csr_array((1 / odds[both], (one[both], other[both])), (len(groups), len(groups)))
    ).tocoo()
    fewer = expit(_UNDERSTATED - np.log(forest.data))
    # Each wrong merge of two people is one more, and so is each scrap that is nobody else.
    whole = (cut.totals(seen) >= _LEAST_CROPS).all(axis=0) & (kinds[groups.labels[cut.made.first]] == PERSON)
    unclaimed = (alone * (crops / _LEAST_CROPS).clip(max=1) ** 2)[kinds == SCRAP]
    more = np.concatenate([expit(_OVERSTATED - cut.made.log_odds[whole]) * 0.5, unclaimed / 2])
    scraps = np.tile(groups.leaders[kinds == SCRAP], (2, 1))
    doubted = np.hstack([np.stack(cut.made.take(whole)[:2]), scraps])
    return Census(kinds, alone, (groups.leaders[np.stack(forest.coords)], fewer), (doubted, more))


def kinds_of(tracklets: Tracklets, groups: Groups, alone: Floats) -> Ints:
    """Each group's place in `KINDS`. `alone` is the probability that no other group is the same person."""
    seen = _clear_crops(tracklets)
    crops, fixed = groups.total(seen), groups.total(seen * (tracklets.permanence >= _PERMANENT))
    kinds = np.where(crops < np.where(alone < 0.5, _LEAST_CROPS_IN_DOUBT, _LEAST_CROPS), SCRAP, PERSON)
    return np.where(fixed > _SCENERY_SHARE * crops, SCENERY, kinds)


def _clear_crops(tracklets: Tracklets) -> Floats:
    """Whoever made a table of crops has said that each shows a person."""
    return np.where(tracklets.seconds > 0, tracklets.weights, _LEAST_CROPS_IN_DOUBT)
