"""Small pictures of tracks, so that a report needs nothing but the INDEX."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from crosscam.core.arrays import Ints, members, spread
from crosscam.core.crops import Crops
from crosscam.core.pictures import read_picture, to_jpeg
from crosscam.core.spans import locate
from crosscam.core.tables import among, conformed, with_columns
from crosscam.gallery.manifest import TABLE, THUMBNAILS
from crosscam.gallery.store import JPEG, Index

THUMBNAIL_COLUMNS = pa.schema(
    {"camera": pa.string(), "track": pa.string(), "frame": pa.int64(), JPEG: pa.binary(), "clip_id": pa.string()}
)

_PER_TRACK = 3
_SIZE = (64, 128)
_PART_ROWS = 20_000


def make_thumbnails(crops: Crops) -> Iterator[pa.Table]:
    """Three for each track, and at least one for each tracklet, since any may come to stand alone."""
    times = crops.numbers("time")
    siblings = np.bincount(crops.tracks[crops.tracklet_rows])[crops.tracks[crops.tracklet_rows]]
    chosen = [
        row
        for rows, count in zip(members(crops.tracklets), siblings.tolist(), strict=True)
        for row in rows[np.argsort(times[rows], kind="stable")][spread(len(rows), -(-_PER_TRACK // count))]
    ]
    for start in range(0, len(chosen), _PART_ROWS):
        part = crops.take(np.array(chosen[start : start + _PART_ROWS])).anonymous()
        jpegs = [make_thumbnail(path) for path in part.paths]
        yield conformed(part.table.append_column(JPEG, pa.array(jpegs, pa.binary())), THUMBNAIL_COLUMNS)


def make_thumbnail(path: str) -> bytes:
    return to_jpeg(read_picture(path).resize(_SIZE), 80)


def read_thumbnails(held: Index, spans: pa.Table) -> list[list[bytes]]:
    """Up to three JPEGs for each span, which has its `clip_id`."""
    owners, _, jpegs = _under(held, spans)
    return [[jpegs[rows[at]] for at in spread(len(rows), _PER_TRACK)] for rows in members(owners, len(spans))]


def whole_tracks_of(crops: Crops) -> pa.Table:
    """A span for each track, with its `clip_id`."""
    firsts = crops.take(crops.first_rows)
    frames = dict.fromkeys(("first_frame", "last_frame"), pa.nulls(len(firsts), pa.int64()))
    return with_columns(
        firsts.table.select(["camera"]), data_track=firsts.table["track"], clip_id=firsts.column("clip_id"), **frames
    )


def stand_ins(held: Index, crops: Crops) -> list[bytes]:
    """For each crop, the thumbnail of its track that is nearest in time."""
    owners, frames, jpegs = _under(held, whole_tracks_of(crops))
    chosen, own = np.zeros(len(crops), int), np.nan_to_num(crops.numbers("frame"))
    for rows, pictures in zip(members(crops.tracks), members(owners, len(crops.first_rows)), strict=True):
        distances = np.abs(own[rows, None] - frames[pictures])
        # Without frames, they take turns.
        turns = (np.arange(len(rows))[:, None] - np.arange(len(pictures))) % len(pictures)
        chosen[rows] = pictures[np.argmin(distances + turns / len(pictures), axis=1)]
    return [jpegs[at] for at in chosen]


def _under(held: Index, spans: pa.Table) -> tuple[Ints, Ints, list[bytes]]:
    """Every thumbnail in any of the spans: that span, its frame or 0, and its JPEG."""
    owners, frames, jpegs = [np.empty(0, np.int64)], [np.empty(0, np.int64)], []
    clips = spans["clip_id"].fill_null(TABLE)
    for part in held.parts(THUMBNAILS, set(clips.to_pylist())):
        labels, asked = held.rows(part, JPEG), np.flatnonzero(among(clips, part.clips))
        named = np.flatnonzero(among(labels["track"], spans["data_track"].take(asked).to_pylist()))
        found, places = locate(spans.take(asked), Crops(labels.take(named)))
        rows = named[places]
        with held.opened(part.name) as file:
            ends = np.cumsum([file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)])
            groups = np.searchsorted(ends, rows, side="right")
            read = {group: file.read_row_group(group, [JPEG])[JPEG] for group in np.unique(groups).tolist()}
        jpegs += [
            read[group][row - ends[group]].as_py() for group, row in zip(groups.tolist(), rows.tolist(), strict=True)
        ]
        owners.append(asked[found])
        frames.append(np.nan_to_num(Crops(labels).numbers("frame")[rows]).astype(np.int64))
    return np.concatenate(owners), np.concatenate(frames), jpegs
