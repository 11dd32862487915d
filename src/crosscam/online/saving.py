"""Adding to a site what `Live` has put in its journal, and forgetting what has grown too old."""

import json
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import torch
from filelock import FileLock, Timeout

from crosscam.association.identities import Identities
from crosscam.core.clips import LIVE, in_clips
from crosscam.core.layout import Layout
from crosscam.core.tables import among
from crosscam.core.tracklets import Tracklets
from crosscam.core.transactions import owning
from crosscam.datasets import ingested
from crosscam.datasets.ingested import Ingested
from crosscam.embedding.cameras import Look
from crosscam.gallery.forgetting import anchors_of_identity, forget_anchors
from crosscam.gallery.manifest import LINKS
from crosscam.gallery.store import Index, IndexWriter, editing
from crosscam.online import ids
from crosscam.online.journal import LOCK, REEL
from crosscam.online.recording import Decisions, cut_reel
from crosscam.site.encoders import looks_of
from crosscam.site.folder import SiteFolder
from crosscam.site.forgetting import anchors_by_age, purge
from crosscam.site.indexing import update_index
from crosscam.site.linking import store_identities
from crosscam.site.names import take_names
from crosscam.video.ingestion import clear_scratch


def save_journal(site: SiteFolder, device: torch.device, layout: Layout | None = None) -> None:
    """All batches that no `Live` is writing. The caller owns the site.

    It can be interrupted anywhere, since a batch is deleted last.
    """
    with _finished_batches(site) as batches:
        if not batches:
            return
        data, decisions = _cut(site, batches, layout), Decisions(batches)
        ids.note_given(site, decisions.next_id)
        if data.records:
            update_index(site.model, data, site.index, device)
        with editing(site.index) as held:
            take_names(site, held.manifest)
            forgotten = _link(held, decisions, set(data.records))
            held.merge_small_parts()
        if forgotten:
            purge(site, Index(site.index))
    for batch in batches:
        shutil.rmtree(batch, ignore_errors=True)


@contextmanager
def _finished_batches(site: SiteFolder) -> Iterator[list[Path]]:
    with ExitStack() as locks:
        batches = []
        for lock in sorted(site.journal.glob(f"*/{LOCK}")):
            with suppress(Timeout):
                locks.enter_context(FileLock(lock, timeout=0))
                batches.append(lock.parent)
        yield batches


def _cut(site: SiteFolder, batches: list[Path], layout: Layout | None) -> Ingested:
    with owning(site.data, "DATA", ingested.MANIFEST, ingested.CLIPS):
        clear_scratch(site.data)
        layout = Index(site.index).manifest.layout if layout is None else layout
        marked = site.data / ingested.MANIFEST
        ingested.mark(site.data, json.loads(marked.read_bytes())["whole"] if marked.exists() else True, layout)
        reels = (path.parent for batch in batches for path in sorted(batch.glob(f"*/{REEL}")))
        clips = [clip for reel in reels if (clip := cut_reel(reel, site.data))]
        clear_scratch(site.data)
    return Ingested({each.id: each for each, _ in clips}, {each.id: home for each, home in clips}, layout)


def _link(held: IndexWriter, decisions: Decisions, clips: set[str]) -> bool:
    """Give the new clips' tracks the identities that were decided. Returns whether any is of someone forgotten."""
    manifest, links = held.manifest, held.table(LINKS)
    saved = set(links["identity"].to_pylist())
    for old, new in decisions.merges:
        old, new = manifest.current_identity(old), manifest.current_identity(new)
        if old in manifest.forgotten_identities:
            old, new = new, old
        # Someone whom the site holds is not forgotten on an estimate. Two people whom a user has named stay two.
        spared = old in manifest.forgotten_identities or (new in manifest.forgotten_identities and old in saved)
        if old != new and not spared and not {old, new} <= manifest.names.keys():
            manifest.merge({old: new})
    held.put_identities([manifest.current_identity(each) for each in links["identity"].to_pylist()])
    clips -= set(links["clip_id"].filter(among(links["clip_id"], clips)).to_pylist())
    if crops := (crops := held.crops(held.parts(clips=clips))).take(in_clips(clips, crops)).anonymous():
        identities, confidence = decisions.of(crops, tracklets := Tracklets.of(crops))
        identities = np.array([manifest.current_identity(each) for each in identities.tolist()])
        found = Identities.given(tracklets, np.where(identities > 0, identities, -1 - tracklets.tracks), confidence)
        store_identities(held, found, crops, tracklets, np.where(identities > 0, identities, -1))
    returned = set(held.table(LINKS)["identity"].to_pylist()).intersection(manifest.forgotten_identities)
    for identity in returned:
        forget_anchors(held, anchors_of_identity(held, identity))
    return bool(returned)


def forget_old(site: SiteFolder, before: float) -> None:
    """Every dated track that began before this Unix time. The caller owns the site."""
    with editing(site.index) as held:
        if not any(part.when.periods and part.when.periods[0][0] < before + 86400 for part in held.parts()):
            return
        take_names(site, held.manifest)
        date = datetime.fromtimestamp(before, UTC).astimezone()
        if not forget_anchors(held, anchors_by_age(held, site, date)[0])[0]:
            return
    purge(site, Index(site.index))
    data = Ingested.found_in(site.data)
    for each, record in data.records.items():
        if record.start_from == LIVE and not record.crops:
            shutil.rmtree(data.homes[each])


@dataclass(frozen=True)
class News:
    """What a running `Live` should know of its site."""

    model: str
    looks: dict[str, list[Look]]
    merged: dict[int, int]
    forgotten: list[int]

    @classmethod
    def of(cls, held: Index) -> News:
        return cls(held.manifest.model, looks_of(held), held.manifest.merged, held.manifest.forgotten_identities)
