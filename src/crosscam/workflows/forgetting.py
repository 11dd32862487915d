"""`forget`."""

from dataclasses import dataclass
from datetime import datetime

from crosscam.app.report import update_outputs
from crosscam.core.errors import InputError
from crosscam.core.files import StrPath
from crosscam.core.times import parse_date
from crosscam.gallery.forgetting import anchors_of_identity, forget_anchors
from crosscam.gallery.store import editing
from crosscam.online.saving import save_journal
from crosscam.runtime.devices import choose_device
from crosscam.site.folder import owning_index
from crosscam.site.forgetting import anchors_by_age, purge
from crosscam.site.names import take_names

UNTOUCHED = (
    "the footage and its track files",
    "DATA that you made, or that `ingest` wrote outside `run`",
    "the MODEL, which may have been trained on these people, and each camera's statistics",
    "reports, videos, answer files and link tables that you saved yourself",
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

    Only enough is kept to skip them when the same recordings come again. A SITE loses them from all its files.
    """
    if (identity is None) == (before is None):
        raise InputError("Give one of --identity ID and --before TIME.")
    with owning_index(index) as (folder, site):
        if site and any(site.journal.glob("*")):
            save_journal(site, choose_device())
        with editing(folder) as held:
            if site:
                take_names(site, held.manifest)
            if identity is not None:
                anchors, undated = anchors_of_identity(held, identity), 0
            elif before is not None:
                anchors, undated = anchors_by_age(held, site, parse_date(before, "--before"))
            tracks, vectors = forget_anchors(held, anchors)
        files = 0
        if site:
            files = purge(site, update_outputs(site))
    return Forgetting(tracks, vectors, files, undated)
