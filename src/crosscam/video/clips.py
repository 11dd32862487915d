"""One clip, from its files to its folder in DATA."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crosscam.core.anchors import ClipBoxes, clip_boxes, of_named_clips, rows_of
from crosscam.core.arrays import Ints, expand_ranges
from crosscam.core.boxes import iou
from crosscam.core.clips import ClipRecord, placed
from crosscam.core.crops import Crops
from crosscam.core.errors import InputError
from crosscam.core.limits import check_boxes_in_frame
from crosscam.core.pictures import digest_of
from crosscam.core.tables import among, with_columns
from crosscam.datasets import ingested
from crosscam.video.boxes import Boxes
from crosscam.video.cutting import box_lists, cut
from crosscam.video.detection.spool import SpooledFilm
from crosscam.video.detection.workers import Task
from crosscam.video.films import Film, VideoFilm
from crosscam.video.frames import open_video
from crosscam.video.plausibility import check_against_motion, fit_to_frame
from crosscam.video.recordings import VideoFile, digest_of_files, make_probes, stamp_of
from crosscam.video.selection import by_track, choose, tidy
from crosscam.video.settings import CameraOptions, Site
from crosscam.video.track_tables import read_track_table

_DETECTED = "detected"
#: Two cuts agree if, of the boxes of either, this share lies on a box of the other, within so many frames.
_AGREEING_SHARE, _AGREEING_FRAMES = 0.6, 2


class ClipJob:
    """Brings one recording's folder up to date with its `file`.

    `record` has its present name and start, and describes its last cut, if any; `home` holds that cut, unless it was
    deleted. `forgotten` are the site's anchors that must not be cut. `detector` is the digest of its file, if any.
    """

    def __init__(
        self, file: VideoFile, record: ClipRecord, home: Path | None, site: Site, forgotten: pa.Table, detector: str
    ) -> None:
        self._file, self._clip, self._record, self._home = file, file.clip, record, home
        self._site, self._options, self.forgotten = site, site.for_camera(file.clip.camera), forgotten
        if len(file.clip.tracks) > 1:
            one, other = (each.paths[0] for each in file.clip.tracks[:2])
            raise InputError(f"{file.clip.frames} has more than one set of tracks: {one} and {other}. Keep one.")
        self._detected, self._person_class = not file.clip.tracks, site.detected_class(file.clip.camera)
        if self._detected:
            self._settings = site.model_dump_json(include={"detector", "detections_per_second"}, exclude_defaults=True)
            self._settings += f" {self._options.frame_rate}" if self._options.frame_rate else ""
            self._settings += detector
            self._settings += "" if self._person_class is None else f" class {self._person_class}"
        else:
            self._settings = self._options.model_dump_json(exclude={"time_zone"}, exclude_defaults=True)
        self.tracks_stamp = digest_of(f"{self._settings} {stamp_of(file.clip.track_paths)}".encode())

    @cached_property
    def _tracks_digest(self) -> str:
        if self._detected:
            return _DETECTED if self._settings == "{}" else digest_of(self._settings.encode())
        if self.tracks_stamp == self._record.tracks_stamp:
            return self._record.tracks_digest
        frames = [frame for frame, _ in self._clip.tracks[0].frames]
        return digest_of(f"{self._settings} {digest_of_files(self._clip.track_paths)} {frames}".encode())

    @property
    def keeps_old_tracks(self) -> bool:
        """Whether detecting would do harm: the track file was only cleared away, or forgotten people would return."""
        record = self._record
        if not (self._detected and record.cut_id):
            return False
        if not record.detected:
            return True
        # INDEX format 3 knew a forgotten track by its label alone, which means nothing to another detector.
        own = rows_of(self.forgotten.filter(pc.field("clip_id") == record.id))
        by_label = any(each["data_track"] and each["boxes"] is None for each in own)
        return by_label and record.format > 1 and record.tracks_digest != self._tracks_digest

    @property
    def is_done(self) -> bool:
        record = self._record
        then, now = (
            (record.format, record.content, record.tracks_digest),
            (ingested.FORMAT, self._file.content, self._tracks_digest),
        )
        return self._home is not None and then == now

    def detection(self, spools: Path) -> Task | None:
        """What must be detected before it is cut, if anything."""
        record, options = self._record, self._options
        has_old_tracks = self._home and record.format == 1 and record.detected
        if not self._detected or (
            has_old_tracks and ingested.first_id(record.camera, record.clip, self._file.sampled_digest) == record.id
        ):
            return None
        folder = spools / digest_of(f"{self._file.content} {self._tracks_digest}".encode())
        return Task(self._clip, folder, options.frame_rate, self._person_class, self._site.detections_per_second)

    def cut(self, folder: Path, spool: Path | None) -> ClipRecord:
        """Fill `folder`, which the caller then moves to the clip's home. `spool` is that of its `detection`."""
        clip = self._clip
        source = clip.tracks[0].path if clip.tracks else clip.frames
        (folder / ingested.PICTURES).mkdir(parents=True)
        with self._film(spool) as film:
            boxes = self._read_boxes(folder / ingested.DETECTED, film)
            if len(boxes):
                frames, counts = np.unique(boxes.source_frames, return_counts=True)
                check_boxes_in_frame(source, int(frames[counts.argmax()]), int(counts.max()))
            if len(boxes) and (boxes.ids < 0).all():
                raise InputError(f"{source}: no box has a track id. Give a tracker's output, not a detector's.")
            size, given = film.size, len(boxes)
            if not spool:
                fit_to_frame(boxes, size, None if self._detected else self._options.frame_size, source)
            tidy(boxes)
            tracked, places = by_track(boxes, film.frame_rate)
            unwanted = np.isin(np.arange(len(boxes)), self._find_forgotten(boxes, tracked, places))
            chosen = choose(boxes, *size, film.frame_rate, unwanted, film.pictured(boxes))
            rows, owned = cut(film, chosen, boxes, folder / ingested.PICTURES)
        if clip.tracks and given and not (rows or unwanted.any()):
            raise InputError(
                f"{source}: none of its {given:,} boxes gives a crop from the {size[0]}x{size[1]} video. "
                + " ".join(boxes.notes[-1:] or ["Check that they belong together."])
            )
        if clip.tracks and not (self._options.frame_size or self._options.columns):
            check_against_motion(boxes, film.backdrop, size, source)
        if self._detected:
            ingested.remove_detections(folder, {*zip(boxes.frames[unwanted], boxes.ids[unwanted], strict=True)})

        cut_id = digest_of(f"{self._file.content} {self._tracks_digest}".encode())
        shared = {"clip_id": self._record.id, "cut_id": cut_id, "clip_detected": self._detected}
        table = with_columns(pa.Table.from_pylist([row | shared for row in rows], ingested.SCHEMA), track_boxes=owned)
        table = placed(table, {self._record.id: self._record})
        record = replace(
            self._record,
            content=self._file.content,
            opening=self._file.opening,
            probes=make_probes(table, folder / ingested.PICTURES) or self._record.probes,
            settings_digest=digest_of(self._settings.encode()),
            tracks_digest=self._tracks_digest,
            tracks_stamp=self.tracks_stamp,
            cut_id=cut_id,
            lineage=self._record.lineage if self._bears_out_last_cut(tracked) else cut_id,
            detected=self._detected,
            tracks=len(pc.unique(table["track"])),
            crops=len(rows),
            skipped=dict(boxes.skipped),
            notes=boxes.notes,
            forgotten=int(among(self.forgotten["clip_id"], [self._record.id]).sum()),
            format=ingested.FORMAT,
        )
        ingested.write_clip(folder, table, record)
        return record

    def _read_boxes(self, detected: Path, film: Film) -> Boxes:
        if self._clip.tracks:
            return self._clip.tracks[0].read(self._options)
        if isinstance(film, SpooledFilm):
            film.write_tracks(detected)
            return film.boxes()
        if self._home:
            shutil.copyfile(self._home / ingested.DETECTED, detected)
        return read_track_table(detected, CameraOptions())

    @contextmanager
    def _film(self, spool: Path | None) -> Iterator[Film]:
        if spool:
            yield SpooledFilm(spool)
        else:
            with open_video(self._clip, self._options.frame_rate) as video:
                yield VideoFilm(video)

    def _find_forgotten(self, boxes: Boxes, tracked: ClipBoxes, places: Ints) -> Ints:
        """The rows of `boxes` to leave out. Anchors that named a track by its label alone are given its boxes."""
        everyone = of_named_clips(self.forgotten, [self._record])
        own = among(everyone["clip_id"], [self._record.id])
        anchors = everyone.filter(own)
        found = [places[tracked.under(anchor, follow=True)] for anchor in rows_of(anchors)]
        by_label = np.asarray(anchors["data_track"].is_valid(), bool) & np.asarray(anchors["boxes"].is_null(), bool)
        if (gaining := by_label & np.array([len(rows) > 0 for rows in found], bool)).any():
            gained = {"boxes": box_lists(boxes, np.zeros(len(boxes)), found), "begins_track": True, "ends_track": True}
            anchors = with_columns(
                anchors, **{name: pc.if_else(gaining, each, anchors[name]) for name, each in gained.items()}
            )
            everyone = pa.concat_tables([everyone.filter(~own), anchors])
        self.forgotten = everyone
        return np.concatenate([places[:0], *found])

    def _bears_out_last_cut(self, now: ClipBoxes) -> bool:
        """Whether the last cut's crops still count as pictures of people: the tracks have grown, or barely moved."""
        record = self._record
        if not record.cut_id or record.settings_digest not in ("", digest_of(self._settings.encode())):
            return False
        if self._home is None:
            return True
        then, _ = clip_boxes(Crops(ingested.read_table(self._home, record)))
        return max(_share_borne_out(then, now), _share_borne_out(now, then)) >= _AGREEING_SHARE


def _share_borne_out(one: ClipBoxes, other: ClipBoxes) -> float:
    order = np.argsort(other.frames)
    bounds = (np.searchsorted(other.frames[order], one.frames + by) for by in (-_AGREEING_FRAMES, _AGREEING_FRAMES + 1))
    rows, places = expand_ranges(*bounds)
    borne_out = np.unique(rows[iou(one.corners[rows], other.corners[order[places]]) > 0.5])
    return len(borne_out) / len(one.frames) if len(one.frames) else 1
