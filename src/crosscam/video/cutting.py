"""A clip's chosen boxes, as pictures in a folder and rows of a table."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from crosscam.core.arrays import Floats, Ints
from crosscam.core.boxes import iou
from crosscam.core.crops import BOX
from crosscam.core.pictures import digest_of
from crosscam.video.boxes import Boxes
from crosscam.video.films import Film
from crosscam.video.selection import ChosenTrack

#: A tracklet has not moved if its first and last boxes overlap this much.
_STILL_IOU = 0.4


def cut(film: Film, tracks: list[ChosenTrack], boxes: Boxes, folder: Path) -> tuple[list[dict[str, Any]], pa.ListArray]:
    """Write the crops of the `tracks` into `folder`. Returns a row for each, and the boxes that it stands for."""
    ends: dict[tuple[str, int], list[int]] = {}
    for track in tracks:
        for crop in track.crops:
            ends.setdefault((track.label, crop.tracklet), [crop.rows[0], 0])[1] = crop.rows[-1]
    owned, still = [], []
    rows: list[dict[str, Any]] = []
    for shot in film.shots(tracks, boxes):
        track, crop, frame = shot.track, shot.crop, int(boxes.frames[shot.crop.row])
        name, (left, top, right, bottom) = f"{track.source_id}-{frame:06d}.jpg", crop.corners
        (folder / name).write_bytes(shot.jpeg)
        rows.append(
            {"path": name, "track": track.label, "clip_time": shot.seconds, "frame": frame}
            | {"left": left, "top": top, "width": right - left, "height": bottom - top}
            | {"source_track": str(track.source_id), "content": digest_of(shot.jpeg)}
            | {"first_frame": track.first_frame, "last_frame": track.last_frame}
            | {"tracklet_frame": crop.tracklet, "crop_quality": crop.quality, "crop_permanence": 0.0}
            | {"clip_width": film.size[0], "clip_height": film.size[1]}
        )
        owned.append(crop.rows)
        if iou(*boxes.corners(np.array(ends[track.label, crop.tracklet]))) > _STILL_IOU:
            still.append((rows[-1], shot.patch(), crop.corners))
    for row, patch, corners in still:
        row["crop_permanence"] = film.backdrop.permanence(patch, corners)
    numbers, seconds = film.numbers, film.seconds
    timestamps = np.interp(boxes.frames, numbers, seconds)
    spans = np.interp([[row["first_frame"], row["last_frame"]] for row in rows], numbers, seconds).tolist()
    for row, span in zip(rows, spans, strict=True):
        row["clip_track_start"], row["clip_track_end"] = (None, None) if row["clip_time"] is None else span
    return rows, box_lists(boxes, timestamps, [each[boxes.frames[each] <= numbers[-1]] for each in owned])


def box_lists(boxes: Boxes, seconds: Floats, owned: list[Ints]) -> pa.ListArray:
    """A list of `BOX` for each of the `owned` sets of rows."""
    rows = np.concatenate([np.empty(0, np.int64), *owned])
    columns = [boxes.frames[rows], boxes.source_frames[rows], seconds[rows], *boxes.places[rows].T]
    values = pa.StructArray.from_arrays(
        [pa.array(column, field.type) for column, field in zip(columns, BOX, strict=True)], fields=BOX
    )
    return pa.ListArray.from_arrays(np.cumsum([0, *map(len, owned)]), values)
