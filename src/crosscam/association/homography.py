"""Homographies between two views of the ground, many at a time."""

import numpy as np

from crosscam.core.arrays import Floats

_RIDGE = 1e-6


def fit_homographies(source: Floats, target: Floats, weights: Floats) -> Floats:
    """The direct linear transform, by weighted least squares.

    source, target: (..., points, 2), centred and of about unit size. weights: (..., points). Returns (..., 3, 3).
    A ridge keeps it sound along the line where all points lie on one, as when people walk in file.
    """
    # The equations for across and for down, each with its right-hand side as the last column.
    rows = np.zeros((*source.shape[:-1], 2, 9))
    rows[..., 0, :2] = rows[..., 1, 3:5] = source
    rows[..., 0, 2] = rows[..., 1, 5] = 1
    rows[..., 6], rows[..., 7], rows[..., 8] = -target * source[..., :1], -target * source[..., 1:], target
    rows = rows.reshape(*source.shape[:-2], -1, 9)
    normal = (rows.mT * weights.repeat(2, axis=-1)[..., None, :]) @ rows
    ridge = _RIDGE * (weights.sum(axis=-1)[..., None, None] + 1) * np.eye(8)
    entries = np.ones(normal.shape[:-1])
    entries[..., :8] = np.linalg.solve(normal[..., :8, :8] + ridge, normal[..., :8, 8:])[..., 0]
    return entries.reshape(*entries.shape[:-1], 3, 3)


def squared_errors(homographies: Floats, source: Floats, target: Floats) -> Floats:
    """(..., points): how far each of the (points, 2) `source` lands from its `target`, squared."""
    mapped = homographies[..., :2] @ source.T + homographies[..., 2:]
    depths = np.maximum(mapped[..., 2, :], 1e-3)  # Beyond the horizon is far from everything.
    return np.asarray(
        (mapped[..., 0, :] / depths - target[:, 0]) ** 2 + (mapped[..., 1, :] / depths - target[:, 1]) ** 2
    )
