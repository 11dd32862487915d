"""The links that each round of training found: saved in the MODEL, and scored outside the method."""

from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from crosscam.core.arrays import Ints
from crosscam.core.crops import Crops
from crosscam.core.files import refusing_damage, replacing
from crosscam.core.links import ENDS
from crosscam.metrics.links import score_pairs

_FOLDER = "associations"


@dataclass(frozen=True)
class Association:
    step: int
    #: Pairs of tracks across cameras.
    links: int
    #: None where the data names no people.
    precision: float | None
    recall: float | None


def save_association(model: Path, crops: Crops, step: int, pairs: Ints) -> None:
    pairs = pairs[(pairs < len(crops.first_rows)).all(axis=1)]  # Later numbers are exemplars of other sets.
    columns: dict[str, pa.ChunkedArray] = {}
    for names, tracks in zip(ENDS, pairs.T, strict=True):
        ends = crops.table.select(["camera", "track"]).take(crops.first_rows[tracks])
        columns |= dict(zip(names, ends.columns, strict=True))
    with replacing(model / _FOLDER / f"step-{step:07d}.parquet") as scratch:
        pq.write_table(pa.table(columns), scratch)


def read_associations(model: Path, crops: Crops) -> list[Association]:
    cameras = crops.cameras[crops.first_rows]
    found = []
    for path in sorted((model / _FOLDER).glob("step-*.parquet")):
        with refusing_damage(path):
            pairs = crops.pairs_in(pq.read_table(path))
        pairs = pairs[(pairs >= 0).all(axis=1) & (cameras[pairs[:, 0]] != cameras[pairs[:, 1]])]
        found.append(Association(int(path.stem.removeprefix("step-")), len(pairs), *score_pairs(pairs, crops)))
    return found
