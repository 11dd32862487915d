"""crosscam's own method: contrast against a memory of tracks, which `link`'s method regroups as it learns."""

from collections.abc import Mapping

import numpy as np
import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat
from torch.nn import functional

from crosscam.core.arrays import Ints, members
from crosscam.data.batches import Batch, TrainingCrops
from crosscam.inference.embedding import Scope, calibrate, embed_rows
from crosscam.inference.folding import fold
from crosscam.linking.identities import group_pairs, group_tracks
from crosscam.losses import own_camera_contrast, partner_contrast
from crosscam.models.encoder import Encoder
from crosscam.models.memory import TrackMemory
from crosscam.recipes.options import MethodOptions, Recipe, Share
from crosscam.training.method import Method, Phase
from crosscam.training.schedules import trapezoid

_WARM_UP, _DECAY = 0.05, 0.6
_FIRST_CALIBRATION_CROPS = 64


class TrackMemoryOptions(MethodOptions):
    temperature: PositiveFloat = 0.06
    #: Taken off the cosine of every track in a crop's own group.
    margin: NonNegativeFloat = 0.15
    #: The old vector's share in a memory update.
    keep: Share = 0.5
    #: The weight of the loss towards linked tracks, against that inside a camera.
    partner_weight: NonNegativeFloat = 2.0
    #: How many times tracks are regrouped; 0 for no association.
    rounds: NonNegativeInt = 20
    #: How probable a link must be, at the start of training and at its end. Early ones are few and teach
    #: much, so doubtful ones are let in. Later they would only be learned by heart.
    link_chances: tuple[Share, Share] = (0.05, 0.5)
    #: The same for a link between groups that share a camera. Nothing bounds such groups, so it is stricter.
    revisit_chance: Share = 0.7
    #: Whether association may use the crops' times.
    time: bool = True


class TrackMemoryMethod(Method[TrackMemoryOptions]):
    Options = TrackMemoryOptions
    #: Each track's group, and its camera.
    groups: torch.Tensor
    cameras: torch.Tensor

    def __init__(self, encoder: Encoder, crops: TrainingCrops, recipe: Recipe) -> None:
        super().__init__(encoder, crops, recipe)
        self.memory = TrackMemory(len(crops.sightings), encoder.width, self.options.keep)
        self.register_buffer("groups", torch.arange(len(crops.sightings)))
        self.register_buffer("cameras", torch.from_numpy(crops.sightings.cameras), persistent=False)

    def phases(self) -> list[Phase]:
        schedule = trapezoid(_WARM_UP, _DECAY)
        return [
            Phase(
                "training",
                1,
                {"crops": self.camera_stream()},
                self.recipe.optimizer,
                schedule,
                rounds=self.options.rounds,
            )
        ]

    def before_training(self) -> None:
        """Start the memory from one crop of each track, as the pretrained network sees it."""
        crops = self.crops
        rows = np.array([found[len(found) // 2] for found in members(crops.tracks)])
        scope: Scope = "camera" if self.encoder.options.norm == "camera" else "dataset"
        statistics = calibrate(
            self.encoder,
            crops.pixels,
            crops.cameras,
            crops.tracks,
            scope,
            _FIRST_CALIBRATION_CROPS,
            prior_tracks=0,
        )
        for tracks, own in zip(members(crops.sightings.cameras), statistics, strict=True):
            vectors = embed_rows(fold(self.encoder, own), crops.pixels, rows[tracks], mirror=False)
            self.memory.vectors[tracks] = torch.from_numpy(vectors).to(self.encoder.device)

    def before_round(self, progress: float) -> Ints | None:
        if progress == 0:  # The pretrained network's vectors say too little about who is who.
            return None
        first, last = self.options.link_chances
        groups = group_tracks(
            self.memory.vectors.cpu().numpy(),
            self.crops.sightings,
            precision=0,
            use_time=self.options.time,
            least_chances=(first + progress * (last - first), self.options.revisit_chance),
        ).groups
        self.groups.copy_(torch.from_numpy(groups))
        return group_pairs(groups)

    def losses(self, batches: Mapping[str, Batch]) -> dict[str, torch.Tensor]:
        batch, options = batches["crops"], self.options
        features, kept = self.encoder.forward_batch(batch.pixels, batch.cameras)
        vectors, tracks = (
            functional.normalize(features),
            torch.from_numpy(batch.tracks[kept]).to(features.device),
        )
        same = self.groups[tracks, None] == self.groups
        logits = (self.memory(vectors) - options.margin * same) / options.temperature
        inside = own_camera_contrast(logits, same, self.cameras[tracks, None] == self.cameras)
        across = partner_contrast(logits, same, same.scatter(1, tracks[:, None], False))
        self._seen = (tracks, vectors.detach())
        return {"own_camera": inside.mean(), "partners": options.partner_weight * across.mean()}

    def after_step(self) -> None:
        self.memory.write(*self._seen)
