"""Partial ZCA whitening of features. Batch norm evens out single channels, and leaves their correlations.

Directions that vary much and say little of who someone is, such as pose and background, are shrunk. They are found
among all of a camera's crops, or among each person's (within-class covariance normalisation, WCCN).
"""

from collections.abc import Sequence

import torch
from torch import nn
from torch.nn import functional

#: A direction's variance is halved at so many times the mean variance. In a camera of far fewer than `_AMPLE_TRACKS`
#: it takes many more, since the leading directions are then the people themselves.
_WITHIN_RIDGE, _CAMERA_RIDGE, _AMPLE_TRACKS = 3.0, 10.0, 100.0


class Whitening(nn.Module):
    """The identity less a matrix of low rank. It does nothing until it is given `directions`."""

    directions: torch.Tensor

    def __init__(self, rank: int, width: int, persistent: bool = False) -> None:
        super().__init__()
        self.register_buffer("directions", torch.zeros(rank, width), persistent)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return features - features @ self.directions.T @ self.directions


def fit_directions(features: torch.Tensor, tracks: float, rank: int) -> torch.Tensor:
    """(rank, width), from one camera's (crops, width) `features`, which are worth so many `tracks`."""
    units = functional.normalize(features)
    return _shrinking(units - units.mean(0), _CAMERA_RIDGE + (_AMPLE_TRACKS / max(tracks, 0.1)) ** 2, rank)


def within_class_directions(residuals: torch.Tensor, rank: int) -> torch.Tensor:
    """(rank, width), from (crops, width) unit vectors less their classes' means."""
    return _shrinking(residuals, _WITHIN_RIDGE, rank)


def mean_directions(cameras: Sequence[torch.Tensor]) -> torch.Tensor:
    """Those that come nearest to the mean of the cameras' transforms."""
    _, values, axes = torch.linalg.svd(torch.cat(list(cameras)), full_matrices=False)
    return _leading(values / len(cameras) ** 0.5, axes, len(cameras[0]))


def _shrinking(residuals: torch.Tensor, ridge: float, rank: int) -> torch.Tensor:
    _, values, axes = torch.linalg.svd(residuals, full_matrices=False)
    variances = values**2 * residuals.shape[1] / values.square().sum().clamp(min=1e-12)
    return _leading((1 - (1 + variances / ridge).rsqrt()).sqrt(), axes, rank)


def _leading(lengths: torch.Tensor, axes: torch.Tensor, rank: int) -> torch.Tensor:
    directions = (lengths[:, None] * axes)[:rank]
    return functional.pad(directions, (0, 0, 0, rank - len(directions))).contiguous()
