"""Multi-task multi-label learning (Zhu et al., 2019). With no rounds, it is MT."""

from collections.abc import Mapping

import numpy as np
import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat

from crosscam.association.cyclic import cyclic_partners, partner_pairs
from crosscam.core.arrays import Ints, members
from crosscam.datasets.batches import Batch, TrainingCrops
from crosscam.embedding.inference import calibrate, features, prepare, trained_scope
from crosscam.losses import multi_label, multi_task
from crosscam.models.encoder import Encoder
from crosscam.models.heads import Classifiers
from crosscam.recipes.options import ClassifierOptions, Recipe
from crosscam.training.encoding import encode
from crosscam.training.method import Method, Phase
from crosscam.training.schedules import tenfold_drops


class MtmlOptions(ClassifierOptions):
    #: These two set proportions: the recipe's `epochs` scales the whole schedule.
    pretraining_epochs: PositiveFloat = 100
    round_epochs: PositiveFloat = 15
    rounds: NonNegativeInt = 8
    #: Lambda of Eq. 8.
    multi_label_weight: NonNegativeFloat = 0.5


class Mtml(Method[MtmlOptions]):
    Options = MtmlOptions
    #: (tracks, cameras): each track's label in each other camera, or -1.
    partners: torch.Tensor

    def __init__(self, encoder: Encoder, crops: TrainingCrops, recipe: Recipe) -> None:
        super().__init__(encoder, crops, recipe)
        self.heads = Classifiers(encoder.width, crops.tracks_per_camera)
        self.register_buffer("partners", torch.full((len(crops.sightings), len(crops.tracks_per_camera)), -1))

    def phases(self) -> list[Phase]:
        """Section 4.1: the rate drops after 40 and 80 of 100 epochs, then after 8 of each round's 15."""
        options, streams, optimizer = self.options, {"crops": self.camera_stream()}, self.recipe.optimizer
        pretraining = Phase("pre-training", options.pretraining_epochs, streams, optimizer, tenfold_drops(0.4, 0.8))
        rounds = [
            Phase(f"round {number + 1}", options.round_epochs, streams, optimizer, tenfold_drops(8 / 15), rounds=1)
            for number in range(options.rounds)
        ]
        return self.warmed_up([pretraining, *rounds], options.warm_up)

    def losses(self, batches: Mapping[str, Batch]) -> dict[str, torch.Tensor]:
        """Eq. 8. The multi-label term is zero until the first round makes links."""
        encoded = encode(self.encoder, batches["crops"])
        predictions, tracks = self.heads(encoded.features), encoded.tracks
        return {
            "multi_task": multi_task(predictions, tracks),
            "multi_label": self.options.multi_label_weight * multi_label(predictions, self.partners[tracks]),
        }

    def before_round(self) -> Ints:
        """Links start from nothing each round, since old ones could give a track conflicting labels."""
        partners = cyclic_partners(self.nominees(), self.crops.sightings.cameras)
        self.partners.copy_(torch.from_numpy(partners))
        return partner_pairs(partners)

    @torch.no_grad()
    def nominees(self) -> Ints:
        """Eqs. 3 and 4: in each camera, the track to which a track's crops give most probability on average.

        Returns (tracks, cameras).
        """
        crops, sizes = self.crops, self.crops.tracks_per_camera
        statistics = calibrate(self.encoder, crops.pixels, crops.cameras, crops.tracks, trained_scope(self.encoder))
        starts = np.cumsum([0, *sizes[:-1]])
        best = []
        for rows, own in zip(members(crops.cameras), statistics, strict=True):
            rows = rows[np.argsort(crops.tracks[rows], kind="stable")]
            vectors = torch.cat(list(features(prepare(self.encoder, own), crops.pixels, rows)))
            for track in vectors.split(np.unique(crops.tracks[rows], return_counts=True)[1].tolist()):
                mean = self.heads(track).exp().mean(0)
                best.append(torch.stack([block.argmax() for block in mean.split(sizes)]))
        return np.asarray(torch.stack(best).cpu().numpy() + starts)
