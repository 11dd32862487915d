"""`train`."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from crosscam.core.errors import InputError
from crosscam.core.files import StrPath
from crosscam.methods import find_method
from crosscam.models.backbones import advising_on_weights
from crosscam.recipes import load_recipe
from crosscam.recipes.options import Norm
from crosscam.runtime.devices import choose_device
from crosscam.runtime.processes import join_processes
from crosscam.training.choosing import choose_recipe
from crosscam.training.continuing import Parent
from crosscam.training.session import Training, train_on
from crosscam.training.sets import read_training_crops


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
    source: StrPath | None = None,
    from_model: StrPath | None = None,
    replay: Sequence[StrPath] = (),
    tensorboard: StrPath | None = None,
    device: str | None = None,
) -> Training:
    """Learn from DATA's training split, and write a MODEL to `out`.

    `settings` are recipe keys, such as {"optimizer.rate": 0.01}. `minutes` covers the whole call. Calling
    again finishes an interrupted run, and does nothing to a finished one.

    `source` is the labelled set for domain adaptation. `from_model` is a MODEL to continue, and `replay`
    names sets that it learned from, of which exemplars are trained on too. `tensorboard` is a folder to which
    the metrics go as well.
    """
    started = time.monotonic()
    flags = {
        "seed": seed,
        "epochs": epochs,
        "encoder.backbone": backbone,
        "encoder.size": size,
        "encoder.norm": norm,
    }
    asked = {**(settings or {}), **{key: flag for key, flag in flags.items() if flag is not None}}
    if replay and from_model is None:
        raise InputError("--replay keeps alive what an earlier model learned. Name that model with --from.")
    parent = None if from_model is None else Parent.load(from_model)
    asked = parent.settings(asked) if parent else asked
    kind = find_method(named := load_recipe(recipe, asked))
    crops = read_training_crops(data, kind.learns_from)
    if minutes is not None and (epochs is not None or named.steps is not None):
        raise InputError("--minutes sets the length of training, so leave out --epochs and steps.")
    chosen, board = join_processes(choose_device(device)), None if tensorboard is None else Path(tensorboard)
    resolved = choose_recipe(recipe, asked, crops, minutes, Path(out), chosen)
    with advising_on_weights("Then pass --set encoder.weights=FILE."):
        return train_on(crops, Path(out), kind, resolved, minutes, chosen, started, source, parent, replay, board)
