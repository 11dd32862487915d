"""`train`."""

import hashlib
import math
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from crosscam.core.crops import Crops
from crosscam.core.errors import InputError
from crosscam.core.files import StrPath, owning, read_manifest, write_json
from crosscam.core.progress import log
from crosscam.data.batches import TrainingCrops
from crosscam.data.pixels import decoded
from crosscam.inference.statistics import CALIBRATION_CROPS, estimate_statistics, set_statistics
from crosscam.methods import find_method
from crosscam.models.encoder import Encoder
from crosscam.models.folder import FORMAT, MANIFEST, save_model
from crosscam.models.hardware import choose_device
from crosscam.recipes import load_recipe
from crosscam.recipes.options import Norm, Recipe
from crosscam.sources import read_crops
from crosscam.training.loop import CHECKPOINT, fit
from crosscam.training.method import Method
from crosscam.training.plan import steps_for_epochs, steps_for_seconds
from crosscam.workflows.associations import Association, read_associations, save_association

RUN = "training.json"


class OtherRunError(InputError):
    """The folder holds a run with other data or settings."""


@dataclass(frozen=True)
class Training:
    model: Path
    steps: int
    #: The time that this call took.
    seconds: float
    #: Each round's links, scored where the data names people.
    associations: list[Association]


def train(
    data: StrPath,
    out: StrPath,
    *,
    recipe: StrPath = "default",
    settings: Mapping[str, object] | None = None,
    seed: int | None = None,
    backbone: str | None = None,
    size: tuple[int, int] | None = None,
    norm: Norm | None = None,
    epochs: float | None = None,
    minutes: float | None = None,
    device: str | None = None,
) -> Training:
    """Learn from DATA's training split, and write a MODEL to `out`.

    `settings` are recipe keys, such as {"optimizer.rate": 0.01}. `minutes` covers the whole call. Calling
    again finishes an interrupted run, and does nothing to a finished one.
    """
    started = time.monotonic()
    flags = {
        "seed": seed,
        "epochs": epochs,
        "encoder.backbone": backbone,
        "encoder.size": size,
        "encoder.norm": norm,
    }
    resolved = load_recipe(
        recipe, {**(settings or {}), **{key: flag for key, flag in flags.items() if flag is not None}}
    )
    if minutes is not None and (epochs is not None or resolved.steps is not None):
        raise InputError("--minutes sets the length of training, so leave out --epochs and steps.")
    crops = read_crops(data)
    crops = crops.take(crops.in_split("train"))
    if reason := why_untrainable(crops):
        raise InputError(f"Cannot train on {data}: {reason}")
    return train_on(crops, Path(out), resolved, minutes, choose_device(device), started)


def why_untrainable(crops: Crops) -> str | None:
    if not crops:
        return "no crop is in the split 'train'. Mark some, or remove the split column."
    if not crops.tracked:
        return "it has no column 'track', which this recipe learns from. Add each crop's label inside its camera."
    if np.bincount(crops.cameras[crops.first_rows]).max() < 2:
        return "no camera has two tracks to tell apart. Add more footage."
    return None


def train_on(
    crops: Crops, folder: Path, recipe: Recipe, minutes: float | None, device: torch.device, started: float
) -> Training:
    if minutes is not None and not 0 < minutes < math.inf:
        raise InputError(f"--minutes is {minutes}. Give a number above 0.")
    recipe = recipe.model_copy(update={"method": find_method(recipe).read_options(recipe).model_dump()})
    request = {"recipe": recipe.model_dump(mode="json"), "minutes": minutes, "data": _fingerprint(crops)}
    with owning(folder, "MODEL", RUN, MANIFEST):
        steps = _earlier_steps(folder, request)
        if steps is not None and (folder / MANIFEST).exists():
            log.info("%s is already trained.", folder)
        else:
            deadline = None if minutes is None else started + 60 * minutes
            steps = _learn(crops.anonymous(), folder, recipe, request, steps, deadline, device)
        (folder / CHECKPOINT).unlink(missing_ok=True)
        return Training(folder, steps, time.monotonic() - started, read_associations(folder, crops))


def _learn(
    crops: Crops,
    folder: Path,
    recipe: Recipe,
    request: dict[str, Any],
    steps: int | None,
    deadline: float | None,
    device: torch.device,
) -> int:
    torch.manual_seed(recipe.seed)
    encoder = Encoder(recipe.encoder, pretrained=not (folder / CHECKPOINT).exists())
    with decoded(crops.paths, recipe.encoder.size, folder) as pixels:
        training = TrainingCrops.of(crops, pixels)
        method = find_method(recipe)(encoder, training, recipe).to(device)
        if steps is None:
            steps = _count_steps(method, deadline)
            write_json(folder / RUN, {"format": FORMAT, "steps": steps, **request})
        if steps:
            log.info("Training for %d steps on %d crops in %d tracks.", steps, len(crops), len(training.sightings))
            fit(method, steps, folder, partial(save_association, folder, crops))
        if recipe.encoder.norm == "camera" or not steps:
            # What training left in the layers is mostly its last few cameras'. Store the whole site's.
            pooled = estimate_statistics(encoder, pixels, np.arange(len(crops)), crops.tracks, prior_tracks=0)
            set_statistics(encoder, pooled)
    save_model(folder, encoder, recipe.model_copy(update={"steps": steps}))
    return steps


def _count_steps(method: Method[Any], deadline: float | None) -> int:
    if deadline is not None:
        return steps_for_seconds(method, deadline - time.monotonic(), reserved_crops=CALIBRATION_CROPS)
    return steps_for_epochs(method, method.recipe.epochs) if method.recipe.steps is None else method.recipe.steps


def _fingerprint(crops: Crops) -> str:
    """Of the labels and file names, so that data may move between an interrupted run and its resumption."""
    names = "\n".join(Path(path).name for path in crops.paths)
    return hashlib.sha256(crops.cameras.tobytes() + crops.tracks.tobytes() + names.encode()).hexdigest()


def _earlier_steps(folder: Path, request: dict[str, Any]) -> int | None:
    """The length fixed by an earlier call with the same request. Any other request is refused."""
    if not (folder / RUN).exists():
        if (folder / MANIFEST).exists():
            raise OtherRunError(f"{folder} already holds a MODEL. Choose another --out.")
        return None
    earlier = read_manifest(folder / RUN, "MODEL", FORMAT)
    if changed := _differences({key: earlier.get(key) for key in request}, request):
        raise OtherRunError(
            f"{folder} was trained with other {', '.join(changed)}. Choose another --out, or delete that folder."
        )
    return int(earlier["steps"])


def _differences(earlier: dict[str, Any], now: dict[str, Any]) -> list[str]:
    changed = []
    for key, value in now.items():
        if isinstance(value, dict) and isinstance(earlier.get(key), dict):
            changed += [f"{key}.{inner}" for inner in _differences(earlier[key], value)]
        elif earlier.get(key) != value:
            changed.append(key)
    return changed
