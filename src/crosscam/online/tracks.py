"""A tracker's track while it lasts: which of its boxes get a crop, and where it is cut into tracklets."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crosscam.core.arrays import Floats, Pixels
from crosscam.core.boxes import iou
from crosscam.online.pieces import Piece, Seen, Source
from crosscam.video.tracklets import cut_track, longest_step

#: Seconds between crops: of someone who moves, and of someone who stays in one place.
_MOVING_SECONDS, _STILL_SECONDS, _STILL_IOU = 0.45, 2.0, 0.8
#: A track's first crops, and a clear one after a flawed one, come this soon.
_EAGER_SECONDS, _FIRST_CROPS = 0.2, 3


class Box(NamedTuple):
    frame: int
    seconds: float
    corners: Floats
    quality: float
    crowding: float


class Crop(NamedTuple):
    box: Box
    domain: int
    vector: Floats
    colours: Pixels


@dataclass(eq=False)
class Track:
    source: Source
    last: Box
    #: The id that its boxes are being given, or 0.
    identity: int = 0

    def __post_init__(self) -> None:
        self._boxes, self._crops = list[Box](), list[Crop]()
        #: The one that is open.
        self.piece: Piece | None = None
        self._cropped: Box | None = None
        self._taken = 0

    def wants_crop(self, box: Box, interval: float) -> bool:
        """`interval` is the camera's usual time between frames."""
        if not box.quality or self._cropped is None:
            return box.quality > 0
        if box.seconds - self.last.seconds > longest_step(interval):
            return True
        waited = box.seconds - self._cropped.seconds
        if self._taken < _FIRST_CROPS or box.quality == 1 > self._cropped.quality:
            return waited >= _EAGER_SECONDS
        return waited >= _STILL_SECONDS or bool(
            waited >= _MOVING_SECONDS and iou(box.corners, self._cropped.corners) < _STILL_IOU
        )

    def add(self, box: Box, crop: Crop | None) -> None:
        self.last = box
        if box.quality:
            self._boxes.append(box)
        if crop:
            self._crops.append(crop)
            self._cropped, self._taken = box, self._taken + 1

    @property
    def is_idle(self) -> bool:
        return not self._boxes

    def cut(self, interval: float, ending: bool) -> list[Piece]:
        """Bring its open piece up to date, and return any new ones. With `ending`, none stays open."""
        boxes, crops = self._boxes, self._crops
        if not crops:
            self._boxes = [] if ending else boxes
            return []
        _, seconds, corners, _, crowding = map(np.array, zip(*boxes, strict=True))
        numbers = cut_track(seconds, corners, crowding, interval)
        owners = numbers[np.searchsorted(seconds, [crop.box.seconds for crop in crops], "right") - 1]
        # A tracklet without a crop waits for one, or stays with its neighbour.
        numbers = np.maximum(np.searchsorted(distinct := np.unique(owners), numbers, "right") - 1, 0)
        pieces, new = [], []
        for number, owner in enumerate(distinct):
            self._boxes = [box for box, own in zip(boxes, numbers == number, strict=True) if own]
            self._crops = [crop for crop, own in zip(crops, owners == owner, strict=True) if own]
            seen = _seen(self._boxes, self._crops)
            if (piece := None if number else self.piece) is None:
                new.append(piece := Piece(self.source, seen, self.identity))
            piece.seen, piece.vector, piece.is_open = seen, None, False
            pieces.append(piece)
        self.piece = None if ending else pieces[-1]
        if self.piece:
            self.piece.is_open = True
        else:
            self._boxes, self._crops = [], []
        return new


def _seen(boxes: list[Box], crops: list[Crop]) -> Seen:
    frames, seconds, corners, quality, _ = map(np.array, zip(*boxes, strict=True))
    vectors, colours = np.array([crop.vector for crop in crops]), np.array([crop.colours for crop in crops])
    worth = np.array([crop.box.quality for crop in crops])
    return Seen(crops[-1].domain, seconds[0], seconds[-1], frames, seconds, corners, quality, worth, vectors, colours)
