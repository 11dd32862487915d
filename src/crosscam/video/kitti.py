"""The file for each frame that DeepStream's `kitti-track-output-dir` gets."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from crosscam.core.errors import InputError
from crosscam.core.files import text_lines
from crosscam.video.boxes import Boxes
from crosscam.video.classes import person_labels
from crosscam.video.settings import CameraOptions

_COLUMNS = 17
#: The id of a box that the tracker has not taken up. Others may have a random upper half.
_UNTRACKED, _LOWER_HALF = 2**64 - 1, 2**32 - 1


def read_kitti(files: Sequence[tuple[int, Path]], options: CameraOptions) -> Boxes:
    """A row is a class, an id, three unused values, the corners, seven more unused, and a score."""
    rows, labels = [], []
    for frame, path in files:
        for number, line in text_lines(path):
            if cells := line.split():
                # A class's name may have spaces.
                words = next((place for place, cell in enumerate(cells) if cell[0] in "-0123456789"), 0)
                try:
                    if len(cells) - words < _COLUMNS - 2 or not words:
                        raise ValueError
                    track = int(cells[words])
                    rows.append(
                        (
                            frame,
                            -1 if track == _UNTRACKED else track & _LOWER_HALF,
                            *map(float, cells[words + 4 : words + 8]),
                        )
                    )
                except ValueError:
                    raise InputError(
                        f"{path}, row {number}: expected a class, a track id and a box, as KITTI has them. "
                        "Give the files of DeepStream's kitti-track-output-dir, not of gie-kitti-output-dir."
                    ) from None
                labels.append(" ".join(cells[:words]))
    table = np.array(rows).reshape(-1, 6)
    frames, ids = table[:, :2].astype(np.int64).T
    places = np.hstack([table[:, 2:4], table[:, 4:] - table[:, 2:4]])
    boxes = Boxes((frames - (options.first_frame or 0)) * options.stride + 1, frames, ids, places, np.ones(len(table)))
    if labels:
        people = person_labels(sorted(set(labels)), options.person_class, files[0][1].parent)
        boxes.skip(~np.isin(labels, people), "of another class")
    return boxes
