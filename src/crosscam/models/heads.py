"""What only training needs on top of an encoder."""

import torch
from torch import nn


class CameraHeads(nn.Module):
    """One classifier a camera over that camera's tracks: f_p of MTML's Eq. 1, before the softmax.

    Tracks are numbered camera after camera, so the classifiers are the blocks of one matrix.
    """

    def __init__(self, width: int, tracks_per_camera: list[int]) -> None:
        super().__init__()
        self.classifiers = nn.Linear(width, sum(tracks_per_camera), bias=False)
        nn.init.normal_(self.classifiers.weight, std=0.001)
        self._sizes = tracks_per_camera

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        """(crops, tracks): log-probabilities, which sum to 1 over each camera's tracks."""
        return torch.cat([block.log_softmax(1) for block in self.classifiers(features).split(self._sizes, 1)], 1)
