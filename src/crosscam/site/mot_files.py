"""The tracker's own boxes as MOT text, with each identity as the id."""

from collections.abc import Iterator
from pathlib import PurePosixPath

import numpy as np

from crosscam.core.arrays import Bools, Floats, Ints, best_by, expand_ranges, members, renumber
from crosscam.core.boxes import areas, sizes
from crosscam.core.crops import Crops
from crosscam.core.errors import InputError
from crosscam.core.tracklets import Tracklets

_LONGEST_FILLED_SECONDS = 1.0


def mot_file_name(camera: str, clip: str) -> str:
    name = PurePosixPath(camera, f"{clip}.txt")
    if name.is_absolute() or ".." in name.as_posix().replace("\\", "/").split("/"):
        raise InputError(f"The DATA is damaged: {name} cannot be a camera and a clip. Ingest it again.")
    return name.as_posix()


def mot_files(crops: Crops, tracklets: Tracklets, identities: Ints, shown: Bools) -> Iterator[tuple[str, str]]:
    """`<camera>/<clip>.txt` and its text, for each clip with boxes. The last two arguments are by tracklet."""
    paths = tracklets.paths
    for rows in members(renumber(tracklets.clips[paths.tracklets])):
        (clip,) = crops.table.slice(crops.tracklet_rows[paths.tracklets[rows[0]]], 1).to_pylist()
        rows = rows[shown[paths.tracklets[rows]]]
        # Of two boxes on one body, the larger. This also sorts them by identity, then frame.
        places = renumber(identities[paths.tracklets[rows]] * (int(paths.frames.max()) + 1) + paths.frames[rows])
        rows = rows[best_by(places, areas(paths.boxes[rows]))]
        frames, ids, boxes = paths.source_frames[rows], identities[paths.tracklets[rows]], paths.boxes[rows]
        if clip["clip_detected"]:
            frames, ids, boxes = _filled(frames, ids, boxes, paths.seconds[rows])
        table = np.column_stack([frames, ids, boxes[:, :2], sizes(boxes)])[np.lexsort((ids, frames))].round(2)
        yield (
            mot_file_name(clip["camera"], clip["clip"]),
            "".join("{:.0f},{:.0f},{:g},{:g},{:g},{:g},1,-1,-1,-1\n".format(*row) for row in table.tolist()),
        )


def _filled(frames: Ints, ids: Ints, boxes: Floats, seconds: Floats) -> tuple[Ints, Ints, Floats]:
    """With the frames between an identity's detections interpolated. Rows are sorted by identity, then frame."""
    bridged = np.zeros(len(frames), bool)
    bridged[:-1] = (np.diff(ids) == 0) & (np.diff(seconds) <= _LONGEST_FILLED_SECONDS)
    following = np.arange(len(frames)) + bridged
    rows, filled = expand_ranges(frames, np.maximum(frames[following], frames + 1))
    along = (filled - frames[rows]) / np.maximum(frames[following] - frames, 1)[rows]
    return filled, ids[rows], boxes[rows] + along[:, None] * (boxes[following] - boxes)[rows]
