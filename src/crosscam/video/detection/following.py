"""One camera's frames to tracked boxes, with as few looks by the detector as will do.

Twice a second, it looks if the picture has changed. Where it is then unclear who went where, it goes back and looks
halfway, and so on. Between two looks, boxes are interpolated.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from crosscam.core.arrays import Floats, Ints
from crosscam.core.boxes import sizes
from crosscam.video.detection.detector import Detections, Detector
from crosscam.video.detection.motion import Change, Motion
from crosscam.video.detection.tracker import Track, Tracker
from crosscam.video.detection.zoom import Zoom
from crosscam.video.frames import Frame

#: A step ends with the first frame that is at most so early.
_STEP_SECONDS, _EARLY_SECONDS = 0.5, 0.06
#: The longest time without a look, while only restless things move, or people who keep their places.
_IDLE_SECONDS = 8.0
#: The share of a box that changes when someone fidgets, at most; and when they keep still.
_FIDGETING, _STILL = 0.12, 0.03
#: For a long and a short interval: the least IoU of a box with its track, and its least lead over another track.
_SHORT_SECONDS, _CLEAR_IF_LONG, _CLEAR_IF_SHORT = 0.3, (0.35, 0.2), (0.25, 0.0)


@dataclass(frozen=True)
class Sighting:
    frame: Frame
    id: int
    corners: Floats
    score: float
    #: Whether it is worth a picture, as a box that the detector gave is, and an interpolated one is not.
    pictured: bool


class Follower:
    """It gives `wanted` boxes a second for each person, from a video with this `frame_rate`."""

    def __init__(self, detector: Detector, people: Ints, frame_rate: float, wanted: float, first_id: int = 0) -> None:
        self._detector, self._people, self._rate = detector, people, frame_rate
        self._stride = max(1, round(frame_rate / wanted))
        self._step = (_STEP_SECONDS - _EARLY_SECONDS) * frame_rate
        self._tracker, self._motion = Tracker(detector.thresholds, first_id), Motion()
        self._zoom: Zoom | None = None
        self._waiting: list[Frame] = []
        self._last: Frame | None = None
        self._due, self._looked = 0, -np.inf
        #: Whether to do without looking back, for lack of time.
        self.hurried = False

    @property
    def settled(self) -> int:
        """The number of the last frame whose boxes have been given."""
        return self._last.number if self._last else 0

    @property
    def next_id(self) -> int:
        return self._tracker.next_id

    def push(self, frame: Frame) -> list[Sighting]:
        """To be called with every frame. Boxes come up to half a second late, and a track's first one later still."""
        if frame.number < self._due:
            return []
        self._due = frame.number + self._stride - (frame.number - 1) % self._stride
        self._waiting.append(frame)
        return self.flush() if self._last is None or frame.number - self._last.number >= self._step else []

    def flush(self) -> list[Sighting]:
        frames, self._waiting = self._waiting, []
        if not frames:
            return []
        if self._needs_a_look(frames[-1]):
            return list(self._follow(frames, self._look(frames[-1])))
        self._last = frames[-1]
        for track in self._tracker.tracks:
            track.stay(self._time(self._last))
        return [Sighting(frame, each.id, each.corners, each.score, False) for frame in frames for each in self._present]

    @property
    def _present(self) -> list[Track]:
        return [track for track in self._tracker.tracks if self._last and track.seen == self._time(self._last)]

    def _time(self, frame: Frame) -> float:
        return frame.number / self._rate

    def _needs_a_look(self, frame: Frame) -> bool:
        present, change = self._present, self._motion.change(frame)
        if len(present) < len(self._tracker.tracks) or any(track.id < 0 for track in present):
            return True
        boxes, idle = _corners(present), self._time(frame) - self._looked >= _IDLE_SECONDS
        return bool(change) and bool(
            idle or self._motion.is_news(change, boxes) or (change.shares(boxes) > _FIDGETING).any()
        )

    def _look(self, frame: Frame) -> Detections:
        self._zoom = self._zoom or Zoom(frame.size)
        found = self._detector(frame, self._zoom.side)
        found = found.take(np.flatnonzero(np.isin(found.classes, self._people) & (sizes(found.corners) > 0).all(1)))
        self._zoom.saw(sizes(found.corners)[found.scores >= self._detector.thresholds.starting])
        return found

    def _follow(self, frames: list[Frame], found: Detections) -> Iterator[Sighting]:
        """Up to the last of the `frames`, in which that was `found`."""
        frame, change = frames[-1], self._motion.change(frames[-1])
        if len(frames) > 1 and not self.hurried and not self._is_clear(found, change, frame):
            half = len(frames) // 2
            yield from self._follow(frames[:half], self._look(frames[half - 1]))
            yield from self._follow(frames[half:], found)
            return

        last, present = self._last or frame, self._present
        before = {track: (track.id, track.corners, track.score) for track in present}
        still = change.shares(boxes := _corners(present)) <= _STILL
        # Someone who walked in, and whose pixels have not changed, is there even if the detector misses them.
        unchanged = [track for track, same in zip(present, still, strict=True) if same and track.has_walked]
        self._tracker.update(found, self._time(frame), unchanged)
        self._motion.looked(frame, change, np.vstack([boxes, found.corners]))
        self._last, self._looked = frame, self._time(frame)
        for track in (each for each in self._present if each.id >= 0):
            if track in before:
                known, start, score = before[track]
                if known < 0:
                    yield Sighting(last, track.id, start, score, True)
                for between in frames[:-1]:
                    along = (between.number - last.number) / (frame.number - last.number)
                    yield Sighting(between, track.id, start + along * (track.corners - start), track.score, False)
            yield Sighting(frame, track.id, track.corners, track.score, True)

    def _is_clear(self, found: Detections, change: Change, frame: Frame) -> bool:
        """Whether each box that moves has plainly one track, and no track that moves has been lost."""
        seconds, present = self._time(frame), self._present
        short = self._last is not None and seconds - self._time(self._last) < _SHORT_SECONDS
        least, lead = _CLEAR_IF_SHORT if short else _CLEAR_IF_LONG
        overlaps = self._tracker.overlaps(found.corners, seconds)
        moving = (found.scores >= self._detector.thresholds.starting) & (change.shares(found.corners) > _FIDGETING)
        second, best = np.sort(np.pad(overlaps[moving], ((0, 0), (2, 0))))[:, -2:].T
        if (best < least).any() or (best - second < lead).any():
            return False
        places = [self._tracker.tracks.index(track) for track in present]
        lost = (overlaps[:, places].max(0, initial=0) < least) & (change.shares(_corners(present)) > _FIDGETING)
        return short or not lost.any()


def _corners(tracks: list[Track]) -> Floats:
    return np.array([track.corners for track in tracks]).reshape(-1, 4)
