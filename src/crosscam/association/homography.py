"""Homographies between two views of the ground, many at a time."""

import numpy as np

from crosscam.core.arrays import Floats

_RIDGE = 1e-6


def fit_homographies(source: Floats, target: Floats, weights: Floats) -> Floats:
    """The direct linear transform, by weighted least squares.

    source, target: (..., points, 2), centred and of about unit size. weights: (..., points). Returns (..., 3, 3).
    A ridge keeps it sound along the line where all points lie on one, as when people walk in file.
    """
    points = np.concatenate([source, np.ones_like(source[..., :1])], axis=-1)
    zeros, across, down = np.zeros_like(points), target[..., :1], target[..., 1:]
    rows = np.concatenate(
        [np.concatenate([points, zeros, -across * source], -1), np.concatenate([zeros, points, -down * source], -1)], -2
    )
    weighted = (rows * np.concatenate([weights, weights], -1)[..., None]).swapaxes(-1, -2)
    ridge = _RIDGE * (weights.sum(axis=-1)[..., None, None] + 1) * np.eye(8)
    entries = np.linalg.solve(weighted @ rows + ridge, weighted @ np.concatenate([across, down], -2))[..., 0]
    return np.concatenate([entries, np.ones_like(entries[..., :1])], -1).reshape(*entries.shape[:-1], 3, 3)


def squared_errors(homographies: Floats, source: Floats, target: Floats) -> Floats:
    """(..., points): how far each of the (points, 2) `source` lands from its `target`, squared."""
    mapped = homographies[..., :2] @ source.T + homographies[..., 2:]
    depths = np.maximum(mapped[..., 2, :], 1e-3)  # Beyond the horizon is far from everything.
    return np.asarray(
        (mapped[..., 0, :] / depths - target[:, 0]) ** 2 + (mapped[..., 1, :] / depths - target[:, 1]) ** 2
    )
