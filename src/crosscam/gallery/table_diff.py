"""Which of the crops given to an INDEX are new to it."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from crosscam.core.crops import Crops
from crosscam.core.errors import InputError
from crosscam.core.links import TrackKey, track_keys
from crosscam.core.pictures import content_digest
from crosscam.core.spans import covered
from crosscam.core.tracks import Tracks
from crosscam.gallery.store import Index, concatenate

_LONGEST_GAP, _LONGEST_USUAL_GAP = 5 * 3600, 600

#: A crop's track and content; and, if it stands for boxes, its frame, since a still scene gives equal pictures.
_Name = tuple[TrackKey, str, float]


@dataclass(frozen=True)
class Arrivals:
    #: The new crops, and all those held for cameras that are being recalibrated.
    to_embed: Crops
    #: The crops of tracks that had none.
    of_new_tracks: Crops
    #: Held tracks that the given crops replace: with other boxes, and with the same boxes, now kept in full.
    stale_tracks: set[TrackKey]
    completed_tracks: set[TrackKey]
    added: int
    already_held: int
    forgotten: int
    #: The INDEX's size afterwards.
    crops: int
    tracks: int


def sort_arrivals(index: Index, given: Crops, redone: Collection[str]) -> Arrivals:
    if not given.has("content"):
        given = given.with_column("content", [content_digest(path) for path in given.paths])
    if not given.tracked:
        given = given.with_column("track", [f"crop-{content[:12]}" for _, content, _ in _names(given)])
    held, unwanted = index.crops(), covered(index.forgotten(), given)
    stale = _cut_again(held, given)
    completed = (_traced(given) & set(held.track_keys)) - _traced(held) - stale
    # An earlier copy of DATA has other crops of the same boxes, which would add nothing.
    superseded = given.in_tracks(_traced(held) - _traced(given) - stale)
    held = held.take(~held.in_tracks(stale | completed))
    held_names = _names(held)

    first_rows: dict[_Name, int] = {}
    for row, name in enumerate(_names(given)):
        first_rows.setdefault(name, row)
    known = set(held_names)
    wanted = ~(unwanted | superseded)
    new = given.take(np.array([row for name, row in first_rows.items() if name not in known and wanted[row]], int))
    if held and new:
        _refuse_reused_labels(held, new)

    again = {row: name for row, name in enumerate(held_names) if name[0][0] in redone}
    paths = [
        given.paths[first_rows[name]] if name in first_rows else _unchanged(held.paths[row], name[1])
        for row, name in again.items()
    ]
    repeated = held.take(np.array(list(again), np.int64)).with_column("path", paths)
    new_tracks = set(new.track_keys) - set(held.track_keys)
    return Arrivals(
        to_embed=Crops(concatenate(repeated.table, new.table)),
        of_new_tracks=new.take(new.in_tracks(new_tracks)),
        stale_tracks=stale,
        completed_tracks=completed,
        added=len(new),
        already_held=len(given) - len(new) - int(unwanted.sum()),
        forgotten=int(unwanted.sum()),
        crops=len(held) + len(new),
        tracks=len(held.first_rows) + len(new_tracks),
    )


def _names(crops: Crops) -> list[_Name]:
    frames = np.where(crops.column("tracklet_frame").is_valid(), crops.numbers("frame"), 0).tolist()
    return list(zip(track_keys(crops.table), crops.table["content"].to_pylist(), frames, strict=True))


def _traced(crops: Crops) -> set[TrackKey]:
    return set(track_keys(crops.table.filter(crops.column("tracklet_frame").is_valid())))


def _cut_again(held: Crops, given: Crops) -> set[TrackKey]:
    """The held tracks of clips that `ingest` has since cut from the same frames with other settings."""

    def cuts(crops: Crops) -> list[tuple[str | None, str | None]]:
        firsts = crops.take(crops.first_rows)
        return list(zip(firsts.column("clip_id").to_pylist(), firsts.column("cut_id").to_pylist(), strict=True))

    latest = dict(cuts(given))
    return {key for key, (clip, cut) in zip(held.track_keys, cuts(held), strict=True) if latest.get(clip, cut) != cut}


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
    """One person may be seen again after an hour, but if most known labels are, the tracker has restarted."""
    numbers = {key: number for number, key in enumerate(held.track_keys)}
    known = np.array([numbers.get(key, -1) for key in new.track_keys])
    before, after = Tracks.of(held), Tracks.of(new)
    gaps = np.maximum(after.start - before.end[known], before.start[known] - after.end)
    returning = np.flatnonzero((known >= 0) & np.isfinite(gaps))
    if not len(returning):
        return
    worst = returning[gaps[returning].argmax()]
    if gaps[worst] > _LONGEST_GAP or np.mean(gaps[returning] > _LONGEST_USUAL_GAP) >= 0.5:
        camera, track = new.track_keys[worst]
        raise InputError(
            f"Track {track!r} of camera {camera!r} is already in the INDEX, but its new crops are "
            f"{gaps[worst] / 60:.0f} minutes from the old, so the label was probably reused for someone else. "
            "Make labels unique, for instance by putting the clip's name or the date before them."
        )
