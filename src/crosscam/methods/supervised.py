"""Learning from people labelled across cameras: CBN's baseline (section 3.4) and, with every term on, BoT."""

from collections.abc import Mapping

import numpy as np
import torch
from pydantic import NonNegativeFloat

from crosscam.datasets.batches import Batch, TrainingCrops
from crosscam.datasets.sampling import CameraSampler
from crosscam.losses import batch_hard_triplet, smoothed_cross_entropy
from crosscam.models.encoder import Encoder
from crosscam.models.heads import Classifiers
from crosscam.recipes.options import ClassifierOptions, Recipe, Share
from crosscam.training.encoding import encode
from crosscam.training.method import Method, Phase
from crosscam.training.schedules import ramped, tenfold_drops


class SupervisedOptions(ClassifierOptions):
    #: As shares of the schedule: how long the rate rises, and when it drops tenfold.
    ramp: Share = 0
    drops: tuple[Share, ...] = (40 / 60,)
    smoothing: Share = 0
    triplet_weight: NonNegativeFloat = 0
    triplet_margin: NonNegativeFloat = 0.3
    centre_weight: NonNegativeFloat = 0
    centre_rate: Share = 0.5


class Supervised(Method[SupervisedOptions]):
    Options = SupervisedOptions
    learns_from = "person"
    #: Each person's set, and their centre among the pooled features.
    sets: torch.Tensor
    centres: torch.Tensor

    def __init__(self, encoder: Encoder, crops: TrainingCrops, recipe: Recipe) -> None:
        super().__init__(encoder, crops, recipe)
        sets = crops.sets[np.unique(crops.people, return_index=True)[1]]
        self.heads = Classifiers(encoder.width, np.bincount(sets).tolist())
        self.register_buffer("sets", torch.from_numpy(sets), persistent=False)
        self.register_buffer("centres", torch.zeros(len(sets), encoder.pooled_width))

    def phases(self) -> list[Phase]:
        # People are drawn without regard to camera: they take the place of tracks, and DATA that of one camera.
        sampler = CameraSampler(self.crops.people, self.sets.cpu().numpy(), self.recipe.sampler, only=[0])
        schedule = ramped(tenfold_drops(*self.options.drops), self.options.ramp)
        phase = Phase("training", 1, {"crops": self.stream(sampler)}, self.recipe.optimizer, schedule)
        return self.warmed_up([phase], self.options.warm_up)

    def losses(self, batches: Mapping[str, Batch]) -> dict[str, torch.Tensor]:
        encoded, options = encode(self.encoder, batches["crops"]), self.options
        pooled, people = encoded.pooled, encoded.people
        terms = {"identity": smoothed_cross_entropy(self.heads(encoded.features), people, self.sets, options.smoothing)}
        if options.triplet_weight:
            terms["triplet"] = options.triplet_weight * batch_hard_triplet(pooled, people, options.triplet_margin)
        offsets = pooled - self.centres[people]
        if options.centre_weight:
            terms["centre"] = options.centre_weight * offsets.square().sum(1).mean()
        self._seen = (people, offsets.detach())
        return terms

    def after_step(self) -> None:
        """Centres move by the rule of Wen et al. (2016)."""
        if not self.options.centre_weight:
            return
        people, offsets = self._seen
        same = (people[:, None] == people).float()
        self.centres[people] += self.options.centre_rate * (same @ offsets) / (1 + same.sum(1, keepdim=True))

    def classifiers(self) -> list[torch.Tensor]:
        return list(self.heads.linear.weight.detach().split(self.heads.sizes))
