"""Where a clip's tracks lie, and reading them whatever their format."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from crosscam.core.labels import normal
from crosscam.video.boxes import Boxes
from crosscam.video.columns import roles_of
from crosscam.video.cvat import read_cvat
from crosscam.video.kitti import read_kitti
from crosscam.video.settings import CameraOptions
from crosscam.video.track_tables import JSON_SUFFIXES, read_track_table
from crosscam.video.ultralytics import read_labels

_TABLE_SUFFIXES, _CVAT_SUFFIXES = (".txt", ".csv", ".tsv"), (".xml", ".zip")
#: These may hold tracks too, but are not read.
_OTHER_SUFFIXES = (
    ".parquet",
    ".feather",
    ".xlsx",
    ".xls",
    ".npy",
    ".npz",
    ".pkl",
    ".pickle",
    ".mat",
    ".h5",
    ".dat",
    ".mot",
)
_NOT_TRACKS = ("readme", "license", "licence", "labels", "classes", "requirements")
_KITTI_NAME, _LABEL_NAME = re.compile(r"(\d\d_\d{3})_(\d{6,})\.txt"), re.compile(r"(.+)_(\d+)\.txt")


@dataclass(frozen=True)
class TrackFiles:
    """One set of tracks, in one file or in a file for each frame."""

    kind: Literal["table", "cvat", "ultralytics", "kitti", "unknown"]
    #: The file, or the folder of the `frames`, each with its number.
    path: Path
    frames: tuple[tuple[int, Path], ...] = ()
    #: The stem of the video that they are named for, in lower case.
    stem: str = ""

    @property
    def paths(self) -> list[Path]:
        return [path for _, path in self.frames] or [self.path]

    def read(self, options: CameraOptions) -> Boxes:
        if self.frames:
            return (read_kitti if self.kind == "kitti" else read_labels)(self.frames, options)
        return (read_cvat if self.kind == "cvat" else read_track_table)(self.path, options)


def stem_of(name: str) -> str:
    return normal(name).lower()


def find_track_files(folder: Path, files: Iterable[Path]) -> list[TrackFiles]:
    """Everything among a `folder`'s `files` that might be tracks."""
    found, numbered = [], defaultdict(list)
    for path in files:
        suffix = path.suffix.lower()
        if match := _KITTI_NAME.fullmatch(path.name):
            numbered["kitti", match[1]].append((int(match[2]), path))
        elif folder.name == "labels" and (match := _LABEL_NAME.fullmatch(path.name)):
            numbered["ultralytics", match[1]].append((int(match[2]), path))
        elif path.stem.lower() in _NOT_TRACKS:
            continue
        elif suffix in _TABLE_SUFFIXES or (suffix in JSON_SUFFIXES and _lists_boxes(path)):
            found.append(TrackFiles("table", path, stem=stem_of(path.stem)))
        elif suffix in (*_CVAT_SUFFIXES, *JSON_SUFFIXES, *_OTHER_SUFFIXES):
            found.append(TrackFiles("cvat" if suffix in _CVAT_SUFFIXES else "unknown", path, stem=stem_of(path.stem)))
    for (kind, stem), frames in numbered.items():
        own = tuple(sorted(frames))
        found.append(
            TrackFiles("kitti", folder, own, stem_of(folder.name))
            if kind == "kitti"
            else TrackFiles("ultralytics", folder, own, stem_of(stem))
        )
    return found


def _lists_boxes(path: Path) -> bool:
    """Recorders leave JSON of their own beside their clips."""
    with path.open("rb") as file:
        head = file.read(2048).decode("utf-8-sig", "replace").strip()
    roles = roles_of(re.findall(r'"([^"]+)"\s*:', head))
    return head == "[]" or {"id", "left"} <= roles.keys() or {"id", "centre_x"} <= roles.keys()
