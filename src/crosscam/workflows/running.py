"""`run`."""

import shutil
import time as clock
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch

from crosscam.core.crops import Crops
from crosscam.core.errors import InputError
from crosscam.core.files import StrPath
from crosscam.core.pictures import content_digest
from crosscam.core.progress import log
from crosscam.core.spans import SPAN_COLUMNS, covered
from crosscam.datasets import find_crops, ingested, read_crops
from crosscam.gallery import store
from crosscam.gallery.store import Index
from crosscam.methods import find_method
from crosscam.models.folder import load_model
from crosscam.models.history import Histories, read_history
from crosscam.recipes import load_recipe
from crosscam.runtime.devices import choose_device
from crosscam.site import models
from crosscam.site.folder import SiteFolder
from crosscam.site.model_check import choose_witnesses, compare
from crosscam.site.settings import LinkSettings
from crosscam.training.continuing import Parent
from crosscam.training.session import OtherRunError, Training, train_on
from crosscam.training.sets import why_untrainable
from crosscam.video.discovery import find_clips
from crosscam.workflows.indexing import Indexing, index_crops
from crosscam.workflows.ingestion import Ingestion, ingest_except
from crosscam.workflows.linking import Linking, link
from crosscam.workflows.reporting import write_report

#: A camera calibrated on fewer is calibrated again each time its tracks have doubled.
_SETTLED_TRACKS = 100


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
    precision: float | None = None,
    time: bool | None = None,
    device: str | None = None,
) -> Run:
    """Ingest FOOTAGE (or read DATA), train, index, link and report, all in the folder `out`.

    Calling again handles only what is new, with the same model. `retrain` learns from everything so far, and keeps
    identity ids, answers and what was forgotten, and the old model if the new one is worse. `model` skips training,
    or is where retraining starts. The site remembers `precision` and `time`, which are as for `link`.
    """
    if model is not None and minutes is not None and not retrain:
        raise InputError("--model skips training, so leave out --minutes, or add --retrain.")
    site, chosen, borrowed = SiteFolder(Path(out)), choose_device(device), None if model is None else Path(model)
    crops = None if _is_footage(Path(source)) else read_crops(source)
    load_recipe(recipe)
    if borrowed:
        models.digest(borrowed)

    with site.owned():
        settings = LinkSettings.of(site, precision=precision, time=time)
        models.note_request(site, minutes, str(recipe), borrowed, retrain)
        held = Index.open(site.index) if (site.index / store.MANIFEST).exists() else None
        forgotten, ingestion = held.forgotten() if held else SPAN_COLUMNS.empty_table(), None
        if crops is None:
            ingestion = _ingest(Path(source), site, device, forgotten)
            crops = read_crops(site.data)
        kept = crops.take(~covered(forgotten, crops))

        models.borrow(site, borrowed, retrain)
        training = None
        notes: list[str] = []
        if retrain or not site.model.exists():
            training, notes = _train(kept, site, minutes, recipe, settings.time, chosen)
        indexing = index_crops(site.model, crops, site.index, chosen, _unsettled(held, kept), change_model=True)
        linking = link(site.index, precision=precision, time=time)

        failures = ingestion.failures if ingestion else []
        write_report(Index.open(site.index), site.report, None, [*failures, *notes, *_clip_notes(site, ingestion)])
    return Run(ingestion, training, indexing, linking, site.links, site.report, notes, failures)


def _is_footage(source: Path) -> bool:
    if not source.is_dir() or (source / ingested.MANIFEST).exists():
        return False
    return bool(find_clips(source.resolve())[0]) or not find_crops(source)


def _ingest(footage: Path, site: SiteFolder, device: str | None, forgotten: pa.Table) -> Ingestion:
    if len(forgotten):
        ingested.remove_spans(site.data, forgotten)
    ingestion = ingest_except(footage, site.data, device, forgotten)
    if not ingestion.crops:
        raise InputError("\n".join([*ingestion.failures, f"No crop could be cut from {footage}."]))
    return ingestion


def _train(
    crops: Crops, site: SiteFolder, minutes: float | None, name: StrPath, use_time: bool, device: torch.device
) -> tuple[Training | None, list[str]]:
    """Train a model, and make it the site's unless the one that it has is better. Also returns notes on that."""
    chosen = crops.take(crops.in_split("train"))
    if not site.model.exists():
        return _adopted(
            site, _fit(crops if why_untrainable(chosen) else chosen, site, minutes, name, use_time, device)
        ), []
    if reason := why_untrainable(chosen):
        return None, [f"The old model was kept, since there is nothing to learn from: {reason}"]

    if not chosen.has("content"):
        chosen = chosen.with_column("content", [content_digest(path) for path in chosen.paths])
    witnesses, held_out = choose_witnesses(chosen, ~Histories.of(read_history(site.model), chosen).trained)
    training = _fit(chosen.take(~(held_out & witnesses[chosen.tracks])), site, minutes, name, use_time, device)
    old, new = (load_model(each, device).encoder for each in (site.model, site.next_model))
    check = compare(old, new, chosen, witnesses)
    if check is None:
        return _adopted(site, training), ["The new model was taken unchecked: the site has too few tracks to compare."]
    scores = f"tells this site's people apart {check.new:.1%} of the time, and the old one {check.old:.1%}"
    if not check.worse:
        return _adopted(site, training), [f"The new model {scores}."]
    shutil.rmtree(site.next_model)
    return replace(training, model=site.model), [f"The old model was kept, since the new one is worse: it {scores}."]


def _adopted(site: SiteFolder, training: Training) -> Training:
    models.replace_model(site)
    return replace(training, model=site.model)


def _fit(
    crops: Crops, site: SiteFolder, minutes: float | None, name: StrPath, use_time: bool, device: torch.device
) -> Training:
    """Into `site.next_model`. Where nothing can be learned, that holds the first weights."""
    parent = Parent.load(site.borrowed_model) if site.borrowed_model.exists() else None
    asked: dict[str, object] = parent.settings({}) if parent else {}
    if not use_time and "time" in find_method(load_recipe(name)).Options.model_fields:
        asked["method.time"] = False
    if why_untrainable(crops.take(crops.in_split("train"))):
        asked["steps"], minutes = 0, None
    recipe = load_recipe(name, asked, len(crops.first_rows), crops.has("track_boxes"))
    train = partial(train_on, crops, site.next_model, find_method(recipe), recipe, minutes, device, parent=parent)
    try:
        return train(clock.monotonic())
    except OtherRunError:
        log.info("The data or settings have changed since training was interrupted, so it starts again.")
        shutil.rmtree(site.next_model)
        return train(clock.monotonic())


def _unsettled(held: Index | None, crops: Crops) -> set[str]:
    if held is None:
        return set()
    now = dict(zip(crops.camera_names, np.bincount(crops.cameras[crops.first_rows]).tolist(), strict=True))
    return {
        camera
        for camera, then in held.manifest.cameras.items()
        if then < _SETTLED_TRACKS and now.get(camera, 0) >= min(2 * then, _SETTLED_TRACKS)
    }


def _clip_notes(site: SiteFolder, ingestion: Ingestion | None) -> list[str]:
    if ingestion is None:
        return []
    records = ingested.read_records(site.data).values()
    return ingestion.notes + [f"{each.camera}/{each.clip}: {note}" for each in records for note in each.notes]
