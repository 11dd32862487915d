"""One training run, from crops to a MODEL folder: begun, resumed, or found finished."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from crosscam.core.crops import Crops
from crosscam.core.errors import InputError
from crosscam.core.files import StrPath, read_manifest, read_metrics, refusing_damage, write_json
from crosscam.core.progress import log
from crosscam.core.transactions import owning
from crosscam.datasets.batches import TrainingCrops
from crosscam.datasets.pixels import decoded
from crosscam.models.encoder import Encoder
from crosscam.models.folder import FORMAT, FORMATS, MANIFEST, RUN, save_model
from crosscam.models.history import save_history
from crosscam.recipes import differences
from crosscam.recipes.options import Recipe
from crosscam.runtime.processes import from_lead, process_number
from crosscam.training.continuing import Parent, save_classifiers
from crosscam.training.finishing import finish, finishing_crops
from crosscam.training.loop import CHECKPOINT, fit
from crosscam.training.method import Method
from crosscam.training.plan import steps_for_epochs, steps_for_seconds
from crosscam.training.rounds import Association, read_associations, save_association
from crosscam.training.sets import TrainingSets, choose_sets
from crosscam.training.tensorboard import copying_to
from crosscam.training.validation import Validation, choose_probes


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


def train_on(
    crops: Crops,
    folder: Path,
    kind: type[Method[Any]],
    recipe: Recipe,
    minutes: float | None,
    device: torch.device,
    started: float,
    source: StrPath | None = None,
    parent: Parent | None = None,
    replay: Sequence[StrPath] = (),
    tensorboard: Path | None = None,
) -> Training:
    if minutes is not None and not 0 < minutes < math.inf:
        raise InputError(f"--minutes is {minutes}. Give a number above 0.")
    recipe = recipe.model_copy(update={"method": kind.read_options(recipe).model_dump()})
    probes = choose_probes(crops, recipe.hold_out)
    validating = partial(Validation.of, crops, probes, recipe.encoder.size)
    if recipe.hold_out and probes:
        crops = crops.take(~np.isin(crops.tracks, crops.tracks[np.hstack(probes)]))
    sets = choose_sets(crops, kind, recipe, source, replay)
    request = {"recipe": recipe.model_dump(mode="json"), "minutes": minutes, "data": " ".join(sets.fingerprints)}
    with ExitStack() as stack:
        board = tensorboard if process_number() == 0 else None
        on_records = stack.enter_context(copying_to(board)) if board else lambda _: None
        from_lead(lambda: stack.enter_context(owning(folder, "MODEL", RUN, MANIFEST)))
        steps = from_lead(lambda: _earlier_steps(folder, kind, request))
        if steps is not None and from_lead((folder / MANIFEST).exists):
            log.info("%s is already trained.", folder)
            from_lead(lambda: on_records(read_metrics(folder)))
        else:
            method = stack.enter_context(_built(kind, recipe, sets, parent, folder)).to(device)
            if steps is None:
                steps = _count_steps(method, None if minutes is None else started + 60 * minutes)
                from_lead(partial(write_json, folder / RUN, {"format": FORMAT, "steps": steps, **request}))
            if steps:
                shown = method.crops
                log.info("Training for %d steps on %d crops in %d tracks.", steps, len(shown), len(shown.sightings))
                validation = validating() if probes else None
                fit(method, steps, folder, partial(save_association, folder, sets.shown[0]), validation, on_records)
            from_lead(partial(_save, method, steps, sets, parent, folder))
        from_lead(lambda: (folder / CHECKPOINT).unlink(missing_ok=True))
        associations = from_lead(lambda: read_associations(folder, crops))
    return Training(folder, steps, time.monotonic() - started, associations)


@contextmanager
def _built(
    kind: type[Method[Any]], recipe: Recipe, sets: TrainingSets, parent: Parent | None, folder: Path
) -> Iterator[Method[Any]]:
    torch.manual_seed(recipe.seed)
    resuming = from_lead((folder / CHECKPOINT).exists)
    encoder, crops = Encoder(recipe.encoder, pretrained=not (parent or resuming)), sets.joined()
    # A process on another machine may not have the folder.
    with decoded(crops.paths, recipe.encoder.size, folder if folder.is_dir() else None) as pixels:
        if parent:
            parent.initialise(encoder)
        method = kind(encoder, TrainingCrops.of(crops, pixels, [len(each) for each in sets.shown]), recipe)
        if parent:
            parent.hand_to(method, sets.fingerprints)
        yield method


def _save(method: Method[Any], steps: int, sets: TrainingSets, parent: Parent | None, folder: Path) -> None:
    network = finish(method, trained=steps > 0)
    save_classifiers(folder, method, sets.fingerprints)
    save_history(folder, sets.joined(), method.history(), parent.history if parent else None)
    save_model(folder, network, method.recipe.model_copy(update={"steps": steps}))


def _count_steps(method: Method[Any], deadline: float | None) -> int:
    if deadline is not None:
        fitting = steps_for_seconds(method, deadline - time.monotonic(), reserved_crops=finishing_crops(method))
        return min(fitting, steps_for_epochs(method, most)) if (most := method.recipe.most_epochs) else fitting
    if method.recipe.steps is not None:
        return method.recipe.steps
    steps, per_track = steps_for_epochs(method, method.recipe.epochs), method.recipe.most_steps_per_track
    return steps if per_track is None else min(steps, math.ceil(per_track * len(method.crops.sightings)))


def _earlier_steps(folder: Path, kind: type[Method[Any]], request: dict[str, Any]) -> int | None:
    """The length fixed by an earlier call with the same request. Any other request is refused."""
    if not (folder / RUN).exists():
        if (folder / MANIFEST).exists():
            raise OtherRunError(f"{folder} already holds a MODEL. Choose another --out.")
        return None
    earlier = read_manifest(folder / RUN, "MODEL", FORMATS)
    with refusing_damage(folder):  # Options that are newer than the run get the values that it ran with.
        earlier["recipe"] = Recipe.model_validate(earlier["recipe"]).model_dump(mode="json")
        if earlier["recipe"]["method"]["name"] == request["recipe"]["method"]["name"]:
            earlier["recipe"]["method"] = kind.Options.model_validate(earlier["recipe"]["method"]).model_dump(
                mode="json"
            )
    if changed := differences({key: earlier.get(key) for key in request}, request):
        raise OtherRunError(f"{folder} was trained with other {', '.join(changed)}. Choose another --out.")
    return int(earlier["steps"])
