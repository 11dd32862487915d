"""`inspect`."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from crosscam.core.crops import SPLITS, Crops
from crosscam.core.files import StrPath
from crosscam.datasets import read_crops
from crosscam.datasets.problems import find_problems
from crosscam.video.sources import open_unless_footage
from crosscam.video.survey import Survey, survey


@dataclass(frozen=True)
class CameraSummary:
    camera: str
    crops: int
    tracks: int


@dataclass(frozen=True)
class Inspection:
    crops: int
    cameras: int
    tracks: int
    #: 0 where the data names no people.
    people: int
    #: Crops in each split that has any.
    splits: dict[str, int]
    per_camera: list[CameraSummary]
    problems: list[str]


def inspect(data: StrPath) -> Inspection | Survey:
    """Count what DATA holds, or list the cameras, clips, starts and track files of FOOTAGE. Both come with problems."""
    if (opened := open_unless_footage(Path(data))) is None:
        return survey(Path(data))
    crops = opened if isinstance(opened, Crops) else read_crops(data)
    sizes, tracks = np.bincount(crops.cameras).tolist(), np.bincount(crops.cameras[crops.first_rows]).tolist()
    return Inspection(
        crops=len(crops),
        cameras=len(crops.camera_names),
        tracks=len(crops.first_rows),
        people=int(crops.people.max()) + 1,
        splits={split: count for split in SPLITS if (count := int(crops.in_split(split).sum()))},
        per_camera=list(map(CameraSummary, crops.camera_names, sizes, tracks, strict=True)),
        problems=find_problems(crops),
    )
