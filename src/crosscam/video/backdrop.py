"""What a fixed camera sees all the time, by which furniture is told from someone who keeps still."""

import numpy as np
from PIL import Image

from crosscam.core.arrays import Floats, Pixels, unit
from crosscam.video.frames import Frame

_LEAST_VIEWS = 12
_LONGEST_SIDE = 640
_PATCH = (12, 24)
#: Correlation, which a change of light leaves alone.
_UNCHANGED = 0.95


class Backdrop:
    """Between 12 and 24 small grey frames, spread evenly over a clip of any length."""

    def __init__(self, width: int, height: int, frame_rate: float) -> None:
        self._reduction = -(-max(width, height) // _LONGEST_SIDE)
        self._views: list[Image.Image] = []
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

    def _reduced(self, pixels: Pixels) -> Image.Image:
        return Image.fromarray(pixels[:: self._reduction, :: self._reduction, 1])

    def _patch(self, view: Image.Image, corners: list[int]) -> Pixels:
        left, top, right, bottom = (each / self._reduction for each in corners)
        return np.asarray(view.resize(_PATCH, Image.Resampling.BILINEAR, (left, top, right, bottom))).ravel()
