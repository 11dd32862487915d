"""One pass over a clip, cutting out the chosen boxes."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from PIL import Image

from crosscam.core.arrays import Floats, Ints
from crosscam.core.boxes import iou, sizes
from crosscam.core.crops import BOX
from crosscam.core.pictures import digest_of, to_jpeg
from crosscam.video.backdrop import Backdrop
from crosscam.video.boxes import Boxes
from crosscam.video.frames import VideoReader
from crosscam.video.selection import ChosenCrop, ChosenTrack

_TALLEST = 384
_QUALITY = 92
#: A tracklet has not moved if its first and last boxes overlap this much.
_STILL_IOU = 0.4


def cut(
    video: VideoReader, tracks: dict[str, ChosenTrack], boxes: Boxes, backdrop: Backdrop, folder: Path
) -> tuple[list[dict[str, Any]], pa.ListArray]:
    """Write the crops of the labelled `tracks` into `folder`. Returns a row for each, and the boxes that it stands for.

    It shows every frame to the `backdrop`, and adds to the notes and counts of `boxes`.
    """
    wanted: dict[int, list[tuple[str, ChosenCrop]]] = defaultdict(list)
    ends: dict[tuple[str, int], list[int]] = {}
    for label, track in tracks.items():
        for crop in track.crops:
            wanted[int(boxes.frames[crop.row])].append((label, crop))
            ends.setdefault((label, crop.tracklet), [crop.rows[0], 0])[1] = crop.rows[-1]
    numbers, seconds, owned, still = list[int](), [], [], []
    rows: list[dict[str, Any]] = []
    for frame in video.frames:
        backdrop.watch(frame)
        for lost in range(numbers[-1] + 1, frame.number) if numbers else ():
            for label, crop in wanted.pop(lost, ()):
                if later := _moved_on(crop, boxes, frame.number, (video.width, video.height)):
                    wanted[int(boxes.frames[later.row])].append((label, later))
        numbers.append(frame.number)
        seconds.append((frame.number - 1) / video.frame_rate if frame.seconds is None else frame.seconds)
        if frame.number not in wanted:
            continue
        pixels = frame.pixels()
        backdrop.witness(frame.number, pixels)
        for label, crop in wanted[frame.number]:
            track, (left, top, right, bottom) = tracks[label], crop.corners
            picture = Image.fromarray(pixels[top:bottom, left:right])
            picture.thumbnail((_TALLEST, _TALLEST))
            name, jpeg = f"{track.source_id}-{frame.number:06d}.jpg", to_jpeg(picture, _QUALITY)
            (folder / name).write_bytes(jpeg)
            rows.append(
                {"path": name, "track": label, "clip_time": frame.seconds, "frame": frame.number}
                | {"left": left, "top": top, "width": right - left, "height": bottom - top}
                | {"source_track": str(track.source_id), "content": digest_of(jpeg)}
                | {"first_frame": track.first_frame, "last_frame": track.last_frame}
                | {"tracklet_frame": crop.tracklet, "crop_quality": crop.quality, "crop_permanence": 0.0}
                | {"clip_width": video.width, "clip_height": video.height}
            )
            owned.append(crop.rows)
            if iou(*boxes.corners(np.array(ends[label, crop.tracklet]))) > _STILL_IOU:
                still.append((rows[-1], backdrop.patch(pixels, crop.corners), crop.corners))
    for row, patch, corners in still:
        row["crop_permanence"] = backdrop.permanence(patch, corners)
    timestamps = np.interp(boxes.frames, numbers, seconds)
    spans = np.interp([[row["first_frame"], row["last_frame"]] for row in rows], numbers, seconds).tolist()
    for row, span in zip(rows, spans, strict=True):
        row["clip_track_start"], row["clip_track_end"] = (None, None) if row["clip_time"] is None else span
    boxes.notes += video.notes
    _note_mismatch(boxes, numbers[-1])
    return rows, box_lists(boxes, timestamps, [each[boxes.frames[each] <= numbers[-1]] for each in owned])


def _moved_on(crop: ChosenCrop, boxes: Boxes, frame: int, size: tuple[int, int]) -> ChosenCrop | None:
    """In place of one whose frame was lost: the next of the boxes that it stands for."""
    for row in crop.rows[boxes.frames[crop.rows] >= frame][:1]:
        corners = np.rint(boxes.corners(np.array([row]))[0]).clip(0, size * 2).astype(int)
        if (sizes(corners) > 1).all():
            return replace(crop, row=int(row), corners=corners.tolist())
    return None


def box_lists(boxes: Boxes, seconds: Floats, owned: list[Ints]) -> pa.ListArray:
    """A list of `BOX` for each of the `owned` sets of rows."""
    rows = np.concatenate([np.empty(0, np.int64), *owned])
    columns = [boxes.frames[rows], boxes.source_frames[rows], seconds[rows], *boxes.places[rows].T]
    values = pa.StructArray.from_arrays(
        [pa.array(column, field.type) for column, field in zip(columns, BOX, strict=True)], fields=BOX
    )
    return pa.ListArray.from_arrays(np.cumsum([0, *map(len, owned)]), values)


def _note_mismatch(boxes: Boxes, last_frame: int) -> None:
    if beyond := int((boxes.frames > last_frame).sum()):
        boxes.skipped["after the last frame"] += beyond
        boxes.notes.append(
            f"Its tracks go on to frame {boxes.frames.max()}, but its last frame is {last_frame}. "
            "Check that they belong together, and first_frame and stride in site.toml."
        )
    elif len(boxes) and boxes.frames.max() <= last_frame // 2:
        boxes.notes.append(
            f"Its tracks end at frame {boxes.frames.max()} of {last_frame}. If the tracker skipped frames, "
            "the contact sheet will show empty crops: set stride in site.toml."
        )
