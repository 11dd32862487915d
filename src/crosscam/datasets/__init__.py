"""Every kind of DATA, recognised without a flag and read into `Crops`."""

from dataclasses import replace
from pathlib import Path

from crosscam.core.crops import Crops
from crosscam.core.errors import InputError
from crosscam.core.files import StrPath
from crosscam.core.labels import check_distinct, check_labels, with_normal_labels
from crosscam.datasets import ingested
from crosscam.datasets.benchmarks import read_benchmark
from crosscam.datasets.folders import read_track_folders
from crosscam.datasets.tables import read_table


def read_crops(data: StrPath) -> Crops:
    """Read a table, a folder of track folders, or a benchmark. No picture is opened."""
    path = Path(data).resolve()
    if not path.exists():
        raise InputError(f"{data} does not exist. Check the path.")
    crops = _find_crops(path)
    if not crops:
        raise InputError(
            f"Found no crops in {data}. DATA is a CSV or Parquet table with path, camera and track, "
            "a folder <camera>/<track>/<picture>, what ingest wrote, or a benchmark as published."
        )
    return with_checked_labels(crops, data)


def with_checked_labels(crops: Crops, data: StrPath) -> Crops:
    crops = replace(crops, table=with_normal_labels(crops.table))
    check_labels(crops.camera_names, "camera", data)
    check_distinct(crops.camera_names, data)
    check_labels((track for _, track in crops.track_keys), "track", data)
    return crops


def open_data(data: StrPath) -> Crops | ingested.Ingested:
    """As `read_crops`, but ingested DATA is left to be read clip by clip."""
    return ingested.Ingested.open(Path(data)) if (Path(data) / ingested.MANIFEST).is_file() else read_crops(data)


def _find_crops(path: Path) -> Crops | None:
    if path.is_file():
        return read_table(path)
    if (path / ingested.MANIFEST).is_file():
        return ingested.Ingested.open(path).crops()
    return read_benchmark(path) or read_track_folders(path)
