"""Frames and tracked boxes in, identities out. It keeps nothing on disk."""

import itertools
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field

import numpy as np

from crosscam.core.arrays import Bools, Floats, Ints
from crosscam.core.errors import CrosscamError
from crosscam.core.given import whole_pixels
from crosscam.core.layout import Layout
from crosscam.core.progress import log
from crosscam.online.describing import Describer
from crosscam.online.pieces import Piece, Source
from crosscam.online.refitting import Question, Refit, Refitter
from crosscam.online.roster import Roster
from crosscam.online.tracks import Box, Crop, Track
from crosscam.runtime.devices import one_thread
from crosscam.site.settings import LinkSettings
from crosscam.video.frames import Frame
from crosscam.video.selection import LONG_GAP_SECONDS, judge_frame

_DECIDING_SECONDS = 0.5
#: A track that has had no box for so long has its last tracklet closed.
_IDLE_SECONDS = 1.0
#: The cues are fitted again once the pieces since the last fit are this share of all, or else after so many seconds.
_REFIT_SHARE, _REFIT_SECONDS, _LEAST_NEW_PIECES = 0.3, 60.0, 4
#: Where frames come faster than they were filmed, a refit is waited for after so many seconds, and so many a piece.
#: That is only while there are fewer pieces than the last.
_GRACE_SECONDS, _GRACE_PER_PIECE, _YOUNG_PIECES = 1.5, 0.015, 1000


@dataclass
class _Camera:
    number: int
    clip: int
    #: Its latest time; what to add to its times for the linker's own clock; and the usual time between its frames.
    seconds: float
    shift: float
    interval: float = 0.1
    frames: int = 0
    tracks: dict[int, Track] = field(default_factory=dict)


@dataclass(frozen=True)
class _Asked:
    pieces: list[Piece]
    answer: Future[Refit]
    #: By the linker's clock, and by the machine's.
    at: float
    wall: float
    #: Whether it knows much more than the fit that is in use.
    urgent: bool


class Linker:
    def __init__(
        self,
        describer: Describer,
        settings: LinkSettings,
        layout: Layout,
        issue: Callable[[], int],
        keep_seconds: float,
    ) -> None:
        self.describer, self._settings, self._keep_seconds = describer, settings, keep_seconds
        self.roster, self._refitter = Roster([], layout, issue), Refitter()
        self._cameras: dict[str, _Camera] = {}
        self._serials = itertools.count()
        self._asked: _Asked | None = None
        #: Seconds of footage since the first frame, whatever the cameras' clocks read.
        self.now = 0.0
        self._decided = self._refitted = -np.inf
        self._new_pieces, self._has_news = 0, False

    def number_of(self, camera: str) -> int:
        if camera not in self.roster.cameras:
            self.roster.cameras.append(camera)
        return self.roster.cameras.index(camera)

    def serial(self) -> int:
        """For a track or a clip."""
        return next(self._serials)

    def start_from(self, pieces: list[Piece]) -> None:
        self.roster.add(pieces)
        self.refit_now()

    @one_thread()
    def update(self, name: str, frame: Frame, dated: bool, corners: Floats, labels: Ints) -> tuple[Ints, Bools]:
        """Each box's identity, or -1; and whether a crop was taken of it."""
        assert frame.seconds is not None
        camera = self._advance(name, frame.seconds)
        tracked, cropped, arrival = np.flatnonzero(labels >= 0), np.zeros(len(labels), bool), False
        quality, crowding = judge_frame(corners, frame.size) if len(tracked) else (corners, corners)
        boxes = {row: Box(camera.frames, frame.seconds, corners[row], quality[row], crowding[row]) for row in tracked}
        tracks = {}
        for row, box in boxes.items():
            if (track := camera.tracks.get(labels[row])) is None or box.seconds - track.last.seconds > LONG_GAP_SECONDS:
                source = Source(camera.number, camera.clip, self.serial(), frame.size, dated, int(labels[row]))
                track = camera.tracks[int(labels[row])] = Track(source, box)
            tracks[row], cropped[row] = track, track.wants_crop(box, camera.interval)
            arrival |= cropped[row] and not track.identity
        crops = {}
        if len(rows := np.flatnonzero(cropped)):
            pixels, self._has_news = frame.pixels(), True
            pictures = [
                pixels[top:bottom, left:right] for left, top, right, bottom in whole_pixels(corners[rows], frame.size)
            ]
            domain, vectors, colours = self.describer.describe(pictures, name)
            crops = {row: Crop(boxes[row], domain, *both) for row, *both in zip(rows, vectors, colours, strict=True)}
        for row, track in tracks.items():
            track.add(boxes[row], crops.get(row))

        self._follow_refit()
        if arrival or self.now - self._decided >= _DECIDING_SECONDS:
            self._decide()
            self._ask_if_due()
        identities = np.full(len(labels), -1)
        for row, track in tracks.items():
            identities[row] = self.roster.current(track.identity) or -1
        return identities, cropped

    def _advance(self, name: str, seconds: float) -> _Camera:
        if (camera := self._cameras.get(name)) is None:
            camera = self._cameras[name] = _Camera(self.number_of(name), self.serial(), seconds, self.now - seconds)
        elif (step := min(seconds - camera.seconds, 2.0)) > 0:
            camera.interval += (step - camera.interval) * max(0.1, 1 / camera.frames)
        camera.seconds, camera.frames = seconds, camera.frames + 1
        self.now = max(self.now, seconds + camera.shift)
        return camera

    def _decide(self, ending: bool = False) -> None:
        self._decided, roster, clocks = self.now, self.roster, [np.inf] * len(self.roster.cameras)
        following = []
        for camera in self._cameras.values():
            # A camera that has fallen silent is taken to have run on.
            clocks[camera.number] = clock = max(camera.seconds, self.now - camera.shift - _IDLE_SECONDS)
            for label, track in list(camera.tracks.items()):
                if not track.is_idle:
                    track.identity = roster.current(track.piece.identity if track.piece else track.identity)
                    idle = clock - track.last.seconds > max(_IDLE_SECONDS, 2 * camera.interval)
                    roster.add(new := track.cut(camera.interval, ending or idle))
                    self._new_pieces += len(new)
                    following += [(track, piece)] if (piece := track.piece or next(reversed(new), None)) else []
                elif clock - track.last.seconds > LONG_GAP_SECONDS:
                    del camera.tracks[label]
        roster.decide(self.now, clocks, self._has_news)
        self._has_news = False
        for track, piece in following:
            track.identity = piece.identity

    def _ask_if_due(self) -> None:
        new, waited = self._new_pieces, self.now - self._refitted
        due = new >= _REFIT_SHARE * len(self.roster.pieces) or waited >= _REFIT_SECONDS or self.describer.has_new_domain
        if self._asked is None and due and new >= _LEAST_NEW_PIECES:
            self._ask()

    def _ask(self) -> None:
        latest = max((camera.seconds for camera in self._cameras.values()), default=-np.inf)
        window = 3600 * self._settings.window_hours
        if pieces := self.roster.question(latest - min(window, self._keep_seconds)):
            roster, settings = self.roster, self._settings
            urgent = len(pieces) < _YOUNG_PIECES and self._new_pieces >= _REFIT_SHARE * len(pieces)
            question = Question(pieces, roster.cameras, roster.layout, settings.precision, settings.time, window)
            self._asked = _Asked(pieces, self._refitter.ask(question), self.now, time.monotonic(), urgent)
        self._refitted, self._new_pieces, self.describer.has_new_domain = self.now, 0, False

    def _follow_refit(self, wait: bool = False) -> None:
        """At a set time of the footage, so that a replay gives the same ids on any machine. Live, it never waits."""
        if (asked := self._asked) is None:
            return
        waited = self.now - asked.at
        replaying = asked.urgent and waited > 2 * (time.monotonic() - asked.wall)
        due = waited >= _GRACE_SECONDS + _GRACE_PER_PIECE * len(asked.pieces)
        if wait or (due and (replaying or asked.answer.done())):
            self._asked = None
            try:
                self.roster.take(asked.pieces, asked.answer.result())
            except CrosscamError as error:
                log.warning("%s It is started again.", error)
                self._refitter.close()
                self._refitter = Refitter()
            for track in (track for camera in self._cameras.values() for track in camera.tracks.values()):
                track.identity = track.piece.identity if track.piece else track.identity

    def time_of(self, camera: str) -> float:
        """Its latest, by the linker's clock."""
        return self._cameras[camera].seconds + self._cameras[camera].shift

    def forget(self, identities: set[int]) -> None:
        self.roster.forget(identities)

    def refit_now(self) -> None:
        self._follow_refit(wait=True)
        self._ask()
        self._follow_refit(wait=True)

    def finish(self) -> None:
        """Close every track, and link once more with all that has been seen."""
        try:
            self._decide(ending=True)
            if self._new_pieces or self._asked:
                self.refit_now()
        finally:
            self.stop()

    def stop(self) -> None:
        self._refitter.close()
