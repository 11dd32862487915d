"""What detecting a clip leaves on disk until it is cut: its boxes, and pictures of them, a stretch at a time.

So a clip is decoded once, memory does not grow with its length, and an interrupted one goes on where it was.
"""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from crosscam.core.arrays import Bools
from crosscam.core.boxes import sizes
from crosscam.core.files import replacing, write_json
from crosscam.video.backdrop import Backdrop
from crosscam.video.boxes import Boxes
from crosscam.video.detection.following import Follower, Sighting
from crosscam.video.films import Shot, cut_out
from crosscam.video.frames import VideoReader
from crosscam.video.selection import ChosenTrack

_STRETCH_SECONDS = 30
#: Between pictures of someone who has not moved.
_STILL_SECONDS = 2.0
_WHOLE, _BACKDROP = "whole.json", "backdrop.npy"
_MOT = ("frame", "id", "left", "top", "width", "height", "score")
_SCHEMA = pa.schema(
    {name: pa.int64() if name in ("frame", "id") else pa.float64() for name in (*_MOT, "seconds")}
    | {"source_frame": pa.int64(), "corners": pa.list_(pa.int64()), "jpeg": pa.binary(), "patch": pa.binary()}
)


def is_whole(folder: Path) -> bool:
    return (folder / _WHOLE).exists()


def fill(folder: Path, video: VideoReader, follow: Callable[[int], Follower], advance: Callable[[float], None]) -> None:
    """`follow` makes a follower from its first id. `advance` is told of each second of video, and may raise."""
    stretches = _stretches(folder)
    done = int(stretches[-1].stem) if stretches else 0
    follower = follow(int(_read(folder, ["id"])["id"].to_numpy().max(initial=-1)) + 1)
    stretch, told = Stretch((video.width, video.height), video.frame_rate), done
    for frame in video.frames:
        stretch.backdrop.watch(frame)
        if frame.number > done:
            stretch.add(follower.push(frame))
        if frame.number - told >= video.frame_rate:
            advance((frame.number - told) / video.frame_rate)
            told = frame.number
        if follower.settled - done >= _STRETCH_SECONDS * video.frame_rate:
            stretch.save(folder, done := follower.settled, even_if_empty=True)
    stretch.add(follower.flush())
    stretch.save(folder, follower.settled)
    stretch.save_backdrop(folder)
    stretch.describe(folder, video.notes)


def seconds_done(folder: Path, frame_rate: float) -> float:
    return max((int(path.stem) for path in _stretches(folder)), default=0) / frame_rate


class Stretch:
    """What has not been written yet. The backdrop is shown `watched_rate` frames a second; by default, all."""

    def __init__(self, size: tuple[int, int], frame_rate: float, watched_rate: float | None = None) -> None:
        self._size, self._frame_rate, self.backdrop = size, frame_rate, Backdrop(*size, watched_rate or frame_rate)
        self._rows: list[dict[str, Any]] = []
        #: By id, the frame of its last picture.
        self._pictured: dict[int, int] = {}

    def add(self, sightings: list[Sighting], source_frame: int | None = None) -> None:
        gap = _STILL_SECONDS * self._frame_rate
        for number, group in groupby(sorted(sightings, key=_number), _number):
            pixels = None
            for each in group:
                frame, place = each.frame, np.append(each.corners[:2], sizes(each.corners)).round(1)
                row = dict(zip(_MOT, (number, each.id, *place, each.score), strict=True))
                row |= {"seconds": frame.seconds, "source_frame": source_frame or number}
                inside = np.rint(each.corners).clip(0, frame.size * 2).astype(int)
                due = each.pictured or number - self._pictured.get(each.id, -gap) >= gap
                if due and (sizes(inside) > 0).all():
                    pixels, corners = frame.pixels() if pixels is None else pixels, inside.tolist()
                    patch = self.backdrop.patch(pixels, corners).tobytes()
                    row |= {"corners": corners, "jpeg": cut_out(pixels, corners), "patch": patch}
                    self._pictured[each.id] = number
                self._rows.append(row)

    def save(self, folder: Path, last_frame: int, even_if_empty: bool = False) -> None:
        if self._rows or even_if_empty:
            with replacing(folder / f"{last_frame:012d}.parquet") as scratch:
                pq.write_table(pa.Table.from_pylist(self._rows, _SCHEMA), scratch, compression="none")
        recent = last_frame - _STILL_SECONDS * self._frame_rate
        self._rows, self._pictured = [], {each: frame for each, frame in self._pictured.items() if frame > recent}

    def save_backdrop(self, folder: Path) -> None:
        with replacing(folder / _BACKDROP) as scratch, scratch.open("wb") as file:
            np.save(file, self.backdrop.views)

    def describe(self, folder: Path, notes: list[str]) -> None:
        write_json(folder / _WHOLE, {"size": self._size, "frame_rate": self._frame_rate, "notes": notes})


def _number(sighting: Sighting) -> int:
    return sighting.frame.number


def _stretches(folder: Path) -> list[Path]:
    return sorted(folder.glob("[0-9]*.parquet"))


def _read(folder: Path, columns: list[str]) -> pa.Table:
    tables = (_stretch(path, columns) for path in _stretches(folder))
    return pa.concat_tables([_SCHEMA.empty_table().select(columns), *tables])


def _stretch(path: Path, columns: list[str]) -> pa.Table:
    with pq.ParquetFile(path) as file:
        return file.read(columns)


class SpooledFilm:
    """Stands in for the video, once it has been detected to its end."""

    def __init__(self, folder: Path) -> None:
        facts, self._folder = json.loads((folder / _WHOLE).read_bytes()), folder
        self.size: tuple[int, int] = tuple(facts["size"])
        self.frame_rate, self._notes = facts["frame_rate"], facts["notes"]
        self.backdrop = Backdrop(*self.size, self.frame_rate)
        if (folder / _BACKDROP).exists():
            self.backdrop.views = np.load(folder / _BACKDROP)
        self._boxes = _read(folder, [*_MOT, "seconds", "source_frame", "corners"]).sort_by(
            [("frame", "ascending"), ("id", "ascending")]
        )
        frames, rows = np.unique(self._boxes["frame"], return_index=True)
        seconds = self._boxes["seconds"].to_numpy()[rows]
        self.numbers = frames.tolist() or [1]
        self.seconds = np.where(np.isnan(seconds), (frames - 1) / self.frame_rate, seconds).tolist() or [0.0]

    def boxes(self) -> Boxes:
        frames, source_frames, ids = (self._boxes[name].to_numpy() for name in ("frame", "source_frame", "id"))
        places = np.column_stack([self._boxes[name] for name in _MOT[2:6]])
        return Boxes(frames, source_frames, ids, places, np.ones(len(ids)))

    def write_tracks(self, path: Path) -> None:
        table = np.column_stack([self._boxes[name] for name in _MOT])
        np.savetxt(path, table, "%d,%d,%.1f,%.1f,%.1f,%.1f,%.3f,-1,-1,-1", encoding="utf-8")

    def pictured(self, boxes: Boxes) -> Bools:
        shown = self._boxes.filter(self._boxes["corners"].is_valid())
        return np.isin(boxes.frames << 32 | boxes.ids, shown["frame"].to_numpy() << 32 | shown["id"].to_numpy())

    def shots(self, tracks: list[ChosenTrack], boxes: Boxes) -> Iterator[Shot]:
        wanted = {(boxes.frames[crop.row], track.source_id): (track, crop) for track in tracks for crop in track.crops}
        for path in _stretches(self._folder):
            table = _stretch(path, ["frame", "id", "seconds", "corners", "jpeg", "patch"])
            for row in table.filter(table["jpeg"].is_valid()).sort_by("frame").to_pylist():
                if chosen := wanted.get((row["frame"], row["id"])):
                    crop, patch = replace(chosen[1], corners=row["corners"]), np.frombuffer(row["patch"], np.uint8).copy
                    yield Shot(chosen[0], crop, row["jpeg"], row["seconds"], patch)
        boxes.notes += self._notes
