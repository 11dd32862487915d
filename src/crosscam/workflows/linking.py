"""`link`."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from crosscam.association.identities import Grouping, group_tracks
from crosscam.association.numbering import lasting_ids
from crosscam.core.crops import Crops
from crosscam.core.errors import InputError
from crosscam.core.files import StrPath, changing, owning, replacing
from crosscam.core.links import Links
from crosscam.core.tracks import Tracks
from crosscam.gallery import store
from crosscam.gallery.store import Index
from crosscam.metrics.links import LinkScores, count_pairs, score_identities
from crosscam.site.answers import AnsweredPrecision, combine, constraints, read_answers
from crosscam.site.link_files import for_users, writer_for
from crosscam.workflows.evidence import read_evidence, trained_log_odds


@dataclass(frozen=True)
class Linking:
    #: The rows that `out` holds.
    table: pa.Table
    tracks: int
    identities: int
    linked_pairs: int
    cross_camera_pairs: int
    #: The share of linked pairs expected to be right, estimated without labels.
    estimated_precision: float | None
    used_time: bool
    #: From the `answers` file.
    answers: AnsweredPrecision | None
    #: From the `person` column, where there is one. Computed after linking.
    truth: LinkScores | None


def link(
    index: StrPath,
    out: StrPath | None = None,
    *,
    precision: float = 0.95,
    time: bool = True,
    window_hours: float = 24.0,
    answers: StrPath | None = None,
) -> Linking:
    """Group the INDEX's tracks into identities. The INDEX keeps them, and `out` gets them as a table.

    `precision` is the share of linked pairs of tracks that should truly be one person. Dated tracks more
    than `window_hours` apart are not compared. `answers` are obeyed, now and in later calls.
    """
    if not 0 < precision <= 1:
        raise InputError(f"--precision is {precision}. Give a share above 0 and up to 1, such as 0.95.")
    if not window_hours > 0:
        raise InputError(f"--window-hours is {window_hours}. Give a number above 0.")
    write = None if out is None else writer_for(Path(out))
    folder = Index.open(Path(index)).folder
    with owning(folder, "INDEX", store.MANIFEST), changing(folder) as change:
        held = Index.open(folder)
        crops = held.crops()
        tracks = Tracks.of(crops.anonymous())
        verdicts, implied = held.answers(), None
        if answers is not None:
            given, implied = read_answers(Path(answers), crops, held.forgotten())
            verdicts = combine(verdicts, given)
            held.put(change, store.ANSWERS, verdicts)
        same, different = constraints(verdicts, crops, tracks.concurrent)
        grouping = group_tracks(
            held.track_vectors(crops)[0],
            tracks,
            precision=precision,
            use_time=time,
            window=3600 * window_hours,
            same=same,
            different=different,
            trained=partial(trained_log_odds, read_evidence(folder / store.MODEL), crops),
        )
        links = _to_links(grouping, crops, tracks, held.links())
        held.put_links(change, links)
        held.save(change)
        table = for_users(links)
        if out is not None and write is not None:
            with replacing(Path(out)) as scratch:
                write(table, scratch)

    linked = count_pairs(grouping.groups)
    return Linking(
        table=table,
        tracks=len(tracks),
        identities=len(np.unique(grouping.groups)),
        linked_pairs=linked,
        cross_camera_pairs=linked - count_pairs(grouping.groups, tracks.cameras),
        estimated_precision=grouping.precision,
        used_time=time and crops.has("time"),
        answers=implied,
        truth=score_identities(grouping.groups, crops) if crops.has("person") else None,
    )


def _to_links(grouping: Grouping, crops: Crops, tracks: Tracks, before: Links) -> Links:
    known = before.identities()
    earlier = np.array([known.get(key, -1) for key in crops.track_keys], np.int64)
    ids, next_id = lasting_ids(grouping.groups, earlier, tracks.start, before.next_identity)
    firsts = crops.take(crops.first_rows)
    columns = {name: firsts.column(name) for name in ("camera", "track", "clock", "clip", "source_track")}
    columns |= {"identity": ids, "confidence": grouping.confidence.round(4)}
    columns |= {name: pa.array(getattr(tracks, name).round(3), from_pandas=True) for name in ("start", "end")}
    table = pa.table(columns, schema=Links.COLUMNS)
    return Links(table.take(np.lexsort((tracks.start, ids))), next_id)
