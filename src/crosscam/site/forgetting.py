"""Forgetting, beyond the INDEX: in a site's crops, and in whatever an interrupted run has left."""

import shutil
from datetime import datetime

import pyarrow as pa

from crosscam.core.anchors import of_named_clips
from crosscam.core.errors import InputError
from crosscam.core.times import to_seconds
from crosscam.core.transactions import owning
from crosscam.datasets import ingested
from crosscam.datasets.ingested import Ingested
from crosscam.gallery.forgetting import anchors_before
from crosscam.gallery.manifest import FORGOTTEN
from crosscam.gallery.store import Index
from crosscam.site import models
from crosscam.site.folder import SiteFolder
from crosscam.video.ingestion import clear_scratch

#: No two clocks' readings of one moment differ by more.
_ZONE_SECONDS = 26 * 3600


def anchors_by_age(held: Index, site: SiteFolder | None, date: datetime) -> tuple[pa.Table, int]:
    """Those of the tracks that began before `date`, and how many tracks have no date to judge by."""
    parts, latest = held.parts(), to_seconds(date)[0] + _ZONE_SECONDS
    crops = held.crops([part for part in parts if part.when.undated or part.when.periods[0][0] < latest], boxes=False)
    undated = crops.take(crops.first_rows).column("clock").null_count
    if parts and not (crops.has("clock") or any(part.when.periods for part in parts)):
        raise InputError("--before needs real dates, and this INDEX has none. Forget by --identity instead.")
    anchors = [anchors_before(crops, date)]
    if site:  # An interrupted run may have cut clips that the INDEX does not have yet.
        clear_scratch(site.data)
        data = Ingested.found_in(site.data)
        unindexed = [
            each
            for each, record in data.records.items()
            if each not in held.clips or held.clips[each].cut_id != record.cut_id
        ]
        anchors.append(anchors_before(data.crops(unindexed), date))
    return pa.concat_tables(anchors), undated


def purge(site: SiteFolder, held: Index) -> int:
    """Of all who were ever forgotten, so that it also finishes a call that was interrupted. Returns how many crops."""
    models.settle(site)
    shutil.rmtree(site.next_model, ignore_errors=True)  # Its checkpoint has a vector for each track.
    if not site.data.is_dir():
        return 0
    with owning(site.data, "DATA", ingested.MANIFEST, ingested.CLIPS):
        clear_scratch(site.data)
        shutil.rmtree(site.data / ingested.SPOOLS, ignore_errors=True)
        data = Ingested.found_in(site.data)
        return ingested.remove_forgotten(data, of_named_clips(held.table(FORGOTTEN), data.records.values()))
