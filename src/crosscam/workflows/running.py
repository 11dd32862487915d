"""`run`."""

import shutil
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch

from crosscam.core.crops import Crops
from crosscam.core.errors import InputError
from crosscam.core.files import StrPath, read_manifest, write_json
from crosscam.core.links import TrackKey
from crosscam.core.progress import log
from crosscam.datasets import find_crops, ingested, read_crops
from crosscam.gallery import store
from crosscam.gallery.store import Index
from crosscam.methods import find_method
from crosscam.models import folder as model_folder
from crosscam.models.folder import load_model
from crosscam.models.hardware import choose_device
from crosscam.recipes import load_recipe
from crosscam.site import folder as site_folder
from crosscam.site.folder import SiteFolder
from crosscam.video.discovery import find_clips
from crosscam.workflows.indexing import Indexing, index_crops
from crosscam.workflows.ingestion import Ingestion, ingest_except
from crosscam.workflows.linking import Linking, link
from crosscam.workflows.reporting import write_report
from crosscam.workflows.training import OtherRunError, Training, train_on
from crosscam.workflows.training_sets import why_untrainable

#: With fewer, training learns the few people by heart, and tells each one's own tracks apart.
LEAST_TRAINING_TRACKS = 100
#: A camera calibrated on fewer is calibrated again each time its tracks have doubled.
_SETTLED_TRACKS = 100
#: Pretrained weights can seldom show that 95% of links are right, so asking for that would give none.
_UNTRAINED_PRECISION = 0.7


@dataclass(frozen=True)
class Run:
    #: None where DATA was given, not FOOTAGE.
    ingestion: Ingestion | None
    #: None where a model was there already.
    training: Training | None
    indexing: Indexing
    linking: Linking
    links: Path
    report: Path
    notes: list[str]
    #: Clips that could not be read. The job went on without them.
    failures: list[str]


def run(
    source: StrPath,
    out: StrPath,
    *,
    minutes: float | None = None,
    model: StrPath | None = None,
    retrain: bool = False,
    recipe: StrPath = "default",
    device: str | None = None,
) -> Run:
    """Ingest FOOTAGE (or read DATA), train, index, link and report, all in the folder `out`.

    Calling again handles only what is new, with the same model. `retrain` learns from everything so far,
    and keeps identity ids, answers and what was forgotten. `model` skips training.
    """
    if model is not None and (minutes is not None or retrain):
        raise InputError("--model skips training, so leave out --minutes and --retrain.")
    site, chosen = SiteFolder(Path(out)), choose_device(device)
    is_footage = _is_footage(Path(source))
    crops = None if is_footage else read_crops(source)
    load_recipe(recipe)
    digest = None if model is None else load_model(model, torch.device("cpu")).digest

    with site.owned():
        _note_request(site, minutes, recipe, digest, retrain)
        held = Index.open(site.index) if (site.index / store.MANIFEST).exists() else None
        forgotten = held.forgotten() if held else set()
        ingestion = None
        if crops is None:
            if forgotten:
                ingested.remove_tracks(site.data, forgotten)
            ingestion = ingest_except(Path(source), site.data, device, forgotten)
            if not ingestion.crops:
                raise InputError("\n".join([*ingestion.failures, f"No crop could be cut from {source}."]))
            crops = read_crops(site.data)

        training = None
        if model is not None and not site.model.exists():
            _adopt(Path(model), site)
        elif retrain or not site.model.exists():
            training = _train(crops, forgotten, site, minutes, recipe, chosen)
        indexing = index_crops(site.model, crops, site.index, chosen, _unsettled(held, crops), change_model=True)
        notes = _model_notes(site, crops)
        linking = link(site.index, site.links, precision=_UNTRAINED_PRECISION if notes else 0.95)

        failures = ingestion.failures if ingestion else []
        write_report(Index.open(site.index), site.report, None, [*failures, *notes, *_clip_notes(site, ingestion)])
    return Run(ingestion, training, indexing, linking, site.links, site.report, notes, failures)


def _is_footage(source: Path) -> bool:
    if not source.is_dir() or (source / ingested.MANIFEST).exists():
        return False
    return bool(find_clips(source.resolve())[0]) or not find_crops(source)


def _note_request(site: SiteFolder, minutes: float | None, recipe: StrPath, digest: str | None, retrain: bool) -> None:
    """Refuse settings that the existing model was not made with. A daily command may repeat its own."""
    requests = []
    if site.manifest.exists():
        requests = read_manifest(site.manifest, "run folder", site_folder.FORMAT).get("requests", [])
    request = {"minutes": minutes, "recipe": str(recipe)}
    if site.model.exists() and not retrain:
        if digest not in (None, load_model(site.model, torch.device("cpu")).digest):
            raise InputError(f"{site.root} uses another model. Leave out --model, or choose another --out.")
        if request not in [*requests, {"minutes": None, "recipe": "default"}]:
            raise InputError(f"{site.root} has a model made with other settings. Leave them out, or add --retrain.")
    elif request not in requests:
        write_json(site.manifest, {"format": site_folder.FORMAT, "requests": [*requests, request]})


def _adopt(model: Path, site: SiteFolder) -> None:
    shutil.rmtree(site.next_model, ignore_errors=True)
    site.next_model.mkdir()
    for name in model_folder.PORTABLE:
        if (model / name).exists():
            shutil.copyfile(model / name, site.next_model / name)
    site.next_model.rename(site.model)


def _training_crops(crops: Crops) -> Crops | None:
    """None if there is too little to learn from."""
    crops = crops.take(crops.in_split("train"))
    return None if why_untrainable(crops) or len(crops.first_rows) < LEAST_TRAINING_TRACKS else crops


def _train(
    crops: Crops,
    forgotten: set[TrackKey],
    site: SiteFolder,
    minutes: float | None,
    name: StrPath,
    device: torch.device,
) -> Training:
    crops = crops.take(~crops.in_tracks(forgotten))
    if chosen := _training_crops(crops):
        recipe = load_recipe(name, tracks=len(chosen.first_rows))
    else:
        chosen, recipe, minutes = crops, load_recipe(name, {"steps": 0}), None
    train = partial(train_on, chosen, site.next_model, find_method(recipe), recipe, minutes, device)
    try:
        training = train(time.monotonic())
    except OtherRunError:
        log.info("The data or settings have changed since training was interrupted, so it starts again.")
        shutil.rmtree(site.next_model)
        training = train(time.monotonic())
    retired = site.root / ".retired-model"
    shutil.rmtree(retired, ignore_errors=True)
    if site.model.exists():
        site.model.rename(retired)
    site.next_model.rename(site.model)
    shutil.rmtree(retired, ignore_errors=True)
    return Training(site.model, training.steps, training.seconds, training.associations)


def _unsettled(held: Index | None, crops: Crops) -> set[str]:
    if held is None:
        return set()
    kept = crops.take(~crops.in_tracks(held.forgotten()))
    now = dict(zip(kept.camera_names, np.bincount(kept.cameras[kept.first_rows]).tolist(), strict=True))
    return {
        camera
        for camera, then in held.manifest.cameras.items()
        if then < _SETTLED_TRACKS and now.get(camera, 0) >= min(2 * then, _SETTLED_TRACKS)
    }


def _model_notes(site: SiteFolder, crops: Crops) -> list[str]:
    """Empty unless the model is untrained."""
    if read_manifest(site.model / model_folder.MANIFEST, "MODEL", model_folder.FORMAT)["recipe"]["steps"]:
        return []
    advice = (
        "There is enough to train on now: add --retrain."
        if _training_crops(crops)
        else f"Once it has {LEAST_TRAINING_TRACKS} tracks, add --retrain."
    )
    return [
        "This site was too small to train on, so its links come from general pretrained weights and camera "
        f"statistics. Many true ones are missed, and only {_UNTRAINED_PRECISION:.0%} are promised to be right. {advice}"
    ]


def _clip_notes(site: SiteFolder, ingestion: Ingestion | None) -> list[str]:
    if ingestion is None:
        return []
    records = ingested.read_records(site.data).values()
    return ingestion.notes + [f"{each.camera}/{each.clip}: {note}" for each in records for note in each.notes]
