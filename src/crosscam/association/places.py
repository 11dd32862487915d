"""What a place in the frame adds to anyone's appearance: its background, its light, the side that people show there."""

from dataclasses import dataclass

import numpy as np

from crosscam.association.constants import FITTED
from crosscam.core.arrays import Floats, Ints, renumber, spread, sum_by
from crosscam.core.boxes import centres, sizes
from crosscam.core.tracklets import Tracklets

_LANDMARKS = 64


@dataclass(frozen=True)
class PlaceEffect:
    """One camera's, by kernel ridge regression with a fixed effect for each person.

    So it learns only from how a person's appearance changes as they move, and takes nothing from someone who has a
    place to themselves.
    """

    #: The usual height of a box, and (landmarks, 3) places in that unit.
    height: float
    landmarks: Floats
    #: (landmarks,) and (landmarks, width).
    mean: Floats
    weights: Floats

    @classmethod
    def fit(cls, boxes: Floats, features: Floats, crops: Floats, classes: Ints) -> PlaceEffect:
        """From tracklets: their middle `boxes`, how many clear `crops` they have, and their people."""
        height = float(np.median(sizes(boxes)[:, 1].clip(1)))
        landmarks = _places(boxes[spread(len(boxes), _LANDMARKS)], height)
        basis, weights, groups = _basis(boxes, height, landmarks), crops.clip(max=3) / 3, renumber(classes)
        totals = np.bincount(groups, weights)
        moved = basis - (sum_by(groups, basis, len(totals), weights) / totals[:, None])[groups]
        weighted = (moved * weights[:, None]).T.astype(np.float32)
        fit = np.linalg.solve(weighted @ moved + FITTED.place_ridge * np.eye(basis.shape[1]), weighted @ features)
        return cls(height, landmarks, np.average(basis, axis=0, weights=crops), fit)

    def __call__(self, boxes: Floats) -> Floats:
        return (_basis(boxes, self.height, self.landmarks) - self.mean) @ self.weights


def fit_places(tracklets: Tracklets, features: Floats, classes: Ints) -> dict[int, PlaceEffect]:
    """By camera. The (tracklets, width) `features` of each of the `classes` are one person's."""
    boxes, traced, places = tracklets.paths.middles, tracklets.paths.traced, {}
    for camera in np.unique(tracklets.cameras[traced]).tolist():
        own = traced[rows := tracklets.cameras[traced] == camera]
        places[camera] = PlaceEffect.fit(boxes[rows], features[own], tracklets.weights[own], classes[own])
    return places


def place_effects(places: dict[int, PlaceEffect], tracklets: Tracklets, width: int) -> Floats:
    """(tracklets, width): what goes with each one's place. It is 0 for one without boxes."""
    boxes, traced = tracklets.paths.middles, tracklets.paths.traced
    effects = np.zeros((len(tracklets), width), np.float32)
    for camera, effect in places.items():
        rows = tracklets.cameras[traced] == camera
        effects[traced[rows]] = effect(boxes[rows])
    return effects


def _places(boxes: Floats, height: float) -> Floats:
    return np.column_stack([centres(boxes) / height, np.log(sizes(boxes)[:, 1].clip(1))])


def _basis(boxes: Floats, height: float, landmarks: Floats) -> Floats:
    distances = ((_places(boxes, height)[:, None] - landmarks) ** 2).sum(axis=-1)
    basis = np.exp(-distances / (2 * FITTED.place_reach**2)).astype(np.float32)
    return np.asarray(basis / (np.linalg.norm(basis, axis=1, keepdims=True) + 0.1))
