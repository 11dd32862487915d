"""The recipe that a run follows, given its site, its backbone and its time."""

import math
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import torch

from crosscam.core.crops import Crops
from crosscam.core.files import StrPath, read_manifest, refusing_damage
from crosscam.core.progress import log
from crosscam.models.backbones import is_transformer
from crosscam.models.encoder import Encoder
from crosscam.models.folder import FORMAT, FORMATS, RUN
from crosscam.recipes import built_in_names, differences, load_recipe, with_settings
from crosscam.recipes.options import EncoderOptions, Recipe
from crosscam.runtime.processes import from_lead

_TRIAL_STEPS = 3
_CPU_CROPS, _GPU_CROPS = 16, 64


def choose_recipe(
    name: StrPath,
    settings: Mapping[str, object],
    crops: Crops,
    minutes: float | None,
    folder: Path,
    device: torch.device,
) -> Recipe:
    """A run that was begun in `folder` keeps its choice, whatever the machine's speed or the release is now."""
    load = partial(_load, settings=settings, crops=crops)
    recipe, (begun, released_earlier) = load(name), from_lead(lambda: _begun(folder))
    if begun and released_earlier and str(name) in _nearest_built_ins(begun, load):
        log.info("%s keeps the settings that an earlier crosscam began it with.", folder)
        return with_settings(begun.model_dump(), settings, f"The recipe of {folder}")

    if minutes is None or not recipe.larger:
        return recipe
    if begun:
        outgrown = begun.encoder != recipe.encoder
    else:
        rate = from_lead(lambda: _crops_per_second(recipe.encoder, device))
        outgrown = 60 * minutes * rate > (recipe.most_epochs or math.inf) * len(crops)
    larger = load(recipe.larger)
    if not outgrown or larger.encoder == recipe.encoder:
        return recipe
    log.info("There is time for a larger network, so the recipe is %s.", recipe.larger)
    return larger


def _load(name: StrPath, settings: Mapping[str, object], crops: Crops) -> Recipe:
    load = partial(load_recipe, name, settings, len(crops.first_rows), crops.has("track_boxes"))
    return load(is_transformer(load().encoder.backbone))


def _nearest_built_ins(begun: Recipe, load: Callable[[str], Recipe]) -> list[str]:
    """A run records its settings, and not the name of the recipe that they came from."""
    counts = {name: len(differences(begun.model_dump(), load(name).model_dump())) for name in built_in_names()}
    return [name for name, count in counts.items() if count == min(counts.values())]


def _begun(folder: Path) -> tuple[Recipe | None, bool]:
    if not (folder / RUN).exists():
        return None, False
    run = read_manifest(folder / RUN, "MODEL", FORMATS)
    with refusing_damage(folder):
        return Recipe.model_validate(run["recipe"]), run["format"] < FORMAT


def _crops_per_second(options: EncoderOptions, device: torch.device) -> float:
    """In training, roughly. It needs neither the crops nor pretrained weights."""
    encoder, durations = Encoder(options, pretrained=False).to(device), []
    count = _CPU_CROPS if device.type == "cpu" else _GPU_CROPS
    pixels = torch.randint(256, (count, *options.size, 3), dtype=torch.uint8, device=device)
    for _ in range(_TRIAL_STEPS):
        before = time.monotonic()
        loss = encoder(pixels).sin().sum()
        loss.backward()
        loss.item()  # A GPU has finished only when a value is read.
        durations.append(time.monotonic() - before)
    return count / min(durations)
