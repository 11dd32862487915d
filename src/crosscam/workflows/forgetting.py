"""`forget`."""

from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np

from crosscam.core.crops import Crops
from crosscam.core.errors import InputError
from crosscam.core.files import StrPath, changing, owning
from crosscam.core.links import TrackKey
from crosscam.core.times import is_before, parse_date
from crosscam.core.tracks import Tracks
from crosscam.datasets import ingested
from crosscam.gallery import store
from crosscam.gallery.store import Index
from crosscam.site.folder import SiteFolder

UNTOUCHED = (
    "the footage and its track files",
    "DATA that you made, or that `ingest` wrote outside `run`",
    "the MODEL, which may have been trained on these people, and each camera's frozen statistics",
    "reports, link tables and answer files written earlier",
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
    folder = Index.open(Path(index)).folder
    site = SiteFolder.around(folder)
    with ExitStack() as stack:
        if site:
            stack.enter_context(site.owned())
        stack.enter_context(owning(folder, "INDEX", store.MANIFEST))
        with changing(folder) as change:
            held = Index.open(folder)
            crops, undated = held.crops(), 0
            if identity is not None:
                going = _of_identity(held, identity)
            elif before is not None:
                going, undated = _older(crops, parse_date(before, "--before"))
            forgotten = held.forgotten() | going
            held.rewrite(change, store.CROPS, lambda part: ~part.in_tracks(going))
            held.drop_mentions(change, going)
            held.put_forgotten(change, forgotten)
            held.save(change)
        # All that were ever forgotten, so that this also finishes a call that was interrupted here.
        files = ingested.remove_tracks(site.data, forgotten) if site else 0
    return Forgetting(len(going), int(crops.in_tracks(going).sum()), files, undated)


def _of_identity(held: Index, identity: int) -> set[TrackKey]:
    tracks = {key for key, number in held.links().identities().items() if number == identity}
    if identity not in held.manifest.forgotten_identities:
        if not tracks:
            raise InputError(f"{held.folder} has no identity {identity}. Take the id from its latest links.")
        held.manifest.forgotten_identities.append(identity)
    return tracks


def _older(crops: Crops, moment: datetime) -> tuple[set[TrackKey], int]:
    tracks = Tracks.of(crops)
    if len(tracks) and not tracks.dated.any():
        raise InputError("--before needs real dates, and this INDEX has none. Forget by --identity instead.")
    older = is_before(tracks.start, crops.take(crops.first_rows).column("clock").to_pylist(), moment)
    return {crops.track_keys[track] for track in np.flatnonzero(older)}, int((~tracks.dated).sum())
