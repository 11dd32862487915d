"""An ensemble of per-camera supervised learners (Zhu et al., 2019, section 4.2): one encoder for each camera."""

import copy
from collections.abc import Mapping

import numpy as np
import torch
from torch import nn

from crosscam.datasets.batches import Batch, TrainingCrops
from crosscam.datasets.sampling import CameraSampler
from crosscam.losses import multi_task
from crosscam.models.encoder import Encoder, Ensemble, Network, encoders_in
from crosscam.models.heads import Classifiers
from crosscam.recipes.options import MethodOptions, Recipe
from crosscam.training.encoding import encode
from crosscam.training.method import Method, Phase
from crosscam.training.schedules import tenfold_drops


class Epcsl(Method[MethodOptions]):
    replays = False

    def __init__(self, encoder: Encoder, crops: TrainingCrops, recipe: Recipe) -> None:
        super().__init__(encoder, crops, recipe)
        cameras = [camera for camera, tracks in enumerate(crops.tracks_per_camera) if tracks > 1]
        self.others = nn.ModuleList(copy.deepcopy(encoder) for _ in cameras[1:])
        self._members = dict(zip(cameras, encoders_in(self), strict=True))
        self.heads = Classifiers(encoder.width, crops.tracks_per_camera)

    def phases(self) -> list[Phase]:
        """Each is as long as its camera has crops, so that every encoder gets the recipe's epochs."""
        crops, recipe = self.crops, self.recipe
        return [
            Phase(
                f"camera {camera + 1}",
                int(np.sum(crops.cameras == camera)),
                {"crops": self.stream(CameraSampler(crops.tracks, crops.sightings.cameras, recipe.sampler, [camera]))},
                recipe.optimizer,
                tenfold_drops(0.4, 0.8),
                frozen=tuple(other for other in self._members.values() if other is not member),
            )
            for camera, member in self._members.items()
        ]

    def losses(self, batches: Mapping[str, Batch]) -> dict[str, torch.Tensor]:
        batch = batches["crops"]
        encoded = encode(self._members[batch.cameras[0]], batch)
        return {"own_camera": multi_task(self.heads(encoded.features), encoded.tracks)}

    def current(self) -> Network:
        return Ensemble(encoders_in(self)) if self.others else self.encoder
