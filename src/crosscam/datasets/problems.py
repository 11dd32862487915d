"""What a user should know about their data before spending time on it."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from crosscam.core.crops import SPLITS, Crops
from crosscam.core.tracks import Tracks

_FEW_TRACKS = 8


def find_problems(crops: Crops) -> list[str]:
    """Sentences about the table, its labels and missing files. No picture is decoded."""
    return _file_problems(crops) + _label_problems(crops) + _split_problems(crops)


def _file_problems(crops: Crops) -> list[str]:
    problems = []
    if missing := [path for path in crops.paths if not Path(path).is_file()]:
        problems.append(f"Pictures that do not exist: {len(missing)}, such as {missing[0]}.")
    if repeated := len(crops) - len(set(crops.paths)):
        problems.append(f"Rows that repeat an earlier row's picture: {repeated}.")
    return problems


def _label_problems(crops: Crops) -> list[str]:
    cameras, untimed = crops.cameras[crops.first_rows], np.isnan(Tracks.of(crops).start)
    counts = (
        dict(zip(crops.camera_names, each.tolist(), strict=True))
        for each in (np.bincount(cameras), np.bincount(cameras, untimed).astype(int))
    )
    tracks, without_time = counts
    if crops.tracked:
        return find_camera_problems(tracks, without_time, len(crops), crops.has("time"))
    untracked = "There is no track column, so each crop is its own track. Per-camera recipes need one."
    return [untracked, *find_camera_problems(tracks, without_time, 0, crops.has("time"))]


def find_camera_problems(tracks: Mapping[str, int], untimed: Mapping[str, int], crops: int, timed: bool) -> list[str]:
    """`tracks` and `untimed` count each camera's tracks. `timed` is whether any has a time."""
    problems = []
    if sum(tracks.values()) == crops:
        problems.append("Every track has a single crop, which leaves little to learn from.")
    if len(tracks) == 1:
        problems.append("There is a single camera, so there is nothing to link across.")
    for camera, count in sorted(tracks.items()):
        if count < _FEW_TRACKS:
            problems.append(f"Camera {camera!r} has few tracks ({count}), so its statistics are rough.")
        if untimed.get(camera) and timed:
            problems.append(f"Camera {camera!r} has tracks without a time ({untimed[camera]}).")
    return problems


def _split_problems(crops: Crops) -> list[str]:
    problems = []
    cameras = [set(crops.cameras[rows]) for split in SPLITS if (rows := crops.in_split(split)).any()]
    if len(cameras) > 1 and all(len(found) == 1 for found in cameras) and len(crops.camera_names) > 1:
        problems.append("Each split has one camera of its own. If these are invented, give the real cameras.")
    training = crops.in_split("train")
    if shared := (set(crops.people[training]) & set(crops.people[~training])) - {-1}:
        problems.append(f"People in both the training and the test splits, which inflates scores: {len(shared)}.")
    return problems
