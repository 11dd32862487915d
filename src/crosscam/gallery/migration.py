"""An INDEX of format 3 in today's form. Reading leaves its files alone; the first change stores the new form.

Its tracks were never split, and all were people. It knew a clip's tracks by their labels, and each camera had one set
of statistics.
"""

import hashlib
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from crosscam.core.anchors import ANCHOR_COLUMNS, of_named_clips
from crosscam.core.arrays import members
from crosscam.core.clips import ClipRecord, sources_of, with_clip_times
from crosscam.core.crops import Crops, encode
from crosscam.core.labels import normal
from crosscam.core.links import Links, track_keys
from crosscam.core.tables import conformed, with_columns
from crosscam.gallery.labels import LABEL_COLUMNS
from crosscam.gallery.manifest import ANSWERS, CROPS, FORGOTTEN, LABELS, LINKS, Condition, Manifest, Part, When


def migrate(
    fields: dict[str, Any], read: Callable[[str], pa.Table | None]
) -> tuple[Manifest, dict[str, ClipRecord], dict[str, pa.Table]]:
    """From its manifest's `fields` and its tables, without vectors or pictures: the manifest, clips and new tables."""
    tables = {name: read(name) for name in fields["parts"]}
    held = [Crops(table) for name, table in tables.items() if name.startswith(CROPS)]
    crops = Crops(pa.concat_tables([each.table for each in held])) if held else Crops.from_columns(camera=[], track=[])
    clips, cameras = _clips(crops), list(map(normal, fields["cameras"]))
    manifest = Manifest.model_validate(fields | {"format": 4, "parts": []})
    for number, (camera, (spelled, tracks)) in enumerate(zip(cameras, fields["cameras"].items(), strict=True)):
        manifest.conditions[number] = Condition(
            camera=camera,
            statistics=f"statistics/{hashlib.sha256(spelled.encode()).hexdigest()[:16]}.safetensors",
            tracks=tracks,
            sources=sources_of(crops.take(np.array([*crops.camera_names, ""])[crops.cameras] == camera), clips),
        )
    for name, table in tables.items():
        rows = Crops(upgraded_part(table, clips))
        manifest.parts.append(
            Part.of(name, cameras.index(rows.camera_names[0]) if name.startswith(CROPS) else None, rows)
        )
        manifest.unlinked |= manifest.parts[-1].when if name.startswith(CROPS) else When()

    upgraded = {}
    if (answers := read(ANSWERS)) is not None:
        upgraded[ANSWERS] = answers
    if (forgotten := read(FORGOTTEN)) is not None:
        upgraded[FORGOTTEN] = _anchored(forgotten, ANCHOR_COLUMNS, clips)
    if (links := read(LINKS)) is not None:
        numbers = {key: number for number, key in enumerate(crops.track_keys)}
        firsts = crops.take(crops.first_rows[[numbers[key] for key in track_keys(links)]])
        links = with_columns(
            links, kind=["person"] * len(links), **{name: firsts.column(name) for name in ("first_frame", "last_frame")}
        )
        upgraded[LINKS] = _anchored(links, Links.COLUMNS, clips)
        labels = upgraded[LINKS].filter(upgraded[LINKS]["clip_id"].is_valid()).drop_columns("identity")
        upgraded[LABELS] = conformed(labels, LABEL_COLUMNS)
    return manifest, clips, upgraded


def upgraded_part(table: pa.Table, clips: dict[str, ClipRecord]) -> pa.Table:
    """A part that has not been rewritten since, with the columns that it lacks. Any other is returned as it is."""
    names = table.column_names
    if "cut_id" in names and "clip_time" not in names:
        return with_clip_times(table, clips.values())
    if "path" not in names and "clip_id" not in names:
        return with_columns(
            table, clip_id=_anchored(table.select(["camera", "track"]), ANCHOR_COLUMNS, clips)["clip_id"]
        )
    return table


def _anchored(table: pa.Table, schema: pa.Schema, clips: dict[str, ClipRecord]) -> pa.Table:
    return of_named_clips(conformed(with_columns(table, data_track=table["track"]), schema), clips.values())


def _clips(crops: Crops) -> dict[str, ClipRecord]:
    numbers, ids = encode(crops.column("clip_id"))
    clips = {}
    for each, rows in zip(ids, members(numbers + 1)[1:], strict=True):
        own = crops.take(rows)
        (first,), frames, times = own.table.slice(0, 1).to_pylist(), own.numbers("frame"), own.numbers("time")
        # The clip's start was not kept, but its crops' frames and times lead back to it.
        seconds = float(times.min() - (frames.min() - 1) * np.ptp(times) / max(float(np.ptp(frames)), 1))
        start = None if np.isnan(seconds) else round(seconds, 3)
        clips[each] = ClipRecord(
            each,
            first["camera"],
            first["clip"],
            start,
            first["clock"],
            cut_id=first["cut_id"],
            tracks=len(own.first_rows),
            crops=len(own),
        )
    return clips
