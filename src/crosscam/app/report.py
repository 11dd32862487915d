"""The report: an INDEX's journeys as one HTML file."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from crosscam.app.page import render
from crosscam.association.estimates import Estimates
from crosscam.core.errors import InputError
from crosscam.core.files import METRICS, refusing_damage, replacing, text_lines
from crosscam.core.findings import describe
from crosscam.core.pictures import digest_of
from crosscam.core.spans import covered
from crosscam.core.tables import numbers
from crosscam.core.times import seconds_until
from crosscam.datasets.problems import find_camera_problems
from crosscam.gallery.manifest import ANSWERS, MODEL
from crosscam.gallery.store import Index
from crosscam.gallery.thumbnails import read_thumbnails
from crosscam.site.folder import SiteFolder


@dataclass(frozen=True)
class Page:
    html: str
    tracks: int
    identities: int

    def write(self, path: Path) -> None:
        with replacing(path) as scratch:
            scratch.write_text(self.html, encoding="utf-8")


def update_report(site: SiteFolder, held: Index) -> None:
    """Write the site's own, unless it shows the INDEX as it is. The caller owns the site."""
    notes = site.recall("notes") or []
    version = digest_of(json.dumps([held.version, notes]).encode())
    if held.is_linked and (site.recall("report") != version or not site.report.exists()):
        make_page(held, None, notes).write(site.report)
        site.remember("report", version)


def make_page(held: Index, since: datetime | None, notes: Sequence[str]) -> Page:
    """`since` leaves out the tracks that ended before it. `notes` are listed among the problems."""
    if not held.is_linked:
        raise InputError(f"{held.folder} has no links yet. Run crosscam link on it first.")
    linked, manifest = held.links(), held.manifest
    links, problems = linked.of_people, [*notes, *manifest.set_aside, *_problems(held)]
    findings = describe(manifest.camera_pairs) + [each.notice for each in manifest.conditions.values() if each.since]
    if since is None:
        if others := len(linked.table) - len(links):
            findings.insert(0, f"Scraps and scenery, which are not shown: {others:,} tracks.")
        if links["fewer"].null_count < len(links):
            count = Estimates.of_links(linked).head_count
            findings.insert(0, f"The true number of people is probably {count.low:,} to {count.high:,}.")
    else:
        dated = np.asarray(links["clock"].is_valid())
        if len(links) and not dated.any():
            raise InputError("--since needs real dates, and this INDEX has none. Leave it out.")
        if not dated.all():
            problems.append(f"Tracks without a date, which --since leaves out: {(~dated).sum()}.")
        links = links.filter(seconds_until(numbers(links["end"]), links["clock"].to_pylist(), since) <= 0)
    metrics = held.folder / MODEL / METRICS
    with refusing_damage(metrics):
        curves = [json.loads(line) for _, line in text_lines(metrics)] if metrics.exists() else []
    html = render(links, held.table(ANSWERS), partial(read_thumbnails, held), curves, problems, findings, since)
    return Page(html, len(links), len(links["identity"].unique()))


def _problems(held: Index) -> list[str]:
    links, parts = held.links().table, held.parts()
    tracks: Counter[str] = Counter()
    for part in parts:
        tracks[held.manifest.conditions[part.condition or 0].camera] += part.tracks
    untimed = Counter(links["camera"].filter(pc.is_null(links["start"])).to_pylist())
    problems = (
        find_camera_problems(tracks, untimed, sum(part.rows for part in parts), timed=untimed.total() < len(links))
        if parts
        else []
    )
    if held.manifest.unlinked:
        crops = held.crops(boxes=False)
        if unlinked := len(np.unique(crops.tracks[~covered(links, crops)])):
            problems.append(f"Tracks added since the last link, and not shown: {unlinked}. Run crosscam link again.")
    return problems
