"""Where the pictures of a clip's chosen boxes come from."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import numpy as np
from PIL import Image

from crosscam.core.arrays import Bools, Pixels
from crosscam.core.boxes import sizes
from crosscam.core.pictures import to_jpeg
from crosscam.video.backdrop import Backdrop
from crosscam.video.boxes import Boxes
from crosscam.video.frames import VideoReader
from crosscam.video.selection import ChosenCrop, ChosenTrack

_TALLEST = 384
_QUALITY = 92


@dataclass(frozen=True)
class Shot:
    track: ChosenTrack
    crop: ChosenCrop
    jpeg: bytes
    #: Since the clip's start, if known.
    seconds: float | None
    #: For `Backdrop.permanence`.
    patch: Callable[[], Pixels]


class Film(Protocol):
    """`backdrop` and the clock are complete once all `shots` have been taken."""

    size: tuple[int, int]
    frame_rate: float
    backdrop: Backdrop
    #: Frames in order, from the first box to the last at least, and the time of each.
    numbers: list[int]
    seconds: list[float]

    def pictured(self, boxes: Boxes) -> Bools:
        """Which of them it can show."""

    def shots(self, tracks: list[ChosenTrack], boxes: Boxes) -> Iterator[Shot]:
        """In order of time. It adds to the notes and counts of `boxes`."""


def cut_out(pixels: Pixels, corners: list[int]) -> bytes:
    left, top, right, bottom = corners
    picture = Image.fromarray(pixels[top:bottom, left:right])
    picture.thumbnail((_TALLEST, _TALLEST))
    return to_jpeg(picture, _QUALITY)


class VideoFilm:
    """One pass over the video itself."""

    def __init__(self, video: VideoReader) -> None:
        self._video, self.size, self.frame_rate = video, (video.width, video.height), video.frame_rate
        self.backdrop = Backdrop(*self.size, video.frame_rate)
        self.numbers, self.seconds = list[int](), list[float]()

    def pictured(self, boxes: Boxes) -> Bools:
        return np.ones(len(boxes), bool)

    def shots(self, tracks: list[ChosenTrack], boxes: Boxes) -> Iterator[Shot]:
        wanted: dict[int, list[tuple[ChosenTrack, ChosenCrop]]] = defaultdict(list)
        for track in tracks:
            for crop in track.crops:
                wanted[int(boxes.frames[crop.row])].append((track, crop))
        for frame in self._video.frames:
            self.backdrop.watch(frame)
            for lost in range(self.numbers[-1] + 1, frame.number) if self.numbers else ():
                for track, crop in wanted.pop(lost, ()):
                    if later := _moved_on(crop, boxes, frame.number, self.size):
                        wanted[int(boxes.frames[later.row])].append((track, later))
            self.numbers.append(frame.number)
            self.seconds.append(frame.time_at(self.frame_rate))
            if frame.number in wanted:
                pixels = frame.pixels()
                self.backdrop.witness(frame.number, pixels)
                for track, crop in wanted[frame.number]:
                    patch = partial(self.backdrop.patch, pixels, crop.corners)
                    yield Shot(track, crop, cut_out(pixels, crop.corners), frame.seconds, patch)
        boxes.notes += self._video.notes
        _note_mismatch(boxes, self.numbers[-1])


def _moved_on(crop: ChosenCrop, boxes: Boxes, frame: int, size: tuple[int, int]) -> ChosenCrop | None:
    """In place of one whose frame was lost: the next of the boxes that it stands for."""
    for row in crop.rows[boxes.frames[crop.rows] >= frame][:1]:
        corners = np.rint(boxes.corners(np.array([row]))[0]).clip(0, size * 2).astype(int)
        if (sizes(corners) > 1).all():
            return replace(crop, row=int(row), corners=corners.tolist())
    return None


def _note_mismatch(boxes: Boxes, last_frame: int) -> None:
    if beyond := int((boxes.frames > last_frame).sum()):
        boxes.skipped["after the last frame"] += beyond
        boxes.notes.append(
            f"Its tracks go on to frame {boxes.frames.max()}, but its last frame is {last_frame}. "
            "Check that they belong together, and first_frame and stride in site.toml."
        )
    elif len(boxes) and boxes.frames.max() <= last_frame // 2:
        boxes.notes.append(
            f"Its tracks end at frame {boxes.frames.max()} of {last_frame}. If the tracker skipped frames, "
            "the contact sheet will show empty crops: set stride in site.toml."
        )
