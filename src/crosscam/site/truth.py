"""MOT files with true people, paired with a site's own."""

from pathlib import Path

import numpy as np

from crosscam.core.errors import InputError
from crosscam.core.files import visible
from crosscam.core.labels import normal
from crosscam.metrics.tracking import NamedBoxes
from crosscam.video.settings import CameraOptions
from crosscam.video.track_tables import read_track_table

_SUFFIXES = (".txt", ".csv")


def pair_files(tracks: Path, truth: Path, clips: list[tuple[str, str]]) -> dict[Path, Path]:
    """For each file under `truth`, the site's file under `tracks`. `clips` are the site's cameras and clips."""
    cameras = [camera for camera, _ in clips]
    homes = {f"{camera}/{clip}": tracks / camera / f"{clip}.txt" for camera, clip in clips}
    homes |= {camera: homes[f"{camera}/{clip}"] for camera, clip in clips if cameras.count(camera) == 1}
    paired: dict[Path, Path] = {}
    for path in _mot_files(truth):
        name = normal(path.relative_to(truth).with_suffix("").as_posix().removesuffix("/gt/gt"))
        if name not in homes or homes[name] in paired.values():
            raise InputError(
                f"{path} is the truth of no clip of the site, or of one that has another. Keep one file for a clip, "
                f"named <camera>.txt or <camera>/<clip>.txt, such as {'/'.join(clips[0])}.txt."
            )
        paired[path] = homes[name]
    if not paired:
        raise InputError(f"Found no MOT file in {truth}. Give a folder of <camera>.txt or <camera>/<clip>.txt.")
    return paired


def _mot_files(folder: Path) -> list[Path]:
    if (sequence := folder / "gt" / "gt.txt").is_file():
        return [sequence]
    entries = visible(folder)
    files = [
        path for path in entries if path.suffix.lower() in _SUFFIXES and path.stem.lower() not in ("readme", "labels")
    ]
    return files + [path for inner in entries if inner.is_dir() for path in _mot_files(inner)]


def read_boxes(path: Path) -> NamedBoxes:
    """With frames as the file numbers them. A clip in which nobody was tracked has no file."""
    if not path.exists():
        return NamedBoxes(np.empty(0, np.int64), np.empty(0, np.int64), np.empty((0, 4)))
    boxes = read_track_table(path, CameraOptions())
    if (boxes.ids < 0).any():
        raise InputError(f"{path} has boxes without an id. Give each its person's number, or remove them.")
    pairs, counts = np.unique(np.column_stack([boxes.source_frames, boxes.ids]), axis=0, return_counts=True)
    if len(twice := pairs[counts > 1]):
        raise InputError(f"{path} has person {twice[0, 1]} twice in frame {twice[0, 0]}. Remove one of the boxes.")
    return NamedBoxes(boxes.source_frames, boxes.ids, boxes.places)
