"""crosscam's own method: contrast against a memory of tracks, which `link`'s method regroups as it learns."""

from collections.abc import Mapping

import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat
from torch.nn import functional

from crosscam.association.identities import form_groups, group_pairs, weigh_pairs
from crosscam.core.arrays import Ints
from crosscam.core.evidence import Evidence
from crosscam.data.batches import Batch, TrainingCrops
from crosscam.losses import own_camera_contrast, partner_contrast, sparing_likest
from crosscam.methods.ledger import Ledger
from crosscam.models.averaging import Laps
from crosscam.models.encoder import Encoder, Network
from crosscam.models.memory import Memory
from crosscam.recipes.options import MethodOptions, Recipe, Share
from crosscam.training.encoding import encode
from crosscam.training.first_impressions import first_impressions
from crosscam.training.method import Method, Phase
from crosscam.training.schedules import trapezoid

_WARM_UP, _DECAY = 0.05, 0.6
_LEAST_LAP_STEPS = 1000


class TrackMemoryOptions(MethodOptions):
    temperature: PositiveFloat = 0.06
    #: Taken off the cosine of every track in a crop's own group.
    margin: NonNegativeFloat = 0.15
    #: So many of the likest tracks outside a crop's group count neither way: they may be that person, not yet linked.
    spared: NonNegativeInt = 0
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
    #: A long run is cut into laps of at least this many epochs, whose weights are averaged; 0 for never.
    lap_epochs: NonNegativeFloat = 0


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
        self.ledger = Ledger(len(crops.sightings))
        self.laps: Laps | None = None
        self._draws = 0.0

    def plan(self, steps: int) -> None:
        """Only fine-tunings can be averaged, and only camera norm estimates its statistics anew for their mean."""
        encoder, epochs = self.recipe.encoder, self.options.lap_epochs
        if epochs and encoder.weights != "random" and encoder.norm == "camera":
            count = int(steps / max(epochs * self.camera_stream().steps_per_epoch, _LEAST_LAP_STEPS))
            self.laps = Laps(self.encoder, count) if count > 1 else None
        shown = steps / len(self.phases()) * self.camera_stream().sampler.batch_size
        self._draws = shown / len(self.groups)

    def phases(self) -> list[Phase]:
        streams, schedule = {"crops": self.camera_stream()}, trapezoid(_WARM_UP, _DECAY)
        names = [f"lap {number + 1}" for number in range(self.laps.count)] if self.laps else ["training"]
        return [Phase(name, 1, streams, self.recipe.optimizer, schedule, rounds=self.options.rounds) for name in names]

    def before_training(self) -> None:
        self.memory.vectors.copy_(first_impressions(self.encoder, self.crops))

    def before_phase(self, number: int) -> None:
        """A lap forgets the links too, so that each makes mistakes of its own."""
        if self.laps and number:
            self.laps.start_again()
            self.ledger.start_lap()
            self.groups.copy_(torch.arange(len(self.groups)))
            self.before_training()

    def before_round(self, progress: float) -> Ints | None:
        if self.progress == 0 and not self.continued:  # A pretrained network says too little about who is who.
            return None
        first, last = self.options.link_chances
        graph = weigh_pairs(self.memory.vectors.cpu().numpy(), self.crops.sightings, use_time=self.options.time)
        least_chances = (first + self.progress * (last - first), self.options.revisit_chance)
        groups = form_groups(graph, precision=0, least_chances=least_chances).groups
        self.ledger.note(graph, groups)
        self.groups.copy_(torch.from_numpy(groups))
        return group_pairs(groups)

    def losses(self, batches: Mapping[str, Batch]) -> dict[str, torch.Tensor]:
        encoded, options = encode(self.encoder, batches["crops"]), self.options
        vectors, tracks = functional.normalize(encoded.features), encoded.tracks
        same = self.groups[tracks, None] == self.groups
        logits = (self.memory(vectors) - options.margin * same) / options.temperature
        logits = sparing_likest(logits, same, options.spared)
        inside = own_camera_contrast(logits, same, self.cameras[tracks, None] == self.cameras)
        across = partner_contrast(logits, same, same.scatter(1, tracks[:, None], False))
        self._seen = (tracks, vectors.detach())
        return {"own_camera": inside.mean(), "partners": options.partner_weight * across.mean()}

    def after_step(self) -> None:
        self.memory.write(*self._seen, self.options.keep)

    def evidence(self) -> Evidence | None:
        return self.ledger.evidence(self._draws)

    def result(self) -> Network:
        if self.laps:
            self.laps.finish()
            self.laps = None
        return self.encoder
