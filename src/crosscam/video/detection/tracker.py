"""ByteTrack (Zhang et al., 2022), with an alpha-beta filter for each box, for detections at uneven intervals."""

from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import linear_sum_assignment

from crosscam.core.arrays import Floats, Ints
from crosscam.core.boxes import iou, sizes
from crosscam.video.detection.detector import Detections, Thresholds

#: A track that breaks is mended by linking, but one that passes to someone else is not. So lost tracks are given up
#: soon, and boxes must overlap well.
_LOST_SECONDS, _LEAST_IOU = 0.55, 0.25
#: The shares of a prediction's error that go to the box and to its velocity, when it was made so long ago.
_ALPHA, _BETA, _USUAL_SECONDS = 0.6, 0.15, 0.12
_MOST_BETA = 0.5
#: In widths, for the first pass and for the last: buffered IoU (Yang et al., 2023) holds those who outrun their box.
_BUFFER, _LAST_BUFFER = 0.3, 1.0


@dataclass(eq=False)
class Track:
    #: Its last detection, and when that was.
    corners: Floats
    score: float
    seen: float
    #: -1 until it has been seen twice.
    id: int = -1
    #: Whether it has ever left the place where it began, as furniture never does.
    has_walked: bool = False
    _velocity: Floats = field(default_factory=lambda: np.zeros(4))

    def __post_init__(self) -> None:
        self._first = self._filtered = self.corners

    def predicted(self, seconds: float) -> Floats:
        return self._filtered + (seconds - self.seen) * self._velocity

    def correct(self, corners: Floats, score: float, seconds: float) -> None:
        elapsed, predicted = seconds - self.seen, self.predicted(seconds)
        steps = elapsed / _USUAL_SECONDS
        alpha, beta = 1 - (1 - _ALPHA) ** steps, min(_BETA * steps**2, _MOST_BETA)
        if self.id < 0:  # Its second box is its first measure of velocity.
            alpha, beta = 1, _MOST_BETA
        self._filtered = predicted + alpha * (corners - predicted)
        self._velocity = self._velocity + beta * (corners - predicted) / elapsed
        self.corners, self.score, self.seen = corners, score, seconds
        self.has_walked = self.has_walked or not iou(self._first, corners)

    def stay(self, seconds: float) -> None:
        self._filtered, self._velocity, self.seen = self.corners, np.zeros(4), seconds


class Tracker:
    def __init__(self, thresholds: Thresholds, first_id: int = 0) -> None:
        self._thresholds, self.next_id = thresholds, first_id
        self.tracks: list[Track] = []

    def overlaps(self, corners: Floats, seconds: float, buffer: float = _BUFFER) -> Floats:
        """(boxes, tracks): the IoU with where each track should be by now, once both are wider by `buffer` a side."""
        predicted = np.array([track.predicted(seconds) for track in self.tracks]).reshape(-1, 4)
        one, other = (each + buffer * sizes(each)[:, :1] * [-1, 0, 1, 0] for each in (corners, predicted))
        return iou(one[:, None], other[None])

    def update(self, found: Detections, seconds: float, unchanged: list[Track]) -> None:
        """Those of the `unchanged` tracks that were missed are taken to be where they were."""
        matched = self._match(found, seconds)
        for corners, score, place in zip(found.corners, found.scores.tolist(), matched, strict=True):
            if place >= 0:
                (track := self.tracks[place]).correct(corners, score, seconds)
                if track.id < 0:
                    track.id, self.next_id = self.next_id, self.next_id + 1
            elif score >= self._thresholds.starting:
                self.tracks.append(Track(corners, score, seconds))
        for track in unchanged:
            if track.seen < seconds:
                track.stay(seconds)
        self.tracks = [each for each in self.tracks if seconds - each.seen <= _LOST_SECONDS * (each.id >= 0)]

    def _match(self, found: Detections, seconds: float) -> Ints:
        """Each detection's place among the tracks, or -1."""
        matched, confident = np.full(len(found.scores), -1), found.scores >= self._thresholds.confident
        for offered, buffer in ((confident, _BUFFER), (~confident, 0), (confident, _LAST_BUFFER)):
            boxes, free = np.flatnonzero(offered & (matched < 0)), np.setdiff1d(np.arange(len(self.tracks)), matched)
            overlaps = self.overlaps(found.corners, seconds, buffer)
            rows, columns = linear_sum_assignment(overlaps[boxes][:, free], maximize=True)
            close = overlaps[boxes[rows], free[columns]] >= _LEAST_IOU
            matched[boxes[rows[close]]] = free[columns[close]]
        return matched
