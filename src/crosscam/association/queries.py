"""The probability that each track shows the person in a query picture."""

import numpy as np
from scipy.special import expit

from crosscam.association.calibration import EDGES, Calibration, calibrate
from crosscam.association.hubness import NEIGHBOURS, hubness, neighbourhood_similarity
from crosscam.association.metric import zca
from crosscam.core.arrays import Floats, Ints, spread, sum_by, unit
from crosscam.core.neighbours import top_k

#: So many of the site's own crops show how one person varies, and so many of those stand in for queries.
EXAMPLES, _TRIAL_QUERIES = 2048, 256
_RIDGE = 2.0
#: A stranger may resemble the query from one side, but seldom in the mean of all their tracks.
_IDENTITY_SHARE = 0.8


class Matcher:
    """Calibrated search among the (tracks, width) unit `vectors`, whose (tracks,) `identities` count from 0.

    `examples` are (crops, width) single crops of the site, from the (crops,) tracks `owners`. The directions in which
    they stray from their identities are shrunk (WCCN).
    """

    def __init__(self, vectors: Floats, identities: Ints, examples: Floats, owners: Ints) -> None:
        self._vectors, self._identities, people = vectors, identities, identities.max() + 1
        centres = unit(sum_by(identities, vectors, people)[identities[owners]])
        self._whitening = zca(examples - centres * np.vecdot(examples, centres)[:, None], _RIDGE)
        # Only lengths are kept of the whitened vectors, which spares a second copy of a large gallery.
        whitened = vectors @ self._whitening
        self._lengths = np.linalg.norm(whitened, axis=1).clip(1e-6)
        sums = sum_by(identities, whitened, people, 1 / self._lengths)
        self._sum_lengths = np.linalg.norm(sums, axis=1).clip(1e-6)

        # A trial query is kept from its own track, which it would match better than any new picture does.
        trials = spread(len(examples), _TRIAL_QUERIES)
        rows, own = np.arange(len(trials)), owners[trials]
        cosines = self._cosines(examples[trials])
        cosines[rows, own] = 0
        lengths = np.tile(self._sum_lengths, (len(trials), 1))
        lengths[rows, identities[own]] = np.linalg.norm(sums[identities[own]] - unit(whitened[own]), axis=1).clip(1e-6)
        self._usual = float(np.median(_crowding(cosines)))
        self._calibration = _calibrated(self._scores(cosines, lengths), own, identities)

    def match(self, query: Floats) -> tuple[Floats, Floats]:
        """(tracks,) twice: the plain cosine with the (width,) `query`, and the probability of a match."""
        (scores,) = self._scores(self._cosines(query[None]), self._sum_lengths)
        return self._vectors @ query, expit(self._calibration(scores, 1) + self._calibration.priors[1])

    def _cosines(self, queries: Floats) -> Floats:
        """(queries, tracks), after whitening."""
        return np.asarray(unit(queries @ self._whitening) @ self._whitening.T @ self._vectors.T / self._lengths)

    def _scores(self, cosines: Floats, sum_lengths: Floats) -> Floats:
        """A blend of each track's cosine and that of its identity's mean, less the query's hubness."""
        people = len(self._sum_lengths)
        shared = (sum_by(self._identities, cosines.T, people).T / sum_lengths)[:, self._identities]
        hubs = hubness(_crowding(cosines), self._usual, people)
        return cosines + _IDENTITY_SHARE * (shared - cosines) - hubs[:, None]


def _calibrated(scores: Floats, own: Ints, identities: Ints) -> Calibration:
    """From the (queries, tracks) `scores` of crops from the tracks `own`. All count as pairs inside one camera.

    Links anchor the mixture. A track that is linked to nothing may be anyone, so it is no known non-match.
    """
    others, same = own[:, None] != np.arange(len(identities)), identities[own, None] == identities
    linked = np.bincount(identities)[identities] > 1
    histograms = np.zeros((4, len(EDGES) - 1))
    histograms[1] = np.histogram(scores[others], EDGES)[0]
    histograms[3] = np.histogram(scores[linked[own, None] & linked & ~same], EDGES)[0]
    return calibrate(histograms, scores[same & others], len(identities))


def _crowding(cosines: Floats) -> Floats:
    return neighbourhood_similarity(top_k(cosines, NEIGHBOURS)[1])
