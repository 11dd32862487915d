"""What a fixed camera sees all the time, by which furniture is told from someone who keeps still."""

from collections.abc import Callable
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


class _EvenSample:
    """Between `least` and twice as many of the frames offered, spread evenly however many those are."""

    def __init__(self, least: int, stride: int = 1) -> None:
        #: Each with its frame's number.
        self.views: list[tuple[int, Image.Image]] = []
        self._least, self._stride, self._offered = least, stride, 0

    def offer(self, number: int, view: Callable[[], Image.Image]) -> None:
        if self._offered % self._stride == 0:
            if len(self.views) == 2 * self._least:
                self.views, self._stride = self.views[::2], 2 * self._stride
            self.views.append((number, view()))
        self._offered += 1


class Backdrop:
    """Between 12 and 24 small grey frames, spread evenly over a clip of any length."""

    def __init__(self, width: int, height: int, frame_rate: float) -> None:
        self._reduction = -(-max(width, height) // _LONGEST_SIDE)
        self._watched = _EvenSample(_LEAST_VIEWS, max(1, round(frame_rate)))
        self._witnessed = _EvenSample(_LEAST_WITNESSES)

    @property
    def views(self) -> Pixels:
        """(views, height, width): all that `permanence` needs."""
        return np.array([view for _, view in self._watched.views])

    @views.setter
    def views(self, views: Pixels) -> None:
        self._watched.views = list(enumerate(map(Image.fromarray, views)))

    def watch(self, frame: Frame) -> None:
        """To be called with every frame, in order."""
        self._watched.offer(frame.number, lambda: self._reduced(frame.pixels()))

    def patch(self, pixels: Pixels, corners: list[int]) -> Pixels:
        """A thumbnail of one place in a frame, to be given to `permanence`."""
        return self._patch(self._reduced(pixels), corners)

    def permanence(self, patch: Pixels, corners: list[int]) -> float:
        """The share of the clip in which that place looks as it does in `patch`."""
        others = (self._patch(view, corners) for _, view in self._watched.views)
        patches: Floats = np.array([patch, *others], np.float32)
        patterns = unit(patches - patches.mean(axis=1, keepdims=True))
        return float((patterns[1:] @ patterns[0] > _UNCHANGED).sum() / max(len(patterns) - 1, 1))

    def witness(self, number: int, pixels: Pixels) -> None:
        """To be called with the frames that have boxes, a few of which are kept for `moving_share`."""
        self._witnessed.offer(number, lambda: self._reduced(pixels))

    def moving_share(self, frames: Ints, corners: Floats) -> float | None:
        """The mean share of these boxes that differs from the backdrop. None if too few of them were witnessed."""
        if len(self._watched.views) < _LEAST_MEDIAN_VIEWS:
            return None
        shares = []
        for number, mask in self._moving.items():
            for box in corners[frames == number][:_MOST_BOXES]:
                left, top, right, bottom = np.rint(box / (2 * self._reduction)).clip(0).astype(int)
                shares.append(part.mean() if (part := mask[top:bottom, left:right]).size else 0)
        return float(np.mean(shares)) if len(shares) >= _LEAST_BOXES else None

    @cached_property
    def _moving(self) -> dict[int, Bools]:
        views = np.array([np.asarray(view)[::2, ::2] for _, view in self._watched.views], np.int16)
        median = np.sort(views, axis=0)[len(views) // 2]
        return {
            number: np.abs(np.asarray(view)[::2, ::2] - median) > _MOVED_LEVELS
            for number, view in self._witnessed.views
        }

    def _reduced(self, pixels: Pixels) -> Image.Image:
        return Image.fromarray(pixels[:: self._reduction, :: self._reduction, 1])

    def _patch(self, view: Image.Image, corners: list[int]) -> Pixels:
        left, top, right, bottom = (each / self._reduction for each in corners)
        return np.asarray(view.resize(_PATCH, Image.Resampling.BILINEAR, (left, top, right, bottom))).ravel()
