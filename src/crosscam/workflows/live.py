"""`Live`."""

import math
import threading
import time
from concurrent.futures import Future, wait
from contextlib import ExitStack
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Self

import numpy as np
from filelock import FileLock, Timeout
from numpy.typing import ArrayLike

from crosscam.app.report import update_outputs
from crosscam.core.arrays import Floats, Ints, Pixels
from crosscam.core.errors import BusyError, CrosscamError, InputError
from crosscam.core.files import StrPath
from crosscam.core.given import checked_labels, checked_pixels, clipped_boxes
from crosscam.core.labels import check_distinct, check_labels, normal
from crosscam.core.layout import Layout
from crosscam.core.progress import log
from crosscam.core.tables import numbers
from crosscam.datasets import ingested
from crosscam.embedding.cameras import check_takes_pictures
from crosscam.gallery.store import Index
from crosscam.online import ids
from crosscam.online.describing import Describer
from crosscam.online.events import Event, Events
from crosscam.online.journal import Batch
from crosscam.online.linker import Linker
from crosscam.online.saving import News, save_journal
from crosscam.online.starting import latest_pieces, prepare_site
from crosscam.runtime.devices import choose_device
from crosscam.site.encoders import encoders_of
from crosscam.site.folder import SiteFolder
from crosscam.site.settings import LinkSettings
from crosscam.video.frames import Frame
from crosscam.workflows.keeping import Keeping

#: By the machine's clock. The first save comes early, since it also learns the cameras' statistics.
_FIRST_SAVE_SECONDS, _SAVE_SECONDS = 60, 300
#: Times from here on are Unix times: it is in the year 2001.
_DATED_SECONDS = 1e9
#: Between the end of a site's undated tracks and a clock that has begun again.
_SESSION_GAP = 3600
_LOCK = ".live.lock"


class Live:
    """A tracker's boxes in, identities out, as it happens. What it sees is added to the `site`, which it makes if new.

    `model`, a MODEL or an ONNX file, is for a new site. Tracks that are more than `retention_days` old are forgotten.
    """

    def __init__(
        self,
        site: StrPath,
        model: StrPath | None = None,
        *,
        retention_days: float | None = None,
        layout: Layout | None = None,
        device: str | None = None,
    ) -> None:
        if retention_days is not None and not retention_days > 0:
            raise InputError(f"retention_days is {retention_days}. Give a number above 0.")
        self._site, chosen = SiteFolder(Path(site).resolve()), choose_device(device)
        self._keeping, self._retention = (
            Keeping(self._site, device, layout, None, 0),
            86400 * (retention_days or math.inf),
        )
        with ExitStack() as opened, self._site.owned():
            try:
                opened.enter_context(FileLock(self._site.root / _LOCK, timeout=0, thread_local=False))
            except Timeout:
                raise InputError(f"Another Live or watch is adding to {site}. Give all cameras to one.") from None
            prepare_site(self._site, None if model is None else Path(model), chosen)
            if not (self._site.data / ingested.MANIFEST).exists():
                ingested.mark(self._site.data, True, layout or Index(self._site.index).manifest.layout)
            save_journal(self._site, chosen, layout)
            ids.release(self._site, 0, crashed=True)
            check_takes_pictures((encoders := encoders_of(held := Index(self._site.index), chosen)).encoder)
            self._ids, self._model = ids.Ids(ids.reserve(self._site, 0)), held.manifest.model
            update_outputs(self._site)
            settings, layout = LinkSettings.of(self._site), layout or held.manifest.layout
            self._linker = Linker(Describer(encoders), settings, layout, self._ids.issue, self._retention)
            opened.callback(self._linker.stop)
            self._linker.roster.merged |= held.manifest.merged
            self._linker.start_from(list(latest_pieces(held, self._linker)))
            links = held.links().table
            self._site_end = float(np.nanmax(numbers(links["end"].filter(links["clock"].is_null())), initial=-np.inf))
            self._batch, self._opened = Batch(self._site.journal), opened.pop_all()
        self._events, self._turn = Events(self._linker.roster.current), threading.RLock()
        self._latest: dict[str, float] = {}
        self._merges: list[tuple[int, int]] = []
        self._shift: float | None = None
        self._saving: Future[tuple[News, range]] | None = None
        self._next_save, self._closed = time.monotonic() + _FIRST_SAVE_SECONDS, False

    def update(self, camera: str, seconds: float, frame: Pixels, boxes: ArrayLike, tracker_ids: ArrayLike) -> Ints:
        """An identity for each of the (boxes, 4) corners in an RGB `frame`; -1 while there is none to give.

        `seconds` is Unix time, or counts from any origin that the cameras share. Call it for frames without boxes too.
        """
        if not isinstance(seconds, Real) or not math.isfinite(seconds) or seconds > 100 * _DATED_SECONDS:
            raise InputError(f"The time is {seconds!r}. Give seconds as a number, such as time.time().")
        given = Frame.of(checked_pixels(frame), seconds=float(seconds))
        corners = clipped_boxes(boxes, given.size)
        return self.update_frame(camera, given, corners, checked_labels(tracker_ids, len(corners)))

    def update_frame(self, camera: str, frame: Frame, corners: Floats, labels: Ints) -> Ints:
        """As `update`, for a frame whose pixels are made only if they are needed, and boxes that have been checked."""
        assert frame.seconds is not None
        with self._turn:
            camera, seconds, dated = (
                self._checked(camera, frame.seconds),
                frame.seconds,
                frame.seconds >= _DATED_SECONDS,
            )
            self._latest[camera] = seconds
            if self._shift is None and not dated:
                self._shift = self._site_end + _SESSION_GAP - seconds if seconds < self._site_end else 0
            frame = replace(frame, seconds=seconds + (0 if dated else self._shift or 0))
            identities, cropped = self._linker.update(camera, frame, dated, corners, labels)
            self._batch.add(camera, frame, dated, corners, labels, cropped)
            self._note_merges(seconds)
            self._events.saw(camera, seconds, now := self._linker.time_of(camera), identities, corners)
            self._events.expire(camera, now)
            self._events.expire(None, self._linker.now - 2)  # From cameras that have fallen silent.
            if self._batch.is_due:
                self._flush()
                self._keep()
            return identities

    def resolve(self, ids: ArrayLike) -> Ints:
        """What these ids are called now, after merges. -1 stays -1."""
        given = np.asarray(ids)
        if given.size and given.dtype.kind not in "iu":
            raise InputError(f"The ids are {given.dtype}. Give the whole numbers that update returned.")
        with self._turn:
            return np.array(list(map(self._linker.roster.current, given.ravel().tolist())), np.int64).reshape(
                given.shape
            )

    def events(self) -> list[Event]:
        """Those since the last call: who has appeared in a camera or left it, and which identities were merged."""
        with self._turn:
            return [self._events.waiting.popleft() for _ in range(len(self._events.waiting))]

    def fall_silent(self, camera: str) -> None:
        """Everyone has left a camera whose frames have stopped coming."""
        with self._turn:
            self._events.expire(camera, math.inf)

    def close(self) -> None:
        """Link once more, and save. `resolve` and `events` still answer afterwards."""
        with self._turn:
            if self._closed:
                return
            self._closed = True
            with self._opened:
                try:
                    self._linker.finish()
                    self._note_merges(max(self._latest.values(), default=0))
                    self._events.expire(None, math.inf)
                    self._flush()
                finally:
                    self._batch.close()
                wait([self._saving] if self._saving else [])
                self._save_at_last()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _checked(self, camera: str, seconds: float) -> str:
        if self._closed:
            raise InputError("This Live has been closed. Make another.")
        if not isinstance(camera, str | int) or not (name := normal(str(camera))).strip():
            raise InputError(f"The camera is {camera!r}. Give its name as text.")
        if (last := self._latest.get(name)) is None:
            check_labels([name], "camera", "Live.update")
            check_distinct([*self._linker.roster.cameras, name], "Live.update")
            if {"", ".", ".."} & set(name.replace("\\", "/").split("/")):
                raise InputError(f"The camera {name!r} cannot name a folder of the site. Give it a plain name.")
        elif seconds < last or (last < _DATED_SECONDS <= seconds):
            raise InputError(
                f"The time of camera {name!r} went from {last} to {seconds}. It must run on, on one clock."
            )
        return name

    def _note_merges(self, seconds: float) -> None:
        merges, self._linker.roster.new_merges = self._linker.roster.new_merges, []
        self._events.merged(merges, seconds)
        self._merges += merges

    def _flush(self) -> None:
        roster = self._linker.roster
        self._batch.flush(roster.changed, roster.cameras, self._merges, self._ids.next)
        roster.changed, self._merges = set(), []

    def _keeping_now(self) -> Keeping:
        latest = max(self._latest.values(), default=0)
        before = latest - self._retention if latest - self._retention >= _DATED_SECONDS else None
        return replace(self._keeping, before=before, next_id=self._ids.next)

    def _keep(self) -> None:
        """Follow a save that has ended, or begin the next."""
        if self._saving and self._saving.done():
            saving, self._saving = self._saving, None
            try:
                news, reserved = saving.result()
            except (CrosscamError, OSError) as error:
                log.warning("The site was not saved, and will be tried again. %s", error)
                return
            self._ids.extend(reserved)
            self._linker.roster.merge(news.merged)
            self._linker.forget(set(news.forgotten))
            if news.model == self._model:
                self._linker.describer.follow(news.looks)
        elif not self._saving and time.monotonic() >= self._next_save:
            self._batch.close()
            self._batch, self._next_save = Batch(self._site.journal), time.monotonic() + _SAVE_SECONDS
            self._linker.roster.changed.update(each for each in self._linker.roster.pieces if each.is_open)
            self._saving = self._keeping_now().in_background()

    def _save_at_last(self) -> None:
        try:
            with self._site.owned():
                self._keeping_now().save()
                ids.release(self._site, self._ids.next, crashed=False)
                update_outputs(self._site)
        except BusyError as error:
            log.warning("%s What was seen is kept, and the next run, Live or watch adds it.", error)
