"""crosscam's own method: contrast against a memory of tracks, which `link`'s method regroups as it learns."""

from collections.abc import Mapping

import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat
from torch.nn import functional

from crosscam.core.arrays import Ints
from crosscam.data.batches import Batch, TrainingCrops
from crosscam.linking.identities import group_pairs, group_tracks
from crosscam.losses import own_camera_contrast, partner_contrast
from crosscam.models.encoder import Encoder
from crosscam.models.memory import Memory
from crosscam.recipes.options import MethodOptions, Recipe, Share
from crosscam.training.encoding import encode
from crosscam.training.first_impressions import first_impressions
from crosscam.training.method import Method, Phase
from crosscam.training.schedules import trapezoid

_WARM_UP, _DECAY = 0.05, 0.6


class TrackMemoryOptions(MethodOptions):
    temperature: PositiveFloat = 0.06
    #: Taken off the cosine of every track in a crop's own group.
    margin: NonNegativeFloat = 0.15
    #: The old vector's share in a memory update.
    keep: Share = 0.5
    #: The weight of the loss towards linked tracks, against that inside a camera.
    partner_weight: NonNegativeFloat = 2.0
    #: How many times tracks are regrouped; 0 for no association.
    rounds: NonNegativeInt = 12
    #: How probable a link must be, at the start of training and at its end. Early ones are few and teach
    #: much, so doubtful ones are let in. Later they would only be learned by heart.
    link_chances: tuple[Share, Share] = (0.05, 0.5)
    #: The same for a link between groups that share a camera. Nothing bounds such groups, so it starts stricter.
    revisit_chance: Share = 0.35
    #: Whether association may use the crops' times.
    time: bool = True


class TrackMemoryMethod(Method[TrackMemoryOptions]):
    Options = TrackMemoryOptions
    #: Each track's group, and its camera.
    groups: torch.Tensor
    cameras: torch.Tensor

    def __init__(self, encoder: Encoder, crops: TrainingCrops, recipe: Recipe) -> None:
        super().__init__(encoder, crops, recipe)
        self.memory = Memory(len(crops.sightings), encoder.width)
        self.register_buffer("groups", torch.arange(len(crops.sightings)))
        self.register_buffer("cameras", torch.from_numpy(crops.sightings.cameras), persistent=False)

    def phases(self) -> list[Phase]:
        streams, schedule = {"crops": self.camera_stream()}, trapezoid(_WARM_UP, _DECAY)
        return [Phase("training", 1, streams, self.recipe.optimizer, schedule, rounds=self.options.rounds)]

    def before_training(self) -> None:
        self.memory.vectors.copy_(first_impressions(self.encoder, self.crops))

    def before_round(self, progress: float) -> Ints | None:
        if progress == 0 and not self.continued:  # A pretrained network says too little about who is who.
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
        encoded, options = encode(self.encoder, batches["crops"]), self.options
        vectors, tracks = functional.normalize(encoded.features), encoded.tracks
        same = self.groups[tracks, None] == self.groups
        logits = (self.memory(vectors) - options.margin * same) / options.temperature
        inside = own_camera_contrast(logits, same, self.cameras[tracks, None] == self.cameras)
        across = partner_contrast(logits, same, same.scatter(1, tracks[:, None], False))
        self._seen = (tracks, vectors.detach())
        return {"own_camera": inside.mean(), "partners": options.partner_weight * across.mean()}

    def after_step(self) -> None:
        self.memory.write(*self._seen, self.options.keep)
