"""`ingest`."""

from pathlib import Path

from crosscam.core.files import StrPath
from crosscam.video.detection.workers import with_helpers
from crosscam.video.ingestion import Ingester, Ingestion


def ingest(footage: StrPath, out: StrPath, *, device: str | None = None) -> Ingestion:
    """Cut crops from FOOTAGE's tracks into the DATA folder `out`. Recordings that it holds are skipped.

    A clip that cannot be read raises nothing, and is listed in `failures`. `device` is for detecting.
    """
    return with_helpers(lambda sharing, own: Ingester(Path(footage), Path(out), own, sharing=sharing).ingest(), device)
