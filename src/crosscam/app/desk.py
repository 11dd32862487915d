"""What the served page can ask of a site. Reading needs no lock, so it goes on while another process writes."""

import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from crosscam.app.contents import Contents, contents_of
from crosscam.app.lookalikes import Likenesses
from crosscam.app.page import pictures_of
from crosscam.app.report import check_linked, update_outputs
from crosscam.core.errors import BusyError, InputError
from crosscam.core.given import clipped_boxes, whole_pixels
from crosscam.core.labels import check_labels, normal
from crosscam.core.links import ANSWER_COLUMNS, TrackKey, track_keys
from crosscam.core.pictures import read_picture, to_jpeg
from crosscam.core.tables import among
from crosscam.core.transactions import version_of
from crosscam.gallery.forgetting import anchors_of_identity, forget_anchors
from crosscam.gallery.manifest import MANIFEST
from crosscam.gallery.store import Index, IndexWriter, editing
from crosscam.site import corrections
from crosscam.site.folder import SiteFolder, owning_index
from crosscam.site.footage import Footage, Positions
from crosscam.site.forgetting import purge
from crosscam.site.linking import take_answers, update_links
from crosscam.site.names import take_names
from crosscam.site.rendering import Composition, Stretch
from crosscam.site.settings import LinkSettings
from crosscam.site.whole_frames import PeopleFinder, seems_whole
from crosscam.video.drawing import write_video

if TYPE_CHECKING:
    from crosscam.site.search import Snapshot

_COMPARED_CROPS = 200_000
#: The tables and the report are written again once corrections have paused for so many seconds.
_PAUSE_SECONDS = 4.0
_PLAYED_SECONDS, _PLAYED_WIDTH = 12, 960
_SUGGESTED, _LONGEST_NAME = 8, 200


@dataclass(frozen=True)
class _Shown:
    version: tuple[object, ...]
    contents: Contents
    #: The likenesses hold for as long as the INDEX has these parts, and was not linked anew.
    parts: object
    likenesses: Likenesses


class Desk:
    def __init__(self, index: Path, device: str | None) -> None:
        self._index, self._site, self._device = index, SiteFolder.around(index), device
        self._writing, self._reading, self._searching = threading.RLock(), threading.Lock(), threading.Lock()
        self._shown: _Shown | None = None
        self._snapshot: Snapshot | None = None
        self._pause: threading.Timer | None = None
        self.contents()

    def contents(self) -> dict[str, Any]:
        return self._current().contents.data

    def version(self) -> str:
        return str(self.contents()["version"])

    def pictures(self, tracks: list[TrackKey]) -> list[list[str]]:
        links = self._current().contents.links
        links = links.filter(among(links["track"], (label for _, label in tracks)))
        found = dict(
            zip(track_keys(links), Index.read(self._index, lambda held: pictures_of(held, links)), strict=True)
        )
        return [found.get(key, []) for key in tracks]

    def lookalikes(self, identity: int) -> list[int]:
        shown = self._current()
        return [each for each, _ in shown.likenesses.among(shown.contents.links).of_person(identity, _SUGGESTED)]

    def join(self, identity: int, other: int) -> None:
        with self._editing() as held:
            corrections.join(held, identity, other)

    def take_out(self, tracks: list[TrackKey], nobody: bool) -> None:
        with self._editing() as held:
            corrections.take_out(held, tracks, "nobody" if nobody else "apart")

    def undo(self, number: int) -> None:
        with self._editing() as held:
            corrections.undo(held, number)

    def name(self, identity: int, name: str) -> None:
        check_labels([name := " ".join(normal(name).split())[:_LONGEST_NAME]], "name", "That name cannot be used")
        with self._editing() as held:
            names = held.manifest.names | {self._existing(held, identity): name}
            held.manifest.names = {each: own for each, own in names.items() if own}

    def staff(self, identity: int, staff: bool) -> None:
        with self._editing() as held:
            identity = self._existing(held, identity)
            held.manifest.staff = sorted({*held.manifest.staff} - {identity} | ({identity} if staff else set()))

    def answer(self, track: TrackKey, other: TrackKey, same: bool | None, drawn: str | None) -> None:
        """None withdraws an answer."""
        with self._editing() as held:
            if same is not None:
                for key in (track, other):
                    self._row(held, key)
                corrections.check_answer(held, (track, other), same)
            row = dict(zip(ANSWER_COLUMNS.names, (*track, *other, same, drawn), strict=True))
            take_answers(held, pa.Table.from_pylist([row], ANSWER_COLUMNS))

    def link(self) -> None:
        with self._editing() as held:
            update_links(held, LinkSettings.of(self._site, **held.manifest.linked_with or {}))

    def forget(self, identity: int) -> None:
        with self._writing, owning_index(self._index):
            with self._editing() as held:
                forget_anchors(held, anchors_of_identity(held, identity))
            if self._site:
                purge(self._site, update_outputs(self._site))

    def video(self, track: TrackKey, seconds: float | None) -> tuple[bytes, float, float]:
        """Footage from that second of its clip, or from the track's start; and the seconds that it spans."""

        def stretch(held: Index) -> Stretch:
            row, footage = self._row(held, track), Footage(self._site)
            if row["clip_id"] is None:
                raise InputError("This track came from a table of crops, so there is no footage of it.")
            record, began = held.clips[row["clip_id"]], (row["spells"] or [{}])[0].get("start") or 0
            first, rate = (
                max(0, began - 0.5 if seconds is None else seconds),
                footage.settings.for_camera(record.camera).frame_rate,
            )
            positions = Positions(held, record.id, row["identity"])
            return Stretch(record, footage.clip_of(record), rate, positions, first, first + _PLAYED_SECONDS, 0)

        composition = Composition([[played := Index.read(self._index, stretch)]], _PLAYED_WIDTH)
        with tempfile.TemporaryDirectory() as scratch:
            if not (
                frames := write_video(
                    path := Path(scratch, "a.mp4"), composition.pictures(), composition.rate, "ultrafast"
                )
            ):
                raise InputError("The clip ends here.")
            return path.read_bytes(), played.first, played.first + frames / composition.rate

    def look_at(self, picture: bytes) -> tuple[bytes, list[Any], str | None]:
        """The picture upright, the people in it, and why none could be sought."""
        pixels = np.asarray(upright := read_picture(picture))
        if not seems_whole(pixels):
            return to_jpeg(upright, 90), [(0, 0, *upright.size)], None
        try:
            with self._searching:
                return to_jpeg(upright, 90), self._find_people(pixels), None
        except InputError as error:
            return to_jpeg(upright, 90), [], str(error)

    def search(self, picture: bytes, box: list[float]) -> list[tuple[int, float]]:
        """The likeliest identities, each with its probability."""
        from crosscam.runtime.devices import choose_device
        from crosscam.site.search import Snapshot

        upright = read_picture(picture)
        crop = np.asarray(
            upright.crop(tuple(whole_pixels(clipped_boxes([box], upright.size), upright.size)[0].tolist()))
        )
        with self._searching:
            snapshot = (
                self._snapshot.current() if self._snapshot else Snapshot.of(self._index, choose_device(self._device))
            )
            self._snapshot, (cosines, probabilities) = snapshot, snapshot.match([crop], None)
        best, found = np.lexsort((-cosines, -probabilities))[:200], dict[int, float]()
        for row, identity in zip(best, snapshot.gallery.tracks["identity"].take(best).to_pylist(), strict=True):
            found.setdefault(identity, float(probabilities[row]))
        return list(found.items())[:_SUGGESTED]

    def close(self) -> None:
        if self._pause:
            self._pause.cancel()
            self._write_outputs()

    @cached_property
    def _find_people(self) -> Callable[..., list[Any]]:
        return PeopleFinder(self._site, self._device)

    def _current(self) -> _Shown:
        def load(held: Index) -> _Shown:
            check_linked(held)
            parts, last = (
                ([part.name for part in held.parts()], held.manifest.model, sorted(track_keys(held.links().table))),
                self._shown,
            )
            likenesses = last.likenesses if last and last.parts == parts else Likenesses.of(held, _COMPARED_CROPS)
            return _Shown(version, contents_of(held, likenesses, None, notes), parts, likenesses)

        with self._reading:
            notes = (self._site and self._site.recall("notes")) or []
            version = (version_of(self._index / MANIFEST), notes)
            if self._shown is None or self._shown.version != version:
                self._shown = Index.read(self._index, load)
            return self._shown

    @contextmanager
    def _editing(self) -> Iterator[IndexWriter]:
        try:
            with self._writing, owning_index(self._index), editing(self._index) as held:
                if self._site:
                    take_names(self._site, held.manifest)
                yield held
        except BusyError:
            raise BusyError(
                "The site is being updated by run or watch, so that was not done. Try again shortly."
            ) from None
        if self._pause:
            self._pause.cancel()
        self._pause = threading.Timer(_PAUSE_SECONDS, self._write_outputs)
        self._pause.start()

    def _write_outputs(self) -> None:
        """Whoever else is writing will do it."""
        if self._site:
            with self._writing, suppress(BusyError), self._site.owned():
                with editing(self._index) as held:
                    take_names(self._site, held.manifest)
                update_outputs(self._site)

    def _existing(self, held: Index, identity: int) -> int:
        if (identity := held.manifest.current_identity(identity)) not in held.links().table["identity"].to_numpy():
            raise InputError(f"There is no person {identity} any more.")
        return identity

    def _row(self, held: Index, key: TrackKey) -> dict[str, Any]:
        links = held.links().table
        for row in links.filter(among(links["camera"], key[:1]) & among(links["track"], key[1:])).to_pylist():
            return dict(row)
        raise InputError("That track has been linked anew, or forgotten, since the page was loaded.")
