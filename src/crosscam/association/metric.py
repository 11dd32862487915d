"""A distance for appearance, learned on the site: within-class covariance normalisation (Hatch et al., 2006).

Crops that are known to show one person vary in pose, light and background. Those directions are shrunk.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from crosscam.association.constants import FITTED
from crosscam.association.places import PlaceEffect, fit_places, place_effects
from crosscam.core.arrays import Floats, Ints, rank_within, renumber, spread, sum_by, unit
from crosscam.core.descriptors import AppearanceFeatures, Descriptors
from crosscam.core.tracklets import Tracklets

_COMPONENTS = (192, 96)
_FOLDS = 4
_FITTED_ROWS, _PROBES = 4000, 200
#: With this many clear crops, a camera's own mean colour and the site's weigh the same.
_CAMERA_CROPS = 10


@dataclass(frozen=True)
class Metric:
    """All that is done to descriptors here, kept so that it can be done to those of later tracklets."""

    #: For the network's and for colours: each domain's centre, and last the site's; and (width, components) axes.
    centres: tuple[Floats, ...]
    axes: tuple[Floats, ...]
    places: dict[int, PlaceEffect] = field(default_factory=dict)
    whitening: Floats = field(default_factory=lambda: np.empty(0))

    def __call__(self, tracklets: Tracklets, network: Floats, colours: Floats) -> Floats:
        """(tracklets, width) unit vectors, from their mean descriptors. Cameras and domains are numbered as before."""
        domains = np.minimum(tracklets.domains, len(self.centres[0]) - 1)
        parts = zip((network, colours), self.centres, self.axes, strict=True)
        means = np.hstack([(given - centres[domains]) @ axes for given, centres, axes in parts])
        return unit((means - place_effects(self.places, tracklets, means.shape[1])) @ self.whitening)


@dataclass(frozen=True)
class Views:
    """The principal components of both descriptors side by side, each scaled to its share of the variance."""

    #: (tracklets, width), and (samples, width) for single crops, with their tracklets and quality.
    means: Floats
    samples: Floats
    tracklets: Ints
    quality: Floats
    #: False where the network's samples only repeat their tracklets' means, so that a track's halves show nothing.
    varied: bool
    metric: Metric

    @classmethod
    def of(cls, features: AppearanceFeatures, tracklets: Tracklets, trained_here: bool = False) -> Views:
        """A network `trained_here` finds close matches because it was told to, so colour keeps its full share."""
        both = [
            _reduced(*each, tracklets) for each in zip((features.network, features.colours), _COMPONENTS, strict=True)
        ]
        reduced, sampled, centres, axes = zip(*both, strict=True)
        means, samples = np.hstack(reduced), np.hstack(sampled)
        share = FITTED.colour_share if trained_here else _colour_share(both[0][0], tracklets)
        scales = np.sqrt(np.repeat([1 - share, share], [each.shape[1] for each in reduced]), dtype=np.float32)
        means *= scales
        metric, colours = Metric(centres, (axes[0] * scales[0], axes[1] * scales[-1])), features.colours
        return cls(means, samples * scales, colours.tracklets, colours.quality, features.network.varied, metric)

    def placeless(self, tracklets: Tracklets, classes: Ints) -> Views:
        """Less what each tracklet owes to its place in the frame."""
        metric = replace(self.metric, places=fit_places(tracklets, self.means, classes))
        effects = place_effects(metric.places, tracklets, self.means.shape[1])
        samples = self.samples - effects[self.tracklets]
        return replace(self, means=np.subtract(self.means, effects, out=effects), samples=samples, metric=metric)

    def whitened(self, classes: Ints, tracks: Ints) -> Whitened:
        """The crops of each of the tracklets' `classes` are one person's.

        It is cross-fitted: a track is whitened by what the other folds of `tracks` show, so that a wrong label does
        not confirm itself. Symmetric whitening (ZCA) leaves all folds in one space.
        """
        means, samples = np.empty_like(self.means), np.empty_like(self.samples)
        transforms = []
        for fold in range(_FOLDS):
            held_out = tracks % _FOLDS == fold
            others = ~held_out[self.tracklets]
            transform = _whitening(self.samples[others], classes[self.tracklets[others]], self.quality[others])
            means[held_out], samples[~others] = self.means[held_out] @ transform, self.samples[~others] @ transform
            transforms.append(transform)
        samples = unit(samples)
        evening = _evening(samples, self.quality, len(np.unique(tracks[self.tracklets])))
        for rows in np.array_split(means, _FOLDS):  # In place, to spare memory.
            rows[:] = unit(rows @ evening)
        matches = self._halves(unit(samples @ evening), tracks) if self.varied else np.empty(0)
        return Whitened(means, matches, replace(self.metric, whitening=np.mean(transforms, axis=0) @ evening))

    def _halves(self, samples: Floats, tracks: Ints) -> Floats:
        rows = np.flatnonzero(self.quality == 1)
        rows = rows[np.argsort(self.tracklets[rows], kind="stable")]
        owners = renumber(tracks[self.tracklets[rows]])
        counts = np.bincount(owners)
        later = rank_within(owners) >= counts[owners] // 2
        halves = unit(sum_by(2 * owners + later, samples[rows], 2 * len(counts)))
        return np.asarray(np.vecdot(halves[::2], halves[1::2])[counts > 1])


@dataclass(frozen=True)
class Whitened:
    #: (tracklets, width), of unit length.
    vectors: Floats
    #: Known matches: for some tracks, the cosine between the first half and the second.
    matches: Floats
    metric: Metric


def _whitening(samples: Floats, classes: Ints, quality: Floats) -> Floats:
    classes = renumber(classes)
    totals = np.bincount(classes, quality)
    centres = sum_by(classes, samples, len(totals), quality) / totals[:, None]
    return zca(((samples - centres[classes]) * np.sqrt(quality)[:, None]).astype(np.float32), FITTED.ridge)


def zca(residuals: Floats, ridge: float) -> Floats:
    """(width, width): symmetric whitening of (rows, width) `residuals`. `ridge` is a share of their mean variance."""
    variances, axes = np.linalg.eigh(residuals.T @ residuals)
    return np.asarray(axes / np.sqrt(variances.clip(0) + ridge * variances.mean() + 1e-3) @ axes.T)


def _evening(samples: Floats, quality: Floats, tracks: int) -> Floats:
    """A transform that gives the leading directions equal shares of their variance.

    A network that knows a few people well puts them in a few directions. If the first outweighs the next, two people
    who differ only in the next have a high cosine, however plainly they differ.
    """
    variances, axes = np.linalg.eigh((samples.T * (quality / quality.sum())).astype(np.float32) @ samples)
    leading = variances > FITTED.leading_variance * (variances**2).sum() + 1e-6
    # Lesser directions are those of single tracks, and would set each apart from its partners.
    leading[: max(0, len(leading) - int(tracks / FITTED.tracks_per_direction))] = False
    scales = np.ones_like(variances)
    scales[leading] = np.sqrt(variances[leading].sum() / max(int(leading.sum()), 1) / variances[leading])
    return np.asarray(axes * scales.clip(FITTED.most_evening**-0.5, FITTED.most_evening**0.5) @ axes.T, np.float32)


def _colour_share(network: Floats, tracklets: Tracklets) -> float:
    """Colour helps a weak network and hinders a strong one, which is one that finds close matches in other cameras."""
    rows = spread(len(network), _PROBES)
    cosines = unit(network[rows]) @ network.T / np.linalg.norm(network, axis=1).clip(1e-6)
    closest = cosines.max(axis=1, where=tracklets.cameras[rows, None] != tracklets.cameras, initial=0)
    return FITTED.colour_share * min(1.0, 2 * (1 - float(closest.mean()))) ** 2


def _reduced(descriptors: Descriptors, width: int, tracklets: Tracklets) -> tuple[Floats, Floats, Floats, Floats]:
    """Tracklets' and samples' coordinates about their camera's mean, then the centres and the axes.

    A row of zeros is missing, and stays zero.
    """
    known, cameras, count = np.asarray(descriptors.means.any(axis=1)), tracklets.domains, tracklets.domains.max() + 2
    weights = tracklets.weights * known
    sums, totals = sum_by(cameras, descriptors.means, count, weights), np.bincount(cameras, weights, count)[:, None]
    overall = sums.sum(axis=0) / max(totals.sum(), 1e-9)
    centres = ((sums + _CAMERA_CROPS * overall) / (totals + _CAMERA_CROPS)).astype(np.float32)

    samples = (descriptors.samples - centres[cameras[descriptors.tracklets]]) * known[descriptors.tracklets, None]
    rows = spread(len(samples), _FITTED_ROWS)
    axes = _principal_axes(samples[rows] * np.sqrt(descriptors.quality[rows, None], dtype=np.float32), width)
    axes /= np.sqrt(np.average(((samples @ axes) ** 2).sum(axis=1), weights=descriptors.quality)) + 1e-6
    return (descriptors.means @ axes - (centres @ axes)[cameras]) * known[:, None], samples @ axes, centres, axes


def _principal_axes(rows: Floats, count: int) -> Floats:
    """(width, at most count), by a randomised range finder (Halko et al., 2011)."""
    axes: Floats = np.random.default_rng(0).standard_normal((rows.shape[1], min(count, *rows.shape)), np.float32)
    for _ in range(2):
        axes = np.linalg.qr(rows.T @ (rows @ axes))[0]
    return axes
