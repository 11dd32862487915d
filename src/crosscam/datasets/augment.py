"""Augmentation of a whole batch at once, on whatever device holds it."""

import numpy as np
import torch
from torch.nn import functional

from crosscam.core.arrays import Bools, Floats, Ints
from crosscam.core.pictures import NEUTRAL
from crosscam.recipes.options import AugmentOptions
from crosscam.runtime.devices import to_device


def augment(
    pixels: torch.Tensor, options: AugmentOptions, rng: np.random.Generator, strength: float = 1.0
) -> torch.Tensor:
    """Flip, zoom, shift and erase (crops, height, width, 3) uint8 pixels, as one look-up of source pixels."""
    count, height, width, _ = pixels.shape
    if options.restyle:
        pixels = _restyled(pixels, options.restyle, rng)
    reach = round(options.shift * width * strength**0.5)
    rows, columns = (
        _zoomed(count, side, options.zoom, rng) + rng.integers(-reach, reach + 1, (count, 1))
        for side in (height, width)
    )
    columns = np.where(rng.random((count, 1)) < options.flip, width - 1 - columns, columns)
    erased_rows, erased_columns = _erased(count, height, width, options.erase * strength, rng)

    def grid(down: Ints | Bools, across: Ints | Bools) -> tuple[torch.Tensor, torch.Tensor]:
        return to_device(down, pixels.device)[:, :, None], to_device(across, pixels.device)[:, None]

    sources = torch.add(*grid((np.arange(count)[:, None] * height + rows) * width, columns))
    outside = torch.logical_or(*grid((rows < 0) | (rows >= height), (columns < 0) | (columns >= width)))
    blank = outside | torch.logical_and(*grid(erased_rows, erased_columns))
    palette = torch.cat([pixels.reshape(-1, 3), to_device(np.array([NEUTRAL], np.uint8), pixels.device)])
    return palette.index_select(0, sources.masked_fill_(blank, len(palette) - 1).flatten()).view(pixels.shape)


def _zoomed(count: int, side: int, zoom: float, rng: np.random.Generator) -> Ints:
    """Along one side, the source of each crop's pixels."""
    if not zoom:
        return np.arange(side)
    cut = rng.uniform(0, zoom, (count, 1))
    return ((np.arange(side) + 0.5) * (1 - cut) + side * cut * rng.random((count, 1))).astype(np.int64)


def _restyled(pixels: torch.Tensor, chance: float, rng: np.random.Generator) -> torch.Tensor:
    """Each crop gets its own light, colour cast, contrast, saturation and loss of detail."""
    count, height, width, _ = pixels.shape

    def drawn(values: Floats) -> torch.Tensor:
        return to_device(values.astype(np.float32), pixels.device).view(count, -1, 1, 1)

    images = pixels.permute(0, 3, 1, 2).float()
    coarse = functional.interpolate(functional.avg_pool2d(images, 3), (height, width), mode="bilinear")
    images = images.lerp(coarse, drawn(rng.random(count)))
    for axes in ((1,), (1, 2, 3)):  # Away from each pixel's grey, then from the crop's.
        images = images.mean(axes, keepdim=True).lerp(images, drawn(rng.uniform(0.7, 1.3, count)))
    images = images * drawn(rng.uniform(0.7, 1.3, (count, 1)) * rng.uniform(0.9, 1.1, (count, 3)))
    return torch.where(drawn(rng.random(count)) < chance, images.clamp_(0, 255).byte().permute(0, 2, 3, 1), pixels)


def _erased(count: int, height: int, width: int, chance: float, rng: np.random.Generator) -> tuple[Bools, Bools]:
    """The rows and the columns of each crop's rectangle (random erasing, Zhong et al., 2017)."""
    area = rng.uniform(0.02, 0.3, (count, 1)) * height * width * (rng.random((count, 1)) < chance)
    aspect = np.exp(rng.uniform(-1.2, 1.2, (count, 1)))

    def span(side: int, length: Ints) -> Bools:
        offsets = np.arange(side) - rng.integers(0, np.maximum(side - length, 0) + 1)
        return (offsets >= 0) & (offsets < length)

    return span(height, np.sqrt(area * aspect).astype(int)), span(width, np.sqrt(area / aspect).astype(int))
