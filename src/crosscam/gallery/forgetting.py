"""Taking tracks out of an INDEX for good."""

from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crosscam.core.anchors import ANCHOR_COLUMNS, anchored, find, pin
from crosscam.core.arrays import Bools, members
from crosscam.core.crops import Crops, encode
from crosscam.core.errors import InputError
from crosscam.core.links import ENDS, track_keys
from crosscam.core.spans import covered, span_of_each
from crosscam.core.tables import among, conformed, with_columns
from crosscam.core.times import seconds_until
from crosscam.core.tracks import Tracks
from crosscam.gallery.labels import anchors_of
from crosscam.gallery.manifest import ANSWERS, CORRECTIONS, FORGOTTEN, LABELS, LINKS, TABLE, THUMBNAILS
from crosscam.gallery.store import IndexWriter
from crosscam.gallery.thumbnails import whole_tracks_of


def anchors_of_identity(held: IndexWriter, identity: int) -> pa.Table:
    """Those of its links, and of its labels in clips that have been cut again since. Its id and name are retired."""
    manifest, labels = held.manifest, held.table(LABELS)
    spans = conformed(held.table(LINKS).filter(pc.field("identity") == identity), ANCHOR_COLUMNS)
    aliases = {identity, *(old for old in manifest.merged if manifest.current_identity(old) == identity)}
    waiting = conformed(labels.filter(among(labels["identity"], aliases)), ANCHOR_COLUMNS)
    if identity not in manifest.forgotten_identities:
        if not len(spans) + len(waiting):
            raise InputError(f"{held.folder} has no identity {identity}. Take the id from its latest links.")
        manifest.forgotten_identities.append(identity)
    manifest.names.pop(identity, None)
    manifest.staff = [each for each in manifest.staff if each != identity]
    corrections = held.table(CORRECTIONS)
    if len(own := corrections["number"].filter(among(corrections["identity"], aliases))):
        # One that only took a track out of them still says that this track is nobody, or someone else.
        joining = among(corrections["number"], own.to_pylist()) & among(corrections["kind"], ["same"])
        nameless = {
            name: pc.if_else(among(corrections["number"], own.to_pylist()), None, corrections[name])
            for name in ("name", "other_name")
        }
        held.put(CORRECTIONS, with_columns(corrections, **nameless).filter(~joining))
    return pa.concat_tables([pin(spans, held.crops(held.parts(clips=_clips_of(spans)))), waiting])


def anchors_before(crops: Crops, date: datetime) -> pa.Table:
    """For the tracks that began before `date`. A clip's need no boxes, so nothing is kept of where anyone went."""
    firsts, start = crops.take(crops.first_rows), Tracks.of(crops).start
    left = seconds_until(start, firsts.column("clock").to_pylist(), date)
    older, (clips, ids), frames = left > 0, encode(firsts.column("clip_id")), firsts.numbers("first_frame")
    crop_frames, crop_seconds, rows = firsts.numbers("frame"), firsts.numbers("clip_time"), []
    for each, own in zip(ids, members(clips + 1)[1:], strict=True):
        if older[own].any():
            last = own[older[own]][frames[own[older[own]]].argmax()]
            rate = (crop_frames[own].max() - 1) / crop_seconds[own].max(initial=1e-3)
            reached = min(frames[last] + left[last] * rate - 1e-6, frames[own[~older[own]]].min(initial=2**31) - 1)
            rows.append({"clip_id": each, "last_frame": int(max(reached, frames[last]))})
    tabled = conformed(whole_tracks_of(crops).filter(older & (clips < 0)), ANCHOR_COLUMNS)
    return pa.concat_tables([tabled, pa.Table.from_pylist(rows, ANCHOR_COLUMNS)])


def forget_anchors(held: IndexWriter, anchors: pa.Table) -> tuple[int, int]:
    """Remove all that lies under these anchors, and keep them. Returns how many tracks and how many crops that was."""
    if not len(anchors):
        return 0, 0
    clips, links, labels, answers = _clips_of(anchors), held.table(LINKS), held.table(LABELS), held.table(ANSWERS)
    crops = held.crops(held.parts(clips=clips))
    gone = anchored(anchors, crops)
    rows = span_of_each(links, crops)
    # As users count them: by the rows of the links, where a track has any.
    count = len(np.unique(np.where(rows < 0, -1 - crops.tracks, rows)[gone]))
    if len(emptied := np.setdiff1d(rows[gone], np.append(rows[~gone], -1))):
        held.put(LINKS, links.filter(~np.isin(np.arange(len(links)), emptied)))

    named = [_touched(anchors_of(track_keys(answers, end), labels), anchors, crops, gone) for end in ENDS]
    held.put(ANSWERS, answers.filter(~(named[0] | named[1])))
    # A label stays taken, but means nothing.
    void, nothing = _touched(labels, anchors, crops, gone), pa.scalar([], ANCHOR_COLUMNS.field("boxes").type)
    blanked = {"boxes": nothing, "identity": None, "ends_track": False}
    held.put(
        LABELS, with_columns(labels, **{name: pc.if_else(void, value, labels[name]) for name, value in blanked.items()})
    )

    spans = with_columns(
        crops.table.select(["camera"]),
        data_track=crops.table["track"],
        first_frame=crops.column("frame"),
        last_frame=crops.column("frame"),
    )
    spans = spans.filter(gone).group_by(spans.column_names).aggregate([])
    for parts in (held.parts(clips=clips), held.parts(THUMBNAILS, clips)):
        held.remove(parts, lambda rows: covered(spans, rows))
    held.put(FORGOTTEN, pa.concat_tables([held.table(FORGOTTEN), anchors]))
    return count, int(gone.sum())


def _clips_of(anchors: pa.Table) -> set[str]:
    return set(anchors["clip_id"].fill_null(TABLE).to_pylist())


def _touched(labels: pa.Table, anchors: pa.Table, crops: Crops, gone: Bools) -> Bools:
    """Which `labels` mean a crop that is `gone`; or, of an earlier cut, mean what one of the `anchors` does."""
    nearby = np.flatnonzero(among(labels["clip_id"].fill_null(TABLE), _clips_of(anchors)))
    found, touched = find(labels.take(nearby), crops), np.zeros(len(labels), bool)
    # Most of it, since the labels of an earlier cut may reach a little into their neighbours' crops.
    touched[nearby] = np.bincount(found.anchors, found.boxes * (2.0 * gone[found.crops] - 1), len(nearby)) > 0
    names = ["clip_id", "data_track", "first_frame", "last_frame"]
    same = {tuple(row.values()) for row in anchors.select(names).to_pylist()}
    begun = {
        row["clip_id"]: row["last_frame"] for row in anchors.select(names).to_pylist() if row["data_track"] is None
    }
    unfound = np.delete(nearby, found.anchors)
    for place, row in zip(unfound, labels.select(names).take(unfound).to_pylist(), strict=True):
        if row["clip_id"]:
            touched[place] = tuple(row.values()) in same or row["first_frame"] <= begun.get(row["clip_id"], -1)
    return touched
