"""An INDEX, made to follow ingested DATA: clips that are new, cut again, renamed or retimed."""

from collections import Counter, defaultdict
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa

from crosscam.core.anchors import anchored
from crosscam.core.arrays import Floats
from crosscam.core.clips import ClipRecord, format_1_cut_id, in_clips, placed, renamed
from crosscam.core.crops import Crops
from crosscam.core.links import Links, track_keys
from crosscam.core.tables import among, conformed, numbers, with_columns
from crosscam.core.tracks import Tracks
from crosscam.datasets.ingested import Ingested
from crosscam.gallery.diff import Diff, Embedded
from crosscam.gallery.labels import LABEL_COLUMNS, label_parts, retire
from crosscam.gallery.manifest import FORGOTTEN, LABELS, LINKS, THUMBNAILS, When
from crosscam.gallery.store import COLOURS, VECTORS, IndexWriter, as_rows


def diff_clips(held: IndexWriter, data: Ingested) -> Diff:
    """Renames and retimes what the INDEX holds, and takes out the crops of clips that have been cut again."""
    ids = _ids_in(held, data)
    given = {ids[each]: replace(record, id=ids[each]) for each, record in data.records.items()}
    # An earlier copy of DATA, of format 1, has fewer of the same boxes.
    given = {
        each: new for each, new in given.items() if each not in held.clips or new.format >= held.clips[each].format
    }
    for each, record in given.items():
        # A migrated record's start is only an estimate, so DATA's is believed if the rows were made with it.
        if (old := held.clips.get(each)) and old.start != record.start and format_1_cut_id(record) == old.cut_id:
            held.put_clips({each: replace(old, start=record.start)})
    records = _making_way(held.clips, given)
    stale = {each for each, new in given.items() if each in held.clips and held.clips[each].cut_id != new.cut_id}
    arriving = [
        each for each in data.homes if ids[each] in given and (ids[each] in stale or ids[each] not in held.clips)
    ]

    reusable = _vectors_of(held, {each for each in stale if held.clips[each].lineage == given[each].lineage})
    _move(held, records)
    _drop(held, stale)
    held.put_clips(records)
    crops = data.crops(arriving)
    crops = crops.with_column("clip_id", [ids[each] for each in crops.table["clip_id"].to_pylist()])
    new = crops.take(~anchored(held.table(FORGOTTEN), crops))

    counts = Counter(new.table["clip_id"].to_pylist())
    for part in held.parts():
        counts.update({each: rows for each, (rows, _) in part.clips.items()})
    offered = {ids[each]: data.records[each].crops for each in data.homes}
    forgotten = sum(max(count - counts[each], 0) for each, count in offered.items() if each in given)
    return Diff(new, np.zeros(len(new), bool), sum(offered.values()), forgotten, reusable=reusable)


def _ids_in(held: IndexWriter, data: Ingested) -> dict[str, str]:
    """The INDEX's id for each of DATA's recordings. They differ where another DATA folder met it first."""
    others = [each for each in held.clips.values() if each.content and each.id not in data.records]
    known = {sign: each.id for each in others for sign in (each.content, (each.name, each.opening))}
    return {
        each.id: each.id
        if each.id in held.clips
        else known.get(each.content) or known.get((each.name, each.opening), each.id)
        for each in data.records.values()
    }


def _making_way(clips: dict[str, ClipRecord], given: dict[str, ClipRecord]) -> dict[str, ClipRecord]:
    """All records, with the `given` in place of their older selves, and under names of their own."""
    taken = {(record.camera, record.clip) for record in given.values()}
    return given | {each: record.giving_way(taken) for each, record in clips.items() if each not in given}


def _vectors_of(held: IndexWriter, clips: set[str]) -> dict[Embedded, tuple[Floats, Floats]]:
    found: dict[Embedded, tuple[Floats, Floats]] = {}
    for part in held.parts(clips=clips):
        table = held.rows(part, "track_boxes")
        if (
            "tracklet_frame" in table.column_names
            and (own := among(table["clip_id"], clips) & np.asarray(table["tracklet_frame"].is_valid())).any()
        ):
            table = table.filter(own)
            keys = zip(table["content"].to_pylist(), table["camera_condition"].to_pylist(), strict=True)
            found |= dict(zip(keys, zip(as_rows(table[VECTORS]), as_rows(table[COLOURS]), strict=True), strict=True))
    return found


def _drop(held: IndexWriter, clips: set[str]) -> None:
    """Their labels keep what the user said of them, and their identities, for the next cut."""
    if not clips:
        return
    crops = held.remove(held.parts(clips=clips), partial(in_clips, clips))
    held.remove(held.parts(THUMBNAILS, clips), partial(in_clips, clips))
    links = held.table(LINKS)
    going = among(links["clip_id"], clips)
    held.put(LABELS, retire(held.table(LABELS), crops, links.filter(going)))
    if going.any():
        held.put(LINKS, links.filter(~going))
    held.manifest.unlinked |= When.of(*Tracks.of(crops).dates)


def _move(held: IndexWriter, records: dict[str, ClipRecord]) -> None:
    moved = {
        each: new for each, new in records.items() if each in held.clips and held.clips[each].placement != new.placement
    }
    if not moved:
        return
    # Tracks that wait to be linked are known only by their times.
    disturbed = set(moved) if held.manifest.unlinked else _disturbed(held.clips, records)
    for part in held.parts(clips=moved):
        table = placed(held.rows(part), moved)
        held.replace_part(part, table)
        held.manifest.unlinked |= When.of(*Tracks.of(Crops(table.filter(among(table["clip_id"], disturbed)))).dates)
    for part in held.parts(THUMBNAILS, moved):
        held.replace_part(part, renamed(held.rows(part), moved))
    _move_links(held, moved)
    _follow_cameras(held, records)


def _disturbed(before: dict[str, ClipRecord], after: dict[str, ClipRecord]) -> set[str]:
    """The clips whose times have changed against their neighbours'. A new time zone moves all alike."""
    kinds = {each: _kind_of_start(old) for each, old in before.items()}
    found = {each for each in before if kinds[each] != _kind_of_start(after[each])}
    timed = sorted(
        (old.start, each, new.start - old.start)
        for each, old in before.items()
        if old.start is not None and (new := after[each]).start is not None
    )
    for (_, one, shift), (_, other, next_shift) in pairwise(timed):
        found |= {one, other} if abs(shift - next_shift) > 1e-3 else set()
    return found


def _kind_of_start(record: ClipRecord) -> tuple[bool, ...]:
    return record.start is None, record.clock is None, record.doubtful_start


def _move_links(held: IndexWriter, moved: dict[str, ClipRecord]) -> None:
    links, issued = held.table(LINKS), held.table(LABELS)
    if not len(rows := np.flatnonzero(among(links["clip_id"], moved))):
        return
    own = links.take(rows)
    pairs = [(held.clips[each], moved[each]) for each in own["clip_id"].to_pylist()]
    shifts = np.subtract(*np.array([(new.start, old.start) for old, new in pairs], float).T)
    times = {name: (numbers(own[name]) + shifts).round(3) for name in ("start", "end")}
    clocks = [new.clock if np.isfinite(start) else None for (_, new), start in zip(pairs, times["start"], strict=True)]

    places = {key: place for place, key in enumerate(track_keys(issued))}
    labels, issued = label_parts(
        conformed(renamed(issued.take([places[key] for key in track_keys(own)]), moved), LABEL_COLUMNS), issued
    )
    doubtful = [new.doubtful_start for _, new in pairs]
    own = with_columns(renamed(own, moved), track=labels, clip_doubtful_start=doubtful, clock=clocks, **times)
    held.put(LINKS, Links.sorted(pa.concat_tables([links.filter(~among(links["clip_id"], moved)), own])).table)
    held.put(LABELS, issued)


def _follow_cameras(held: IndexWriter, records: dict[str, ClipRecord]) -> None:
    """A camera that has only been renamed keeps its statistics, and what was found out about it."""
    targets, manifest = defaultdict(set), held.manifest
    for each, old in held.clips.items():
        targets[old.camera].add(records[each].camera)
    moves = {old: min(names) for old, names in targets.items() if len(names) == 1}
    arrivals = Counter(moves.get(camera, camera) for camera in manifest.cameras)
    moves = {old: new for old, new in moves.items() if arrivals[new] == 1}
    for condition in manifest.conditions.values():
        condition.camera = moves.get(condition.camera, condition.camera)
    manifest.camera_pairs = [
        replace(
            pair,
            camera=moves.get(pair.camera, pair.camera),
            other_camera=moves.get(pair.other_camera, pair.other_camera),
        )
        for pair in manifest.camera_pairs
    ]
