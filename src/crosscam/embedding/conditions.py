"""Domain shift inside one camera: night vision, other lamps, or a new position.

Batch norm statistics hold for one look of a camera. Clothes change from one track to the next, but a camera's look
changes for all tracks from some time on. So each track's lighting is smoothed along time before it is clustered.
"""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image
from scipy.ndimage import median_filter
from scipy.spatial.distance import cdist

from crosscam.core.arrays import Floats, Ints, spread
from crosscam.core.pictures import Picture, read_picture
from crosscam.embedding.colours import DARK, OPPONENTS

#: So many tracks in a row must look different to make a new condition.
LEAST_TRACKS = 8

_SIZE = (16, 32)
#: For each of `lighting`'s values, a difference that is too small to matter, however steady the tracks are.
_LEAST_DEVIATIONS = np.array([0.15, 0.05, 0.06, 0.15, 0.05, 0.06, 0.15, 0.15])
#: Mahalanobis distances, in units of how one track differs from the next.
_FAR, _DOUBT = 2.0, 4.5
_SWITCH_COST, _SAMPLED = 6.0, 500


def lighting(given: Sequence[Picture]) -> Floats:
    """(8,), from pictures of one track: the mean opponent colours of their middles and of their sides, in logarithms,
    then their contrast and how colourful they are.
    """
    pictures = [Image.open(io.BytesIO(each)) if isinstance(each, bytes) else read_picture(each) for each in given]
    for picture in pictures:
        picture.draft("RGB", _SIZE)
    pixels = np.stack([np.asarray(picture.resize(_SIZE), np.float32) for picture in pictures])
    channels = np.log(pixels + DARK) @ OPPONENTS.numpy()
    middles, sides = channels[:, :, 3:-3], channels[:, :, [0, 1, -2, -1]]
    light, red, blue = channels.std(axis=(1, 2)).mean(axis=0)
    spreads = np.log([light + 0.05, np.hypot(red, blue) + 0.02])
    return np.concatenate([middles.mean(axis=(0, 1, 2)), sides.mean(axis=(0, 1, 2)), spreads])


def find_conditions(tracks: Floats, known: Sequence[Sequence[float]]) -> Ints:
    """The condition of each of one camera's tracks, given their (tracks, 8) `lighting` in order of time.

    The `known` conditions, each by its usual lighting, are numbered from 0, and any new ones after them.
    """
    steps = np.diff(tracks, axis=0)
    lengths = np.linalg.norm(steps / _LEAST_DEVIATIONS, axis=1)
    steps = steps[lengths <= 3 * np.median(lengths)] if len(steps) else steps  # The others may be changes of condition.
    covariance = steps.T @ steps / (2 * len(steps) + 1) + np.diag(_LEAST_DEVIATIONS**2)
    whitening = np.linalg.cholesky(np.linalg.inv(covariance))
    points, centres = tracks @ whitening, np.reshape(known, (-1, len(whitening))) @ whitening
    smoothed = median_filter(points, (LEAST_TRACKS + 1, 1), mode="mirror")
    left = cdist(smoothed, centres).min(axis=1, initial=np.inf) > _FAR
    while left.sum() >= (LEAST_TRACKS if len(centres) else 1):
        seeds = smoothed[left][spread(int(left.sum()), _SAMPLED)]
        densest = seeds[(cdist(seeds, seeds) < _FAR / 2).sum(axis=1).argmax()]
        alike = left & (np.linalg.norm(smoothed - densest, axis=1) < _FAR)
        centre, count = np.median(points[alike], axis=0), alike.sum()
        # The fewer the tracks on either side, the further apart chance alone puts them.
        fewest = count if len(known) else min(count, max(len(points) - count, 1))
        if not len(centres) or (count >= LEAST_TRACKS and cdist([centre], centres).min() > _FAR + _DOUBT / fewest**0.5):
            centres = np.vstack([centres, centre])
        left &= ~alike
    return _viterbi(np.minimum(cdist(points, centres, "sqeuclidean"), 100) / 2)


def _viterbi(costs: Floats) -> Ints:
    """The cheapest path through (steps, states) `costs`, where each change of state costs too."""
    path = np.zeros(len(costs), np.int64)
    if costs.shape[1] > 1:
        totals = costs.copy()
        for step in range(1, len(costs)):
            totals[step] += np.minimum(totals[step - 1], totals[step - 1].min() + _SWITCH_COST)
        path[-1] = totals[-1].argmin()
        for step in range(len(costs) - 2, -1, -1):
            stays = totals[step, path[step + 1]] <= totals[step].min() + _SWITCH_COST
            path[step] = path[step + 1] if stays else totals[step].argmin()
    return path
