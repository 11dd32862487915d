"""Where a fixed camera's picture has changed since the detector last looked at it."""

import numpy as np

from crosscam.core.arrays import Bools, Floats
from crosscam.video.frames import Frame

#: Cells along the shorter side. The smallest person that can be detected covers about three.
_CELLS = 60
#: A cell has changed by this share of the picture's contrast, within these bounds in levels of 255.
_CHANGED_CONTRAST, _CHANGED_LEVELS = 0.25, (4, 12)
_LEAST_CELLS = 2
#: A cell that has changed so often with nobody on it shows a clock, a screen or leaves. It is forgotten in time.
_RESTLESS_COUNT, _FORGETTING = 2.5, 0.98
#: More cells than this share are weather or light, behind which someone could walk through unseen.
_MOST_RESTLESS = 0.15


class Change:
    """The cells in which two frames differ."""

    def __init__(self, cells: Bools, size: tuple[int, int]) -> None:
        self.cells, self._scale = cells, np.tile(np.divide(cells.shape[::-1], size), 2)

    def __bool__(self) -> bool:
        return bool(self.cells.sum() >= _LEAST_CELLS)

    def places(self, corners: Floats) -> list[tuple[slice, slice]]:
        """The cells that each box touches."""
        scaled = (corners * self._scale).clip(0)
        bounds = np.hstack([np.floor(scaled[:, :2]), np.ceil(scaled[:, 2:])]).astype(int)
        return [np.s_[top:bottom, left:right] for left, top, right, bottom in bounds]

    def shares(self, corners: Floats) -> Floats:
        """How much of each box has changed."""
        return np.array([self.cells[place].sum() / max(self.cells[place].size, 1) for place in self.places(corners)])

    def outside(self, corners: Floats) -> Bools:
        cells = self.cells.copy()
        for place in self.places(corners):
            cells[place] = False
        return cells


class Motion:
    def __init__(self) -> None:
        self._reference: Floats | None = None
        self._last: tuple[Frame, Floats] | None = None
        self._fruitless: Floats | float = 0.0

    def change(self, frame: Frame) -> Change:
        """Since the last look. Before the first, everything has changed."""
        view = self._view(frame)
        if self._reference is None:
            return Change(np.ones(view.shape[:2], bool), frame.size)
        least = np.clip(_CHANGED_CONTRAST * view.std(), *_CHANGED_LEVELS)
        red, green, blue = (np.abs(view - self._reference) > least).transpose(2, 0, 1)
        return Change(red | green | blue, frame.size)

    def is_news(self, change: Change, people: Floats) -> bool:
        """Whether something has changed that is neither on these boxes, nor always changing."""
        restless = np.greater(self._fruitless, _RESTLESS_COUNT)
        ignored = restless & (restless.mean() <= _MOST_RESTLESS)
        return bool((change.outside(people) & ~ignored).sum() >= _LEAST_CELLS)

    def looked(self, frame: Frame, change: Change, people: Floats) -> None:
        """`people` are the boxes of this look and of the last."""
        self._reference, fruitless = self._view(frame), change.outside(people)
        self._fruitless = _FORGETTING * self._fruitless + fruitless * (fruitless.mean() <= _MOST_RESTLESS)

    def _view(self, frame: Frame) -> Floats:
        if self._last is None or self._last[0] is not frame:
            width, height = (max(1, round(each * _CELLS / min(frame.size))) for each in frame.size)
            self._last = frame, frame.scaled(width, height).astype(np.float32)
        return self._last[1]
