"""The prior: how often two sightings are one person here, across cameras and inside one."""

from dataclasses import dataclass

import numpy as np

from crosscam.association.groups import Groups
from crosscam.core.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Prior:
    #: The log-odds for groups with no camera in common, and what is added where they have one.
    log_odds: float
    revisit: float
    #: Each tracklet's.
    cameras: Ints

    @classmethod
    def fit(cls, priors: Floats, cameras: Ints) -> "Prior":
        """From a `Calibration`'s priors."""
        across, inside = priors if np.ptp(cameras) else priors[[1, 1]]
        return cls(float(across), min(0.0, float(inside - across)), cameras)

    def share_a_camera(self, groups: Groups, one: Ints, other: Ints) -> Bools:
        seen = np.zeros((len(groups), self.cameras.max() + 1), bool)
        seen[groups.labels, self.cameras] = True
        packed = np.packbits(seen, axis=1)
        return np.asarray((packed[one] & packed[other]).any(axis=1))

    def score(self, groups: Groups, one: Ints, other: Ints) -> Floats:
        return self.log_odds + self.revisit * self.share_a_camera(groups, one, other)
