"""`run`."""

from dataclasses import asdict, dataclass
from pathlib import Path

import torch

from crosscam.core.crops import Crops
from crosscam.core.errors import InputError
from crosscam.core.files import StrPath
from crosscam.datasets import open_data
from crosscam.datasets.vectors import GIVEN, given_vectors
from crosscam.methods import find_method
from crosscam.models.backbones import advising_on_weights
from crosscam.models.folder import is_imported, load_model, save_standardiser
from crosscam.online.saving import save_journal
from crosscam.recipes import load_recipe
from crosscam.runtime.devices import choose_device
from crosscam.runtime.processes import alone
from crosscam.site import models
from crosscam.site.folder import SiteFolder
from crosscam.site.indexing import Indexing, update_index
from crosscam.site.material import Material, gather
from crosscam.site.retraining import Outcome, Trainer
from crosscam.site.settings import LinkSettings
from crosscam.training.session import Training
from crosscam.training.sets import why_untrainable
from crosscam.video.detection.workers import Sharing, with_helpers
from crosscam.video.ingestion import Ingestion
from crosscam.video.sources import open_unless_footage
from crosscam.workflows.linking import Linking, link

_WEIGHTS_ADVICE = 'Then pass --recipe a TOML file of two lines: extends = "default" and encoder.weights = "FILE".'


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

    Calling again remakes only what is out of date, and keeps identity ids, answers, names and what was forgotten.
    `retrain` learns from everything so far, and keeps the old model if the new one is worse. `model` becomes the site's
    and skips training, or is where retraining starts. The site remembers `precision` and `time`, as for `link`.
    """
    if model is not None and minutes is not None and not retrain:
        raise InputError("--model skips training, so leave out --minutes, or add --retrain.")
    if model is not None and retrain and is_imported(Path(model)):
        raise InputError(f"{model} is another tool's model, which cannot be trained. Leave out --model or --retrain.")
    site, start = SiteFolder(Path(out)), None if model is None else Path(model)

    def job(sharing: Sharing | None, own_device: str | None) -> Run:
        chosen, itself = choose_device(own_device), site.is_at(source)
        data = None if itself else open_unless_footage(Path(source))
        load_recipe(recipe)
        if start:
            load_model(start, torch.device("cpu"))
        with site.owned():
            settings = LinkSettings.of(site, precision=precision, time=time)
            models.settle(site)
            save_journal(site, chosen)
            given = start if start and (retrain or models.is_new(site, start)) else None
            models.note_request(site, minutes, str(recipe), retrain or bool(given) or not site.model.exists())
            site.remember("link", asdict(settings))
            material = gather(site, Path(source), open_data(site.data) if itself else data, own_device, sharing)
            with alone():
                return _learn_and_link(site, material, given, retrain, settings.time, chosen)

    return with_helpers(job, device)


def _learn_and_link(
    site: SiteFolder, material: Material, given: Path | None, retrain: bool, use_time: bool, device: torch.device
) -> Run:
    if given and not retrain:
        models.propose(site, given)
        outcome = Outcome(None, True, [])
    elif isinstance(data := material.data, Crops) and data.has(GIVEN) and not (retrain or site.model.exists()):
        save_standardiser(site.next_model, given_vectors(data).shape[1])
        outcome = Outcome(None, True, ["The table's own vectors were used. To train a model instead, add --retrain."])
    else:
        outcome = _train(site, material, given, retrain, use_time, device)
    indexing = update_index(
        site.next_model if outcome.better else site.model, material.data, site.index, device, change_model=True
    )
    models.settle(site)
    site.remember("notes", [*material.notes, *outcome.notes])
    linking = link(site.index)
    failures = material.ingestion.failures if material.ingestion else []
    notes = [*outcome.notes, *indexing.notes]
    return Run(material.ingestion, outcome.training, indexing, linking, site.links, site.report, notes, failures)


def _train(
    site: SiteFolder, material: Material, start: Path | None, retrain: bool, use_time: bool, device: torch.device
) -> Outcome:
    """If the user asks, or the site has no model, or none that it has learned from what it now holds."""
    reason = models.why_outdated(site, material.clips)
    if site.model.exists() and not (retrain or reason):
        return Outcome(None, False, [])
    crops = material.training_crops()
    if reason and not retrain and why_untrainable(crops):
        return Outcome(None, False, [])
    models.borrow(site, start)
    minutes, recipe = models.last_request(site)
    trainer = Trainer(site, material.clips, recipe, find_method(load_recipe(recipe)), minutes, use_time, device)
    with advising_on_weights(_WEIGHTS_ADVICE):
        outcome = trainer.train(crops, checked=not reason)
    return Outcome(outcome.training, outcome.better, [reason] if reason and outcome.better else outcome.notes)
