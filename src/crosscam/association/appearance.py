"""The odds that a pair is one person, from its score, learned without labels.

Among candidate pairs, strangers thin out about exponentially as the score rises, and true matches form a
bump beyond them. Both are fitted to the histogram of scores. The answer is averaged over all the fits
that the histogram allows, so where it shows no clear bump, or holds few pairs, the odds stay modest.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.special import log_ndtr, softmax

from crosscam.core.arrays import Floats

_BINS = 32
_FITS, _STAGES, _MOVES = 512, 16, 4
# No real histogram has exactly the model's shape, so more pairs than this add no more certainty.
_EFFECTIVE_PAIRS = 5000

# Log-normal priors, set on held-out people, for: the strangers' rate of decay, and the bend in it; the score
# at which the bump ends; as shares of that score, the length of the bump's slow rise and of its quick fall;
# and the odds that a candidate is a match.
_PRIOR_MEDIAN = np.array([1.05, 0.07, 5.8, 0.25, 0.14, 0.02])
_PRIOR_SPREAD = np.array([0.17, 0.5, 0.25, 0.2, 0.3, 3.0])
# The bump cannot end beyond a cosine of 1, and usually ends this share of the way there.
_REACH = 0.72
# The powers by which the medians follow when it must end sooner: the scale shrinks, and matches crowd in.
_SHRINKING = np.array([-1, -2, 1, 0, 0, -2])


@dataclass(frozen=True)
class Odds:
    """Log-odds of being one person, rising with the score."""

    scores: Floats
    values: Floats

    def __call__(self, scores: Floats) -> Floats:
        return np.interp(scores, self.scores, self.values)


def fit_odds(scores: Floats, ceiling: float) -> tuple[Odds, float]:
    """The odds for these scores, and the number of true matches expected among them.

    `ceiling` is the score that a cosine of 1 would usually get. It is low on a small site, where even a
    track's nearest strangers are not near, so that the unit of scores is large.
    """
    shrink = min(1.0, _REACH * ceiling / _PRIOR_MEDIAN[2])
    prior = np.log(_PRIOR_MEDIAN * shrink**_SHRINKING)
    edges = np.linspace(0, max(12 * shrink, min(scores.max(initial=0), 40)), _BINS + 1)
    centres = (edges[:-1] + edges[1:]) / 2
    counts = np.histogram(np.minimum(scores, centres[-1]), edges)[0]
    fits = _sample_posterior(prior, centres, counts * min(1.0, _EFFECTIVE_PAIRS / max(len(scores), 1)))
    strangers, matches = _log_densities(fits, centres)
    either = np.logaddexp(strangers, matches)
    values = np.logaddexp.reduce(matches - either, axis=0) - np.logaddexp.reduce(strangers - either, axis=0)
    # A slight rise keeps the order of scores beyond the bump, where the model has nothing to say.
    odds = Odds(centres, np.maximum.accumulate(values) + 0.01 * centres)
    return odds, float(np.exp(matches).sum(axis=1).mean()) * len(scores)


def _log_densities(fits: Floats, centres: Floats) -> tuple[Floats, Floats]:
    """(fits, bins) twice: the log of each bin's share of candidates that are strangers, and matches."""
    rate, bend, edge, rise, blur, odds = np.exp(fits.T[:, :, None])
    strangers = -rate * centres - bend * centres**2
    matches = (centres / edge - 1) / rise + log_ndtr((1 - centres / edge) / blur)
    strangers -= np.log(np.exp(strangers).sum(axis=1, keepdims=True) * (1 + odds) + 1e-300)
    matches -= np.log(np.exp(matches).sum(axis=1, keepdims=True) * (1 + 1 / odds) + 1e-300)
    return strangers, matches


def _sample_posterior(prior: Floats, centres: Floats, counts: Floats) -> Floats:
    """Sequential Monte Carlo: bring the data in gradually, resampling the fits and moving them as it goes."""
    rng = np.random.default_rng(0)

    def log_terms(fits: Floats) -> Floats:
        likelihood = np.logaddexp(*_log_densities(fits, centres)) @ counts
        return np.column_stack([-0.5 * (((fits - prior) / _PRIOR_SPREAD) ** 2).sum(axis=1), likelihood])

    fits: Floats = prior + _PRIOR_SPREAD * rng.standard_normal((_FITS, len(prior)))
    terms = log_terms(fits)
    for before, power in pairwise([0, *np.geomspace(1e-3, 1, _STAGES)]):
        shares = np.cumsum(softmax((power - before) * terms[:, 1]))
        survivors = np.searchsorted(shares, (np.arange(_FITS) + 0.5) / _FITS)
        fits, terms = fits[survivors], terms[survivors]
        for _ in range(_MOVES):  # Metropolis steps along the differences between fits (ter Braak, 2006).
            jumps = (fits[rng.permutation(_FITS)] - fits[rng.permutation(_FITS)]) * rng.random((_FITS, 1))
            proposed = log_terms(fits + jumps)
            accepted = (proposed - terms) @ [1, power] > -rng.exponential(size=_FITS)
            fits[accepted] += jumps[accepted]
            terms[accepted] = proposed[accepted]
    return fits
