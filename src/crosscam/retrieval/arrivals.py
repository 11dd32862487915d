"""Which of the crops given to an INDEX are new to it."""

from dataclasses import dataclass

import numpy as np

from crosscam.core.crops import Crops
from crosscam.core.errors import InputError
from crosscam.core.links import TrackKey, track_keys
from crosscam.core.pictures import content_digest
from crosscam.core.tracks import Tracks
from crosscam.retrieval.store import Index, concatenate

_REUSE_SECONDS = 600


@dataclass(frozen=True)
class Arrivals:
    #: The new crops, and all those held for cameras that are being recalibrated.
    to_embed: Crops
    new_tracks: set[TrackKey]
    added: int
    already_held: int
    forgotten: int
    #: The INDEX's size afterwards.
    crops: int
    tracks: int


def sort_arrivals(index: Index, given: Crops, redone: set[str]) -> Arrivals:
    contents = [content_digest(path) for path in given.paths]
    given = given.with_column("content", contents)
    if not given.tracked:
        given = given.with_column("track", [f"crop-{content[:12]}" for content in contents])
    held, forgotten = index.crops(), index.forgotten()
    held_names = list(zip(track_keys(held.table), held.table["content"].to_pylist(), strict=True))

    first_rows: dict[tuple[TrackKey, str], int] = {}
    keys = track_keys(given.table)
    for row, name in enumerate(zip(keys, contents, strict=True)):
        first_rows.setdefault(name, row)
    known = set(held_names)
    new_rows = [row for name, row in first_rows.items() if name not in known and name[0] not in forgotten]
    new = given.take(np.array(new_rows, np.int64))
    if held and new:
        _refuse_reused_labels(held, new)

    again = [row for row, ((camera, _), _) in enumerate(held_names) if camera in redone]
    paths = [
        given.paths[first_rows[held_names[row]]] if held_names[row] in first_rows else _unchanged(held.paths[row], held_names[row][1])
        for row in again
    ]
    repeated = held.take(np.array(again, np.int64)).with_column("path", paths)
    new_tracks = set(new.track_keys) - set(held.track_keys)
    skipped = sum(key in forgotten for key in keys)
    return Arrivals(
        to_embed=Crops(concatenate(repeated.table, new.table)),
        new_tracks=new_tracks,
        added=len(new),
        already_held=len(given) - len(new) - skipped,
        forgotten=skipped,
        crops=len(held) + len(new),
        tracks=len(held.first_rows) + len(new_tracks),
    )


def _unchanged(path: str, content: str) -> str:
    try:
        if content_digest(path) == content:
            return path
    except InputError:
        pass
    raise InputError(
        f"Recalibrating needs every indexed picture, but {path} is gone or has changed. "
        "Restore it, or give DATA that holds it in its new place."
    )


def _refuse_reused_labels(held: Crops, new: Crops) -> None:
    numbers = {key: number for number, key in enumerate(held.track_keys)}
    before, after = Tracks.of(held), Tracks.of(new)
    for number, key in enumerate(new.track_keys):
        if (known := numbers.get(key)) is None:
            continue
        gap = max(after.start[number] - before.end[known], before.start[known] - after.end[number])
        if gap > _REUSE_SECONDS:
            raise InputError(
                f"Track {key[1]!r} of camera {key[0]!r} is already in the INDEX, but its new crops are "
                f"{gap / 60:.0f} minutes from the old, so the label was probably reused for someone else. "
                "Make labels unique, for instance by putting the clip's name or the date before them."
            )
