"""A bound on what appearance says for a merge, from how alike each group is in itself.

This is relative closeness, as in Chameleon (Karypis et al., 1999). Where people dress alike, calibration can take a
team for one person. But two halves of one person are about as like each other as either is like itself across cameras.
"""

from dataclasses import dataclass

import numpy as np

from crosscam.association.constants import FITTED
from crosscam.association.cues.appearance import Appearance
from crosscam.association.cues.prior import Prior
from crosscam.association.groups import Groups
from crosscam.core.arrays import Floats, Ints, row_cosines, sum_by


@dataclass(frozen=True)
class CohesiveAppearance:
    """The `appearance` cue, bounded for groups that each span cameras, and have one in common."""

    appearance: Appearance
    prior: Prior

    def score(self, groups: Groups, one: Ints, other: Ints) -> Floats:
        scores, cameras = self.appearance.score(groups, one, other), self.prior.cameras
        spanning = groups.total((cameras != cameras[groups.leaders][groups.labels]) * 1.0) > 0
        judged = np.flatnonzero(spanning[one] & spanning[other])
        judged = judged[self.prior.share_a_camera(groups, one[judged], other[judged])]
        if len(judged):
            most = self._most_log_odds(groups, one[judged], other[judged])
            scores[judged] = np.minimum(scores[judged], most - self.prior.log_odds - self.prior.revisit)
        return scores

    def _most_log_odds(self, groups: Groups, one: Ints, other: Ints) -> Floats:
        asked, rows = np.unique(np.stack([one, other]), return_inverse=True)
        views = groups.total(self.appearance.views)
        means, cohesion = self._means_and_cohesion(groups, asked, views)
        usual = np.sqrt(cohesion.clip(0)[rows].prod(axis=0))
        leeway = FITTED.cohesion_leeway + FITTED.cohesion_noise * (1 / views[one] + 1 / views[other]) / 2
        # Among very few people, centring leaves nobody like themselves, so a shortfall says nothing.
        leeway += (FITTED.least_cohesion - usual).clip(0)
        return np.asarray(FITTED.cohesion_slope * (row_cosines(means, *rows) - usual + leeway))

    def _means_and_cohesion(self, groups: Groups, asked: Ints, views: Floats) -> tuple[Floats, Floats]:
        """Each `asked` group's mean vector, and the mean cosine between its tracklets of different cameras."""
        looks, cameras = self.appearance, self.prior.cameras.max() + 1
        tracklets = np.flatnonzero(np.isin(groups.labels, asked, kind="table"))
        keys, parts = np.unique(groups.labels[tracklets] * cameras + looks.cameras[tracklets], return_inverse=True)
        starts = np.searchsorted(keys, asked * cameras)
        shares = looks.views[tracklets] / views[groups.labels[tracklets]]
        sums = sum_by(parts, looks.vectors[tracklets], len(keys), shares)
        means = np.add.reduceat(sums, starts)
        across = np.vecdot(means, means) - np.add.reduceat(np.vecdot(sums, sums), starts)
        return means, across / (1 - np.add.reduceat(np.bincount(parts, shares) ** 2, starts)).clip(1e-3)
