"""Labels for the parts of tracks. Once given, a label never means other boxes, though it may grow with its track."""

import re
from collections import Counter, defaultdict
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crosscam.core.anchors import ANCHOR_COLUMNS, pin
from crosscam.core.arrays import Ints, ranges_by
from crosscam.core.crops import Crops
from crosscam.core.links import TrackKey, track_keys
from crosscam.core.tables import among, conformed, with_columns
from crosscam.core.trajectories import Trajectories

#: An anchor under its label, `track`. It has `boxes` once its clip has been cut again, and then also the `identity`
#: that it had, until that has been handed on. `left` and `top` are its first box's, or null in DATA format 1.
LABEL_COLUMNS = pa.schema(
    [
        *ANCHOR_COLUMNS,
        *[("track", pa.string()), ("clip", pa.string())],
        *[("left", pa.float32()), ("top", pa.float32()), ("identity", pa.int64())],
    ]
)

_SUFFIX = re.compile(r"#\d+$")
_BEGINNING = ("camera", "data_track", "clip_id", "first_frame")


def describe_parts(crops: Crops, paths: Trajectories, parts: Ints) -> pa.Table:
    """A row of `LABEL_COLUMNS` for each part, labelled as its whole track. `parts` gives each tracklet's, in order."""
    firsts, rows = np.unique(parts, return_index=True)[1], crops.tracklet_rows
    known, traced = [crops.numbers(name)[rows] for name in ("first_frame", "last_frame")], paths.at_ends(paths.frames)
    first_frame, last_frame = ranges_by(parts, *np.where(np.isnan(traced), known, traced))
    left, top = (paths.at_ends(paths.boxes[:, side])[0, firsts] for side in (0, 1))
    table = pa.table({name: crops.column(name).take(rows[firsts]) for name in ("camera", "track", "clip", "clip_id")})
    table = with_columns(table, data_track=table["track"], first_frame=first_frame, last_frame=last_frame)
    return conformed(with_columns(table, left=left, top=top), LABEL_COLUMNS)


def label_parts(parts: pa.Table, issued: pa.Table) -> tuple[list[str], pa.Table]:
    """The lasting label of each of the `parts`, and all labels that have now been issued.

    A part that is new takes the label that it proposes as `track` if that is free, and otherwise the next free of `#2`,
    `#3` and so on. A table's track is never split, and needs no record.
    """
    nearby = np.flatnonzero(among(issued["clip"], pc.unique(parts["clip"]).to_pylist()))
    earlier, taken = defaultdict(list), set(track_keys(issued.take(nearby)))
    for place, row in zip(nearby.tolist(), _plain(issued.take(nearby)), strict=True):
        earlier[*(row[name] for name in _BEGINNING)].append(row | {"place": place})
    reserved, last_numbers = set(track_keys(parts)), Counter[TrackKey]()
    labels, recorded, superseded = [], [], []
    for number, part in enumerate(_plain(parts)):
        camera, label = part["camera"], part["track"]
        if old := _same_part(part, earlier[*(part[name] for name in _BEGINNING)]):
            label = old["track"]
            if old["ends_track"] is not None:
                recorded.append(number)
                superseded.append(old["place"])
        elif part["clip_id"] or part["left"] is not None:
            stem = _SUFFIX.sub("", label)
            while (camera, label) in taken or (label != part["track"] and (camera, label) in reserved):
                last_numbers[camera, stem] += 1
                label = f"{stem}#{last_numbers[camera, stem] + 1}"
            taken.add((camera, label))
            recorded.append(number)
        labels.append(label)
    kept = issued.filter(~np.isin(np.arange(len(issued)), superseded))
    return labels, pa.concat_tables([kept, with_columns(parts, track=labels).take(np.array(recorded, np.int64))])


def _plain(labels: pa.Table) -> list[dict[str, Any]]:
    return list(labels.drop_columns("boxes").to_pylist())


def _same_part(part: dict[str, Any], earlier: list[dict[str, Any]]) -> dict[str, Any] | None:
    """Of the labels that begin as `part` does: the one that ends as it does, or one whose track has grown since."""
    alike = [old for old in earlier if old["left"] is None or (old["left"], old["top"]) == (part["left"], part["top"])]
    same = [old for old in alike if old["last_frame"] == part["last_frame"]]
    grown = [old for old in alike if old["ends_track"] and old["identity"] and old["last_frame"] < part["last_frame"]]
    return next(iter(same + grown), None)


def retire(issued: pa.Table, crops: Crops, links: pa.Table) -> pa.Table:
    """Before `crops` make way for another cut of their clips: their labels take their boxes and identities along."""
    going = among(issued["clip_id"], pc.unique(crops.column("clip_id")).drop_null().to_pylist())
    going &= np.asarray(issued["boxes"].is_null(), bool)
    retired, identities = (
        pin(issued.filter(going), crops),
        dict(zip(track_keys(links), links["identity"].to_pylist(), strict=True)),
    )
    retired = with_columns(retired, identity=[identities.get(key) for key in track_keys(retired)])
    return pa.concat_tables([issued.filter(~going), retired])


def anchors_of(keys: list[TrackKey], issued: pa.Table) -> pa.Table:
    """What each label means. One that was never issued is a table's track."""
    named = issued.filter(among(issued["track"], {track for _, track in keys}))
    rows = {key: row for row, key in enumerate(track_keys(named))}
    tracks = pa.Table.from_pylist([{"camera": camera, "data_track": track} for camera, track in keys], ANCHOR_COLUMNS)
    chosen = [rows.get(key, len(named) + place) for place, key in enumerate(keys)]
    return pa.concat_tables([conformed(named, ANCHOR_COLUMNS), tracks]).take(np.array(chosen, np.int64))
