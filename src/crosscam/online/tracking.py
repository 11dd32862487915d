"""A stream's frames with their tracked boxes."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from math import inf

import numpy as np

from crosscam.core.arrays import Floats, Ints
from crosscam.core.boxes import sizes
from crosscam.core.progress import log
from crosscam.online.streams import RATE, Stream
from crosscam.video.detection.detector import Detector
from crosscam.video.detection.following import Follower
from crosscam.video.frames import Frame

_SILENT_SECONDS, _SECONDS_BETWEEN_WARNINGS = 2, 10
#: With frames this late, it looks no more than it must.
_HURRIED_SECONDS = 0.6


class TrackedStream:
    def __init__(self, stream: Stream, detector: Detector, people: Ints) -> None:
        self.stream, self._detector, self._people = stream, detector, people
        self._follower, self._waiting = self._follower_from(0), list[Frame]()
        self._last: Frame | None = None
        self._warned, self._reported, self._heard = -inf, 0, time.monotonic()

    @property
    def is_silent(self) -> bool:
        return time.monotonic() - self._heard > _SILENT_SECONDS

    def catch_up(self) -> Iterator[tuple[Frame, Floats, Ints]]:
        """Each frame whose boxes are known by now, with their corners and their tracks."""
        for frame in self.stream.take():
            last, self._last, self._heard = self._last, frame, time.monotonic()
            if last and (frame.size != last.size or frame.number - last.number > _SILENT_SECONDS * RATE):
                self._follower, self._waiting = self._follower_from(self._follower.next_id), []
            self._waiting.append(replace(frame, scaled=cache(frame.scaled)))
            self._follower.hurried = time.time() - (frame.seconds or 0) > _HURRIED_SECONDS
            sightings = self._follower.push(self._waiting[-1])
            while self._waiting and self._waiting[0].number <= self._follower.settled:
                settled = self._waiting.pop(0)
                own = [each for each in sightings if each.frame is settled]
                corners = np.array([each.corners for each in own]).reshape(-1, 4).clip(0, settled.size * 2)
                inside = (sizes(corners) >= 1).all(1)
                yield settled, corners[inside], np.array([each.id for each in own], np.int64)[inside]
        if (
            dropped := self.stream.dropped - self._reported
        ) and time.monotonic() > self._warned + _SECONDS_BETWEEN_WARNINGS:
            advice = "Use fewer or smaller streams."
            log.warning(
                "%s: %d frames were dropped, as this machine is too slow. %s", self.stream.camera, dropped, advice
            )
            self._reported, self._warned = self._reported + dropped, time.monotonic()

    def _follower_from(self, first_id: int) -> Follower:
        return Follower(self._detector, self._people, RATE, RATE, first_id)
