"""What a user should know about their data before spending time on it."""

from pathlib import Path

import numpy as np

from crosscam.core.crops import SPLITS, Crops

_FEW_TRACKS = 8


def find_problems(crops: Crops) -> list[str]:
    """Sentences about the table, its labels and missing files. No picture is decoded."""
    return _file_problems(crops) + find_label_problems(crops) + _split_problems(crops)


def _file_problems(crops: Crops) -> list[str]:
    problems = []
    if missing := [path for path in crops.paths if not Path(path).is_file()]:
        problems.append(f"Pictures that do not exist: {len(missing)}, such as {missing[0]}.")
    if repeated := len(crops) - len(set(crops.paths)):
        problems.append(f"Rows that repeat an earlier row's picture: {repeated}.")
    return problems


def find_label_problems(crops: Crops) -> list[str]:
    problems = []
    if not crops.tracked:
        problems.append("There is no track column, so each crop is its own track. Per-camera recipes need one.")
    elif len(crops.first_rows) == len(crops):
        problems.append("Every track has a single crop, which leaves little to learn from.")
    if len(crops.camera_names) == 1:
        problems.append("There is a single camera, so there is nothing to link across.")
    tracks = np.bincount(crops.cameras[crops.first_rows])
    untimed = np.bincount(crops.cameras, np.isnan(crops.numbers("time")))
    for camera, name in enumerate(crops.camera_names):
        if tracks[camera] < _FEW_TRACKS:
            problems.append(f"Camera {name!r} has few tracks ({tracks[camera]}), so its statistics are rough.")
        if untimed[camera] and crops.has("time"):
            problems.append(f"Camera {name!r} has crops without a time ({untimed[camera]:.0f}).")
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
