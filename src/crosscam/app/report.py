"""The report: the page as one HTML file, which works offline."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np

from crosscam.app.contents import contents_of
from crosscam.app.lookalikes import Likenesses
from crosscam.app.page import pictures_of, render_page
from crosscam.core.arrays import Floats, Ints, rank_within
from crosscam.core.errors import InputError
from crosscam.core.files import replacing
from crosscam.core.pictures import digest_of
from crosscam.core.tables import numbers
from crosscam.gallery.store import Index
from crosscam.site.folder import SiteFolder
from crosscam.site.tables import update_tables

MOST_THUMBNAILS = 5000
#: Look-alikes are sought among so many of the latest crops, so that a long history costs a daily report nothing.
_COMPARED_CROPS = 20_000
_FIRST_SHOWN = 60


@dataclass(frozen=True)
class Page:
    html: str
    tracks: int
    identities: int

    def write(self, path: Path) -> None:
        with replacing(path) as scratch:
            scratch.write_text(self.html, encoding="utf-8")


def update_outputs(site: SiteFolder) -> Index:
    """Write the site's tables and report, unless they show the INDEX as it is. The caller owns the site."""
    update_tables(site, held := Index(site.index))
    notes = site.recall("notes") or []
    version = digest_of(json.dumps([held.version, notes]).encode())
    if held.is_linked and (site.recall("report") != version or not site.report.exists()):
        make_page(held, None, notes).write(site.report)
        site.remember("report", version)
    return held


def check_linked(held: Index) -> None:
    if not held.is_linked:
        raise InputError(f"{held.folder} has no links yet. Run crosscam link on it first.")


def make_page(held: Index, since: datetime | None, notes: Sequence[str]) -> Page:
    check_linked(held)
    contents = contents_of(held, Likenesses.of(held, _COMPARED_CROPS), since, notes)
    links, data, identities = contents.links, contents.data, contents.links["identity"].to_numpy()
    judged = {row for pair in data["sampled"] + data["doubtful"] for row in pair[:2]}
    order = _latest_first(identities, numbers(links["start"]))
    rows = sorted(judged | set(order[: max(0, MOST_THUMBNAILS - 3 * len(judged))].tolist()))
    found = zip(rows, pictures_of(held, links.take(np.array(rows, np.int64))), strict=True)
    pictures = {row: own if row in judged else [own[len(own) // 2]] for row, own in found if own}
    return Page(render_page(data | {"pictures": pictures}), len(links), len(np.unique(identities)))


def _latest_first(identities: Ints, start: Floats) -> Ints:
    """Rows in the order in which they get pictures. A regular's hundreds of tracks wait until others have some."""
    groups = np.unique(identities, return_inverse=True)[1]
    latest = np.full(groups.max(initial=-1) + 1, -np.inf)
    np.fmax.at(latest, groups, start)
    return np.lexsort((identities, -latest[groups], rank_within(groups[::-1])[::-1] >= _FIRST_SHOWN))
