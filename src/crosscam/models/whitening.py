"""Partial ZCA whitening of features, by camera. Batch norm evens out single channels, and leaves their correlations.

A camera's crops vary most in what all its people share, such as pose and background. Those directions are shrunk.
"""

from collections.abc import Sequence

import torch
from torch import nn
from torch.nn import functional

#: A direction's variance is halved at this many times the mean variance. Far below `_AMPLE_TRACKS` it takes many more,
#: since the leading directions are then the people themselves.
_RIDGE, _AMPLE_TRACKS = 10.0, 100.0


class Whitening(nn.Module):
    """The identity less a matrix of low rank. It does nothing until it is given `directions`."""

    directions: torch.Tensor

    def __init__(self, rank: int, width: int) -> None:
        super().__init__()
        self.register_buffer("directions", torch.zeros(rank, width), persistent=False)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return features - features @ self.directions.T @ self.directions


def fit_directions(features: torch.Tensor, tracks: float, rank: int) -> torch.Tensor:
    """(rank, width), from one camera's (crops, width) `features`, which are worth so many `tracks`."""
    units = functional.normalize(features)
    _, values, axes = torch.linalg.svd(units - units.mean(0), full_matrices=False)
    variances = values**2 * features.shape[1] / values.square().sum().clamp(min=1e-12)
    kept = (1 + variances / (_RIDGE + (_AMPLE_TRACKS / max(tracks, 0.1)) ** 2)).rsqrt()
    return _leading((1 - kept).sqrt(), axes, rank)


def mean_directions(cameras: Sequence[torch.Tensor]) -> torch.Tensor:
    """Those that come nearest to the mean of the cameras' transforms."""
    _, values, axes = torch.linalg.svd(torch.cat(list(cameras)), full_matrices=False)
    return _leading(values / len(cameras) ** 0.5, axes, len(cameras[0]))


def _leading(lengths: torch.Tensor, axes: torch.Tensor, rank: int) -> torch.Tensor:
    directions = (lengths[:, None] * axes)[:rank]
    return functional.pad(directions, (0, 0, 0, rank - len(directions))).contiguous()
