"""`site.toml`: what the files cannot say."""

from datetime import datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt, SecretStr, field_validator

from crosscam.core.labels import normal
from crosscam.core.layout import Layout
from crosscam.recipes import check_options, read_toml
from crosscam.recipes.options import Options
from crosscam.video.columns import lacking, roles_of
from crosscam.video.patterns import compile_pattern


class CameraOptions(Options):
    #: The zone of starts that name none, such as "Europe/Berlin".
    time_zone: ZoneInfo | None = None
    #: The number that the track file gives to the video's first frame. By default, its format's.
    first_frame: NonNegativeInt | None = None
    #: The tracker saw every so many frames, and numbered only those.
    stride: PositiveInt = 1
    #: A class's number or name. By default, the format's person.
    person_class: int | str | None = None
    #: For folders of frames that state none, and for raw streams.
    frame_rate: PositiveFloat | None = None
    #: The names of a track file's columns, in place of its header.
    columns: tuple[str, ...] | None = None
    #: The width and height of the frames that the tracker saw, if they were not the video's.
    frame_size: tuple[PositiveInt, PositiveInt] | None = None

    @field_validator("columns")
    @classmethod
    def _name_a_box(cls, columns: tuple[str, ...] | None) -> tuple[str, ...] | None:
        if columns is not None and (missing := lacking(roles_of(columns))):
            raise ValueError(f"it names no column for {', nor '.join(missing)}")
        return columns


class Camera(CameraOptions):
    #: For `watch`: its stream, or its device.
    url: SecretStr | None = None


class Site(CameraOptions):
    #: For video without tracks: an object detector on the Hugging Face hub, a folder that holds one, or an ONNX file.
    detector: str = "facebook/detr-resnet-50"
    #: How many of each second's frames get boxes.
    detections_per_second: PositiveFloat = 8
    #: By the clip's path under FOOTAGE: a date, or seconds on the camera's own clock.
    starts: dict[str, float | datetime] = {}  # noqa: RUF012 - pydantic copies it
    cameras: dict[str, Camera] = {}  # noqa: RUF012
    layout: Layout = Layout()
    #: For `watch`: tracks are forgotten once they are this old.
    retention_days: PositiveFloat | None = None
    #: Where the paths of clips hold their cameras and starts. The first that fits is used.
    pattern: tuple[str, ...] = ()

    @field_validator("pattern", mode="before")
    @classmethod
    def _compile(cls, pattern: object) -> object:
        patterns = [pattern] if isinstance(pattern, str) else pattern
        for each in patterns if isinstance(patterns, list) else ():
            compile_pattern(str(each))
        return patterns

    def detected_class(self, camera: str) -> int | str | None:
        """A number is meant for the site's track files, unless the detector is the user's own too."""
        stated = self.for_camera(camera).person_class
        return stated if isinstance(stated, str) or "detector" in self.model_fields_set else None

    def for_camera(self, camera: str) -> CameraOptions:
        own = self.cameras.get(camera, CameraOptions())
        return CameraOptions(
            **{key: getattr(own if key in own.model_fields_set else self, key) for key in CameraOptions.model_fields}
        )


def read_site(footage: Path) -> Site:
    """Of a folder, or of the one that a single video lies in."""
    path = _home(footage) / "site.toml"
    if not path.is_file():
        return Site()
    values = _tidy(_normalised(read_toml(path)))
    if isinstance(values.get("cameras"), dict):
        values["cameras"] = {name: _tidy(own) for name, own in values["cameras"].items()}
    if isinstance(layout := _tidy(values.get("layout")), dict):
        routes = layout.get("routes", [])
        values["layout"] = layout | {"routes": list(map(_tidy, routes)) if isinstance(routes, list) else routes}
    if isinstance(values.get("starts"), dict):
        values["starts"] = {name.replace("\\", "/"): start for name, start in values["starts"].items()}
    return check_options(Site, values, str(path))


def locate_detector(site: Site, footage: Path) -> str:
    """A path is looked for beside site.toml first."""
    beside = _home(footage) / Path(site.detector).expanduser()
    return str(beside) if beside.exists() else site.detector


def _home(footage: Path) -> Path:
    return footage.parent if footage.is_file() else footage


def _normalised(value: Any) -> Any:
    if isinstance(value, dict):
        return {normal(key): _normalised(each) for key, each in value.items()}
    return (
        list(map(_normalised, value)) if isinstance(value, list) else normal(value) if isinstance(value, str) else value
    )


def _tidy(table: Any) -> Any:
    return {key.strip().lower(): value for key, value in table.items()} if isinstance(table, dict) else table
