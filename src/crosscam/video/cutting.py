"""One pass over a clip, cutting out the chosen boxes."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from PIL import Image

from crosscam.core.pictures import digest_of, to_jpeg
from crosscam.video.boxes import Boxes
from crosscam.video.frames import Reel
from crosscam.video.selection import ChosenTrack

_TALLEST = 384
_QUALITY = 92


def cut(reel: Reel, tracks: dict[str, ChosenTrack], boxes: Boxes, folder: Path) -> list[dict[str, Any]]:
    """Write the crops of the labelled `tracks` into `folder`, and return a row for each.

    Times are seconds since the clip's start. Adds to the notes and counts of `boxes`.
    """
    wanted: dict[int, list[tuple[str, list[int]]]] = defaultdict(list)
    for label, track in tracks.items():
        for number, corners in zip(track.frames.tolist(), track.corners.tolist(), strict=True):
            wanted[number].append((label, corners))
    ends = {number for track in tracks.values() for number in (track.first_frame, track.last_frame)}
    seconds: dict[int, float | None] = {}
    rows: list[dict[str, Any]] = []
    for frame in reel.frames:
        if frame.number in ends:
            seconds[frame.number] = frame.seconds
        if frame.number not in wanted:
            continue
        pixels = frame.pixels()
        for label, (left, top, right, bottom) in wanted[frame.number]:
            track, crop = tracks[label], Image.fromarray(pixels[top:bottom, left:right])
            crop.thumbnail((_TALLEST, _TALLEST))
            name, jpeg = f"{track.source_id}-{frame.number:06d}.jpg", to_jpeg(crop, _QUALITY)
            (folder / name).write_bytes(jpeg)
            place = {"left": left, "top": top, "width": right - left, "height": bottom - top}
            rows.append(
                {"path": name, "track": label, "time": frame.seconds, "frame": frame.number, **place}
                | {"source_track": str(track.source_id), "content": digest_of(jpeg)}
                | {"first_frame": track.first_frame, "last_frame": track.last_frame}
            )
    for row in rows:
        row["track_start"] = seconds.get(row["first_frame"], row["time"])
        row["track_end"] = seconds.get(
            row["last_frame"], row["time"] if row["last_frame"] < frame.number else frame.seconds
        )
    if beyond := int((boxes.frames > frame.number).sum()):
        boxes.skipped["after the last frame"] += beyond
        boxes.notes.append(
            f"Its tracks go on to frame {boxes.frames.max()}, but its last frame is {frame.number}. "
            "Check that they belong together, and first_frame and stride in site.toml."
        )
    elif len(boxes) and boxes.frames.max() <= frame.number // 2:
        boxes.notes.append(
            f"Its tracks end at frame {boxes.frames.max()} of {frame.number}. If the tracker skipped frames, "
            "the contact sheet will show empty crops: set stride in site.toml."
        )
    return rows
