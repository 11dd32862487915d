"""Which crops of a table are new to an INDEX."""

from collections import defaultdict

import numpy as np

from crosscam.core.anchors import anchored
from crosscam.core.crops import Crops
from crosscam.core.errors import InputError
from crosscam.core.links import TrackKey, track_keys
from crosscam.core.tracks import Tracks
from crosscam.gallery.diff import Diff
from crosscam.gallery.manifest import FORGOTTEN
from crosscam.gallery.store import Index

_LONGEST_GAP, _LONGEST_USUAL_GAP = 5 * 3600, 600


def diff_table(held: Index, given: Crops) -> Diff:
    """A crop is known by its track and its picture's bytes, wherever its file lies."""
    given = given.with_contents()
    if not given.tracked:
        given = given.with_column("track", [f"crop-{content[:12]}" for _, content in _names(given)])
    cameras = {number for camera in given.camera_names for number in held.manifest.conditions_of(camera)}
    before = held.crops([part for part in held.parts() if part.condition in cameras], boxes=False)
    unwanted = anchored(held.table(FORGOTTEN), given)
    known, rows, paths = set(_names(before)), [], defaultdict(list)
    for row, name in enumerate(_names(given)):
        paths[name[1]].append(given.paths[row])
        if name not in known and not unwanted[row]:
            known.add(name)
            rows.append(row)
    new = given.take(np.array(rows, np.int64))
    if before and new:
        _refuse_reused_labels(before, new)
    return Diff(
        new=new,
        extending=new.in_tracks(set(before.track_keys)),
        paths=paths,
        given=len(given),
        forgotten=int(unwanted.sum()),
    )


def _names(crops: Crops) -> list[tuple[TrackKey, str]]:
    return list(zip(track_keys(crops.table), crops.table["content"].to_pylist(), strict=True))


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
