"""The probability that each track shows the person in a query picture."""

import numpy as np
from scipy.special import expit

from crosscam.association.calibration import EDGES, calibrate
from crosscam.association.hubness import NEIGHBOURS, hubness, neighbourhood_similarity
from crosscam.core.arrays import Floats, Ints
from crosscam.core.neighbours import top_k

#: How many of the site's own crops stand in for queries when the odds are fitted.
EXAMPLES = 256


class Matcher:
    """Calibrated search among the (tracks, width) mean `vectors`, whose (tracks,) `identities` count from 0.

    The (crops, width) `examples` are single crops of the site, which stand in for queries when the odds are fitted.
    """

    def __init__(self, vectors: Floats, identities: Ints, examples: Floats) -> None:
        self._vectors, self._identities = vectors, identities
        self._sizes = np.bincount(identities)
        cosines = examples @ vectors.T
        self._usual = float(np.median(neighbourhood_similarity(top_k(cosines, NEIGHBOURS)[1])))
        histograms = np.zeros((4, len(EDGES) - 1))
        histograms[0] = np.histogram(self._scores(cosines), EDGES)[0]
        self._calibration = calibrate(histograms, np.empty(0), len(vectors))

    def _scores(self, cosines: Floats) -> Floats:
        similarity = neighbourhood_similarity(top_k(cosines, NEIGHBOURS)[1])
        return cosines - hubness(similarity, self._usual, len(self._sizes))[:, None]

    def match(self, query: Floats) -> tuple[Floats, Floats]:
        """(tracks,) twice: the cosine with the (width,) `query`, and the probability of a match."""
        cosines = self._vectors @ query
        log_odds = self._calibration(self._scores(cosines[None])[0], 0) + self._calibration.priors[0]
        # A stranger may resemble the query from one side, but seldom in every track of their identity.
        shared = (np.bincount(self._identities, log_odds) / self._sizes)[self._identities]
        return cosines, expit((log_odds + shared) / 2)
