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
    #: Each tracklet's.
    cameras: Ints

    @classmethod
    def fit(cls, calibration: Calibration, cameras: Ints) -> Prior:
        across, inside = calibration.priors if np.ptp(cameras) else calibration.priors[[1, 1]]
        return cls(float(across), min(0.0, float(inside - across)), cameras)

    def share_a_camera(self, groups: Groups, one: Ints, other: Ints) -> Bools:
        seen = np.zeros((len(groups), self.cameras.max() + 1), bool)
        seen[groups.labels, self.cameras] = True
        packed = np.packbits(seen, axis=1)
        return np.asarray((packed[one] & packed[other]).any(axis=1))

    def score(self, groups: Groups, one: Ints, other: Ints) -> Floats:
        return self.log_odds + self.revisit * self.share_a_camera(groups, one, other)


@dataclass(frozen=True)
class GroupSizes:
    """For merges that finish a group. The prior counts all true pairs, but most of those may lie in larger groups."""

    #: Each tracklet's share of its sighting.
    shares: Floats
    #: Groups' sizes in sightings, ascending, and the log share of all linked pairs that lie in groups up to each.
    sizes: Floats
    log_shares: Floats

    @classmethod
    def fit(cls, people: Groups, shares: Floats, crowd: float) -> GroupSizes:
        """Among a few people, sizes differ too much to tell anything."""
        sizes = np.sort(people.total(shares))
        pairs = np.cumsum(sizes * (sizes - 1).clip(0)) + 1
        return cls(shares, sizes, crowd * np.log((pairs / pairs[-1]).clip(FITTED.least_in_small_groups)))

    def score(self, groups: Groups, one: Ints, other: Ints) -> Floats:
        sizes = groups.total(self.shares)
        peers = np.searchsorted(self.sizes, 1.5 * (sizes[one] + sizes[other]) + 1e-3)
        return np.asarray(self.log_shares[(peers - 1).clip(0)])
