"""Appearance: how alike two groups look, as a likelihood ratio that is calibrated on the site."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from crosscam.association.calibration import EDGES, Calibration, calibrate
from crosscam.association.constants import FITTED
from crosscam.association.groups import Groups, pair_table
from crosscam.association.hubness import hubness, neighbourhood_similarity
from crosscam.association.metric import Whitened
from crosscam.association.request import Request
from crosscam.association.sightings import Sightings
from crosscam.core.arrays import Bools, Floats, Ints, row_cosines, spread, sum_by
from crosscam.models.history import Histories

_SAMPLED_PAIRS, _CHUNK_PAIRS = 1 << 26, 1 << 22

#: From some sightings to a (those, sightings) table that marks pairs.
KnownPairs = Callable[[Ints], sparse.csr_array]


@dataclass(frozen=True)
class Appearance:
    #: For pairs that the network was not trained on together, then for those that it was, which it sets further apart.
    calibrations: tuple[Calibration, Calibration]
    #: That of the kind that has more pairs.
    main: Calibration
    #: By tracklet: its vector, scaled so that a sighting's mean has unit length; its views; its camera; its hubness;
    #: and 1 if the network trained on it.
    vectors: Floats
    views: Floats
    cameras: Ints
    hubness: Floats
    trained: Floats
    #: (tracklets, tracklets): log-odds that are put down to training, times the two sightings' views.
    doubts: sparse.csr_array

    @classmethod
    def fit(
        cls, sightings: Sightings, features: Whitened, nearest: Floats, different: KnownPairs, request: Request
    ) -> Appearance:
        """Calibrate the cosine between the `sightings`' mean vectors.

        `nearest` is (sightings, neighbours): each one's highest cosines with the others. `different` marks the pairs
        of sightings that are known non-matches.
        """
        labels, count, vectors = sightings.groups.labels, len(sightings), features.vectors
        means = sum_by(labels, vectors, count, sightings.shares)
        lengths = np.linalg.norm(means, axis=1, keepdims=True).clip(1e-6)
        similarity = neighbourhood_similarity(nearest)
        hubs = hubness(similarity, float(np.median(similarity)), count)
        trained = request.history.trained[sightings.tracks] if request.history else np.zeros(count, bool)
        histograms = _histograms(sightings, means / lengths, hubs, trained, different, request.window)
        main = calibrate(max(histograms, key=np.sum), features.matches, count)
        new, taught = (
            calibrate(each, features.matches, count) if 0 < each.sum() < histograms.sum() / 2 else main
            for each in histograms
        )
        views, doubts = sightings.views[labels] * sightings.shares, sparse.csr_array((len(labels), len(labels)))
        by_tracklet = (sightings.cameras[labels], hubs[labels], trained[labels].astype(float))
        return cls((new, taught), main, vectors / lengths[labels], views, *by_tracklet, doubts)

    def held_to_history(
        self, sightings: Sightings, first: Ints, second: Ints, log_odds: Floats, history: Histories | None
    ) -> Appearance:
        """With these pairs of sightings' `log_odds` held down to what they were before training confirmed them."""
        if history is None:
            return self
        doubts = history.overconfidence(sightings.tracks[first], sightings.tracks[second], log_odds)
        doubts = doubts * sightings.views[first] * sightings.views[second]
        leaders = sightings.groups.leaders
        return replace(self, doubts=pair_table(len(self.views), leaders[first], leaders[second], doubts))

    def means(self, membership: sparse.csr_array) -> Floats:
        """The mean vector of each group in these rows of `Groups.membership`."""
        weights = membership.copy()
        weights.data = self.views[membership.indices].astype(np.float32)
        return np.asarray(weights @ self.vectors / np.add.reduceat(weights.data, weights.indptr[:-1])[:, None])

    def score(self, groups: Groups, one: Ints, other: Ints) -> Floats:
        views, (asked, rows) = groups.total(self.views), np.unique(np.stack([one, other]), return_inverse=True)
        means = self.means(groups.membership[asked])
        power = FITTED.centroid_power * (1 - self.main.crowd * max(self.main.revisits, FITTED.crowd_centroid_loss))
        scales = np.linalg.norm(means, axis=1).clip(1e-6) ** -power
        hubs, trained = (groups.total(self.views * each) / views for each in (self.hubness, self.trained))
        scores = (row_cosines(means, *rows) - (hubs[one] + hubs[other]) / 2) * scales[rows].prod(axis=0)

        cameras = self.cameras.max() + 1
        by_camera = np.bincount(groups.labels * cameras + self.cameras, self.views, len(groups) * cameras)
        by_camera = by_camera.reshape(-1, cameras)[asked] / views[asked, None]
        inside = row_cosines(by_camera, *rows)
        noise = (1 / views[one] + 1 / views[other]) / 2
        new, taught = (each(scores, inside, noise) for each in self.calibrations)
        # Two large groups were joined on many pairs together, so one pair's record says less about them.
        doubts = groups.between(self.doubts, one, other) / (views[one] * views[other]) * noise.clip(max=1)
        return np.asarray(new + trained[one] * trained[other] * (taught - new) - doubts)


def _histograms(
    sightings: Sightings, vectors: Floats, hubs: Floats, trained: Bools, different: KnownPairs, window: float
) -> Floats:
    """(2, 4, bins): the scores of a spread of sightings with all others that they are compared with, as `calibrate`
    takes them; first of pairs with an untrained sighting, then of the rest.
    """
    count, bins = len(sightings), len(EDGES) - 1
    weights = np.minimum(sightings.views, 1).astype(np.float32) ** 2
    sampled, counts = spread(count, _SAMPLED_PAIRS // count), np.zeros(8 * bins)
    offsets = (hubs / 2 + EDGES[0] / 2).astype(np.float32)
    for rows in np.array_split(sampled, -(-len(sampled) * count // _CHUNK_PAIRS)):
        scores = vectors[rows] @ vectors.T - offsets[rows, None] - offsets
        kinds = (trained[rows, None] & trained) * np.int16(4) + (sightings.cameras[rows, None] == sightings.cameras)
        places = kinds * bins + (scores / np.float32(EDGES[1] - EDGES[0])).astype(np.int16).clip(0, bins - 1)
        pairs = weights[rows, None] * weights
        if np.isfinite(sightings.dates).any():
            pairs[np.abs(sightings.dates[rows, None] - sightings.dates) > window] = 0
        pairs[np.arange(len(rows)), rows] = 0
        known = different(rows).nonzero()
        counts += np.bincount(places.ravel(), pairs.ravel(), len(counts))
        counts += np.bincount(places[known] + 2 * bins, pairs[known], len(counts))
    return counts.reshape(2, 4, bins) / (1 + len(sampled) / count)  # A pair of two sampled sightings came twice.
