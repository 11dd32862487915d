"""`site.toml`: what the files cannot say. Also each clip's start."""

import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from crosscam.core.errors import InputError
from crosscam.core.layout import Layout
from crosscam.core.times import to_seconds
from crosscam.recipes import check_options, read_toml
from crosscam.recipes.options import Options

_STAMP = re.compile(
    r"(?<!\d)((?:19|20)\d\d)[-_.]?(\d\d)[-_.]?(\d\d)[T_ -]{0,3}(\d\d)[-_:.h]?(\d\d)(?:[-_:.m]?(\d\d)(?:\.?(\d{3}))?)?"
    r"(?!\d)(Z(?![a-zA-Z]))?"
)
_UNIX_STAMP = re.compile(r"(?<!\d)(1[5-9]\d{8})(\d{3})?(?!\d)")


class CameraOptions(Options):
    #: The zone of starts that name none, such as "Europe/Berlin".
    time_zone: ZoneInfo | None = None
    #: The number that the track file gives to the video's first frame. By default, its format's.
    first_frame: NonNegativeInt | None = None
    #: The tracker saw every so many frames, and numbered only those.
    stride: PositiveInt = 1
    #: A class's number or, for CVAT, its label. By default, the format's person.
    person_class: int | str | None = None
    #: For folders of frames that state none.
    frame_rate: PositiveFloat | None = None


class Site(CameraOptions):
    #: For video without tracks: an object detector on the Hugging Face hub, or a folder that holds one.
    detector: str = "facebook/detr-resnet-50"
    #: How many of each second's frames it looks at.
    detections_per_second: PositiveFloat = 8
    #: By the clip's path under FOOTAGE: a date, or seconds on the camera's own clock.
    starts: dict[str, float | datetime] = {}  # noqa: RUF012 - pydantic copies it
    cameras: dict[str, CameraOptions] = {}  # noqa: RUF012
    layout: Layout = Layout()

    def for_camera(self, camera: str) -> CameraOptions:
        own = self.cameras.get(camera, CameraOptions())
        return CameraOptions(
            **{key: getattr(own if key in own.model_fields_set else self, key) for key in CameraOptions.model_fields}
        )


def read_site(footage: Path) -> Site:
    path = footage / "site.toml"
    if not path.is_file():
        return Site()
    values = _tidy(read_toml(path))
    if isinstance(values.get("cameras"), dict):
        values["cameras"] = {name: _tidy(own) for name, own in values["cameras"].items()}
    if isinstance(layout := _tidy(values.get("layout")), dict):
        routes = layout.get("routes", [])
        values["layout"] = layout | {"routes": list(map(_tidy, routes)) if isinstance(routes, list) else routes}
    if isinstance(values.get("starts"), dict):
        values["starts"] = {name.replace("\\", "/"): start for name, start in values["starts"].items()}
    return check_options(Site, values, str(path))


def _tidy(table: Any) -> Any:
    return {key.strip().lower(): value for key, value in table.items()} if isinstance(table, dict) else table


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


def start_seconds(start: float | datetime, zone: ZoneInfo | None, clip: Path) -> tuple[float, str | None]:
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
