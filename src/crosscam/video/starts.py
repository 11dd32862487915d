"""When each clip began."""

import re
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import PurePosixPath
from zoneinfo import ZoneInfo

from crosscam.core.clips import ClipRecord
from crosscam.core.errors import InputError
from crosscam.core.times import to_datetime, to_seconds
from crosscam.video.discovery import VIDEO_SUFFIXES
from crosscam.video.settings import Site

_STAMP = re.compile(
    r"(?<!\d)((?:19|20)\d\d)[-_.]?(\d\d)[-_.]?(\d\d)[T_ -]{0,3}(\d\d)[-_:.h]?(\d\d)(?:[-_:.m]?(\d\d)(?:\.?(\d{3}))?)?"
    r"(?!\d)(Z(?![a-zA-Z]))?"
)
_UNIX_STAMP = re.compile(r"(?<!\d)(1[5-9]\d{8})(\d{3})?(?!\d)")


class Starts:
    """The starts that site.toml and clips' names give."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._listed = {clip_named(name): start for name, start in site.starts.items()}

    def of(self, record: ClipRecord, present: bool, only_clip: bool) -> ClipRecord:
        """The record with its start. A clip that is no longer `present` keeps the one that it was given."""
        stated = self._listed.get((record.camera, record.clip))
        if stated is None and present:
            stated = start_in_name(record.clip)
        if stated is None:
            stated = _given_before(record)
        if stated is None:
            at_zero = (only_clip or record.start is not None) and not record.displaced
            return replace(record, start=0.0 if at_zero else None)
        start, clock = _seconds(stated, self._site.for_camera(record.camera).time_zone, record.name)
        text = stated.isoformat() if isinstance(stated, datetime) else stated
        return replace(record, start=start, clock=clock, stated_start=text)


def clip_named(name: str) -> tuple[str, str]:
    """The camera and the clip that a key under [starts] means."""
    path = PurePosixPath(name)
    camera, _, clip = (path.with_suffix("").as_posix() if path.suffix.lower() in VIDEO_SUFFIXES else name).partition(
        "/"
    )
    return camera, clip or camera


def _given_before(record: ClipRecord) -> float | datetime | None:
    if (stated := record.stated_start) is not None:
        return datetime.fromisoformat(stated) if isinstance(stated, str) else stated
    if record.start is None or record.clock is None:
        return record.start or None
    date, named = to_datetime(record.start, record.clock), start_in_name(record.clip)  # Format 1 kept only the outcome.
    return date.replace(tzinfo=None) if named and named.tzinfo is None else date


def start_in_name(name: str) -> datetime | None:
    """The first timestamp in a clip's name, such as 2026-01-31_08-30-00, 20260131T0830Z or Unix seconds."""
    for match in _STAMP.finditer(name):
        year, month, day, hour, minute, second, milliseconds = (int(part or 0) for part in match.groups()[:7])
        try:
            return datetime(year, month, day, hour, minute, second, 1000 * milliseconds, UTC if match[8] else None)
        except ValueError:
            continue
    if stamp := _UNIX_STAMP.search(name):
        return datetime.fromtimestamp(int(stamp[1]) + int(stamp[2] or 0) / 1000, UTC)
    return None


def _seconds(start: float | datetime, zone: ZoneInfo | None, clip: str) -> tuple[float, str | None]:
    """A start's seconds and clock."""
    if not isinstance(start, datetime):
        return start, None
    if zone is None:
        return to_seconds(start)
    if start.tzinfo is not None:
        return to_seconds(start.astimezone(zone))
    if start.replace(tzinfo=zone).utcoffset() != start.replace(tzinfo=zone, fold=1).utcoffset():
        raise InputError(
            f"{clip}: the clocks change at {start} in {zone}, so its start is ambiguous. "
            "Give it with its offset under [starts] in site.toml."
        )
    return to_seconds(start.replace(tzinfo=zone))
