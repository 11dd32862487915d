"""What the time between two tracks says about their being one person, learned without labels.

For each pair of cameras, the gaps of likely matches are compared with those of likely strangers. Only
differences between the two clocks matter, so they need not be synchronised. Each pair is judged by the
other pairs' gaps alone, so times that carry no signal earn no weight.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit

from crosscam.core.arrays import Floats, Ints, members, renumber
from crosscam.core.tracks import Tracks

_BINS = 2048
_BANDWIDTHS = (2, 8, 32, 128)
_QUANTILES = 200
_PAIRS_PER_QUANTILE = 10
# Imaginary matches with no timing at all, which keep a camera pair with few real ones near neutral.
_NEUTRAL_MATCHES = 2.0
_LEAST_NEUTRAL_SHARE = 0.02
_FITTED_PAIRS = 20_000


def time_evidence(tracks: Tracks, first: Ints, second: Ints, log_odds: Floats) -> Floats:
    """The log likelihood ratio to add to each pair's `log_odds`; 0 where a time is unknown."""
    evidence = np.zeros(len(first))
    timed = np.flatnonzero(np.isfinite(tracks.start[first] + tracks.start[second]))
    if not len(timed):
        return evidence
    first, second, log_odds = first[timed], second[timed], log_odds[timed]
    # Inside a camera there is no direction but time's.
    swap = (tracks.cameras[first] == tracks.cameras[second]) & (tracks.start[first] > tracks.start[second])
    first, second = np.where(swap, second, first), np.where(swap, first, second)
    routes = members(renumber(tracks.cameras[first] * len(tracks) + tracks.cameras[second]))
    inside = tracks.cameras[first] == tracks.cameras[second]

    for _ in range(2):
        chances = expit(log_odds + evidence[timed])
        ratios = np.ones((len(timed), 1 + 4 * len(_BANDWIDTHS)), np.float32)
        for route in routes:
            ends = [(tracks.start[each[route]], tracks.end[each[route]]) for each in (first, second)]
            gaps = [later - earlier for earlier in ends[0] for later in ends[1]]
            ratios[route, 1:] = np.hstack([_density_ratios(gap, chances[route]) for gap in gaps])
        for kind in (inside, ~inside):
            evidence[timed[kind]] = np.log(ratios[kind] @ _blend(ratios[kind], log_odds[kind]))
    return evidence


def _density_ratios(gaps: Floats, chances: Floats) -> Floats:
    """(pairs, bandwidths): how much more often other matches have each pair's gap than strangers do."""
    # On the scale of the strangers' quantiles, strangers are spread evenly, whatever the site's rhythm.
    marks = np.linspace(0, 1, min(_QUANTILES, len(gaps) // _PAIRS_PER_QUANTILE) + 2)
    quantiles = np.quantile(gaps, marks, weights=1.001 - chances, method="inverted_cdf")
    if (np.diff(quantiles) > 0).mean() < 0.5:  # Mostly ties: the clock is too coarse to time a walk.
        return np.ones((len(gaps), len(_BANDWIDTHS)))
    bins = np.minimum(np.interp(gaps, quantiles, marks) * _BINS, _BINS - 1).astype(int)
    matches = np.bincount(bins, chances, _BINS)
    ratios = []
    for bandwidth in _BANDWIDTHS:
        others = gaussian_filter1d(matches, bandwidth)[bins] - chances / (bandwidth * np.sqrt(2 * np.pi))
        ratios.append((_BINS * np.maximum(others, 0) + _NEUTRAL_MATCHES) / (matches.sum() - chances + _NEUTRAL_MATCHES))
    return np.column_stack(ratios)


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
