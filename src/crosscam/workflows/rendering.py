"""`render`."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from math import inf
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from crosscam.core.arrays import Pixels
from crosscam.core.clips import ClipRecord
from crosscam.core.errors import InputError
from crosscam.core.files import StrPath, replacing
from crosscam.core.findings import clock_errors
from crosscam.core.progress import progress
from crosscam.core.tables import numbers
from crosscam.core.times import parse_date, seconds_until
from crosscam.gallery.store import Index
from crosscam.site.folder import SiteFolder, index_in
from crosscam.site.footage import Footage, Positions
from crosscam.site.rendering import Composition, Stretch
from crosscam.site.visits import stays_of
from crosscam.video.drawing import write_video

Moment = str | float | datetime | None

#: Shown before and after each visit of someone who is followed.
_MARGIN_SECONDS = 0.5


@dataclass(frozen=True)
class Rendering:
    path: Path
    seconds: float
    cameras: list[str]
    #: A sentence for each clip that could not be shown.
    notes: list[str]


def render(
    site: StrPath, out: StrPath, *, identity: int | None = None, since: Moment = None, until: Moment = None
) -> Rendering:
    """Write a video of the SITE's cameras side by side, with a number and a colour for each person; or follow one.

    `since` and `until` are dates or, where clips have none, seconds.
    """
    if Path(out).suffix.lower() != ".mp4":
        raise InputError(f"--out is {out}. Name a file that ends in .mp4.")
    footage = Footage(SiteFolder.around(folder := index_in(site)))
    if footage.folder and Path(out).resolve().is_relative_to(footage.folder):
        raise InputError(f"--out is {out}, where it would be taken for a camera's clip. Put it outside the footage.")
    lanes, notes = Index.read(folder, lambda held: _Plan(held, footage, since, until).lanes(identity))
    if not lanes:
        raise InputError(" ".join(["There is no footage to show.", *notes[:1]]) if notes else "Nobody is seen then.")
    composition = Composition(lanes)

    def counted() -> Iterator[Pixels]:
        with progress("Rendering, in seconds of video", 0) as advance:
            for picture in composition.pictures():
                advance(1 / composition.rate)
                yield picture

    with replacing(Path(out)) as scratch:
        if not (frames := write_video(scratch, counted(), composition.rate)):
            raise InputError("There is no footage of that time. Check --since and --until.")
    cameras = sorted({stretch.record.camera for lane in lanes for stretch in lane})
    return Rendering(Path(out), frames / composition.rate, cameras, notes)


class _Plan:
    def __init__(self, held: Index, footage: Footage, since: Moment, until: Moment) -> None:
        self._held, self._footage, self._since, self._until = held, footage, since, until
        cameras = sorted({record.camera for record in held.clips.values()})
        self._errors = dict(zip(cameras, clock_errors(cameras, held.manifest.camera_pairs).tolist(), strict=True))
        self._notes: dict[str, None] = {}
        self._positions: dict[str, Positions] = {}

    def lanes(self, identity: int | None) -> tuple[list[list[Stretch]], list[str]]:
        if not self._held.clips:
            raise InputError(f"{self._held.folder} was made from crops, so it has no footage to show.")
        lanes = self._side_by_side() if identity is None else [self._following(identity)]
        return [lane for lane in lanes if lane], list(self._notes)

    def _side_by_side(self) -> list[list[Stretch]]:
        records, lanes = (
            sorted(self._held.clips.values(), key=lambda each: (each.camera, each.start or 0)),
            defaultdict[str, list[Stretch]](list),
        )
        for record in records:
            if record.start is None:
                self._notes[f"{record.name} has no known start. Give it under [starts] in site.toml."] = None
            else:
                later = (
                    each.start for each in records if each.camera == record.camera and (each.start or 0) > record.start
                )
                last = (next(later, None) or inf) - record.start
                lanes[record.camera] += self._stretch(record, 0, last, record.start - self._errors[record.camera], None)
        return list(lanes.values())

    def _following(self, identity: int) -> list[Stretch]:
        links, identity = self._held.links().table, self._held.manifest.current_identity(identity)
        if not len(links := links.filter(pc.field("identity") == identity)):
            raise InputError(f"{self._held.folder} has no identity {identity}. Take the id from people.csv.")
        visits, lane, reached, shown = stays_of(links), [], -inf, 0.0
        starts = numbers(visits["start"]) - [self._errors[each] for each in visits["camera"].to_pylist()]
        for row in np.argsort(starts, kind="stable").tolist():
            (visit,) = visits.slice(row, 1).to_pylist()
            if (clip := links["clip_id"][visit["row"]].as_py()) is None or visit["entered"] is None:
                continue
            # Of two views at once, it stays with the one that it is in.
            skipped = float(np.nan_to_num(max(reached - starts[row], 0)))
            if skipped and skipped + 2 * _MARGIN_SECONDS > visit["seconds"]:
                continue
            first = max(visit["entered"] + (skipped or -_MARGIN_SECONDS), 0)
            last, reached = visit["entered"] + visit["seconds"] + _MARGIN_SECONDS, starts[row] + visit["seconds"]
            lane += self._stretch(self._held.clips[clip], first, last, shown - first, identity)
            shown += last - first
        return lane

    def _stretch(self, record: ClipRecord, first: float, last: float, origin: float, who: int | None) -> list[Stretch]:
        first = max(first, self._in_clip(self._since, "--since", record, -inf))
        last = min(last, self._in_clip(self._until, "--until", record, inf))
        if not first < last:
            return []
        try:
            clip = self._footage.clip_of(record)
        except InputError as error:
            self._notes[str(error)] = None
            return []
        if record.id not in self._positions:
            self._positions[record.id] = Positions(self._held, record.id, who)
        rate = self._footage.settings.for_camera(record.camera).frame_rate
        return [Stretch(record, clip, rate, self._positions[record.id], first, last, origin)]

    def _in_clip(self, moment: Moment, option: str, record: ClipRecord, default: float) -> float:
        if moment is None:
            return default
        start = (record.start or 0) - self._errors[record.camera]
        if record.clock is None:
            with suppress(ValueError):
                return float(str(moment)) - float(start)
            raise InputError(f"{option} is {moment!r}, but {record.name} has no date. Give seconds, such as 90.")
        date = parse_date(moment if isinstance(moment, datetime) else str(moment), option)
        return float(seconds_until(np.array([start]), [record.clock], date)[0])
