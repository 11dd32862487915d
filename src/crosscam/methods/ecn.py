"""Domain adaptation with an exemplar memory (Zhong et al., 2019): a labelled source, and DATA without labels."""

from collections.abc import Mapping
from typing import Self

import numpy as np
import torch
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from torch import nn
from torch.nn import functional

from crosscam.datasets.batches import Batch, Stream, TrainingCrops
from crosscam.datasets.sampling import CropSampler
from crosscam.losses import camera_aware_invariance, invariance, multi_task
from crosscam.models.backbones import early_stages
from crosscam.models.encoder import Encoder
from crosscam.models.heads import Classifiers
from crosscam.models.memory_bank import MemoryBank
from crosscam.recipes.options import ClassifierOptions, Recipe, Share
from crosscam.training.encoding import encode
from crosscam.training.method import Method, Phase
from crosscam.training.schedules import tenfold_drops


class EcnOptions(ClassifierOptions):
    #: Of the head that only training uses.
    width: PositiveInt = 4096
    dropout: Share = 0.5
    #: At 0, the target is never seen: that is the paper's baseline, direct transfer with this network.
    target_weight: Share = 0.3
    #: The authors' 0.05 meets a memory that is written after dropout, which scales their logits by about 0.71.
    temperature: PositiveFloat = 0.07
    #: The old vector's share in a memory update rises from 0 to this.
    last_keep: Share = 0.6
    neighbours: NonNegativeInt = 6
    #: Whether half of the neighbours are sought in the other cameras, which stands in for CamStyle.
    camera_aware: bool = False
    #: The share of training after which neighbours count.
    neighbours_from: Share = 5 / 60
    #: The backbone is frozen up to its last stage of this stride; 0 for not at all.
    frozen_stride: NonNegativeInt = 8


class Ecn(Method[EcnOptions]):
    Options = EcnOptions
    learns_from = "source"
    replays = False
    #: Of each slot in the memory.
    cameras: torch.Tensor

    def __init__(self, encoder: Encoder, crops: TrainingCrops, recipe: Recipe) -> None:
        super().__init__(encoder, crops, recipe)
        width = self.options.width
        self.head = nn.Sequential(nn.Linear(encoder.width, width, bias=False), nn.BatchNorm1d(width))
        self.source_classifier = Classifiers(width, [int(crops.people.max()) + 1])
        self.memory = MemoryBank(crops.per_epoch, width)
        self.register_buffer("cameras", torch.from_numpy(crops.cameras[: crops.per_epoch]), persistent=False)
        self._frozen = early_stages(encoder.backbone, recipe.encoder.size, self.options.frozen_stride)

    def train(self, mode: bool = True) -> Self:
        """Under batch norm, frozen layers keep ImageNet's statistics, so that both domains and the test share them."""
        super().train(mode)
        for stage in self._frozen if self.recipe.encoder.norm == "batch" else ():
            stage.eval()
        return self

    def phases(self) -> list[Phase]:
        """Restyling gives camera invariance, so only the target's crops get it."""
        crops, recipe = self.crops, self.recipe
        target, source = (
            CropSampler(np.flatnonzero(crops.sets == number), recipe.sampler.tracks * recipe.sampler.crops)
            for number in (0, 1)
        )
        streams = {
            "target": Stream(crops, target, recipe.augment),
            "source": Stream(crops, source, recipe.augment.model_copy(update={"restyle": 0})),
        }
        if not self.options.target_weight:
            del streams["target"]
        phase = Phase("training", 1, streams, recipe.optimizer, tenfold_drops(40 / 60), self._frozen)
        return self.warmed_up([phase], self.options.warm_up)

    def losses(self, batches: Mapping[str, Batch]) -> dict[str, torch.Tensor]:
        options = self.options
        source = encode(self.encoder, batches["source"], self.head)
        predictions = self.source_classifier(functional.dropout(source.features.relu(), options.dropout))
        terms = {"source": (1 - options.target_weight) * multi_task(predictions, source.people)}
        if not options.target_weight:
            return terms
        # The target goes last, so that under batch norm the stored statistics lean to it.
        target = encode(self.encoder, batches["target"], self.head)
        vectors = functional.normalize(target.features)
        logits = self.memory(functional.dropout(vectors, options.dropout)) / options.temperature
        neighbours = options.neighbours if self.progress >= options.neighbours_from else 0
        self._seen = (target.rows, vectors.detach())
        if options.camera_aware:
            own_camera = self.cameras[target.rows, None] == self.cameras
            loss = camera_aware_invariance(logits, target.rows, neighbours, own_camera)
        else:
            loss = invariance(logits, target.rows, neighbours)
        return terms | {"target": options.target_weight * loss}

    def after_step(self) -> None:
        if self.options.target_weight:
            self.memory.update(*self._seen, self.options.last_keep * self.progress)
