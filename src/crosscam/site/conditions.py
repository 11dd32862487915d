"""Which statistics each crop of an INDEX is embedded under, and which statistics are out of date."""

from functools import partial

import numpy as np

from crosscam.core.arrays import Floats, members, spread
from crosscam.core.clips import in_clips, is_outdated
from crosscam.core.crops import Crops
from crosscam.core.times import format_times
from crosscam.core.tracks import Tracks, in_order_of_time
from crosscam.embedding.conditions import LEAST_TRACKS, find_conditions, lighting
from crosscam.gallery.manifest import Condition, Part
from crosscam.gallery.store import IndexWriter, concatenate
from crosscam.gallery.thumbnails import read_thumbnails, whole_tracks_of

#: Statistics from fewer tracks are provisional, and are estimated again whenever the tracks have grown by this factor.
_SETTLED_TRACKS, _GROWTH = 100, 1.2
#: A camera's latest tracks are looked at again with the new ones, so that a change shows however few come at a time.
_RECENT_TRACKS = 4 * LEAST_TRACKS
_MEASURED_TRACKS = 200


def assign_conditions(held: IndexWriter, new: Crops) -> Crops:
    """The crops to embed, with `camera_condition`: the `new`, and those held that turn out to belong to another."""
    conditions = held.manifest.conditions
    for number in [number for number, each in conditions.items() if is_outdated(each.sources, held.clips)]:
        if not parts_under(held, number):  # Its lighting is that of the wrong crops too.
            drop_condition(held, number)
    tables = [new.table]
    for part in held.parts():
        camera = conditions[part.condition or 0].camera
        if moved := {each for each in part.clips if each in held.clips and held.clips[each].camera != camera}:
            tables.append(held.remove([part], partial(in_clips, moved)).table)
    crops = Crops(concatenate(*tables))
    assigned = [
        _assign(held, camera, crops.take(rows))
        for camera, rows in zip(crops.camera_names, members(crops.cameras), strict=True)
    ]
    return Crops(concatenate(*(each.table for each in assigned))) if assigned else crops


def _assign(held: IndexWriter, camera: str, new: Crops) -> Crops:
    manifest, parts = held.manifest, list[Part]()
    numbers = manifest.conditions_of(camera)
    for part in reversed([part for part in held.parts() if part.condition in numbers]):
        if sum(each.tracks for each in parts if each.condition == part.condition) < _RECENT_TRACKS:
            parts.insert(0, part)
    recent = held.crops(parts, boxes=False)
    recent = recent.take(np.isin(recent.tracks, in_order_of_time(recent)[-_RECENT_TRACKS:]))
    for number in (number for number in numbers if manifest.conditions[number].lighting is None):
        manifest.conditions[number].lighting = usual_lighting(held, held.crops(parts_under(held, number), boxes=False))
    known = [number for number in numbers if manifest.conditions[number].lighting]
    # A camera's first few tracks say too little of its usual lighting to judge others by.
    spare = [known.pop()] if len(known) == 1 and manifest.conditions[known[0]].tracks < LEAST_TRACKS else []

    both = Crops(concatenate(recent.table, new.table))
    order, found = in_order_of_time(both), np.zeros(len(both.first_rows), np.int64)
    found[order] = find_conditions(
        _lighting(held, both)[order], [manifest.conditions[each].lighting or [] for each in known]
    )
    numbered = dict(enumerate(known))
    for track in order[found[order] >= len(known)]:
        if found[track] not in numbered:
            first = both.take(both.first_rows[[track]])
            numbered[found[track]] = spare.pop() if spare else _add_condition(held, camera, first, only=not numbered)
    conditions = np.array([numbered[each] for each in found.tolist()])

    changed = both.take(np.flatnonzero(conditions[both.tracks[: len(recent)]] != recent.numbers("camera_condition")))
    crops = (
        Crops(concatenate(held.remove(parts, lambda rows: rows.in_tracks(set(changed.track_keys))).table, new.table))
        if changed
        else new
    )
    by_track = dict(zip(both.track_keys, conditions, strict=True))
    return crops.with_column("camera_condition", np.array([by_track[key] for key in crops.track_keys])[crops.tracks])


def _lighting(held: IndexWriter, crops: Crops) -> Floats:
    return np.array([lighting(jpegs) for jpegs in read_thumbnails(held, whole_tracks_of(crops))])


def usual_lighting(held: IndexWriter, crops: Crops) -> list[float] | None:
    measured = crops.take(crops.first_rows[spread(len(crops.first_rows), _MEASURED_TRACKS)])
    return np.median(_lighting(held, measured), axis=0).round(4).tolist() if crops else None


def _add_condition(held: IndexWriter, camera: str, crop: Crops, only: bool) -> int:
    """`crop` is the first that shows it, and `only` is whether the camera has no other condition."""
    number, (row,) = (
        max(held.manifest.conditions, default=-1) + 1,
        crop.anonymous().table.drop_columns("path").to_pylist(),
    )
    (date,) = format_times(Tracks.of(crop).dates[0], [row.get("clock")])
    since = None if only else date or f"track {row['track']}"
    held.manifest.conditions[number] = Condition(
        camera=camera, statistics=f"statistics/{number:06d}.safetensors", since=since
    )
    return number


def parts_under(held: IndexWriter, number: int) -> list[Part]:
    return [part for part in held.parts() if part.condition == number]


def drop_condition(held: IndexWriter, number: int) -> None:
    held.change.delete(held.manifest.conditions.pop(number).statistics)


def needs_estimating(held: IndexWriter, number: int, added: Crops) -> bool:
    """Whether a condition that gains the `added` crops has no statistics, provisional ones, or some of wrong crops."""
    condition = held.manifest.conditions[number]
    if not condition.tracks or is_outdated(condition.sources, held.clips):
        return True
    if condition.tracks >= _SETTLED_TRACKS or not added:
        return False
    tracks = {*held.crops(parts_under(held, number), boxes=False).track_keys, *added.track_keys}
    return len(tracks) >= min(_GROWTH * condition.tracks, _SETTLED_TRACKS)
