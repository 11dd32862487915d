"""What `Live` starts from: a site, which is made if it is new, and the tracklets that it saw last."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from crosscam.core.arrays import members
from crosscam.core.errors import InputError
from crosscam.core.layout import Layout
from crosscam.core.spans import span_of_each
from crosscam.core.tracklets import Tracklets
from crosscam.datasets.ingested import Ingested
from crosscam.embedding.cameras import Look
from crosscam.gallery.manifest import LINKS
from crosscam.gallery.store import COLOURS, VECTORS, Index, editing
from crosscam.models.backbones import advising_on_weights
from crosscam.models.encoder import Encoder
from crosscam.models.folder import load_model, save_model
from crosscam.models.statistics import load_statistics
from crosscam.online.linker import Linker
from crosscam.online.pieces import Piece, Seen, Source
from crosscam.recipes import load_recipe
from crosscam.site import models
from crosscam.site.folder import SiteFolder
from crosscam.site.indexing import update_index

#: The latest parts of the INDEX are read until they hold so many crops.
_RECALLED_CROPS = 10_000


def prepare_site(site: SiteFolder, model: Path | None, device: torch.device) -> None:
    """Give it a model and an INDEX, if it has none. The caller owns the site."""
    models.settle(site)
    if site.has_index and site.model.exists():
        if model and models.is_new(site, model):
            raise InputError(
                f"{site.root} has another model. Leave the model out, or first change the site's: "
                f"crosscam run {site.root} --out {site.root} --model {model}"
            )
        return
    if model:
        load_model(model, device)
    else:
        with advising_on_weights("Or give a model."):
            recipe = load_recipe("default", {"steps": 0})
            encoder = Encoder(recipe.encoder)
    site.remember("notes", [])
    if model:
        models.propose(site, model)
    else:
        save_model(site.next_model, encoder, recipe)
        models.Provenance({}, 0).save(site.next_model)
    update_index(site.next_model, Ingested({}, {}, Layout()), site.index, device, change_model=True)
    with editing(site.index) as held:
        held.put(LINKS, held.table(LINKS))
    models.settle(site)


def latest_pieces(held: Index, linker: Linker) -> Iterator[Piece]:
    """In order of time, numbered as the `linker` numbers cameras, domains, clips and tracks."""
    parts = held.parts()
    sizes = np.cumsum([0, *(part.rows for part in reversed(parts))])
    cameras = len(held.manifest.cameras)
    if not (parts := parts[len(parts) - max(int((sizes[:-1] < _RECALLED_CROPS).sum()), min(cameras, len(parts))) :]):
        return
    crops, links = held.crops(parts).anonymous(), held.table(LINKS)
    tracklets, rows = Tracklets.of(crops), span_of_each(links, crops)[crops.tracklet_rows]
    vectors, colours = (np.concatenate(list(held.features(name, parts))) for name in (VECTORS, COLOURS))
    conditions = held.manifest.conditions
    domains = {
        part.condition: linker.describer.domain_of(each.camera, Look(load_statistics(held.path(each.statistics))))
        for part in parts
        if (each := conditions[part.condition or 0])
    }
    clips, tracks = ([linker.serial() for _ in range(each.max() + 1)] for each in (tracklets.clips, tracklets.tracks))
    paths, own, identities = tracklets.paths, members(crops.tracklets), links["identity"].to_numpy()
    origins, numbers = np.nan_to_num(crops.numbers("clip_start")), crops.numbers("camera_condition")
    for each in np.argsort(np.nan_to_num(tracklets.end), kind="stable")[-_RECALLED_CROPS:]:
        if rows[each] < 0:
            continue
        boxes, first = slice(*paths.offsets[each : each + 2]), own[each][0]
        camera = linker.number_of(tracklets.camera_names[tracklets.cameras[each]])
        width, height = tracklets.frame_sizes[each]
        source = Source(
            camera, clips[tracklets.clips[each]], tracks[tracklets.tracks[each]], (width, height), tracklets.dated[each]
        )
        seen = Seen(
            domains[int(numbers[first])],
            tracklets.start[each],
            tracklets.end[each],
            *(paths.frames[boxes].copy(), origins[first] + paths.seconds[boxes].astype(float)),
            *(paths.boxes[boxes].copy(), paths.quality[boxes].copy()),
            *(crops.quality[own[each]], vectors[own[each]], colours[own[each]].astype(np.uint8)),
        )
        yield Piece(source, seen, int(identities[rows[each]]), settled=True)
