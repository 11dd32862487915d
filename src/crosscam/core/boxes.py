"""Box arithmetic. A box is a row of left, top, right, bottom."""

import numpy as np

from crosscam.core.arrays import Floats

#: Two boxes of one frame that overlap more than this may be a detector's two guesses at one body.
ONE_BODY_IOU = 0.6


def from_places(places: Floats) -> Floats:
    """From rows of left, top, width, height."""
    return np.hstack([places[:, :2], places[:, :2] + places[:, 2:]])


def sizes(boxes: Floats) -> Floats:
    """(boxes, 2): width and height."""
    return boxes[..., 2:] - boxes[..., :2]


def centres(boxes: Floats) -> Floats:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def areas(boxes: Floats) -> Floats:
    return np.asarray(sizes(boxes).clip(0).prod(axis=-1))


def intersections(one: Floats, other: Floats) -> Floats:
    """The area that each box shares with its counterpart."""
    sides = np.minimum(one[..., 2:], other[..., 2:]) - np.maximum(one[..., :2], other[..., :2])
    return np.asarray(sides.clip(0).prod(axis=-1))


def iou(one: Floats, other: Floats) -> Floats:
    """Intersection over union of each box with its counterpart."""
    shared = intersections(one, other)
    return shared / np.maximum(areas(one) + areas(other) - shared, 1e-9)
