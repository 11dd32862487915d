"""The `labels/` folder that ultralytics' `track(save_txt=True)` writes, for a model of any task."""

from array import array
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from crosscam.core.errors import InputError
from crosscam.core.files import text_lines
from crosscam.video.boxes import Boxes
from crosscam.video.settings import CameraOptions

_COCO_PERSON = 0
_BOX_VALUES, _LEAST_POSE_VALUES = 5, 12
#: COCO's 17 keypoints, without and with their scores.
_KEYPOINT_VALUES = (34, 51)


def read_labels(files: Sequence[tuple[int, Path]], options: CameraOptions) -> Boxes:
    if isinstance(options.person_class, str):
        raise InputError(f"{files[0][1].parent} numbers its classes. Set person_class in site.toml to a number.")
    first = min(1, *(frame for frame, _ in files)) if options.first_frame is None else options.first_frame
    lines = [
        (frame, f"{path}, row {number}", cells)
        for frame, path in files
        for number, line in text_lines(path)
        if (cells := line.split())
    ]
    lengths = [len(cells) for *_, cells in lines]
    # Keypoints come in a fixed number, and an outline does not. An oriented box has four corners.
    outlines = max(lengths, default=0) > _BOX_VALUES + 2 and (
        max(lengths) - min(lengths) > 1 or max(lengths) < _LEAST_POSE_VALUES
    )
    values = array("d")
    for frame, where, cells in lines:
        values.extend([frame, *_parse(cells, where, outlines)])
    rows = np.frombuffer(values).reshape(-1, 7)
    places = np.hstack([rows[:, 2:4] - rows[:, 4:6] / 2, rows[:, 4:6]])
    frames, ids = rows[:, [0, 6]].astype(np.int64).T
    # With vid_stride=N, file k shows the video's frame k x N.
    boxes = Boxes((frames - first + 1) * options.stride, frames, ids, places, np.ones(len(rows)), relative=True)
    boxes.skip(rows[:, 1] != (options.person_class or _COCO_PERSON), "of another class")
    return boxes


def _parse(cells: list[str], where: str, outline: bool) -> list[float]:
    """Class, centre, size and id, which is -1 for a box without one."""
    try:
        values = [float(cell) for cell in cells]
    except ValueError:
        values = []
    if not (
        len(values) >= _BOX_VALUES
        and all(-1 <= value <= 2 for value in values[1:_BOX_VALUES])
        and np.isfinite(values).all()
    ):
        raise InputError(
            f"{where}: expected a class, four fractions of the frame, perhaps a score, and an id. "
            "Give the files that ultralytics' track(save_txt=True) writes."
        )
    # The last value is a score or a place unless it is whole. Those of an untracked pose may be, but fill the row
    # exactly.
    tracked = (
        len(values) > _BOX_VALUES and values[-1].is_integer() and len(values) - _BOX_VALUES not in _KEYPOINT_VALUES
    )
    if outline:
        tracked = values[-1].is_integer() and values[-1] >= 1
        points = np.reshape(values[1 : 1 + (len(values) - 1 - tracked) // 2 * 2], (-1, 2))
        values[1:_BOX_VALUES] = [*(points.min(axis=0) + points.max(axis=0)) / 2, *np.ptp(points, axis=0)]
    return [*values[:_BOX_VALUES], values[-1] if tracked else -1]
