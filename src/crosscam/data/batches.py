"""What a per-camera method is given to learn from."""

from dataclasses import dataclass

import numpy as np
import torch

from crosscam.core.arrays import Ints
from crosscam.core.crops import Crops
from crosscam.core.tracks import Tracks
from crosscam.data.augment import augment
from crosscam.data.pixels import PixelSource
from crosscam.data.sampling import Sampler
from crosscam.recipes.options import AugmentOptions


@dataclass(frozen=True)
class TrainingCrops:
    """Pixels and numbers alone. There is no person, label or path here, so a method cannot cheat."""

    pixels: PixelSource
    #: Each crop's camera, and its track as numbered across the site, camera after camera.
    cameras: Ints
    tracks: Ints
    sightings: Tracks

    @classmethod
    def of(cls, crops: Crops, pixels: PixelSource) -> "TrainingCrops":
        return cls(pixels, crops.cameras, crops.tracks, Tracks.of(crops))

    def __len__(self) -> int:
        return len(self.cameras)

    @property
    def tracks_per_camera(self) -> list[int]:
        return list(np.bincount(self.sightings.cameras).tolist())


@dataclass(frozen=True)
class Batch:
    #: (crops, height, width, 3), uint8, augmented.
    pixels: torch.Tensor
    #: These stay on the host, where grouping by them does not stall a GPU.
    rows: Ints
    cameras: Ints
    tracks: Ints


@dataclass(frozen=True)
class Stream:
    """One source of a step's batches."""

    crops: TrainingCrops
    sampler: Sampler
    augment: AugmentOptions

    def load(self, rows: Ints, step: int, rng: np.random.Generator, device: torch.device) -> Batch:
        epoch, ramp = step * self.sampler.batch_size / len(self.crops), self.augment.ramp_epochs
        strength = min(1.0, (epoch + 1) / (ramp + 1))
        pixels = augment(self.crops.pixels.read(rows).to(device), self.augment, rng, strength)
        return Batch(pixels, rows, self.crops.cameras[rows], self.crops.tracks[rows])
