from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.special import logit

from crosscam.association.clustering import Pairs, agglomerate
from crosscam.association.groups import Groups, pair_table
from crosscam.association.pairwise import CannotLinks
from crosscam.association.tree import MergeTree
from crosscam.core.neighbours import top_k
from crosscam.metrics.links import count_pairs


@dataclass
class Mean:
    """A cue of which clustering has never heard: average linkage."""

    table: object

    def score(self, groups, one, other):
        return groups.between(self.table, one, other) / (groups.sizes[one] * groups.sizes[other])


PAIRS = np.array(list(combinations(range(40), 2))).T


@pytest.mark.parametrize("seed", range(5))
def test_cues_add_up_to_scipys_average_linkage(seed):
    scores = np.random.default_rng(seed).normal(size=(2, PAIRS.shape[1]))
    cues = [Mean(pair_table(40, *PAIRS, each)) for each in scores]
    groups, merges, left = agglomerate(Groups(np.arange(40)), cues, *PAIRS, least=0.2)
    expected = fcluster(linkage(10 - scores.sum(0), "average"), 9.8, "distance")
    assert count_pairs(groups.labels) == count_pairs(expected) == count_pairs(groups.labels, expected)
    assert merges.log_odds.min() >= 0.2 > left.log_odds.max()


def test_a_cannot_link_holds_through_any_chain():
    cues = [Mean(pair_table(40, *PAIRS, 5.0)), CannotLinks(pair_table(40, np.array([0]), np.array([39])))]
    groups = agglomerate(Groups(np.arange(40)), cues, *PAIRS, least=0)[0]
    assert len(groups) == 2
    assert groups.labels[0] != groups.labels[39]


def test_the_promise_refuses_a_doubtful_scrap_and_leaves_the_rest_together():
    tree = MergeTree(5)
    tree.add(Pairs(np.array([1, 0, 0, 3]), np.array([2, 1, 4, 4]), logit([0.999, 0.6, 0.999, 0.999])))
    sizes, cameras = np.ones(5), np.arange(5)
    assert tree.cut(sizes, sizes, cameras, 0.5).groups.tolist() == [0] * 5
    assert tree.cut(sizes, sizes, cameras, 0.5).confidence[0] == pytest.approx((2 * 0.6 + 2 * 0.999) / 4, abs=0.01)
    assert tree.cut(sizes, sizes, cameras, 0.95).groups.tolist() == [0, 1, 1, 1, 1]


def test_a_detached_tracklet_leaves_its_group_whole():
    tree = MergeTree(4)
    tree.add(Pairs(np.array([0, 0]), np.array([1, 2]), np.full(2, 9.0)))
    tree.detach(np.arange(4) == 0)
    tree.add(Pairs(np.array([0]), np.array([3]), np.full(1, 9.0)))
    assert tree.cut(np.ones(4), np.ones(4), np.arange(4), 0.95).groups.tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize("width", [3, 100, 5003])
def test_top_k_is_that_of_a_full_sort(width):
    values = np.random.default_rng(0).random((7, width))
    np.testing.assert_array_equal(top_k(values, 8)[0], np.argsort(-values)[:, :8])
