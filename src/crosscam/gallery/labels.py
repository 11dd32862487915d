"""Labels for the parts of tracks. Once given, a label always means the same boxes."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa

from crosscam.core.arrays import Ints, ranges_by
from crosscam.core.crops import Crops
from crosscam.core.links import TrackKey, track_keys
from crosscam.core.spans import SPAN_COLUMNS, conformed
from crosscam.core.trajectories import Trajectories

#: A label, its span, and the corner of its first box, which tells it from a later tracker's boxes under the same id.
LABEL_COLUMNS = pa.schema([*SPAN_COLUMNS, ("track", pa.string()), ("left", pa.float32()), ("top", pa.float32())])

_SUFFIX = re.compile(r"#\d+$")


def describe_parts(crops: Crops, paths: Trajectories, parts: Ints) -> pa.Table:
    """A row of `LABEL_COLUMNS` for each part, labelled as its whole track. `parts` gives each tracklet's, in order."""
    firsts = np.unique(parts, return_index=True)[1]
    rows = crops.tracklet_rows
    known = [crops.numbers(name)[rows] for name in ("first_frame", "last_frame")]
    traced = paths.at_ends(paths.frames)
    frames = ranges_by(parts, *np.where(np.isnan(traced), known, traced))
    numbers = [*frames, *(paths.at_ends(paths.boxes[:, side])[0, firsts] for side in (0, 1))]
    columns = {
        name: pa.array(values, from_pandas=True)
        for name, values in zip(("first_frame", "last_frame", "left", "top"), numbers, strict=True)
    }
    cameras, tracks = (crops.table[name].take(rows[firsts]) for name in ("camera", "track"))
    return conformed(pa.table(columns | {"camera": cameras, "data_track": tracks, "track": tracks}), LABEL_COLUMNS)


def label_parts(parts: pa.Table, issued: pa.Table) -> tuple[pa.Table, pa.Table]:
    """The `parts` under their lasting labels, and all labels that have now been issued.

    A track's first part takes its label, and the others take the next free of `#2`, `#3` and so on. A track
    without boxes is never split, and needs no record.
    """
    labels = dict(zip(_meanings(issued), issued["track"].to_pylist(), strict=True))
    own = track_keys(parts)
    taken, reserved, new = set(track_keys(issued)), set(own), []
    last_numbers: Counter[TrackKey] = Counter()
    for row, (meaning, (camera, track)) in enumerate(zip(_meanings(parts), own, strict=True)):
        if meaning[-1] is not None and meaning not in labels:
            label, stem = track, _SUFFIX.sub("", track)
            while (camera, label) in taken or (label != track and (camera, label) in reserved):
                last_numbers[camera, stem] += 1
                label = f"{stem}#{last_numbers[camera, stem] + 1}"
            taken.add((camera, label))
            labels[meaning] = label
            new.append(row)
    given = [labels.get(meaning, track) for meaning, (_, track) in zip(_meanings(parts), own, strict=True)]
    parts = parts.set_column(LABEL_COLUMNS.get_field_index("track"), "track", pa.array(given, pa.string()))
    return parts, pa.concat_tables([issued, parts.take(np.array(new, np.int64))])


def whole_track_labels(crops: Crops) -> pa.Table:
    """The record of these tracks' own labels, as meaning all of their boxes."""
    return describe_parts(crops, Trajectories.of(crops), crops.tracks[crops.tracklet_rows])


def spans_of_labels(keys: list[TrackKey], issued: pa.Table, crops: Crops, paths: Trajectories) -> pa.Table:
    """What each label means. One whose boxes are gone gets a span of no track."""
    records = dict(zip(track_keys(issued), _meanings(issued), strict=True))
    tracklets = describe_parts(crops, paths, np.arange(len(crops.tracklet_rows))) if keys and records else issued[:0]
    beginnings = {(*meaning[:3], *meaning[4:]) for meaning in _meanings(tracklets)}
    spans: list[tuple[object, ...]] = []
    for key in keys:
        if (meaning := records.get(key)) is None:
            spans.append(key)
        else:
            spans.append(meaning[:4] if (*meaning[:3], *meaning[4:]) in beginnings else key[:1])
    return pa.Table.from_pylist([dict(zip(SPAN_COLUMNS.names, span, strict=False)) for span in spans], SPAN_COLUMNS)


def _meanings(table: pa.Table) -> list[tuple[object, ...]]:
    return list(zip(*(table[name].to_pylist() for name in (*SPAN_COLUMNS.names, "left", "top")), strict=True))
