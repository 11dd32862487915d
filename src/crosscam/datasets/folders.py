"""DATA as `<camera>/<track>/<picture>`."""

import os
from pathlib import Path

from crosscam.core.crops import Crops
from crosscam.core.files import visible
from crosscam.core.pictures import PICTURE_SUFFIXES


def picture_names(folder: Path) -> list[str]:
    names = os.listdir(folder)  # noqa: PTH208 - a Path for each of many thousand files is slow
    return sorted(name for name in names if name.lower().endswith(PICTURE_SUFFIXES) and name[0] != ".")


def subfolders(folder: Path) -> list[Path]:
    return [entry for entry in visible(folder) if entry.is_dir()]


def read_track_folders(root: Path) -> Crops | None:
    rows = [
        (f"{track}{os.sep}{name}", camera.name, track.name)
        for camera in subfolders(root)
        for track in subfolders(camera)
        for name in picture_names(track)
    ]
    if not rows:
        return None
    paths, cameras, tracks = zip(*rows, strict=True)
    return Crops.from_columns(path=paths, camera=cameras, track=tracks)
