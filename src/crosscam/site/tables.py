"""The tables that a site keeps for its users: links, people, visits and MOT files."""

import numpy as np

from crosscam.core.arrays import members
from crosscam.core.clips import in_clips
from crosscam.core.crops import encode
from crosscam.core.findings import clock_errors
from crosscam.core.links import SCENERY, Links
from crosscam.core.pictures import digest_of
from crosscam.core.spans import span_of_each
from crosscam.core.tables import among, numbers
from crosscam.core.tracklets import Tracklets
from crosscam.core.transactions import Change, changing
from crosscam.gallery.store import Index
from crosscam.site.folder import SiteFolder
from crosscam.site.link_files import for_users, with_dates, write_csv
from crosscam.site.mot_files import mot_file_name, mot_files
from crosscam.site.visits import people_of, visits_of

#: MOT files are made from so many clips' boxes at a time.
_CLIPS_AT_ONCE = 64


def update_tables(site: SiteFolder, held: Index) -> None:
    """Replace, all at once, those that do not show the INDEX as it is. The caller owns the site."""
    written, manifest = site.recall("tables") or {}, held.manifest
    paths = [site.links, site.people, site.visits, *(site.tracks / name for name in written.get("tracks", ()))]
    if written.get("index") == held.version and all(path.exists() for path in paths):
        return
    links, errors = held.links(), clock_errors(manifest.cameras, manifest.camera_pairs)
    visits = visits_of(links.without(manifest.staff).of_people)
    with changing(site.root) as change:
        write_csv(for_users(links), change.put(site.links.name))
        write_csv(with_dates(visits, start="clock", end="clock").drop_columns("clock"), change.put(site.visits.name))
        people = people_of(visits, dict(zip(manifest.cameras, errors.tolist(), strict=True)), manifest.names)
        write_csv(people, change.put(site.people.name))
        names = {str(identity): name for identity, name in manifest.names.items()}
        tracks = _update_mot_files(site, held, written.get("tracks", {}), change)
        site.remember("tables", {"index": held.version, "names": names, "tracks": tracks}, change)


def _update_mot_files(site: SiteFolder, held: Index, written: dict[str, str], change: Change) -> dict[str, str]:
    """`written` has, for each file, a digest of what it was made from. Returns the same for now."""
    links, digests, stale = held.links(), {}, []
    clips, ids = encode(links.table["clip_id"])
    rows = np.column_stack(
        [*(numbers(links.table[name]) for name in ("identity", "first_frame", "last_frame")), links.kinds]
    )
    for record, own in zip(map(held.clips.__getitem__, ids), members(clips + 1)[1:], strict=True):
        if record.format > 1:
            name = mot_file_name(record.camera, record.clip)
            digests[name] = digest_of(record.cut_id.encode() + rows[own].tobytes())
            stale += [record.id] if digests[name] != written.get(name) or not (site.tracks / name).exists() else []
    for name in written.keys() - digests.keys():
        change.delete(f"{site.tracks.name}/{name}")
    for start in range(0, len(stale), _CLIPS_AT_ONCE):
        some = set(stale[start : start + _CLIPS_AT_ONCE])
        crops, own_links = (
            held.crops(held.parts(clips=some)),
            Links(links.table.filter(among(links.table["clip_id"], some))),
        )
        crops = crops.take(in_clips(some, crops))
        places = span_of_each(own_links.table, crops)[crops.tracklet_rows]
        # A track that came after the latest linking has row -1, and is left out as scenery is.
        identities, kinds = np.append(own_links.table["identity"].to_numpy(), 0), np.append(own_links.kinds, SCENERY)
        for name, text in mot_files(crops, Tracklets.of(crops), identities[places], kinds[places] != SCENERY):
            change.put(f"{site.tracks.name}/{name}").write_text(text, encoding="utf-8")
    return digests
