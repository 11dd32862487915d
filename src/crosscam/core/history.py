"""A pseudo-label history: what looks said about pairs of training tracks, before the network had learned its own links.

It guards against confirmation bias, by which a network that was taught a wrong link is sure of it afterwards.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from crosscam.core.arrays import Floats, Ints

#: The log-odds of a pair that never looked alike.
LEAST_LOG_ODDS = -6.0


@dataclass(frozen=True)
class History:
    #: (tracks, tracks), the lower number first: the likeliest pairs' log-odds above the least, as if across cameras.
    excess: sparse.csr_array
    #: Tracks whose dates differ by more than `window` were never compared. One without a date was compared with all.
    dates: Floats
    window: float
    #: How much to believe of what the trained network sees beyond this record, from 0 to 1.
    credit: float
    #: The most that a pair which was too unlikely to be kept can have had.
    floor: float = 0.0

    def about(self, first: Ints, second: Ints) -> tuple[Floats, Floats]:
        """Each pair's log-odds and credit: infinity and 1 where training taught nothing of it. -1 is a new track."""
        low, high = np.minimum(first, second), np.maximum(first, second)
        met = (low >= 0) & (low != high) & ~(np.abs(self.dates[low] - self.dates[high]) > self.window)
        log_odds = np.full(len(low), np.inf)
        if met.any():
            log_odds[met] = LEAST_LOG_ODDS + np.maximum(self.excess[low[met], high[met]], self.floor)
        return log_odds, np.where(met, self.credit, 1)
