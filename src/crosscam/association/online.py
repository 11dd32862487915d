"""Placing the latest tracklets among known identities, with cues that were fitted earlier."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from crosscam.association.calibration import Calibration
from crosscam.association.cameras import CameraNetwork
from crosscam.association.clustering import Cue, Pairs, agglomerate, weigh
from crosscam.association.cues.appearance import Appearance
from crosscam.association.cues.motion import Motion, frame_conflicts
from crosscam.association.cues.prior import Prior
from crosscam.association.fitting import Fit
from crosscam.association.footprints import find_footprints
from crosscam.association.groups import Groups, pair_table
from crosscam.association.metric import Metric
from crosscam.association.pairwise import Ties
from crosscam.core.arrays import Bools, Floats, Ints, ranges_by, unit
from crosscam.core.neighbours import top_k
from crosscam.core.tracklets import Tracklets

#: How many look-alikes each undecided group is compared with.
CANDIDATES = 6
#: An id that has been given cannot be taken back, while a new one can be merged later. And the next to come may be a
#: stranger, however few people there have been. So the prior is at most the first, and a change of id needs the second.
_MOST_PRIOR, _SURE_LOG_ODDS = -6.0, 0.5


@dataclass(frozen=True)
class Looks:
    """By tracklet, as `Appearance` holds them."""

    vectors: Floats
    views: Floats
    hubness: Floats


@dataclass(frozen=True)
class _Reluctance:
    """Against giving anyone another id than they had. Two with a longer past than is at hand are never merged."""

    earlier: Ints
    established: Bools

    def score(self, groups: Groups, one: Ints, other: Ints) -> Floats:
        established, lowest, highest = (
            groups.total(self.established * 1.0) > 0,
            *ranges_by(groups.labels, *[self.earlier * 1.0] * 2),
        )
        same = ((lowest[one] == lowest[other]) | (highest[one] == highest[other])) & (highest[one] > 0)
        return np.where(established[one] & established[other], -np.inf, -_SURE_LOG_ODDS * ~same)


@dataclass(frozen=True)
class SavedFit:
    """Of a `Fit`, all that holds for tracklets that it has not seen."""

    metric: Metric
    calibration: Calibration
    prior: Prior
    motion: Motion
    network: CameraNetwork

    @classmethod
    def of(cls, fit: Fit) -> SavedFit:
        return cls(fit.metric, fit.appearance.main, fit.prior, fit.motion, replace(fit.network, footprints=[]))

    def likeness(self, looks: Looks, cameras: Ints, groups: Groups, one: Ints, other: Ints) -> Floats:
        """The log-odds of each `one` and `other` group being one person, by appearance alone."""
        return weigh(self._by_looks(looks, cameras), groups, one, other)

    def _by_looks(self, looks: Looks, cameras: Ints) -> tuple[Prior, Appearance]:
        count, fitted = len(cameras), self.calibration
        prior = Prior(min(self.prior.log_odds, _MOST_PRIOR), self.prior.revisit, cameras)
        untrained, no_doubts = np.zeros(count), sparse.csr_array((count, count))
        return prior, Appearance(
            (fitted, fitted), fitted, looks.vectors, looks.views, cameras, looks.hubness, untrained, no_doubts
        )

    def place(
        self, tracklets: Tracklets, looks: Looks, earlier: Ints, free: Bools, established: Bools
    ) -> tuple[Ints, Pairs]:
        """Cluster `tracklets` that had the `earlier` ids, or 0. Returns each one's group, and the merges.

        The `free` may leave theirs. A tracklet that is `established` has no boxes, and stands for its identity's past
        in one camera.
        """
        count, unit_vectors = len(tracklets), unit(looks.vectors)
        apart = pair_table(count, *tracklets.seen_apart.T)
        prior, appearance = self._by_looks(looks, tracklets.cameras)
        motion = replace(self.motion.ties(tracklets, unit_vectors, apart), prior=prior.log_odds + prior.revisit)
        network = replace(self.network, footprints=find_footprints(tracklets) if self.network.geometry.overlaps else [])
        cues: list[Cue] = [prior, appearance, motion, frame_conflicts(tracklets)]
        cues += [*network.cues(tracklets, apart, prior.log_odds).values(), _Reluctance(earlier, established)]

        groups = Groups.of(np.where(free, -1 - np.arange(count), earlier))
        means, open_groups = (
            unit(appearance.means(groups.membership)),
            np.flatnonzero(groups.total(established * 1.0) == 0),
        )
        alike = top_k(means[open_groups] @ means.T, CANDIDATES + 1)[0]
        candidates = groups.leaders[np.stack([open_groups.repeat(alike.shape[1]), alike.ravel()])]
        tied = [np.array(cue.strengths.nonzero()) for cue in cues if isinstance(cue, Ties)]
        first, second = np.hstack([candidates, *tied])
        groups, merges, _ = agglomerate(groups, cues, first, second, 0)
        return groups.labels, merges
