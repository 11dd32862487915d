"""What a place in the frame adds to anyone's appearance: its background, its light, the side that people show there."""

import numpy as np

from crosscam.association.constants import FITTED
from crosscam.core.arrays import Floats, Ints, members, renumber, spread, sum_by
from crosscam.core.boxes import centres, sizes
from crosscam.core.tracklets import Tracklets

_LANDMARKS = 64


def place_effects(tracklets: Tracklets, features: Floats, classes: Ints) -> Floats:
    """(tracklets, width): the part of `features` that goes with each one's place. It is 0 for one without boxes.

    Kernel ridge regression with a fixed effect for each of the `classes`, which are one person each. So it learns only
    from how a person's appearance changes as they move, and takes nothing from someone who has a place to themselves.
    """
    paths, effects = tracklets.paths, np.zeros_like(features)
    middle = paths.boxes[(paths.first + paths.last) // 2]
    heights = sizes(middle)[:, 1].clip(1)
    for rows in members(renumber(tracklets.cameras[paths.traced])):
        own = paths.traced[rows]
        places = np.column_stack([centres(middle[rows]) / np.median(heights[rows]), np.log(heights[rows])])
        distances = ((places[:, None] - places[spread(len(rows), _LANDMARKS)]) ** 2).sum(axis=-1)
        basis = np.exp(-distances / (2 * FITTED.place_reach**2)).astype(np.float32)
        basis /= np.linalg.norm(basis, axis=1, keepdims=True) + 0.1
        weights, groups = tracklets.weights[own].clip(max=3) / 3, renumber(classes[own])
        totals = np.bincount(groups, weights)
        moved = basis - (sum_by(groups, basis, len(totals), weights) / totals[:, None])[groups]
        weighted = (moved * weights[:, None]).T.astype(np.float32)
        fit = np.linalg.solve(weighted @ moved + FITTED.place_ridge * np.eye(basis.shape[1]), weighted @ features[own])
        effects[own] = (basis - np.average(basis, axis=0, weights=tracklets.weights[own])) @ fit
    return effects
