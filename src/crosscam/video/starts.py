"""When each clip began: as site.toml says, or its path, or last its container."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from itertools import pairwise
from pathlib import PurePosixPath

from crosscam.core.clips import ClipRecord
from crosscam.core.times import to_datetime, to_seconds
from crosscam.video.discovery import VIDEO_SUFFIXES, Clip
from crosscam.video.frames import read_creation
from crosscam.video.settings import Site
from crosscam.video.stamps import read_stamps

#: A recorder's clips may overlap by this share of their length. Files that were converted in a batch do by more.
_OVERLAPPING = 0.2


class Starts:
    """`clips` are those in use, without their copies. `notes` fills with what a user should know of their starts."""

    def __init__(self, site: Site, clips: Sequence[Clip]) -> None:
        self._site, self.notes = site, list[str]()
        self._listed = {bare_path(name): start for name, start in site.starts.items()}
        self.notes += [f"{clip.frames}: {clip.doubt}" for clip in clips if clip.doubt and clip.path not in self._listed]
        unstated = [
            clip for clip in clips if clip.path not in self._listed and not clip.start and clip.frames.is_file()
        ]
        self._created = self._believable({clip: found for clip in unstated if (found := read_creation(clip.frames))})

    def _believable(self, created: dict[Clip, tuple[datetime, float]]) -> dict[str, datetime]:
        by_camera = defaultdict(list)
        for clip, (date, seconds) in created.items():
            by_camera[clip.camera].append((date, seconds, clip.path))
        believed: dict[str, datetime] = {}
        for camera, own in by_camera.items():
            if any(
                (later[0] - date).total_seconds() <= (1 - _OVERLAPPING) * seconds
                for (date, seconds, _), later in pairwise(sorted(own))
            ):
                self.notes.append(
                    f"The dates inside {camera}'s files overlap, as after a conversion, and were not used."
                )
            else:
                believed |= {path: date for date, _, path in own}
        return believed

    def of(self, record: ClipRecord, clip: Clip | None, only_clip: bool) -> ClipRecord:
        """The record with its start. Without its `clip`, which is gone, it keeps the one that it was given."""
        path = clip.path if clip else record.path or (record.clip if record.clip == record.camera else record.name)
        listed = None if record.displaced else self._listed.get(path)
        earlier = None if clip and record.start_from == "container" else _given_before(record)
        candidates = [
            ("site.toml", listed),
            ("path", clip.start if clip else None),
            (record.start_from, earlier),
            ("container", self._created.get(path) if clip else None),
        ]
        source, stated = next((each for each in candidates if each[1] is not None), ("", None))
        # A lone file's date may be that of its conversion, and nothing else of its camera's can bear it out.
        record = replace(record, path=path, start_from=source, doubtful_start=source == "container" and only_clip)
        if stated is None:
            at_zero = (only_clip or record.start == 0) and not record.displaced
            return replace(record, start=0.0 if at_zero else None, clock=None, stated_start=None)
        if not isinstance(stated, datetime):
            return replace(record, start=stated, clock=None, stated_start=stated)
        start, clock = to_seconds(self._in_zone(stated, record.camera, clip))
        return replace(record, start=start, clock=clock, stated_start=stated.isoformat())

    def _in_zone(self, start: datetime, camera: str, clip: Clip | None) -> datetime:
        if (zone := self._site.for_camera(camera).time_zone) is None:
            return start
        if start.tzinfo is not None:
            return start.astimezone(zone)
        if clip and start.replace(tzinfo=zone).utcoffset() != start.replace(tzinfo=zone, fold=1).utcoffset():
            self.notes.append(
                f"{clip.frames}: the clocks change at {start} in {zone}, and the time before the change was taken. "
                "If it is the one after, give it with its offset under [starts] in site.toml."
            )
        return start.replace(tzinfo=zone)


def bare_path(name: str) -> str:
    """A key under [starts], as `Clip.path` has it."""
    path = PurePosixPath(name)
    return (path.with_suffix("") if path.suffix.lower() in VIDEO_SUFFIXES else path).as_posix()


def _given_before(record: ClipRecord) -> float | datetime | None:
    if (stated := record.stated_start) is not None:
        return datetime.fromisoformat(stated) if isinstance(stated, str) else stated
    if record.start is None or record.clock is None:
        return record.start or None
    date, named = to_datetime(record.start, record.clock), read_stamps([record.clip])[0].start  # Format 1 kept no more.
    return date.replace(tzinfo=None) if named and named.tzinfo is None else date
