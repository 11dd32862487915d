"""Bringing an INDEX's links up to date."""

from dataclasses import asdict
from itertools import combinations

import numpy as np
import pyarrow as pa

from crosscam.association.identities import Identities, associate
from crosscam.association.request import Request
from crosscam.core.arrays import Bools, Ints, best_by
from crosscam.core.crops import Crops
from crosscam.core.links import ENDS, PERSON, SCENERY, track_keys
from crosscam.core.spans import span_of_each
from crosscam.core.tables import among, with_columns
from crosscam.core.tracklets import Tracklets
from crosscam.gallery.labels import anchors_of, describe_parts, label_parts
from crosscam.gallery.manifest import ANSWERS, LABELS, LINKS, MODEL, Manifest, When
from crosscam.gallery.store import IndexWriter
from crosscam.models.history import Histories, read_history
from crosscam.site.answers import as_pairs, combine, constraints, tracklets_under
from crosscam.site.corrections import all_answers, nobodies
from crosscam.site.links import joined, to_rows
from crosscam.site.numbering import lasting_ids
from crosscam.site.scope import Scope, rows_named
from crosscam.site.settings import LinkSettings


def update_links(held: IndexWriter, settings: LinkSettings, given: pa.Table | None = None) -> None:
    """Link what has changed, or everything if the `settings` or the vectors have. `given` are new answers."""
    manifest, fresh = held.manifest, take_answers(held, given)
    whole = manifest.linked_with != asdict(settings)
    if not (whole or manifest.unlinked):
        return
    window = 3600 * settings.window_hours
    scope = Scope.whole(held) if whole else Scope.around(held, manifest.unlinked, window if settings.time else np.inf)
    manifest.linked_with, manifest.unlinked = asdict(settings), When()
    held.put(LINKS, held.table(LINKS))
    if not scope.reopened.any():
        return

    crops, tracklets = scope.crops, Tracklets.of(scope.crops)
    earlier, claimed = _earlier_ids(held, crops)
    settled = ~scope.reopened[tracklets.tracks]
    answered = constraints(all_answers(held, crops), fresh, held.table(LABELS), crops, tracklets)
    different = np.concatenate([answered.different, _named_apart(manifest, earlier, tracklets)])
    history = Histories.of(read_history(held.folder / MODEL), crops)
    request = Request(
        use_time=settings.time,
        window=window,
        same=answered.same,
        different=different,
        settled=np.where(settled, earlier, -1) if settled.any() else None,
        history=history if history.trained.any() else None,
    )
    found = associate(tracklets, held.appearance(crops, scope.parts, scope.kept), settings.precision, request)
    found.kinds[np.bincount(found.groups, np.where(nobodies(held, crops), 1, -1) * tracklets.weights) >= 0] = SCENERY

    store_identities(held, found, crops, tracklets, earlier, settled, claimed)
    # What the latest hours did not show about two cameras still holds.
    pairs = [*([] if whole else manifest.camera_pairs), *found.camera_pairs]
    manifest.camera_pairs = list({frozenset((pair.camera, pair.other_camera)): pair for pair in pairs}.values())
    manifest.set_aside = answered.notes


def take_answers(held: IndexWriter, given: pa.Table | None) -> int:
    """Store them, and reopen the times that they speak of. Returns how many they are."""
    earlier = held.table(ANSWERS)
    if given is None or (answers := combine(earlier, given)).equals(earlier):
        return 0
    held.put(ANSWERS, answers)
    rows = rows_named(held, anchors_of([key for end in ENDS for key in track_keys(given, end)], held.table(LABELS)))
    held.manifest.unlinked |= When.of(*(each[rows] for each in held.links().dates))
    return len(combine(given[:0], given))


def _earlier_ids(held: IndexWriter, crops: Crops) -> tuple[Ints, Bools]:
    """Each tracklet's identity so far, or -1; and which labels of an earlier cut have handed theirs on."""
    links, labels = held.table(LINKS), held.table(LABELS)
    links = links.filter(among(links["data_track"], (track for _, track in crops.track_keys)))
    linked = np.append(links["identity"].to_numpy(), -1)[span_of_each(links, crops)[crops.tracklet_rows]]
    waiting, claimed = np.flatnonzero(labels["identity"].is_valid()), np.zeros(len(labels), bool)
    earlier, anchors = linked.copy(), labels.take(waiting)
    for row, identity, own in zip(
        waiting, anchors["identity"].to_pylist(), tracklets_under(anchors, crops, follow=True), strict=True
    ):
        earlier[own[linked[own] < 0]], claimed[row] = held.manifest.current_identity(identity), len(own) > 0
    return earlier, claimed


def _named_apart(manifest: Manifest, earlier: Ints, tracklets: Tracklets) -> Ints:
    """(pairs, 2): cannot-links between identities of different names, each by its clearest tracklet."""
    named = np.flatnonzero(np.isin(earlier, list(manifest.names)))
    names = {each: manifest.names[earlier[each]] for each in named[best_by(earlier[named], tracklets.weights[named])]}
    return as_pairs((one, other) for one, other in combinations(names, 2) if names[one] != names[other])


def store_identities(
    held: IndexWriter,
    found: Identities,
    crops: Crops,
    tracklets: Tracklets,
    earlier: Ints,
    settled: Bools | None = None,
    claimed: Bools | None = None,
) -> None:
    """By tracklet, `earlier` ids last where they can, and the `settled` keep their rows. `claimed` is by label."""
    manifest, links, issued = held.manifest, held.table(LINKS), held.table(LABELS)
    settled = np.zeros(len(tracklets), bool) if settled is None else settled
    # People are numbered before scraps and scenery, so that a new site's are 1, 2, 3.
    numbering = lasting_ids(
        found.groups, earlier, settled, tracklets.start, found.kinds != PERSON, manifest.next_identity
    )
    parts = describe_parts(crops, tracklets.paths, found.parts)
    rows, reopened = (
        to_rows(found, parts, numbering.ids, crops, tracklets),
        ~settled[np.unique(found.parts, return_index=True)[1]],
    )
    labels, renewed = label_parts(parts.filter(reopened), issued)
    handed_on = set() if claimed is None else set(track_keys(issued.filter(claimed)))
    identities = (
        [
            None if key in handed_on else each
            for key, each in zip(track_keys(renewed), renewed["identity"].to_pylist(), strict=True)
        ]
        if handed_on
        else renewed["identity"]
    )
    held.put(LABELS, with_columns(renewed, identity=identities))

    replaced = set(track_keys(rows.filter(reopened), ("camera", "data_track")))
    nearby = np.flatnonzero(among(links["data_track"], (track for _, track in replaced)))
    kept = np.ones(len(links), bool)
    kept[nearby] = [key not in replaced for key in track_keys(links.take(nearby), ("camera", "data_track"))]
    links = links.filter(kept)
    # An id whose settled rows lie beyond what was looked at lives on there.
    outside = set(links["identity"].filter(among(links["identity"], numbering.merged)).to_pylist()) - set(
        earlier[settled].tolist()
    )
    merged = {old: new for old, new in numbering.merged.items() if old not in outside}
    ids = links["identity"].to_numpy().copy()
    for old in set(merged).intersection(earlier[settled].tolist()):
        ids[ids == old] = merged[old]
    manifest.merge(merged)
    manifest.next_identity = numbering.next_id
    new = with_columns(rows.filter(reopened), track=labels)
    held.put(LINKS, joined(with_columns(links, identity=ids), new, rows.filter(~reopened), set(manifest.names)).table)
