"""The `labels/` folder that ultralytics' `track(save_txt=True)` writes."""

from array import array
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from crosscam.core.errors import InputError
from crosscam.core.files import text_lines
from crosscam.video.boxes import Boxes
from crosscam.video.settings import CameraOptions

_COCO_PERSON = 0


def read_labels(files: Sequence[tuple[int, Path]], options: CameraOptions) -> Boxes:
    if isinstance(options.person_class, str):
        raise InputError(f"{files[0][1].parent} numbers its classes. Set person_class in site.toml to a number.")
    first = min(1, *(frame for frame, _ in files)) if options.first_frame is None else options.first_frame
    values = array("d")
    for frame, path in files:
        for number, line in text_lines(path):
            if cells := line.split():
                values.extend([frame, *_parse(cells, f"{path}, row {number}")])
    rows = np.frombuffer(values).reshape(-1, 7)
    places = np.hstack([rows[:, 2:4] - rows[:, 4:6] / 2, rows[:, 4:6]])
    frames, ids = rows[:, [0, 6]].astype(np.int64).T
    # With vid_stride=N, file k shows the video's frame k x N.
    boxes = Boxes((frames - first + 1) * options.stride, frames, ids, places, np.ones(len(rows)), relative=True)
    boxes.skip(rows[:, 1] != (options.person_class or _COCO_PERSON), "of another class")
    return boxes


def _parse(cells: list[str], where: str) -> list[float]:
    """Class, centre, size and id, which is -1 for a box without one."""
    try:
        values = [float(cell) for cell in cells]
    except ValueError:
        values = []
    if not (5 <= len(values) <= 7 and all(-1 <= value <= 2 for value in values[1:5])):
        raise InputError(
            f"{where}: expected a class, four fractions of the frame, perhaps a score, and an id. "
            "Track with a detection model: pose, segmentation and oriented models write other rows."
        )
    # A sixth value is a score unless it is whole, and no real score is exactly 0 or 1.
    tracked = len(values) > 5 and values[-1].is_integer()
    return [*values[:5], values[-1] if tracked else -1]
