"""What `Live` has seen and decided since it last saved, on disk, so that a crash loses only seconds of it.

A batch is a folder in the site. It has a spool for each camera, and a log of who is who.
"""

import json
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock

from crosscam.core.arrays import Bools, Floats, Ints
from crosscam.core.files import write_json
from crosscam.online.pieces import Piece
from crosscam.video.detection.following import Sighting
from crosscam.video.detection.spool import Stretch
from crosscam.video.frames import Frame

#: Frames come when they will, so a spool numbers them by their millisecond.
RATE = 1000
LOCK, DECISIONS, REEL = ".lock", "decisions.jsonl", "reel.json"

_FLUSHED_SECONDS, _FLUSHED_BOXES = 2.0, 5000


class _Reel:
    """One camera's share of a batch, which becomes a clip."""

    def __init__(self, folder: Path, camera: str, first: Frame, start: float, dated: bool) -> None:
        self.folder, self.size, self.start = folder, first.size, start
        self.stretch, self.number, self._watched, self._frames = Stretch(first.size, RATE, watched_rate=1), 0, -1.0, 0
        self.stretch.describe(folder, [])
        write_json(folder / REEL, {"camera": camera, "start": start, "dated": dated})

    def add(self, frame: Frame, seconds: float, corners: Floats, labels: Ints, cropped: Bools) -> None:
        self.number, self._frames = max(self.number, round(RATE * (seconds - self.start))) + 1, self._frames + 1
        frame = replace(frame, number=self.number, seconds=seconds - self.start)
        if seconds - self.start >= self._watched + 1:
            self._watched = seconds - self.start
            self.stretch.backdrop.watch(frame)
        boxes = zip(labels.tolist(), corners, cropped, strict=True)
        self.stretch.add(
            [Sighting(frame, label, box, 1, crop) for label, box, crop in boxes if label >= 0], self._frames
        )


class Batch:
    """Whoever can take its lock may save it to the site."""

    def __init__(self, parent: Path) -> None:
        self.folder = parent / f"{time.time_ns()}-{uuid.uuid4().hex[:8]}"
        self._lock = FileLock(self.folder / LOCK, thread_local=False)
        self._lock.acquire()
        self._reels: dict[str, _Reel] = {}
        self._count, self._flushed, self.boxes = 0, time.monotonic(), 0
        self._waiting = 0

    def add(self, camera: str, frame: Frame, dated: bool, corners: Floats, labels: Ints, cropped: Bools) -> None:
        assert frame.seconds is not None
        if (reel := self._reels.get(camera)) is None or reel.size != frame.size:
            if reel:
                self._end(reel)
            self._count += 1
            reel = self._reels[camera] = _Reel(self.folder / str(self._count), camera, frame, frame.seconds, dated)
        reel.add(frame, frame.seconds, corners, labels, cropped)
        self.boxes, self._waiting = self.boxes + len(labels), self._waiting + len(labels)

    @property
    def is_due(self) -> bool:
        return self._waiting >= _FLUSHED_BOXES or time.monotonic() - self._flushed >= _FLUSHED_SECONDS

    def flush(self, pieces: Iterable[Piece], cameras: list[str], merges: list[tuple[int, int]], next_id: int) -> None:
        spans = [
            [
                cameras[each.source.camera],
                each.source.label,
                each.seen.start,
                each.seen.end,
                each.identity,
                each.confidence,
            ]
            for each in pieces
            if not each.settled
        ]
        if spans or merges:
            with (self.folder / DECISIONS).open("a", encoding="utf-8") as file:
                file.write(json.dumps({"spans": spans, "merges": merges, "next": next_id}) + "\n")
        for reel in self._reels.values():
            reel.stretch.save(reel.folder, reel.number)
        self._flushed, self._waiting = time.monotonic(), 0

    def close(self) -> None:
        try:
            for reel in self._reels.values():
                self._end(reel)
        finally:
            self._lock.release()

    def _end(self, reel: _Reel) -> None:
        reel.stretch.save(reel.folder, reel.number)
        reel.stretch.save_backdrop(reel.folder)


def decisions_in(batch: Path) -> Iterator[dict[str, Any]]:
    """In order. A crash may have torn the last."""
    with suppress(FileNotFoundError, ValueError), (batch / DECISIONS).open("rb") as file:
        yield from map(json.loads, file)
