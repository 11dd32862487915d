"""What a site has to learn from and to index: the clips of its FOOTAGE, or the DATA that it was given."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from crosscam.core.anchors import ANCHOR_COLUMNS, anchored, of_named_clips
from crosscam.core.clips import ClipRecord
from crosscam.core.crops import Crops
from crosscam.core.errors import InputError
from crosscam.datasets.ingested import Ingested
from crosscam.gallery.manifest import FORGOTTEN
from crosscam.gallery.store import editing
from crosscam.site import models
from crosscam.site.folder import SiteFolder
from crosscam.video.detection.workers import Sharing
from crosscam.video.ingestion import Ingester, Ingestion


@dataclass(frozen=True)
class Material:
    data: Crops | Ingested
    #: Anchors.
    forgotten: pa.Table
    #: None where DATA was given, not FOOTAGE.
    ingestion: Ingestion | None

    @property
    def clips(self) -> dict[str, ClipRecord]:
        return self.data.records if isinstance(self.data, Ingested) else {}

    @property
    def notes(self) -> list[str]:
        """All that a user should know of the clips, old or new."""
        own = [f"{record.name}: {note}" for record in self.clips.values() for note in record.notes]
        return [*self.ingestion.failures, *self.ingestion.notes, *own] if self.ingestion else own

    def training_crops(self) -> Crops:
        crops = self.data.crops() if isinstance(self.data, Ingested) else self.data
        crops = crops.take(~anchored(self.forgotten, crops))
        # A user may have cleared some of a site's pictures away.
        return crops.take(np.array([Path(path).is_file() for path in crops.paths], bool)) if self.ingestion else crops


def gather(
    site: SiteFolder, source: Path, data: Crops | Ingested | None, device: str | None, sharing: Sharing | None
) -> Material:
    """`data` is None for FOOTAGE. FOOTAGE is ingested into the site, without those who were forgotten."""
    indexed, forgotten = {}, ANCHOR_COLUMNS.empty_table()
    if site.has_index:
        with editing(site.index) as held:
            if held.table(FORGOTTEN)["clip_id"].null_count:  # Before any clip is renamed.
                held.put(
                    FORGOTTEN, of_named_clips(held.table(FORGOTTEN), Ingested.found_in(site.data).records.values())
                )
            indexed, forgotten = held.clips, held.table(FORGOTTEN)
    models.assume_provenance(site, indexed)
    if data is not None:
        return Material(data, forgotten, None)

    ingester = Ingester(source, site.data, device, indexed, forgotten, sharing)
    ingestion = ingester.ingest()
    if not (ingestion.crops or site.has_index):
        raise InputError("\n".join([*ingestion.failures, f"No crop could be cut from {source}."]))
    site.remember("footage", str(source.resolve()))
    if not ingester.forgotten.equals(forgotten):
        with editing(site.index) as held:
            held.put(FORGOTTEN, ingester.forgotten)
    return Material(ingester.data, ingester.forgotten, ingestion)
