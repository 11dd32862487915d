"""`forget`."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crosscam.core.crops import Crops
from crosscam.core.errors import InputError
from crosscam.core.files import StrPath, changing
from crosscam.core.spans import SPAN_COLUMNS, conformed, covered, span_of_each, whole_tracks
from crosscam.core.times import is_before, parse_date
from crosscam.core.tracks import Tracks
from crosscam.datasets import ingested
from crosscam.gallery import store
from crosscam.gallery.store import Index
from crosscam.site.folder import writing_index
from crosscam.site.tables import write_tables

UNTOUCHED = (
    "the footage and its track files",
    "DATA that you made, or that `ingest` wrote outside `run`",
    "the MODEL, which may have been trained on these people, and each camera's frozen statistics",
    "reports, answer files, and link tables written outside the site",
    "copies and backups",
)


@dataclass(frozen=True)
class Forgetting:
    tracks: int
    #: Removed from the INDEX.
    vectors: int
    #: Deleted from the DATA that `run` cut.
    crop_files: int
    #: Tracks that `before` could not judge, since they have no date.
    undated_tracks: int
    untouched: tuple[str, ...] = UNTOUCHED


def forget(index: StrPath, *, identity: int | None = None, before: str | datetime | None = None) -> Forgetting:
    """Remove an identity's tracks, or all that began before a date, from the INDEX for good.

    Only their labels are kept, so that indexing the same data again skips them.
    """
    if (identity is None) == (before is None):
        raise InputError("Give one of --identity ID and --before TIME.")
    with writing_index(index) as (folder, site):
        with changing(folder) as change:
            held = Index.open(folder)
            crops, links, undated = held.crops(), held.links().table, 0
            if identity is not None:
                going = _of_identity(held, identity)
            elif before is not None:
                going, undated = _older(crops, parse_date(before, "--before"))
            forgotten, gone = pa.concat_tables([held.forgotten(), going]), covered(going, crops)
            # As users count them: by the rows of the links, where a track has any.
            rows = span_of_each(links, crops)
            count = len(np.unique(np.where(rows < 0, -1 - crops.tracks, rows)[gone]))
            for kind in (store.CROPS, store.THUMBNAILS):
                held.rewrite(change, kind, lambda part: ~covered(going, part))
            held.drop_links(change, crops, gone)
            held.put(change, store.FORGOTTEN, forgotten)
            held.manifest.head_count = None
            held.save(change)
        # All that were ever forgotten, so that this also finishes a call that was interrupted here.
        files = ingested.remove_spans(site.data, forgotten) if site else 0
        if site:
            write_tables(site, Index.open(folder))
    return Forgetting(count, int(gone.sum()), files, undated)


def _of_identity(held: Index, identity: int) -> pa.Table:
    spans = conformed(held.links().table.filter(pc.field("identity") == identity), SPAN_COLUMNS)
    if identity not in held.manifest.forgotten_identities:
        if not len(spans):
            raise InputError(f"{held.folder} has no identity {identity}. Take the id from its latest links.")
        held.manifest.forgotten_identities.append(identity)
    return spans


def _older(crops: Crops, moment: datetime) -> tuple[pa.Table, int]:
    tracks = Tracks.of(crops)
    if len(tracks) and not tracks.dated.any():
        raise InputError("--before needs real dates, and this INDEX has none. Forget by --identity instead.")
    older = is_before(tracks.start, crops.take(crops.first_rows).column("clock").to_pylist(), moment)
    return whole_tracks([crops.track_keys[track] for track in np.flatnonzero(older)]), int((~tracks.dated).sum())
