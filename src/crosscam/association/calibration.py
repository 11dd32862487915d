"""From a cosine to a likelihood ratio, without labels: a mixture of non-matches and matches, fitted to the site.

Non-matches are about Gaussian, with a heavier upper tail for look-alikes. Matches form a second component above them.
Both are fitted to the histograms of all pairs, across cameras and inside one, and the first also to the pairs that are
known to differ. The answer is averaged over all the fits that the data allow, so few pairs give modest odds.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.special import expit, logit, softmax

from crosscam.association.constants import FITTED
from crosscam.core.arrays import Floats

#: Histograms are over these edges.
EDGES = np.linspace(-1.0, 1.2, 221)

_CENTRES = (EDGES[:-1] + EDGES[1:]) / 2
_BINS = 36
_FITS, _STAGES, _MOVES = 192, 20, 10
#: No real histogram has the model's shape, so a bin's count may miss by this share however large it is.
_MISFIT = 0.12
#: The cosine of a track's halves where none is known, and the share of it that two sightings reach at best.
_USUAL_HALVES, _BEST_MATCH_SHARE = 0.65, 0.95
#: What is assumed of non-matches counts as so many known ones.
_ASSUMED_PAIRS = 2
#: Beyond this, a density would be subnormal in float32, which is slow.
_MOST_ENERGY = 40


@dataclass(frozen=True)
class Calibration:
    scores: Floats
    #: (2, scores): the log density of non-matches and of matches between two sightings, across cameras and inside one.
    #: Each is flat on its far side from the other, so that their ratio only rises.
    non_matches: Floats
    matches: Floats
    #: (2,): their mean scores, and the log-odds that a pair picked at random is a match.
    non_match_means: Floats
    match_means: Floats
    priors: Floats

    @property
    def crowd(self) -> float:
        """From 0 for a site of a few people to 1 for one of very many, among whom everyone has a look-alike."""
        return float(1 / (1 + (np.exp(self.priors.max()) * FITTED.few_people) ** 2))

    @property
    def revisits(self) -> float:
        """From 0 where each camera sees a person once, to 1 where it sees them as often as another does."""
        return float(np.exp(min(0, self.priors[1] - self.priors[0])))

    def __call__(self, scores: Floats, inside: Floats | float, noise: Floats | float = 1.0) -> Floats:
        """The log likelihood ratio of a match.

        `inside` is 0 for a pair across cameras and 1 for a pair inside one; for groups, the share of the latter.
        `noise` is 1 for two sightings, and less for means over several. That narrows both distributions, but not
        beyond what two people truly have in common, which is the more the better the vectors are.
        """
        ratios = []
        for kind in range(2):
            signal = (
                np.interp(self.crowd, (0, 1), (FITTED.lookalike_gain, FITTED.crowd_lookalike_gain))
                * self.match_means[kind] ** 2
            )
            # To lie below the usual non-match says little more. Centring puts even one person's front and back there.
            below = (self.non_match_means[kind] - scores).clip(0)
            densities, seen = [], scores + (1 - FITTED.below_weight) * below
            for density, mean, lasting in (
                (self.matches[kind], self.match_means[kind], FITTED.lasting_match_variance),
                (self.non_matches[kind], self.non_match_means[kind], signal / (signal + 1)),
            ):
                width = np.sqrt(lasting + (1 - lasting) * noise)
                densities.append(np.interp(mean + (seen - mean) / width, self.scores, density) - np.log(width))
            ratios.append(densities[0] - densities[1])
        # Two people make half of all pairs non-matches. With fewer, what differs may be one person's front and back.
        return np.asarray((ratios[0] + inside * (ratios[1] - ratios[0])) * min(1, 2 * expit(-self.priors.max())))


def calibrate(histograms: Floats, known_matches: Floats, sightings: int) -> Calibration:
    """Fit the two-component mixture by sequential Monte Carlo, and average over the posterior.

    `histograms` are (4, bins) counts of cosines over `EDGES`: all pairs across cameras, all inside one, then the known
    non-matches of each kind. `known_matches` are cosines between two halves of a track. `sightings` is how many things
    the pairs were made from.
    """
    prior = _Prior.of(histograms, known_matches, sightings)
    # The bulk below the non-matches' peak says nothing of their tail, and is one bin.
    low, top = prior.medians[0] - np.exp(prior.medians[1]), max(_CENTRES[histograms.any(axis=0)].max(initial=0), 0.6)
    starts = np.unique([0, *np.searchsorted(EDGES, np.linspace(low, top + 0.05, _BINS)).clip(0, len(_CENTRES) - 1)])
    counts, firmness = np.add.reduceat(histograms, starts, axis=1), 1 / (_MISFIT**2 + 1 / sightings)
    edges = np.concatenate([EDGES[starts[1]] - np.array([0.2, 0.1, 0.06, 0.03]), EDGES[starts[1:]], [top + 0.1]])
    centres, widths = (edges[1:] + edges[:-1]) / 2, np.diff(edges).clip(0.01)

    coarse = [each.astype(np.float32) for each in (centres, widths, counts)]  # Twice as fast, and fine enough.

    def log_likelihood(draws: Floats) -> Floats:
        return _log_likelihood(prior.fits(draws).astype(np.float32), firmness, prior.usual_odds, *coarse)

    fits = prior.fits(_sample_posterior(len(prior.medians), log_likelihood))
    non_matches, matches, odds = _components(fits, centres, widths, prior.usual_odds)
    shares = (odds / (1 + odds)).mean(axis=-1)
    non_matches, matches = (
        (non_matches / (1 + odds)).mean(axis=-1) / (1 - shares),
        (matches * odds / (1 + odds)).mean(axis=-1) / shares,
    )
    falling = np.maximum.accumulate(np.log(non_matches / widths)[:, ::-1], axis=1)[:, ::-1]
    rising = np.maximum.accumulate(np.log(matches / widths), axis=1)
    # Beyond the scores that were seen, the ratio goes on changing, which keeps their order.
    scores = np.concatenate([[centres[0] - 2], centres, [centres[-1] + 2]])
    falling = np.hstack([falling[:, :1], falling, falling[:, -1:] - 10])
    rising = np.hstack([rising[:, :1] - 20, rising, rising[:, -1:]])
    return Calibration(scores, falling, rising, non_matches @ centres, matches @ centres, logit(shares[:, 0]))


def _log_likelihood(
    fits: Floats, firmness: float, usual_odds: float, centres: Floats, widths: Floats, counts: Floats
) -> Floats:
    """(fits,): negative binomial, less the terms that no fit changes. The first four bins have one count."""
    non_matches, matches, odds = _components(fits, centres, widths, usual_odds)
    shares = np.concatenate([(non_matches + odds * matches) / (1 + odds), non_matches])
    shares[:, 3] += shares[:, :3].sum(axis=1)
    expected = shares[:, 3:] * counts.sum(axis=1)[:, None, None] + 1e-3
    terms = counts[..., None] * np.log1p(firmness / expected) + firmness * np.log(expected + firmness)
    return np.asarray(-terms.sum(axis=(0, 1)), float)


@dataclass(frozen=True)
class _Prior:
    """Over the parameters that `_components` names: normal, with a deviation for each side of the median."""

    medians: Floats
    below: Floats
    above: Floats
    usual_odds: float

    def fits(self, draws: Floats) -> Floats:
        """From (fits, parameters) standard normal draws."""
        return np.asarray(self.medians + draws * np.where(draws > 0, self.above, self.below))

    @classmethod
    def of(cls, histograms: Floats, known_matches: Floats, sightings: int) -> _Prior:
        # Two sightings differ more than the halves of one track, and the more so the weaker the vectors are.
        halves = float(np.median([*known_matches, _USUAL_HALVES]))
        match = halves * (FITTED.match_share + (_BEST_MATCH_SHARE - FITTED.match_share) * max(halves, 0))
        # Vectors are centred, so few people's non-matches lie below 0: the further, the fewer they are. If halves are
        # no more alike than any two sightings, and nobody is known to differ, there is probably only one person.
        known, assumed = histograms[3], min(match - FITTED.least_separation, 0)
        non_match = min((known @ _CENTRES + _ASSUMED_PAIRS * assumed) / (known.sum() + _ASSUMED_PAIRS), 0)
        separation = max(match - non_match, FITTED.least_separation)
        usual_odds, few = max(sightings, 2) ** -0.8, min(-non_match / separation, 0.95)

        (across, inside), typical = (
            (_lower_spread(each) for each in histograms[:2]),
            _lower_spread(histograms[0] + histograms[1]),
        )
        trust = min(histograms[:2].sum(axis=1)) / (min(histograms[:2].sum(axis=1)) + 30)
        narrowing = trust * np.log(across / inside) + (1 - trust) * np.log(0.8)
        width = np.clip(trust * inside + (1 - trust) * typical, 0.04, 0.15)
        # With no known match, those inside a camera must still lie high, or every look-alike would pass for a revisit.
        weakness = 1 - np.clip(halves, 0, 0.85)
        rows = [
            _even(non_match - 0.02, 0.03 - 0.3 * non_match),
            _even(np.log(width), 0.25),
            _even(np.log(FITTED.lookalike_tail * min(separation / 0.6, 1)), 0.4),
            _even(min(narrowing, 0), 0.15),
            _even(0, 0.015),
            # Where a track's crops are as unlike as two sightings', their means are more alike than its halves.
            (np.log(separation), FITTED.separation_doubt * weakness, 0.45),
            _even(np.log(FITTED.match_spread), 0.15),
            _even(np.log(1.7), 0.15),
            # A second camera can hardly make someone look more like themselves.
            (0, FITTED.across_doubt * (weakness if len(known_matches) else 1), 0.03),
            _even(np.log(FITTED.lookalike_freedom), 1),
            _even(0, 1.7 - few),
            _even(np.log(usual_odds / 3 + few / (1 - few)), 0.8 + 2.2 / (1 + 30 * few)),
        ]
        medians, below, above = np.array(rows).T
        return cls(medians, below, above, usual_odds)


def _even(median: float, deviation: float) -> tuple[float, float, float]:
    return median, deviation, deviation


def _lower_spread(counts: Floats) -> float:
    """The standard deviation, judged from the lower half, where matches are fewest."""
    counts = counts + 3 * softmax(-((_CENTRES / 0.12) ** 2) / 2)
    low, middle = np.interp([0.16, 0.5], np.cumsum(counts) / counts.sum(), EDGES[1:])
    return max(float(middle - low), 0.02)


def _components(fits: Floats, centres: Floats, widths: Floats, usual_odds: float) -> tuple[Floats, Floats, Floats]:
    """(2, bins, fits) twice, each bin's share of non-matches and of matches; and (2, 1, fits), the odds of a match.

    A fit gives, for inside a camera: the non-matches' peak, log width and log tail; how scores shrink (in logs) and
    shift across cameras; the matches' log separation, and log widths below and above; how much further they lie across
    cameras; the non-matches' log degrees of freedom, as in Student's t; and the log-odds of a match across
    cameras, against what is expected, and inside one.
    """
    peak, shift = fits.T[[0, 4]]
    _, width, tail, shrinking, _, separation, below, above, further, freedom, surplus, within = np.exp(
        fits.T, order="C"
    )
    scores = np.stack([(centres[:, None] - shift) / shrinking, centres[:, None] + np.zeros_like(shift)]) - peak
    short = np.stack([separation * further, separation])[:, None] - scores
    spreads = np.where(short > 0, np.hypot(below * separation, width), above * width)
    energies = (
        freedom * np.log(1 + _hyperbolic(scores / width, tail) / freedom),
        _hyperbolic(short / spreads, 0.6 * separation),
    )
    non_matches, matches = (np.exp(-np.minimum(each, _MOST_ENERGY)) * widths[:, None] + 1e-12 for each in energies)
    # Where people are often seen again inside a camera, they are few, and are seen again across cameras too.
    odds = np.stack([surplus * (usual_odds + within), within])[:, None]
    return non_matches / non_matches.sum(axis=1, keepdims=True), matches / matches.sum(axis=1, keepdims=True), odds


def _hyperbolic(deviations: Floats, tail: Floats | float) -> Floats:
    """Minus the log of a Gaussian's bell, which above its centre turns into an exponential of rate 1 / `tail`."""
    squares = deviations**2
    return np.asarray(squares / (1 + np.sqrt(1 + squares * tail**2 * (deviations > 0))))


def _sample_posterior(width: int, log_likelihood: Callable[[Floats], Floats]) -> Floats:
    """Sequential Monte Carlo from a standard normal prior: bring the data in gradually, resampling and moving."""
    rng = np.random.default_rng(0)

    def log_terms(fits: Floats) -> Floats:
        return np.column_stack([-0.5 * (fits**2).sum(axis=1), log_likelihood(fits)])

    fits: Floats = rng.standard_normal((_FITS, width))
    terms = log_terms(fits)
    for before, power in pairwise([0, *np.geomspace(2e-3, 1, _STAGES)]):
        shares = np.cumsum(softmax((power - before) * terms[:, 1]))
        survivors = np.searchsorted(shares, (np.arange(_FITS) + 0.5) / _FITS)
        fits, terms = fits[survivors], terms[survivors]
        for _ in range(_MOVES):  # Metropolis steps along the differences between fits (ter Braak, 2006).
            jumps = (fits[rng.permutation(_FITS)] - fits[rng.permutation(_FITS)]) * 0.7 * rng.random((_FITS, 1))
            proposed = log_terms(fits + jumps)
            accepted = (proposed - terms) @ [1, power] > -rng.exponential(size=_FITS)
            fits[accepted] += jumps[accepted]
            terms[accepted] = proposed[accepted]
    return fits
