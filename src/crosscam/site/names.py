"""The names that a user types into people.csv."""

import re

from crosscam.core.labels import check_labels, normal
from crosscam.datasets.delimited import read_delimited
from crosscam.gallery.manifest import Manifest
from crosscam.site.folder import SiteFolder


def take_names(site: SiteFolder, manifest: Manifest) -> None:
    """Whatever differs from what the site last wrote there is the user's doing, and goes into the INDEX."""
    if not site.people.is_file():
        return
    columns = read_delimited(site.people, ["identity", "name"], required=()).columns
    written = (site.recall("tables") or {}).get("names", {})
    for identity, name in zip(columns.get("identity", ()), columns.get("name", ()), strict=False):
        number = re.fullmatch(r"(\d+)(?:[.,]0+)?", identity or "")  # A spreadsheet may add decimals.
        if number and name != written.get(number[1]):
            current = manifest.current_identity(int(number[1]))
            if name is None:
                manifest.names.pop(current, None)
            elif current not in manifest.forgotten_identities and current < manifest.next_identity:
                manifest.names[current] = " ".join(normal(name).split())
                check_labels([manifest.names[current]], "name", site.people)
