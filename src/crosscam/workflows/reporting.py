"""`report`."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np

from crosscam.app.page import render
from crosscam.core.errors import InputError
from crosscam.core.files import METRICS, StrPath, refusing_damage, replacing, text_lines
from crosscam.core.findings import describe
from crosscam.core.spans import covered
from crosscam.core.times import is_before, parse_date
from crosscam.datasets.problems import find_label_problems
from crosscam.gallery import store
from crosscam.gallery.store import Index
from crosscam.site.folder import index_in


@dataclass(frozen=True)
class Report:
    path: Path
    tracks: int
    identities: int


def report(index: StrPath, out: StrPath, *, since: str | datetime | None = None) -> Report:
    """Write the INDEX's latest links as one HTML file that works offline. `since` leaves out earlier tracks."""
    if Path(out).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out is {out}. Name a file that ends in .html.")
    return write_report(Index.open(index_in(index)), Path(out), None if since is None else parse_date(since, "--since"))


def write_report(held: Index, path: Path, since: datetime | None, notes: Sequence[str] = ()) -> Report:
    crops, linked = held.crops(boxes=False), held.links()
    links, findings = linked.of_people, describe(held.camera_pairs())
    if not (held.folder / store.LINKS).exists():
        raise InputError(f"{held.folder} has no links yet. Run crosscam link on it first.")
    problems = [*notes, *(find_label_problems(crops) if crops else ())]
    if unlinked := len(np.unique(crops.tracks[~covered(linked.table, crops)])):
        problems.append(f"Tracks added since the last link, and not shown: {unlinked}. Run crosscam link again.")
    if since is None:
        if others := len(linked.table) - len(links):
            findings.insert(0, f"Scraps and scenery, which are not shown: {others:,} tracks.")
        if count := held.manifest.head_count:
            findings.insert(0, f"The true number of people is probably {count['low']:,} to {count['high']:,}.")
    else:
        dated = np.asarray(links["clock"].is_valid())
        if len(links) and not dated.any():
            raise InputError("--since needs real dates, and this INDEX has none. Leave it out.")
        if not dated.all():
            problems.append(f"Tracks without a date, which --since leaves out: {(~dated).sum()}.")
        links = links.filter(dated & ~is_before(links["end"].to_numpy(), links["clock"].to_pylist(), since))
    metrics = held.folder / store.MODEL / METRICS
    with refusing_damage(metrics):
        curves = [json.loads(line) for _, line in text_lines(metrics)] if metrics.exists() else []
    page = render(links, held.answers(), held.thumbnails, curves, problems, findings, since)
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8")
    return Report(path, len(links), len(links["identity"].unique()))
