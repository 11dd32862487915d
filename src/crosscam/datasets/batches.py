"""What a method is given to learn from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from crosscam.core.arrays import Floats, Ints
from crosscam.core.crops import Crops
from crosscam.core.tracklets import Tracklets
from crosscam.core.tracks import Tracks
from crosscam.datasets.augment import augment
from crosscam.datasets.pixels import PixelSource
from crosscam.datasets.sampling import Sampler
from crosscam.recipes.options import AugmentOptions
from crosscam.runtime.devices import to_device


@dataclass(frozen=True)
class TrainingCrops:
    """Pixels and numbers alone. There is no label or path here, so a method cannot cheat."""

    pixels: PixelSource
    #: Each crop's camera, and its track as numbered across the site, camera after camera.
    cameras: Ints
    tracks: Ints
    sightings: Tracks
    #: Each crop's tracklet and quality, and what is known of the tracklets.
    tracklets: Ints
    quality: Floats
    pieces: Tracklets
    #: Each crop's person, numbered set after set. It is -1 unless the method declares that it learns from people.
    people: Ints
    #: Each crop's data set: 0 for DATA, then the source or the sets to replay. No two sets share a camera.
    sets: Ints

    @classmethod
    def of(cls, crops: Crops, pixels: PixelSource, set_sizes: Sequence[int] = ()) -> TrainingCrops:
        sets = np.repeat(np.arange(len(set_sizes) or 1), set_sizes or len(crops))
        return cls(
            pixels,
            crops.cameras,
            crops.tracks,
            Tracks.of(crops),
            crops.tracklets,
            crops.quality,
            Tracklets.of(crops),
            crops.people,
            sets,
        )

    def __len__(self) -> int:
        return len(self.cameras)

    @cached_property
    def per_epoch(self) -> int:
        """An epoch is a pass over DATA."""
        return int((self.sets == 0).sum())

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
    people: Ints


@dataclass(frozen=True)
class Stream:
    """One source of a step's batches."""

    crops: TrainingCrops
    sampler: Sampler
    augment: AugmentOptions

    @property
    def steps_per_epoch(self) -> float:
        return self.crops.per_epoch / self.sampler.batch_size

    def load(self, rows: Ints, step: int, rng: np.random.Generator, device: torch.device) -> Batch:
        crops, strength = self.crops, min(1.0, (step / self.steps_per_epoch + 1) / (self.augment.ramp_epochs + 1))
        pixels = augment(to_device(crops.pixels.read(rows), device), self.augment, rng, strength)
        return Batch(pixels, rows, crops.cameras[rows], crops.tracks[rows], crops.people[rows])
