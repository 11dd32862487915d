"""The merges that clustering made, from which come each link's probability and the promise of precision."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from crosscam.association.clustering import Pairs
from crosscam.core.arrays import Bools, Floats, Ints, components


@dataclass(frozen=True)
class Cut:
    #: Each tracklet's group; and the probability that another of that group, picked at random, is the same person.
    groups: Ints
    confidence: Floats
    #: The merges that were made and those that the promise refused, each named by the cores of its two sides.
    made: Pairs
    refused: Pairs
    #: (2, made): the two sides' nodes, for `totals`.
    sides: Ints
    #: (2, nodes): each node's children, or -1. (tracklets,): each one's node.
    children: Ints
    leaves: Ints

    def totals(self, values: Floats) -> Floats:
        """(2, made): the sum of the tracklets' `values` on either side of each merge."""
        return _sums(self.leaves, self.children, values)[self.sides]


class MergeTree:
    """A dendrogram. A tracklet that is detached leaves an empty leaf behind, and gets a new one."""

    def __init__(self, tracklets: int) -> None:
        self._leaves = np.arange(tracklets)
        #: For each node: one of its ancestors, or itself; its children, or -1; and the merge that made it.
        self._above = list(range(tracklets))
        self._children = [(-1, -1)] * tracklets
        self._log_odds, self._optional = [0.0] * tracklets, [False] * tracklets

    def add(self, merges: Pairs, optional: bool = True) -> None:
        """Merges that are not `optional` are made whatever precision is asked for."""
        for first, second, log_odds in zip(
            self._leaves[merges.first].tolist(),
            self._leaves[merges.second].tolist(),
            merges.log_odds.tolist(),
            strict=True,
        ):
            if (one := self._root(first)) != (other := self._root(second)):
                self._above[one] = self._above[other] = self._new((one, other), log_odds, optional)

    def detach(self, tracklets: Bools) -> None:
        self._leaves[tracklets] = [self._new((-1, -1), 0, False) for _ in range(tracklets.sum())]

    def _new(self, children: tuple[int, int], log_odds: float, optional: bool) -> int:
        self._above.append(len(self._above))
        self._children.append(children)
        self._log_odds.append(log_odds)
        self._optional.append(optional)
        return self._above[-1]

    def _root(self, node: int) -> int:
        while (above := self._above[node]) != node:
            self._above[node], node = self._above[above], self._above[above]
        return node

    def nodes(self) -> tuple[Ints, Floats]:
        """(2, nodes): each one's children, or -1; and the log-odds of its merge. Children come before their parent."""
        return np.array(self._children).T, np.array(self._log_odds)

    def first_odds(self) -> Floats:
        """For each tracklet, the log-odds of the first optional merge that took it in; infinity if none did."""
        odds = [np.inf] * len(self._above)
        for node in reversed(range(len(odds))):
            for child in self._children[node] if self._children[node][0] >= 0 else ():
                odds[child] = self._log_odds[node] if self._optional[node] else odds[node]
        return np.array(odds)[self._leaves]

    def cut(self, sizes: Floats, worth: Floats, cameras: Ints, precision: float) -> Cut:
        """Keep the likeliest merges while `precision` of the pairs that they link are expected to be right.

        That is held for pairs across cameras, and for pairs inside one. `sizes` are the tracklets' shares of a track,
        and `worth` how much was seen of each: a doubtful scrap is refused before a long track that is as doubtful.
        """
        children, log_odds = self.nodes()
        totals = _sums(self._leaves, children, sizes)
        nodes = np.flatnonzero((children[0] >= 0) & (totals[children] > 0).all(axis=0))
        # A side's core is a tracklet of its heavier half, so that it stays put when a doubtful merge is refused.
        cores = np.full(len(totals), -1)
        cores[self._leaves] = np.arange(len(sizes))
        heavier = np.where(totals[children[0]] >= totals[children[1]], *children)
        for node in np.flatnonzero(children[0] >= 0).tolist():
            cores[node] = cores[heavier[node]]
        first, second = cores[children[:, nodes]]

        pairs, probabilities = totals[children[:, nodes]].prod(axis=0), expit(log_odds[nodes])
        by_camera = _sums(
            self._leaves,
            children,
            np.eye(cameras.max() + 1, dtype=np.float32)[cameras] * sizes[:, None].astype(np.float32),
        )
        inside = (by_camera[children[0, nodes]] * by_camera[children[1, nodes]]).sum(axis=1)
        optional, kept = np.array(self._optional)[nodes], np.ones(len(nodes), bool)
        gains = probabilities * _sums(self._leaves, children, worth)[children[:, nodes]].prod(axis=0)
        order = np.flatnonzero(optional)[
            np.argsort((pairs * (precision - probabilities) / gains)[optional], kind="stable")
        ]
        for counted in (inside, pairs - inside):
            credit = (counted * (probabilities - precision))[~optional].sum().clip(0)
            affordable = credit + np.cumsum((counted * (probabilities - precision) * kept)[order]) >= 0
            kept[order] &= affordable | (counted[order] < 1e-3)

        merges = Pairs(first, second, log_odds[nodes])
        made, refused = merges.take(kept), merges.take(~kept)
        groups = components(len(sizes), made.first, made.second)
        return Cut(groups, _confidence(made, sizes), made, refused, children[:, nodes[kept]], children, self._leaves)


def _sums(leaves: Ints, children: Ints, values: Floats) -> Floats:
    """Each node's sum of its tracklets' `values`."""
    sums = np.zeros((children.shape[1], *values.shape[1:]), values.dtype)
    sums[leaves] = values
    for node, (one, other) in enumerate(children.T.tolist()):
        if one >= 0:
            sums[node] = sums[one] + sums[other]
    return sums


def _confidence(merges: Pairs, sizes: Floats) -> Floats:
    """Two tracklets are one person with the probability of the merge that joined them."""
    tree = MergeTree(len(sizes))
    tree.add(merges)
    children, log_odds = tree.nodes()
    totals = _sums(np.arange(len(sizes)), children, sizes).tolist()
    right, partners, probabilities = [0.0] * len(totals), [0.0] * len(totals), expit(log_odds).tolist()
    for node, (one, other) in reversed(list(enumerate(children.T.tolist()))[len(sizes) :]):
        for child, sibling in ((one, other), (other, one)):
            # Pieces of one track are no pair of tracks.
            pairs = totals[sibling] * (totals[node] > 1 + 1e-6)
            right[child], partners[child] = right[node] + probabilities[node] * pairs, partners[node] + pairs
    return np.asarray(np.divide(right, np.maximum(partners, 1e-9))[: len(sizes)])
