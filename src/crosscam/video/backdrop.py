"""What a fixed camera sees all the time, by which furniture is told from someone who keeps still."""

from functools import cached_property

import numpy as np
from PIL import Image

from crosscam.core.arrays import Bools, Floats, Ints, Pixels, unit
from crosscam.video.frames import Frame

_LEAST_VIEWS = 12
_LONGEST_SIDE = 640
_PATCH = (12, 24)
#: Correlation, which a change of light leaves alone.
_UNCHANGED = 0.95
_MOVED_LEVELS = 20
_LEAST_MEDIAN_VIEWS, _LEAST_WITNESSES = 5, 24
#: In all, and in one frame.
_LEAST_BOXES, _MOST_BOXES = 12, 20


class Backdrop:
    """Between 12 and 24 small grey frames, spread evenly over a clip of any length."""

    def __init__(self, width: int, height: int, frame_rate: float) -> None:
        self._reduction = -(-max(width, height) // _LONGEST_SIDE)
        self._views: list[Image.Image] = []
        self._witnesses: list[tuple[int, Image.Image]] = []
        self._witnessed, self._witness_stride = 0, 1
        self._seen, self._stride = 0, max(1, round(frame_rate))

    def watch(self, frame: Frame) -> None:
        """To be called with every frame, in order."""
        if self._seen % self._stride == 0:
            if len(self._views) == 2 * _LEAST_VIEWS:
                self._views, self._stride = self._views[::2], 2 * self._stride
            self._views.append(self._reduced(frame.pixels()))
        self._seen += 1

    def patch(self, pixels: Pixels, corners: list[int]) -> Pixels:
        """A thumbnail of one place in a frame, to be given to `permanence`."""
        return self._patch(self._reduced(pixels), corners)

    def permanence(self, patch: Pixels, corners: list[int]) -> float:
        """The share of the clip in which that place looks as it does in `patch`."""
        patches: Floats = np.array([patch, *(self._patch(view, corners) for view in self._views)], np.float32)
        patterns = unit(patches - patches.mean(axis=1, keepdims=True))
        return float(np.mean(patterns[1:] @ patterns[0] > _UNCHANGED))

    def witness(self, number: int, pixels: Pixels) -> None:
        """To be called with the frames that have boxes, a few of which are kept for `moving_share`."""
        if self._witnessed % self._witness_stride == 0:
            if len(self._witnesses) == 2 * _LEAST_WITNESSES:
                self._witnesses, self._witness_stride = self._witnesses[::2], 2 * self._witness_stride
            self._witnesses.append((number, self._reduced(pixels)))
        self._witnessed += 1

    def moving_share(self, frames: Ints, corners: Floats) -> float | None:
        """The mean share of these boxes that differs from the backdrop. None if too few of them were witnessed."""
        if len(self._views) < _LEAST_MEDIAN_VIEWS:
            return None
        shares = []
        for number, mask in self._moving.items():
            for box in corners[frames == number][:_MOST_BOXES]:
                left, top, right, bottom = np.rint(box / (2 * self._reduction)).clip(0).astype(int)
                shares.append(part.mean() if (part := mask[top:bottom, left:right]).size else 0)
        return float(np.mean(shares)) if len(shares) >= _LEAST_BOXES else None

    @cached_property
    def _moving(self) -> dict[int, Bools]:
        views = np.array([np.asarray(view)[::2, ::2] for view in self._views], np.int16)
        median = np.sort(views, axis=0)[len(views) // 2]
        return {number: np.abs(np.asarray(view)[::2, ::2] - median) > _MOVED_LEVELS for number, view in self._witnesses}

    def _reduced(self, pixels: Pixels) -> Image.Image:
        return Image.fromarray(pixels[:: self._reduction, :: self._reduction, 1])

    def _patch(self, view: Image.Image, corners: list[int]) -> Pixels:
        left, top, right, bottom = (each / self._reduction for each in corners)
        return np.asarray(view.resize(_PATCH, Image.Resampling.BILINEAR, (left, top, right, bottom))).ravel()
