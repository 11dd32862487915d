"""How large a picture the detector is given: the least at which a camera's people are still easy to find."""

from collections import deque

import numpy as np

from crosscam.core.arrays import Floats

#: Lengths of the shorter side. A frame is enlarged to twice its size at most, unless it is below the first.
_SIDES = (384, 480, 576, 736)
#: In the detector's pixels, how tall all but the smallest quarter of the people should be.
_EASY_HEIGHT, _SMALL_SHARE = 56, 0.25
_UPRIGHT = 1.6
#: Small people go unseen in a small picture, so every so many looks are at the largest, and only those are counted.
_LOOKS_PER_SURVEY, _REMEMBERED_PEOPLE = 24, 40


class Zoom:
    def __init__(self, size: tuple[int, int]) -> None:
        self._own = min(size)
        self._sides = [side for side in _SIDES if side <= 2 * self._own] or [_SIDES[0]]
        self._heights = deque[float](maxlen=_REMEMBERED_PEOPLE)
        self._looks = 0

    @property
    def side(self) -> int:
        if self._looks % _LOOKS_PER_SURVEY == 0:
            return self._sides[-1]
        if not self._heights:
            return self._sides[min(1, len(self._sides) - 1)] if self._own > _SIDES[0] else self._sides[0]
        small = np.quantile(self._heights, _SMALL_SHARE) / self._own
        return next((side for side in self._sides if small * side >= _EASY_HEIGHT), self._sides[-1])

    def saw(self, sizes: Floats) -> None:
        """Widths and heights, of those found at `side`. A squat box is a head or a chair, and nobody far away."""
        if self.side == self._sides[-1]:
            self._heights.extend(sizes[sizes[:, 1] > _UPRIGHT * sizes[:, 0], 1].tolist())
        self._looks += 1
