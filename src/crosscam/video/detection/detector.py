"""What every detector gives, and which of its classes is the person."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

import numpy as np

from crosscam.core.arrays import Floats, Ints
from crosscam.core.errors import InputError
from crosscam.video.classes import PERSON_NAMES
from crosscam.video.frames import Frame


class Detections(NamedTuple):
    #: (boxes, 4), in the frame's pixels.
    corners: Floats
    scores: Floats
    classes: Ints

    def take(self, rows: Ints) -> Detections:
        return Detections(self.corners[rows], self.scores[rows], self.classes[rows])


class Thresholds(NamedTuple):
    """The least score of a detection that may continue a track, that is matched first, and that starts one."""

    least: float
    confident: float
    starting: float


#: A softmax over classes, as in DETR, gives far higher scores than a sigmoid for each, as in YOLO.
SOFTMAX, SIGMOID = Thresholds(0.5, 0.8, 0.9), Thresholds(0.15, 0.35, 0.5)


class Detector(Protocol):
    #: Empty if the detector does not name its classes.
    names: dict[int, str]
    thresholds: Thresholds

    def __call__(self, frame: Frame, side: int) -> Detections:
        """All that scores at least `thresholds.least`, with the frame's shorter side scaled to `side` pixels."""


def scaled_size(frame: Frame, side: int) -> tuple[int, int]:
    """Width and height, in whole cells of a network's coarsest map. A panorama is made no longer than three sides."""
    scale = min(side / min(frame.size), 3 * side / max(frame.size))
    width, height = (32 * max(1, round(each * scale / 32)) for each in frame.size)
    return width, height


def person_classes(names: Mapping[int, str], person_class: int | str | None, detector: str) -> Ints:
    """A name that the detector lacks may be meant for the site's track files, so its own person then serves."""
    if isinstance(person_class, int) and (person_class in names or not names):
        return np.array([person_class])
    for wanted in ((str(person_class).lower(),), PERSON_NAMES):
        if found := [number for number, name in names.items() if name.lower() in wanted]:
            return np.array(found)
    if person_class is None and len(names) <= 1:
        return np.array(list(names) or [0])
    listed = ", ".join(f"{number} ({name})" for number, name in list(names.items())[:10]) or "no names"
    raise InputError(
        f"the detector {detector} has no class {'person' if person_class is None else person_class}; it has {listed}. "
        "Set person_class in site.toml to the number of its class for people."
    )
