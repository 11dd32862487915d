"""Transit time: what the time between two sightings says about their being one person, learned without labels.

For each pair of cameras, the gaps of likely matches are compared with those of likely non-matches. Only
differences between the two clocks matter, so they need not be synchronised. Each pair is judged by the
other pairs' gaps alone, so times that carry no signal earn no weight.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.fft import dct, idct
from scipy.special import expit

from crosscam.association.constants import FITTED
from crosscam.association.groups import Groups, pair_table
from crosscam.association.sightings import Sightings
from crosscam.core.arrays import Floats, Ints, members, renumber

_BINS = 2048
_BANDWIDTHS = np.array([2, 8, 32, 128])
#: (bandwidths, bins): Gaussian smoothing that reflects at the ends, as gains of the cosine transform.
_GAINS = np.exp(-0.5 * np.outer(_BANDWIDTHS, np.pi * np.arange(_BINS) / _BINS) ** 2).round(12)
_QUANTILES = 200
_PAIRS_PER_QUANTILE = 10
# Imaginary matches with no timing at all, which keep a camera pair with few real ones near neutral.
_NEUTRAL_MATCHES = 2.0
_LEAST_NEUTRAL_SHARE = 0.02
_FITTED_PAIRS = 20_000


@dataclass(frozen=True)
class Transit:
    #: (tracklets, tracklets): each pair of sightings' log likelihood ratio, under their first tracklets.
    log_ratios: sparse.csr_array
    #: Each tracklet's share of its sighting.
    shares: Floats

    @classmethod
    def fit(cls, sightings: Sightings, first: Ints, second: Ints, log_odds: Floats) -> Transit:
        """From pairs of sightings, the lower first, with their `log_odds` by appearance. Others count for nothing."""
        leaders, evidence = sightings.groups.leaders, _time_evidence(sightings, first, second, log_odds)
        return cls(pair_table(len(sightings.shares), leaders[first], leaders[second], evidence), sightings.shares)

    def score(self, groups: Groups, one: Ints, other: Ints) -> Floats:
        # Pairs that share a sighting tell much the same, so their sum is damped.
        sizes = groups.total(self.shares).clip(1)
        return np.asarray(
            groups.between(self.log_ratios, one, other) / (sizes[one] * sizes[other]) ** FITTED.transit_damping
        )


def _time_evidence(sightings: Sightings, first: Ints, second: Ints, log_odds: Floats) -> Floats:
    """The log likelihood ratio to add to each pair's `log_odds`; 0 where a time is unknown."""
    evidence = np.zeros(len(first))
    timed = np.flatnonzero(np.isfinite(sightings.start[first] + sightings.start[second]))
    if not len(timed):
        return evidence
    first, second, log_odds = first[timed], second[timed], log_odds[timed]
    # Inside a camera there is no direction but time's.
    swap = (sightings.cameras[first] == sightings.cameras[second]) & (sightings.start[first] > sightings.start[second])
    first, second = np.where(swap, second, first), np.where(swap, first, second)
    routes = members(renumber(sightings.cameras[first] * len(sightings) + sightings.cameras[second]))
    inside = sightings.cameras[first] == sightings.cameras[second]

    for _ in range(2):
        probabilities = expit(log_odds + evidence[timed])
        ratios = np.ones((len(timed), 1 + 4 * len(_BANDWIDTHS)), np.float32)
        for route in routes:
            ends = [(sightings.start[each[route]], sightings.end[each[route]]) for each in (first, second)]
            gaps = [later - earlier for earlier in ends[0] for later in ends[1]]
            ratios[route, 1:] = np.hstack([_density_ratios(gap, probabilities[route]) for gap in gaps])
        for kind in (inside, ~inside):
            evidence[timed[kind]] = np.log(ratios[kind] @ _blend(ratios[kind], log_odds[kind]))
    return evidence


def _density_ratios(gaps: Floats, probabilities: Floats) -> Floats:
    """(pairs, bandwidths): how much more often other matches have each pair's gap than non-matches do."""
    # On the scale of the non-matches' quantiles, non-matches are spread evenly, whatever the site's rhythm.
    marks = np.linspace(0, 1, min(_QUANTILES, len(gaps) // _PAIRS_PER_QUANTILE) + 2)
    quantiles = np.quantile(gaps, marks, weights=1.001 - probabilities, method="inverted_cdf")
    if (np.diff(quantiles) > 0).mean() < 0.5:  # Mostly ties: the clock is too coarse to time a walk.
        return np.ones((len(gaps), len(_BANDWIDTHS)))
    bins = np.minimum(np.interp(gaps, quantiles, marks) * _BINS, _BINS - 1).astype(int)
    # Between two quantiles they may still bunch, as do all pairs from two clips that lie an hour apart.
    bunching = _density(bins, 1 - probabilities).clip(1)
    return np.asarray((_density(bins, probabilities) / bunching).T)


def _density(bins: Ints, weights: Floats) -> Floats:
    """(bandwidths, pairs): that of the other pairs at each one's bin, where an even spread has 1."""
    smoothed = idct(dct(np.bincount(bins, weights, _BINS)) * _GAINS)
    others = (smoothed[:, bins] - weights / (_BANDWIDTHS[:, None] * np.sqrt(2 * np.pi))).clip(0)
    return np.asarray((_BINS * others + _NEUTRAL_MATCHES) / (weights.sum() - weights + _NEUTRAL_MATCHES))


def _blend(ratios: Floats, log_odds: Floats) -> Floats:
    """The mix of the columns that best predicts the likely matches' gaps, by expectation-maximisation."""
    likely = np.flatnonzero(log_odds > -2)
    likely = likely[:: len(likely) // _FITTED_PAIRS + 1]
    ratios, odds = ratios[likely], np.exp(np.minimum(log_odds[likely], 20))
    shares = np.full(ratios.shape[1], 0.5 / (ratios.shape[1] - 1))
    shares[0] = 0.5
    for _ in range(40):
        shares = shares * ((odds / (1 + odds * (ratios @ shares))) @ ratios)
        shares[0] += _NEUTRAL_MATCHES + _LEAST_NEUTRAL_SHARE * shares.sum()
        shares /= shares.sum()
    return shares
