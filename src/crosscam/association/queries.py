"""The probability that each track shows the person in a query picture."""

import numpy as np
from scipy.special import expit

from crosscam.association.appearance import fit_odds
from crosscam.association.candidates import level_of, neighbour_count, scale_of
from crosscam.core.arrays import Floats, Ints

#: How many of the site's own crops stand in for queries when the odds are fitted.
EXAMPLES = 256


class Matcher:
    """`vectors` are track means, `identities` their groups from 0, and `examples` single crops' vectors."""

    def __init__(self, vectors: Floats, identities: Ints, examples: Floats) -> None:
        self._vectors, self._identities = vectors, identities
        self._sizes = np.bincount(identities)
        nearest = self._nearest(examples @ vectors.T)
        self._scale = scale_of(nearest)
        levels = level_of(nearest)
        scores = (nearest - levels[:, None]) / self._scale
        self._odds, _ = fit_odds(scores[scores > 0], float(1 - np.median(levels)) / self._scale)

    def _nearest(self, cosines: Floats) -> Floats:
        count = neighbour_count(cosines.shape[1])
        return np.sort(np.partition(cosines, -count, axis=1)[:, -count:], axis=1)[:, ::-1]

    def match(self, query: Floats) -> tuple[Floats, Floats]:
        """Each track's cosine and probability."""
        cosines = self._vectors @ query
        log_odds = self._odds((cosines - level_of(self._nearest(cosines[None]))) / self._scale)
        # A stranger may resemble the query from one side, but seldom in every track of their identity.
        shared = (np.bincount(self._identities, log_odds) / self._sizes)[self._identities]
        return cosines, expit((log_odds + shared) / 2)
