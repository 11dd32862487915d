"""The prior: how often two sightings are one person here, across cameras and inside one."""

from dataclasses import dataclass

import numpy as np

from crosscam.association.calibration import Calibration
from crosscam.association.constants import FITTED
from crosscam.association.groups import Groups
from crosscam.core.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Prior:
    #: The log-odds for groups with no camera in common, and what is added where they have one.
    log_odds: float
    revisit: float
    #: How much it says that a group has no other choice. It says most where each camera sees a person once, or where
    #: people are few. In a crowd that comes and goes, a look-alike is often the only choice of someone who is complete.
    choice_weight: float
    #: Each tracklet's.
    cameras: Ints

    @classmethod
    def fit(cls, calibration: Calibration, cameras: Ints) -> "Prior":
        across, inside = calibration.priors if np.ptp(cameras) else calibration.priors[[1, 1]]
        revisit = min(0.0, float(inside - across))
        weight = np.interp(np.exp(revisit) * calibration.crowd, (0, 1), (1, FITTED.crowd_choice_weight))
        return cls(float(across), revisit, float(weight), cameras)

    def share_a_camera(self, groups: Groups, one: Ints, other: Ints) -> Bools:
        seen = np.zeros((len(groups), self.cameras.max() + 1), bool)
        seen[groups.labels, self.cameras] = True
        packed = np.packbits(seen, axis=1)
        return np.asarray((packed[one] & packed[other]).any(axis=1))

    def score(self, groups: Groups, one: Ints, other: Ints) -> Floats:
        return self.log_odds + self.revisit * self.share_a_camera(groups, one, other)
