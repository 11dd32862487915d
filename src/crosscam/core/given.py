"""Frames and boxes that a program hands over in memory."""

import numpy as np
from numpy.typing import ArrayLike

from crosscam.core.arrays import Floats, Ints, Pixels
from crosscam.core.boxes import sizes
from crosscam.core.errors import InputError
from crosscam.core.limits import check_boxes_in_frame


def checked_pixels(frame: object) -> Pixels:
    if not isinstance(frame, np.ndarray):
        raise InputError(f"The frame is a {type(frame).__name__}. Give a NumPy array of RGB bytes, (height, width, 3).")
    if frame.dtype != np.uint8:
        raise InputError(f"The frame holds {frame.dtype}. Give uint8, from 0 to 255.")
    if frame.ndim != 3 or frame.shape[2] != 3 or not frame.size:
        raise InputError(f"The frame's shape is {frame.shape}. Give (height, width, 3), in the order red, green, blue.")
    return frame


def clipped_boxes(boxes: ArrayLike, size: tuple[int, int]) -> Floats:
    """(boxes, 4) corners, inside a frame of this width and height."""
    try:
        corners = np.asarray(boxes, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The boxes are not an array of numbers ({error}). Give (boxes, 4).") from None
    if not corners.size:
        return np.empty((0, 4))
    if corners.ndim != 2 or corners.shape[1] != 4:
        raise InputError(f"The boxes' shape is {corners.shape}. Give (boxes, 4): left, top, right, bottom.")
    check_boxes_in_frame("This call", 1, len(corners))
    if corners.max() <= 1 and corners.min() >= 0 and (sizes(corners) > 0).all():
        raise InputError("The boxes seem to be fractions of the frame. Give them in pixels.")
    clipped = corners.clip(0, size * 2)
    for wrong, fault in (
        (~np.isfinite(corners).all(1), "is not finite. Leave it out"),
        ((sizes(corners) <= 0).any(1), "has no area. Give left, top, right, bottom, and not a width and a height"),
        ((sizes(clipped) <= 0).any(1), f"lies wholly outside the {size[0]}x{size[1]} frame. Leave it out"),
    ):
        if wrong.any():
            raise InputError(f"Box {wrong.argmax()}, {corners[wrong.argmax()].round(1).tolist()}, {fault}.")
    return np.asarray(clipped)


def whole_pixels(corners: Floats, size: tuple[int, int]) -> Ints:
    """Clipped boxes, rounded so that each holds at least one pixel."""
    low = np.minimum(np.rint(corners[:, :2]), np.subtract(size, 1))
    return np.hstack([low, np.maximum(np.rint(corners[:, 2:]), low + 1)]).astype(np.int64)


def checked_labels(tracker_ids: ArrayLike, count: int) -> Ints:
    """One for each of so many boxes. Trackers give a negative one to a box that has no track."""
    labels = np.asarray([] if tracker_ids is None else tracker_ids)
    if labels.shape != (count,) and (count or labels.size):
        raise InputError(
            f"There are {count} boxes, but the tracker's ids have the shape {labels.shape}. Give one each."
        )
    if labels.dtype.kind not in "iuf" or not ((np.abs(labels) < 2**31) & (labels == labels.round())).all():
        raise InputError(
            f"The tracker's ids are {labels.tolist()[:5]}. Give whole numbers below 2**31, or -1 for none."
        )
    if len(np.unique(labels[labels >= 0])) < (labels >= 0).sum():
        raise InputError(f"The tracker's ids are {labels.tolist()}. Give each box of a frame its own, or -1.")
    return labels.reshape(count).astype(np.int64)
