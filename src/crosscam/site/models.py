"""A site's MODEL: which one it should have, and putting that in its place once the INDEX has been made with it."""

import json
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from crosscam.core.clips import ClipRecord, Sources, is_outdated
from crosscam.core.errors import InputError
from crosscam.core.files import read_manifest, refusing_damage, replacing, write_json
from crosscam.core.transactions import changing
from crosscam.gallery import manifest
from crosscam.models.folder import MANIFEST, RUN, copy_model, is_imported, read_digest
from crosscam.recipes import is_built_in
from crosscam.site.folder import SiteFolder

_PROVENANCE = "sources.json"
_DEFAULT = {"minutes": None, "recipe": "default"}


@dataclass(frozen=True)
class Provenance:
    """What a site trained its model on."""

    sources: Sources
    #: None where that is not known, and 0 where there was nothing to learn from.
    tracks: int | None = None

    @classmethod
    def of(cls, model: Path) -> Provenance:
        if not (path := model / _PROVENANCE).exists():
            return cls({})
        with refusing_damage(path):
            return cls(**json.loads(path.read_bytes()))

    def save(self, model: Path) -> None:
        write_json(model / _PROVENANCE, vars(self))


def assume_provenance(site: SiteFolder, clips: Mapping[str, ClipRecord]) -> None:
    """A run folder of format 1 does not say what its model trained on, so that is taken to be all that it holds."""
    if (site.model / RUN).exists() and not (site.model / _PROVENANCE).exists():
        sources = {each.id: (each.lineage, each.crops or 1) for each in clips.values()}
        Provenance(sources, sum(each.tracks for each in clips.values()) or None).save(site.model)


def why_outdated(site: SiteFolder, clips: Mapping[str, ClipRecord]) -> str | None:
    """A note on why the site's model is trained again unasked, if it should be."""
    provenance = Provenance.of(site.model)
    if provenance.tracks == 0:
        return "A model was trained, now that there is something to learn from."
    if is_outdated(provenance.sources, clips):
        return "The model was trained again, since clips that it had learned from were cut otherwise."
    return None


def note_request(site: SiteFolder, minutes: float | None, recipe: str, training: bool) -> None:
    """Refuse settings that the existing model was not made with. A daily command may repeat its own."""
    requests, request = site.recall("requests") or [], {"minutes": minutes, "recipe": recipe}
    if not training:
        if request not in [*requests, _DEFAULT]:
            raise InputError(f"{site.root} has a model made with other settings. Leave them out, or add --retrain.")
        return
    site.remember("requests", [*(each for each in requests if each != request), request])
    if not is_built_in(recipe):
        with replacing(site.recipe) as scratch:
            shutil.copyfile(recipe, scratch)


def last_request(site: SiteFolder) -> tuple[float | None, str]:
    """The minutes and the recipe of the latest training."""
    request = (site.recall("requests") or [_DEFAULT])[-1]
    kept = site.recipe.exists() and not is_built_in(request["recipe"])
    return request["minutes"], str(site.recipe) if kept else request["recipe"]


def is_new(site: SiteFolder, model: Path) -> bool:
    """Whether the site neither uses this MODEL nor began its own from it."""
    return read_digest(model) not in (read_digest(each) for each in (site.model, site.borrowed_model) if each.exists())


def borrow(site: SiteFolder, model: Path | None) -> None:
    """Before retraining: it starts from `model`, or else from the one that the site was last given."""
    if model is None and site.model.exists() and not (site.model / RUN).exists():  # Only training leaves that file.
        model = None if is_imported(site.model) or Provenance.of(site.model).tracks == 0 else site.model
    if model:
        with changing(site.root) as change:
            for target in [site.borrowed_model, *([] if site.model.exists() else [site.model])]:
                copy_model(model, change, target.name)


def propose(site: SiteFolder, model: Path) -> None:
    """Make a given `model` the next."""
    with changing(site.root) as change:
        copy_model(model, change, site.next_model.name)


def settle(site: SiteFolder) -> None:
    """Make the next model the site's, if the INDEX has been made with it. Until then, the old one stays in use."""
    if not ((site.next_model / MANIFEST).exists() and site.has_index):
        return
    if (
        read_digest(site.next_model)
        == read_manifest(site.index / manifest.MANIFEST, "INDEX", manifest.FORMATS)["model"]
    ):
        with changing(site.root) as change:
            copy_model(site.next_model, change, site.model.name, whole=True)
            change.delete_folder(site.next_model.name)
            if not (site.next_model / RUN).exists():
                change.delete_folder(site.borrowed_model.name)
