"""CVAT for video 1.1, as XML or as the exported zip; and its MOT 1.1 zip."""

import math
import zipfile
import zlib
from collections import Counter
from pathlib import Path
from typing import IO
from xml.parsers import expat

import numpy as np

from crosscam.core.errors import InputError
from crosscam.core.limits import check_text_size
from crosscam.video.boxes import Boxes
from crosscam.video.classes import person_labels
from crosscam.video.settings import CameraOptions
from crosscam.video.track_tables import read_zipped_mot

_OTHER_SHAPES = ("polygon", "polyline", "points", "ellipse", "cuboid", "mask", "skeleton")
_OCCLUDED_VISIBILITY = 0.4
_REMEDY = "Export each task by itself, as 'CVAT for video 1.1'."


def read_cvat(path: Path, options: CameraOptions) -> Boxes:
    if path.suffix.lower() != ".zip":
        check_text_size(path, path.stat().st_size)
        with path.open("rb") as file:
            return _read_xml(file, path, options)
    try:
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if not name.startswith("__MACOSX")]
            (member,) = (name for name in names if name.rpartition("/")[2] in ("annotations.xml", "gt.txt"))
            if member.endswith(".txt"):
                return read_zipped_mot(archive, member, path, options)
            check_text_size(path, archive.getinfo(member).file_size)
            with archive.open(member) as content:
                return _read_xml(content, path, options)
    except (zipfile.BadZipFile, zlib.error, ValueError) as error:
        cause = "it must hold one annotations.xml or gt.txt" if type(error) is ValueError else error
        raise InputError(f"Cannot read {path} ({cause}). {_REMEDY}") from None


def _read_xml(file: IO[bytes], path: Path, options: CameraOptions) -> Boxes:
    rows, labels, skipped = _parse(file, path)
    table = np.array(rows).reshape(-1, 7)
    # CVAT numbers the video's own frames, even in a task that steps over some, so no stride applies.
    frames, ids = table[:, :2].astype(np.int64).T
    boxes = Boxes(frames - (options.first_frame or 0) + 1, frames, ids, table[:, 2:6], table[:, 6], skipped=skipped)
    if labels:
        people = person_labels(sorted(set(labels)), options.person_class, path)
        boxes.skip(~np.isin(labels, people), "of another class")
    return boxes


def _parse(file: IO[bytes], path: Path) -> tuple[list[tuple[float, ...]], list[str], Counter[str]]:
    rows: list[tuple[float, ...]] = []
    labels: list[str] = []
    skipped: Counter[str] = Counter()
    track: dict[str, str] = {}
    tasks: set[str | None] = set()
    parser = expat.ParserCreate()

    def enter(tag: str, attributes: dict[str, str]) -> None:
        nonlocal track
        if tag == "image":
            raise ValueError("it annotates pictures, not tracks")
        if tag == "track":
            track = attributes
            tasks.add(attributes.get("task_id"))
            if len(tasks) > 1:
                raise ValueError("it holds several tasks")
        elif attributes.get("outside") == "1":
            return
        elif tag == "box":
            visibility = _OCCLUDED_VISIBILITY if attributes.get("occluded") == "1" else 1.0
            rows.append((int(attributes["frame"]), int(track["id"]), *_upright(attributes), visibility))
            labels.append(track["label"])
        elif tag in _OTHER_SHAPES:
            skipped["not a box"] += 1

    def root(tag: str, attributes: dict[str, str]) -> None:
        if tag != "annotations":
            raise ValueError(f"it starts with <{tag}>, not <annotations>")
        parser.StartElementHandler = enter

    def refuse_entity(*_: object) -> None:
        raise ValueError("it declares entities, which can expand without bound")

    parser.StartElementHandler, parser.EntityDeclHandler = root, refuse_entity
    try:
        parser.ParseFile(file)
    except (expat.ExpatError, ValueError, KeyError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"{path}, row {parser.CurrentLineNumber}: {cause}. {_REMEDY}") from None
    return rows, labels, skipped


def _upright(box: dict[str, str]) -> tuple[float, float, float, float]:
    """Left, top, width and height of the upright box round one that is turned about its centre."""
    left, top, right, bottom = corners = [float(box[name]) for name in ("xtl", "ytl", "xbr", "ybr")]
    if not all(map(math.isfinite, corners)):
        raise ValueError("a corner is not a number")
    angle = math.radians(float(box.get("rotation", 0)))
    cosine, sine = abs(math.cos(angle)), abs(math.sin(angle))
    width, height = (
        (right - left) * cosine + (bottom - top) * sine,
        (right - left) * sine + (bottom - top) * cosine,
    )
    return (left + right - width) / 2, (top + bottom - height) / 2, width, height
