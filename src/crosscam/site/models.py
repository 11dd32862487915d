"""A site's MODEL: borrowing one, and putting a new one in its place."""

import shutil
from pathlib import Path

import torch

from crosscam.core.errors import InputError
from crosscam.models.folder import PORTABLE, RUN, load_model
from crosscam.site.folder import SiteFolder


def digest(model: Path) -> str:
    return load_model(model, torch.device("cpu")).digest


def note_request(site: SiteFolder, minutes: float | None, recipe: str, model: Path | None, retrain: bool) -> None:
    """Refuse settings that the existing model was not made with. A daily command may repeat its own."""
    requests, request = site.recall("requests") or [], {"minutes": minutes, "recipe": recipe}
    if site.model.exists() and not retrain:
        if model and digest(model) not in (digest(each) for each in (site.model, site.borrowed_model) if each.exists()):
            raise InputError(f"{site.root} uses another model. Leave out --model, or add --retrain to start from it.")
        if request not in [*requests, {"minutes": None, "recipe": "default"}]:
            raise InputError(f"{site.root} has a model made with other settings. Leave them out, or add --retrain.")
    elif request not in requests:
        site.remember("requests", [*requests, request])


def borrow(site: SiteFolder, model: Path | None, retrain: bool) -> None:
    """Make `model` the site's if it has none. Retraining starts from it, or from the one borrowed before."""
    if model and not site.model.exists():
        _copy(model, site.model)
    if retrain and model:
        _copy(model, site.borrowed_model)
    elif retrain and site.model.exists() and not (site.model / RUN).exists():  # Only training leaves that file.
        _copy(site.model, site.borrowed_model)


def replace_model(site: SiteFolder) -> None:
    _swap(site.next_model, site.model)


def _copy(model: Path, target: Path) -> None:
    scratch = target.with_name(".copied-model")
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    for name in PORTABLE:
        if (model / name).exists():
            shutil.copyfile(model / name, scratch / name)
    _swap(scratch, target)


def _swap(new: Path, target: Path) -> None:
    retired = target.with_name(".retired-model")
    shutil.rmtree(retired, ignore_errors=True)
    if target.exists():
        target.rename(retired)
    new.rename(target)
    shutil.rmtree(retired, ignore_errors=True)
