"""How a site's cameras relate: which overlap, which never see one person at once, and how far their clocks differ."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.special import expit

from crosscam.association.clustering import Cue, Pairs
from crosscam.association.cues.exclusion import Exclusion
from crosscam.association.cues.geometry import Geometry
from crosscam.association.cues.layout import StatedLayout
from crosscam.association.footprints import TICK, Footprints, find_footprints
from crosscam.association.groups import Groups
from crosscam.association.pairwise import Ties
from crosscam.association.sightings import Sightings
from crosscam.core.arrays import Floats, members, renumber
from crosscam.core.findings import CameraPair, clock_errors
from crosscam.core.tracklets import Tracklets

#: Among many cameras, geometry is tried on each one's pairs with so many others: those that share the most people.
_TRIED_PARTNERS = 6


@dataclass(frozen=True)
class CameraNetwork:
    footprints: list[Footprints]
    geometry: Geometry
    #: None until there is a provisional clustering to test.
    exclusion: Exclusion | None
    pairs: list[CameraPair]

    @classmethod
    def fit(
        cls,
        tracklets: Tracklets,
        sightings: Sightings,
        vectors: Floats,
        alike: Pairs,
        people: Groups | None,
        last: CameraNetwork | None,
    ) -> CameraNetwork:
        """`vectors` are the sightings', and `alike` their pairs with log-odds by appearance.

        What the `last` fit tested on a clustering is kept, since later clusterings obey it and could only agree.
        """
        if last and last.exclusion:
            return last
        names, footprints = tracklets.camera_names, last.footprints if last else find_footprints(tracklets)
        geometry = Geometry.fit(tracklets, footprints, vectors[sightings.groups.labels], _lags(sightings, alike))
        stated = tracklets.layout.overlaps
        pairs, excused = [], np.zeros((len(names), len(names)), bool)
        for one, other in combinations(range(len(names)), 2):
            found = geometry.overlaps.get((one, other))
            if found or tracklets.layout.states_overlap(names[one], names[other]):
                pairs.append(CameraPair(names[one], names[other], "overlap", found.shift * TICK if found else None))
                excused[one, other] = excused[other, one] = True
        exclusion = None if people is None else Exclusion.fit(sightings, people, excused)
        exclusive = ~excused if stated is not None else exclusion.exclusive if exclusion else excused & False
        pairs += [
            CameraPair(names[one], names[other], "exclusive") for one, other in np.argwhere(np.triu(exclusive, 1))
        ]
        return cls(footprints, geometry, exclusion, pairs)

    def cues(self, tracklets: Tracklets, apart: sparse.csr_array, prior: float) -> dict[str, Cue]:
        """`apart` marks the tracklets that were seen apart, and `prior` is the log-odds of a match across cameras."""
        errors = clock_errors(tracklets.camera_names, self.pairs)
        ties, conflicts = self.geometry.evidence(tracklets, self.footprints, apart)
        cues: dict[str, Cue] = {"geometry ties": Ties(ties.strengths, prior), "geometry conflicts": conflicts}
        if self.exclusion:
            cues["exclusion"] = self.exclusion.conflicts(tracklets, errors)
        return cues | {"layout": StatedLayout.fit(tracklets, errors)}


def _lags(sightings: Sightings, alike: Pairs) -> dict[tuple[int, int], float]:
    """For the pairs of cameras that share the most people: the median seconds between their likeliest matches."""
    middles, cameras = (sightings.start + sightings.end) / 2, sightings.cameras
    gaps, one, other = middles[alike.second] - middles[alike.first], cameras[alike.first], cameras[alike.second]
    timed = np.flatnonzero(np.isfinite(gaps) & (one != other))
    lags, shared = {}, np.zeros((cameras.max() + 1, cameras.max() + 1))
    for route in members(renumber(one[timed] * len(shared) + other[timed])):
        rows = timed[route]
        pair, probabilities = (int(one[rows[0]]), int(other[rows[0]])), expit(alike.log_odds[rows]) ** 2 + 1e-9
        lags[pair] = float(np.quantile(gaps[rows], 0.5, weights=probabilities, method="inverted_cdf"))
        shared[pair] = shared[pair[::-1]] = probabilities.sum()
    least = np.sort(shared, axis=1)[:, -min(_TRIED_PARTNERS, len(shared))]
    return {pair: lag for pair, lag in lags.items() if shared[pair] >= least[list(pair)].min()}
