"""The probability that each track shows the person in a query picture."""

import numpy as np
from scipy.special import expit

from crosscam.association.calibration import EDGES, calibrate
from crosscam.association.neighbours import NEIGHBOURS, crowd_levels, hubness_weight, top_columns
from crosscam.core.arrays import Floats, Ints

#: How many of the site's own crops stand in for queries when the odds are fitted.
EXAMPLES = 256


class Matcher:
    """`vectors` are track means, `identities` their groups from 0, and `examples` single crops' vectors."""

    def __init__(self, vectors: Floats, identities: Ints, examples: Floats) -> None:
        self._vectors, self._identities = vectors, identities
        self._sizes = np.bincount(identities)
        cosines = examples @ vectors.T
        self._usual_level = float(np.median(self._levels(cosines)))
        histograms = np.zeros((4, len(EDGES) - 1))
        histograms[0] = np.histogram(self._scores(cosines), EDGES)[0]
        self._calibration = calibrate(histograms, np.empty(0), len(vectors))

    def _levels(self, cosines: Floats) -> Floats:
        return crowd_levels(np.take_along_axis(cosines, top_columns(cosines, NEIGHBOURS), 1))

    def _scores(self, cosines: Floats) -> Floats:
        return cosines - hubness_weight(len(self._sizes)) * (self._levels(cosines) - self._usual_level)[:, None]

    def match(self, query: Floats) -> tuple[Floats, Floats]:
        """Each track's cosine and probability."""
        cosines = self._vectors @ query
        log_odds = self._calibration(self._scores(cosines[None])[0], 0) + self._calibration.priors[0]
        # A stranger may resemble the query from one side, but seldom in every track of their identity.
        shared = (np.bincount(self._identities, log_odds) / self._sizes)[self._identities]
        return cosines, expit((log_odds + shared) / 2)
