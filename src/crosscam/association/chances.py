"""The probability that each merge is right, from how many that strong strangers alone would make."""

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import expit

from crosscam.association.merging import Graph, Merges, components, share_a_camera
from crosscam.core.arrays import Floats

_STAGES = 16
_SAMPLED_PAIRS = 20_000
# Two tracks may look alike by chance, but their other views do not: averaging over large groups makes
# look-alikes rarer by e to this power. Set on held-out people.
_THINNING = 2.5


def merge_chances(graph: Graph, merges: Merges) -> Floats:
    """Each candidate is a pair of strangers with a known probability. Summed from the top, these give the
    false pairs to expect above any height, and the merges there are right in so far as they link more.
    """
    chances = np.zeros(len(merges.heights))
    if not len(chances):
        return chances
    inside, strangers = graph.inside, expit(-graph.log_odds)

    def arriving(heights: Floats, weights: Floats) -> Floats:
        """The weight that lies between each merge's height and that of the merge before."""
        slots = np.searchsorted(-merges.heights, -heights - 1e-6)
        return np.bincount(slots, weights, len(chances) + 1)[:-1].astype(float)

    apart, sharing = _surviving(graph, merges)
    plain = arriving(graph.log_odds[~inside], strangers[~inside]) * apart
    revisiting = arriving(graph.log_odds[~inside] + graph.revisit, strangers[~inside]) * sharing
    revisiting += arriving(graph.log_odds[inside], strangers[inside]) * (apart + sharing)
    for kind, false_pairs in ((~merges.revisits, plain), (merges.revisits, revisiting)):
        if kind.any():
            shares = np.diff(np.cumsum(false_pairs)[kind], prepend=0) / merges.pairs[kind]
            chances[kind] = 1 - isotonic_regression(shares, weights=merges.pairs[kind]).x
    # One large merge can outweigh few expected false pairs by luck alone, so none may beat its own odds.
    surviving = np.where(merges.revisits, apart + sharing, apart)
    return chances.clip(0, expit(merges.heights - np.log(surviving)))


def _surviving(graph: Graph, merges: Merges) -> tuple[Floats, Floats]:
    """Before each merge, the share of look-alike strangers whose groups still look alike: those groups
    without a camera in common, and those with one. Where revisits are rare, the latter can hardly merge.
    """
    strangers = np.flatnonzero(~graph.inside & (graph.log_odds < 0))
    strangers = strangers[:: len(strangers) // _SAMPLED_PAIRS + 1]
    stages = np.unique((np.sqrt(np.linspace(0, 1, _STAGES)) * len(merges.heights)).astype(int))
    shares = []
    for done in stages:
        groups = components(len(graph.cameras), merges.first[:done], merges.second[:done])
        one, other, sizes = (
            groups[graph.first[strangers]],
            groups[graph.second[strangers]],
            np.bincount(groups),
        )
        one, other = one[one != other], other[one != other]
        thinned = np.exp(-_THINNING * (1 - (1 / sizes[one] + 1 / sizes[other]) / 2))
        sums = np.bincount(share_a_camera(groups, graph.cameras, one, other), thinned, 2)
        shares.append((sums + 1) / (len(one) + 1))  # With no strangers to go by, assume the worst.
    apart, sharing = (np.interp(np.arange(len(merges.heights)), stages, each) for each in np.transpose(shares))
    return apart, sharing
