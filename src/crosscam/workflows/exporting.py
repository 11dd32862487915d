"""`export`."""

import re
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from crosscam.core.arrays import spread
from crosscam.core.errors import InputError, needing_extra
from crosscam.core.files import StrPath, replacing
from crosscam.core.links import Links
from crosscam.deployment.targets import TARGETS, ExportedGraph, TargetName
from crosscam.deployment.threshold import fit_threshold
from crosscam.gallery.manifest import MODEL
from crosscam.gallery.search import all_tracks
from crosscam.gallery.store import Index
from crosscam.gallery.thumbnails import read_thumbnails
from crosscam.models.folder import is_imported, load_model
from crosscam.models.statistics import Statistics, load_statistics, stored_statistics, typical_statistics
from crosscam.runtime.devices import choose_device
from crosscam.site.folder import SiteFolder, index_in

_FITTED_TRACKS = 400


@dataclass(frozen=True)
class ExportedFile:
    #: None for the whole site's.
    camera: str | None
    graph: Path
    configuration: Path
    #: With crosscam's float32 network, over the batches of the check.
    lowest_cosine: float
    #: The cosine that 1% of pairs of different identities in one camera exceed. None without enough in an INDEX.
    threshold: float | None
    #: The share of pairs from one track that reach it.
    matches_kept: float | None


@dataclass(frozen=True)
class Export:
    consumer: TargetName
    files: list[ExportedFile]


def export(
    model: StrPath,
    out: StrPath,
    *,
    consumer: TargetName = "onnx",
    index: StrPath | None = None,
    per_camera: bool = False,
) -> Export:
    """Write the MODEL as ONNX for a tracker, with the configuration to use it.

    With an `index`, it writes a file for the whole site and one for each camera, with matching thresholds fitted to it.
    `per_camera` leaves out the first. A SITE, or its own MODEL, brings its INDEX.
    """
    if consumer not in TARGETS:
        raise InputError(f"--for is {consumer!r}. Choose from {', '.join(TARGETS)}.")
    model = Path(model)
    if (site := SiteFolder.holding(model)) and site.has_index:
        model, index = site.index / MODEL, index or site.index
    if per_camera and index is None:
        raise InputError("--per-camera takes each camera's statistics from an INDEX. Give one as --index.")
    if is_imported(model):
        raise InputError(f"{model} is another tool's model. Give your tracker the file that it came from.")
    with needing_extra("export", "Exporting"):
        import onnxscript  # noqa: F401 - torch would miss it only later

        from crosscam.deployment.onnx_graphs import Graph
    loaded = load_model(model, choose_device("cpu"))
    network, sets = loaded.encoder, [_Fitting(None, stored_statistics(loaded.encoder), Links.COLUMNS.empty_table(), [])]
    if index is not None:
        digest, own = Index.read(index_in(index), lambda held: (held.manifest.model, _fittings(held, per_camera)))
        if digest != loaded.digest:
            raise InputError(f"{index} was made with another model, so its statistics do not fit. Index with {model}.")
        sets = own or sets

    files = []
    with ExitStack() as written:  # Nothing takes its place until every graph has passed its check.
        for number, (camera, statistics, tracks, pictures) in enumerate(sets, sets[0].camera is not None):
            graph = Graph(network, statistics, TARGETS[consumer])
            threshold, kept = fit_threshold(tracks, pictures, graph, network.options.size)
            stem = f"crosscam_{consumer}" + ("" if camera is None else f"_{number}_{_plain_name(camera)}")
            path, configuration = Path(out) / f"{stem}.onnx", Path(out) / (stem + TARGETS[consumer].suffix)
            text = TARGETS[consumer].configure(
                ExportedGraph(str(path.resolve()), network.options.size, network.width, threshold)
            )
            written.enter_context(replacing(path)).write_bytes(graph.content)
            written.enter_context(replacing(configuration)).write_text(text, encoding="utf-8")
            files.append(ExportedFile(camera, path, configuration, graph.lowest_cosine, threshold, kept))
    return Export(consumer, files)


class _Fitting(NamedTuple):
    """What one exported file is fitted to."""

    camera: str | None
    statistics: Statistics
    tracks: pa.Table
    thumbnails: list[list[bytes]]


def _fittings(held: Index, per_camera: bool) -> list[_Fitting]:
    """A camera that has several conditions is taken in its commonest."""
    manifest, people = held.manifest, Links(all_tracks(held, held.crops(boxes=False))).of_people
    own = {
        each: load_statistics(held.path(manifest.conditions[manifest.conditions_of(each)[0]].statistics))
        for each in manifest.cameras
    }
    whole = {None: typical_statistics(list(own.values()))} if own and not per_camera else {}
    found = []
    for camera, statistics in (*whole.items(), *own.items()):
        tracks = people if camera is None else people.filter(pc.field("camera") == camera)
        tracks = tracks.take(spread(len(tracks), _FITTED_TRACKS))
        found.append(_Fitting(camera, statistics, tracks, read_thumbnails(held, tracks)))
    return found


def _plain_name(camera: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", camera)[:40]
