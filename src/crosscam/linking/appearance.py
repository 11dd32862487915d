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

_BIN = 0.5
_TOP = 40.0
_FITS, _STAGES, _MOVES = 512, 20, 4
# No real histogram has exactly the model's shape, so more pairs than this add no more certainty.
_EFFECTIVE_PAIRS = 5000

# Log-normal priors on: the strangers' rate of decay, and the bend in it; the score at which the bump ends;
# as shares of that score, the length of the bump's slow rise and of its quick fall; and the odds that a
# candidate is a match.
_PRIOR_MEAN = np.log([1.0, 0.04, 5.8, 0.25, 0.14, 0.02])
_PRIOR_SPREAD = np.array([0.3, 0.8, 0.25, 0.2, 0.3, 3.0])


@dataclass(frozen=True)
class Odds:
    """Log-odds of being one person, rising with the score."""

    scores: Floats
    values: Floats

    def __call__(self, scores: Floats) -> Floats:
        return np.interp(scores, self.scores, self.values)


def fit_odds(scores: Floats) -> tuple[Odds, float]:
    """The odds for these scores, and the number of true matches expected among them."""
    edges = np.arange(0, min(_TOP, max(scores.max(initial=0) + 2, 12)) + _BIN, _BIN)
    centres = edges[:-1] + _BIN / 2
    counts = np.histogram(np.minimum(scores, centres[-1]), edges)[0]
    counts = counts * min(1.0, _EFFECTIVE_PAIRS / max(len(scores), 1))
    fits = _sample_posterior(counts, centres)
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


def _sample_posterior(counts: Floats, centres: Floats) -> Floats:
    """Sequential Monte Carlo: bring the data in gradually, resampling the fits and moving them as it goes."""
    rng = np.random.default_rng(0)

    def log_terms(fits: Floats) -> Floats:
        prior = -0.5 * (((fits - _PRIOR_MEAN) / _PRIOR_SPREAD) ** 2).sum(axis=1)
        return np.column_stack([prior, np.logaddexp(*_log_densities(fits, centres)) @ counts])

    fits: Floats = _PRIOR_MEAN + _PRIOR_SPREAD * rng.standard_normal((_FITS, len(_PRIOR_MEAN)))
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
