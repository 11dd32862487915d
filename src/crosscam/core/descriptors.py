"""Tracklets' appearance features: the network's embeddings, and colour histograms."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from crosscam.core.arrays import Floats, Ints, sum_by

#: A colour histogram's shape: horizontal stripes, levels of lightness, and of each of two opponent colours.
COLOUR_SHAPE = (5, 6, 5, 5)
COLOUR_BINS = int(np.prod(COLOUR_SHAPE))

_SAMPLED_CROPS = 4000


@dataclass(frozen=True)
class Descriptors:
    """One kind of feature, for all tracklets."""

    #: (tracklets, width): the mean over each one's crops, weighted by their quality.
    means: Floats
    #: (samples, width): single crops, which show how one person varies; and each one's tracklet and quality.
    samples: Floats
    tracklets: Ints
    quality: Floats
    #: False where the samples only repeat the means, as those of a memory bank do.
    varied: bool = True

    @classmethod
    def of(cls, parts: Iterable[Floats], tracklets: Ints, quality: Floats) -> Descriptors:
        """From (crops, width) arrays that follow each other, with each crop's tracklet and quality."""
        # Runs of neighbouring tracklets, so that a sampled track is mostly whole.
        stretches = tracklets // 8
        sampled = np.flatnonzero(stretches % -(-len(tracklets) // _SAMPLED_CROPS or 1) == 0)
        means, samples = pooled(parts, tracklets, quality, sampled)
        means /= np.bincount(tracklets, quality)[:, None]
        return cls(means, samples, tracklets[sampled], quality[sampled])


@dataclass(frozen=True)
class AppearanceFeatures:
    network: Descriptors
    #: All zeros for a tracklet that was indexed without them.
    colours: Descriptors


def pooled(parts: Iterable[Floats], groups: Ints, weights: Floats, wanted: Ints) -> tuple[Floats, Floats]:
    """Over (rows, width) arrays that follow each other: each group's weighted sum, and the `wanted` rows."""
    sums, start, single = np.zeros((0, 0), np.float32), 0, []
    for part in parts:
        rows = slice(start, start + len(part))
        if not start:
            sums = np.zeros((groups.max() + 1, part.shape[1]), np.float32)
        present, places = np.unique(groups[rows], return_inverse=True)
        sums[present] += sum_by(places, part, len(present), weights[rows])
        single.append(part[wanted[(wanted >= rows.start) & (wanted < rows.stop)] - start])
        start = rows.stop
    return sums, np.concatenate(single or [sums])
