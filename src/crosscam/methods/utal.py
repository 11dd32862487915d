"""Unsupervised tracklet association learning (Li et al., 2019), given per-camera labels as its tracklets."""

from collections.abc import Mapping

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch.nn import functional

from crosscam.datasets.batches import Batch, TrainingCrops
from crosscam.losses import soft_targets
from crosscam.models.encoder import Encoder
from crosscam.models.heads import Classifiers
from crosscam.models.memory_bank import MemoryBank, mean_directions
from crosscam.recipes.options import ClassifierOptions, Recipe, Share
from crosscam.training.encoding import encode
from crosscam.training.memory_initialisation import initial_memory
from crosscam.training.method import Method, Phase


class UtalOptions(ClassifierOptions):
    keep: Share = 0.5
    #: How many tracks of a crop's camera share its target, its own among them.
    neighbours: PositiveInt = 4
    association_weight: NonNegativeFloat = 10
    #: The share of training after which tracks are pulled together across cameras.
    association_from: Share = 0.5


class Utal(Method[UtalOptions]):
    Options = UtalOptions
    #: Each track's camera.
    cameras: torch.Tensor

    def __init__(self, encoder: Encoder, crops: TrainingCrops, recipe: Recipe) -> None:
        super().__init__(encoder, crops, recipe)
        self.heads = Classifiers(encoder.width, crops.tracks_per_camera)
        self.memory = MemoryBank(len(crops.sightings), encoder.width)
        self.register_buffer("cameras", torch.from_numpy(crops.sightings.cameras), persistent=False)

    def phases(self) -> list[Phase]:
        phase = Phase("training", 1, {"crops": self.camera_stream()}, self.recipe.optimizer, lambda _: 1)
        return self.warmed_up([phase], self.options.warm_up)

    def before_training(self) -> None:
        self.memory.vectors.copy_(initial_memory(self.encoder, self.crops, self.crops.tracks))

    def losses(self, batches: Mapping[str, Batch]) -> dict[str, torch.Tensor]:
        encoded, options = encode(self.encoder, batches["crops"]), self.options
        vectors, tracks = functional.normalize(encoded.features), encoded.tracks
        targets = soft_targets(*self._compare(tracks), options.neighbours)
        weight = options.association_weight * (self.progress >= options.association_from)
        self._seen, distinct = (tracks, vectors.detach()), tracks.unique()
        return {
            "own_camera": -(targets * self.heads(encoded.features)).sum(1).mean(),
            "association": weight * self.association(distinct, mean_directions(tracks, vectors, distinct)),
        }

    def association(self, tracks: torch.Tensor, means: torch.Tensor) -> torch.Tensor:
        """The distance from each track's mean in the batch to its mutual nearest track in the other cameras, or 0."""
        nearest = self._nearest_elsewhere(tracks)
        mutual = (self._nearest_elsewhere(nearest) == tracks) & (self.cameras[nearest] != self.cameras[tracks])
        return (functional.pairwise_distance(means, self.memory.vectors[nearest]) * mutual).mean()

    def _compare(self, tracks: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """These tracks against all: their cosines, and whether they share a camera."""
        return self.memory(self.memory.vectors[tracks]), self.cameras[tracks, None] == self.cameras

    def _nearest_elsewhere(self, tracks: torch.Tensor) -> torch.Tensor:
        cosines, own_camera = self._compare(tracks)
        return cosines.masked_fill(own_camera, -2).argmax(1)

    def after_step(self) -> None:
        self.memory.update(*self._seen, self.options.keep)
