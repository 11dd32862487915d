"""Colour histograms of crops, which tell clothes apart on a site before any network has learned to.

Colours are taken in logarithms, where a camera's tint and gain are shifts, and standardised for each camera.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch.nn import functional

from crosscam.core.arrays import Floats, Ints, Pixels, members, spread
from crosscam.core.crops import clearest
from crosscam.core.descriptors import COLOUR_SHAPE
from crosscam.datasets.pixels import PixelSource

_STRIPES, *_LEVELS = COLOUR_SHAPE
_SIZE = (8 * _STRIPES, 16)
#: Added before the logarithm, so that the noise in black is not taken for colour.
DARK = 10
#: Lightness, red against green, and blue against both.
OPPONENTS = torch.tensor([[1 / 3, 1, -0.5], [1 / 3, -1, -0.5], [1 / 3, 0, 1]])
#: A camera that sees no colour must not have its noise stretched to fill the bins.
_LEAST_VARIANCE = 0.04**2
#: In standard deviations: the outermost bins' centres.
_REACH = 1.8
#: The middle of a box is the person, and its sides are mostly background.
_COLUMN_WEIGHTS = torch.exp(-((((torch.arange(_SIZE[1]) + 0.5) / _SIZE[1] - 0.5) / 0.17) ** 2) / 2)
_CALIBRATION_CROPS, _BATCH = 384, 128


def estimate_colour(pixels: PixelSource, rows: Ints) -> torch.Tensor:
    """(2, 3): the mean and variance of each channel, over one camera's `rows`."""
    batches = torch.from_numpy(rows[spread(len(rows), _CALIBRATION_CROPS)]).split(_BATCH)
    channels = torch.cat([_channels(pixels.read(batch.numpy())) for batch in batches])
    weights = (_COLUMN_WEIGHTS / _COLUMN_WEIGHTS.mean())[:, None]
    mean = (channels * weights).mean((0, 1, 2))
    return torch.stack([mean, ((channels - mean) ** 2 * weights).mean((0, 1, 2)) + _LEAST_VARIANCE])


def colour_histograms(pixels: torch.Tensor, statistics: torch.Tensor) -> Pixels:
    """(crops, COLOUR_BINS): 255 times the root of each bin's share of its stripe, as for a Hellinger distance."""
    channels = ((_channels(pixels) - statistics[0]) * statistics[1].rsqrt()).clamp(-_REACH, _REACH)
    light, red, blue = (
        (1 - ((values[..., None] + _REACH) * (count - 1) / (2 * _REACH) - torch.arange(count)).abs()).clamp(min=0)
        for values, count in zip(channels.unbind(-1), _LEVELS, strict=True)
    )
    light = (light * _COLUMN_WEIGHTS[:, None]).reshape(len(pixels) * _STRIPES, -1, _LEVELS[0])
    counts = light.mT @ (red[..., None] * blue[..., None, :]).reshape(*light.shape[:2], -1)
    shares = counts / counts.sum((1, 2), keepdim=True)
    return np.asarray((255 * shares.sqrt()).round().byte().view(len(pixels), -1))


def site_histograms(pixels: PixelSource, cameras: Ints, quality: Floats, wanted: Ints) -> Iterator[Floats]:
    """Those of the `wanted` rows, a batch at a time, each under its camera's statistics."""
    statistics = torch.stack([estimate_colour(pixels, rows[clearest(quality[rows])]) for rows in members(cameras)], 1)
    for rows in np.split(wanted, range(_BATCH, len(wanted), _BATCH)):
        yield colour_histograms(pixels.read(rows), statistics[:, cameras[rows], None, None]).astype(np.float32)


def _channels(pixels: torch.Tensor) -> torch.Tensor:
    small = functional.interpolate(pixels.permute(0, 3, 1, 2), _SIZE, mode="bilinear", antialias=True)
    return (small.permute(0, 2, 3, 1).float() + DARK).log() @ OPPONENTS


class NotingColours:
    """Passes pixels on, and keeps their histograms in the order of reading, so that nothing is decoded twice."""

    def __init__(self, source: PixelSource, statistics: torch.Tensor) -> None:
        self._source, self._statistics = source, statistics
        self.histograms: list[Pixels] = []

    def read(self, rows: Ints) -> torch.Tensor:
        pixels = self._source.read(rows)
        self.histograms.append(colour_histograms(pixels, self._statistics))
        return pixels
