"""`report`."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from crosscam.app.page import page_path
from crosscam.app.report import make_page
from crosscam.core.files import StrPath
from crosscam.core.times import parse_date
from crosscam.gallery.store import Index
from crosscam.site.folder import SiteFolder, index_in


@dataclass(frozen=True)
class Report:
    path: Path
    tracks: int
    identities: int


def report(index: StrPath, out: StrPath, *, since: str | datetime | None = None) -> Report:
    """Write the INDEX's latest links as one HTML file that works offline. `since` leaves out earlier tracks."""
    path = page_path(out, "--out")
    folder, date = index_in(index), None if since is None else parse_date(since, "--since")
    notes = site.recall("notes") if (site := SiteFolder.around(folder)) else None
    page = Index.read(folder, lambda held: make_page(held, date, notes or ()))
    page.write(path)
    return Report(path, page.tracks, page.identities)
