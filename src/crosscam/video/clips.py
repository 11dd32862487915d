"""One clip, from its files to its folder in DATA."""

import hashlib
import math
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from crosscam.core.errors import InputError
from crosscam.core.labels import check_labels
from crosscam.core.pictures import digest_of
from crosscam.datasets import ingested
from crosscam.datasets.folders import picture_names
from crosscam.datasets.ingested import ClipRecord
from crosscam.video.boxes import Boxes
from crosscam.video.cutting import cut
from crosscam.video.cvat import read_cvat
from crosscam.video.discovery import Clip
from crosscam.video.frames import VideoReader, open_video
from crosscam.video.mot import read_mot
from crosscam.video.selection import ChosenTrack, choose
from crosscam.video.settings import CameraOptions, Site, start_in_name, start_seconds
from crosscam.video.ultralytics import read_labels

TrackWriter = Callable[[VideoReader, Path], None]

_SAMPLED_BYTES = 1 << 16


class ClipJob:
    """`earlier` describes what `home` holds, if this clip was cut before."""

    def __init__(self, clip: Clip, site: Site, home: Path, earlier: ClipRecord | None, only_clip: bool) -> None:
        check_labels([clip.camera], "camera", clip.frames)
        check_labels([clip.name], "clip", clip.frames)
        self._clip, self._home, self._earlier = clip, home, earlier
        self._options = site.for_camera(clip.camera)
        self._detected = not (clip.track_files or clip.label_files)
        self._frames_digest, self._tracks_digest = _frames_digest(clip.frames), self._digest_tracks()
        if len(clip.track_files) + bool(clip.label_files) > 1:
            raise InputError(f"{clip.frames} has more than one set of tracks beside it. Keep one.")
        if earlier and earlier.frames_digest != self._frames_digest:
            raise InputError(
                f"{clip.frames} is not the video that was ingested under that name. If it is new footage, "
                f"give it a name of its own. To replace the old, delete {home}."
            )

        given = [site.starts[name] for name in clip.aliases if name in site.starts]
        self._start: tuple[float | None, str | None] = (0.0 if only_clip else None, None)
        if (start := given[0] if given else start_in_name(clip.name)) is not None:
            self._start = start_seconds(start, self._options.time_zone, clip.frames)
        elif earlier:
            self._start = (earlier.start, earlier.clock)

    def _digest_tracks(self) -> str:
        if self._detected:
            return "detected"
        digest = hashlib.sha256(self._options.model_dump_json(exclude={"time_zone"}, exclude_defaults=True).encode())
        for path in self._clip.track_files:
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        # Sizes stand in for the contents of ultralytics' files, of which an hour has a hundred thousand.
        digest.update(repr([(frame, path.stat().st_size) for frame, path in self._clip.label_files]).encode())
        return digest.hexdigest()[:32]

    @property
    def is_done(self) -> bool:
        if not (earlier := self._earlier):
            return False
        tracks_were_removed = self._detected and not earlier.detected
        then = (earlier.format, earlier.tracks_digest, earlier.start, earlier.clock)
        return tracks_were_removed or then == (ingested.FORMAT, self._tracks_digest, *self._start)

    def cut(self, folder: Path, forgotten: pa.Table, detector: Callable[[], TrackWriter]) -> ClipRecord:
        """Fill `folder`, which the caller then moves to the clip's home."""
        clip, earlier = self._clip, self._earlier
        changed = earlier is not None and earlier.tracks_digest != self._tracks_digest
        forgotten = forgotten.filter(pc.field("camera") == clip.camera)
        if changed and any(track.rpartition("/")[0] == clip.name for track in forgotten["data_track"].to_pylist()):
            raise InputError(
                f"{clip.frames} has new tracks or settings, but someone in it was forgotten, and cutting it "
                "again could bring them back. Restore its track file and settings, or move the clip away."
            )
        (folder / ingested.PICTURES).mkdir(parents=True)
        boxes = self._read_boxes(folder / ingested.DETECTED, detector)
        if len(boxes) and (boxes.ids < 0).all():
            source = (*clip.track_files, clip.frames)[0]
            raise InputError(f"{source}: no box has a track id. Give a tracker's output, not a detector's.")
        with open_video(clip, self._options.frame_rate) as video:
            tracks = {
                f"{clip.name}/{track.source_id}" + (f"#{track.visit}" if track.visit > 1 else ""): track
                for track in choose(boxes, video.width, video.height, video.frame_rate)
            }
            rows, owned = cut(video, _without(forgotten, tracks, boxes), boxes, folder / ingested.PICTURES)
        if self._detected:
            ingested.remove_detections(folder, forgotten, clip.name)
        record = ClipRecord(
            clip.camera,
            clip.name,
            *self._start,
            frames_digest=self._frames_digest,
            tracks_digest=self._tracks_digest,
            detected=self._detected,
            tracks=len({row["track"] for row in rows}),
            crops=len(rows),
            skipped=dict(boxes.skipped),
            notes=boxes.notes,
            format=ingested.FORMAT,
        )
        ingested.write_clip(folder, self._table(rows, owned), record)
        return record

    def _read_boxes(self, detected: Path, detector: Callable[[], TrackWriter]) -> Boxes:
        clip = self._clip
        if clip.label_files:
            return read_labels(clip.label_files, self._options)
        if clip.track_files:
            reader = read_cvat if clip.track_files[0].suffix.lower() in (".xml", ".zip") else read_mot
            return reader(clip.track_files[0], self._options)
        if self._earlier:
            shutil.copyfile(self._home / ingested.DETECTED, detected)
        else:
            with open_video(clip, self._options.frame_rate) as video:
                try:
                    write_tracks = detector()
                except InputError as error:
                    raise InputError(f"{clip.frames}: {error}") from None
                write_tracks(video, detected)
        return read_mot(detected, CameraOptions())

    def _table(self, rows: list[dict[str, Any]], boxes: pa.ListArray) -> pa.Table:
        (start, clock), clip = self._start, self._clip
        shared = {
            "camera": clip.camera,
            "clip": clip.name,
            "clip_id": digest_of(f"{clip.slug} {self._frames_digest}".encode()),
            "clip_detected": self._detected,
            "cut_id": digest_of(f"{self._tracks_digest} {start} {clock}".encode()),
        }
        for row in rows:
            for name in ("time", "track_start", "track_end"):
                row[name] = None if start is None or row[name] is None else start + row[name]
            row |= shared | {"clock": None if row["time"] is None else clock}
            row["clip_start"] = None if row["time"] is None else start
        table = pa.Table.from_pylist(rows, ingested.SCHEMA)
        return table.set_column(ingested.SCHEMA.get_field_index("track_boxes"), "track_boxes", boxes)


def _without(forgotten: pa.Table, tracks: dict[str, ChosenTrack], boxes: Boxes) -> dict[str, ChosenTrack]:
    """The tracks, less the crops that lie in these spans of their camera."""
    kept = dict(tracks)
    for span in forgotten.to_pylist():
        if track := kept.get(span["data_track"]):
            first, last = span["first_frame"] or 0, span["last_frame"] or math.inf
            crops = [crop for crop in track.crops if not first <= boxes.frames[crop.row] <= last]
            kept[span["data_track"]] = replace(track, crops=crops)
    return kept


def _frames_digest(frames: Path) -> str:
    """Tells one video from another by its size and its middle, without reading it all."""
    path = frames / (picture_names(frames) or [""])[0] if frames.is_dir() else frames
    if not path.is_file():
        return ""
    size = path.stat().st_size
    with path.open("rb") as file:
        file.seek(size // 2)
        return digest_of(str(size).encode() + file.read(_SAMPLED_BYTES))
