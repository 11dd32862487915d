"""ByteTrack (Zhang et al., 2022), with an alpha-beta filter for each box. It needs no OpenCV, and so no display."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from crosscam.core.arrays import Floats, Ints
from crosscam.core.boxes import iou

#: The least score of a detection that starts a track, and of one that is matched in the first pass.
_STARTING, _CONFIDENT = 0.9, 0.8
#: A track that breaks is mended by linking, but one that passes to someone else is not. So lost tracks are given up
#: soon, and boxes must overlap well.
_LOST_SECONDS, _LEAST_IOU = 0.5, 0.25
#: The shares of a prediction's error that go to the box, and to its velocity.
_ALPHA, _BETA = 0.6, 0.1


class Tracker:
    """`rate` is how many frames a second it is given."""

    def __init__(self, rate: float) -> None:
        self._patience, self._next_id = max(1, round(_LOST_SECONDS * rate)), 0
        self._corners, self._velocities = np.empty((2, 0, 4))
        #: For each track: its id, or -1 until it has been seen twice; and the frames since it was last seen.
        self._ids, self._missed = np.empty((2, 0), np.int64)

    def update(self, corners: Floats, scores: Floats) -> Ints:
        """The id of each of the next frame's (boxes, 4) `corners`, or -1."""
        self._corners, self._missed = self._corners + self._velocities, self._missed + 1
        tracks = np.full(len(corners), -1)
        for offered in (scores >= _CONFIDENT, scores < _CONFIDENT):
            boxes, free = np.flatnonzero(offered), np.setdiff1d(np.arange(len(self._ids)), tracks)
            overlaps = iou(corners[boxes, None], self._corners[free][None])
            rows, columns = linear_sum_assignment(overlaps, maximize=True)
            close = overlaps[rows, columns] >= _LEAST_IOU
            tracks[boxes[rows[close]]] = free[columns[close]]

        seen = tracks[tracks >= 0]
        errors, confirmed = corners[tracks >= 0] - self._corners[seen], self._ids[seen] >= 0
        # A track's second box is its first measure of velocity.
        self._corners[seen] += np.where(confirmed, _ALPHA, 1)[:, None] * errors
        self._velocities[seen] += (np.where(confirmed, _BETA, 0.5) / self._missed[seen])[:, None] * errors
        self._ids[seen[~confirmed]] = self._next_id + np.arange((~confirmed).sum())
        self._next_id, self._missed[seen] = self._next_id + int((~confirmed).sum()), 0
        ids = np.append(self._ids, -1)[tracks]

        kept, new = (
            self._missed <= np.where(self._ids >= 0, self._patience, 0),
            corners[(tracks < 0) & (scores >= _STARTING)],
        )
        self._corners = np.vstack([self._corners[kept], new])
        self._velocities = np.vstack([self._velocities[kept], np.zeros_like(new)])
        self._ids, self._missed = (
            np.append(self._ids[kept], [-1] * len(new)).astype(np.int64),
            np.append(self._missed[kept], [0] * len(new)).astype(np.int64),
        )
        return np.asarray(ids, np.int64)
