"""A score that needs no labels across cameras: how well one end of a track finds the other, among its camera's."""

import copy
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from crosscam.core.arrays import Ints, members, spread
from crosscam.core.crops import Crops, clearest
from crosscam.datasets.pixels import PictureFiles
from crosscam.models.encoder import Network

_CAMERAS, _TRACKS = 2, 48
#: No camera gives more than one track in so many, if they are held out of training.
_HELD_OUT = 5


def choose_probes(crops: Crops, held_out: bool) -> list[Ints]:
    """For each of the busiest cameras, (2, tracks): the rows of some tracks' first and last clear crops."""
    rows = np.argsort(crops.numbers("time"), kind="stable")
    rows = rows[clearest(crops.quality)[rows]]
    ends = np.array([rows[own[[0, -1]]] for own in members(crops.tracks[rows]) if len(own) > 1], int).reshape(-1, 2)
    busiest = sorted(members(crops.cameras[ends[:, 0]], 1), key=len, reverse=True)[:_CAMERAS]
    counts = [min(_TRACKS, len(own) // (_HELD_OUT if held_out else 1)) for own in busiest]
    return [ends[own[spread(len(own), count)]].T for own, count in zip(busiest, counts, strict=True) if count > 1]


@dataclass(frozen=True)
class Validation:
    #: For each camera, its tracks' first crops and then their last.
    pixels: list[torch.Tensor]

    @classmethod
    def of(cls, crops: Crops, probes: list[Ints], size: tuple[int, int]) -> Validation:
        return cls([PictureFiles(crops.paths, size).read(rows.flatten()) for rows in probes])

    @torch.no_grad()
    def score(self, network: Network) -> float:
        """The mean reciprocal rank, in percent. Ties count against it, so a collapsed network scores low."""
        # In training mode, a norm layer uses the batch's statistics, which here are the camera's.
        network = copy.deepcopy(network).train(network.options.norm == "camera")
        ranks = []
        for pixels in self.pixels:
            first, last = functional.normalize(network(pixels.to(network.device))).chunk(2)
            cosines = (first @ last.T).nan_to_num(-1)
            ranks += [(each >= each.diagonal()[:, None]).sum(1) for each in (cosines, cosines.T)]
        return 100 * float(torch.cat(ranks).reciprocal().mean())
