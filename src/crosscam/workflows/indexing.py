"""`index`."""

import shutil
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch

from crosscam.core.arrays import Bools, Floats, Pixels, members
from crosscam.core.crops import SPLITS, Crops, Embeddings, clearest
from crosscam.core.descriptors import COLOUR_BINS
from crosscam.core.errors import InputError
from crosscam.core.files import Change, StrPath, changing, owning
from crosscam.core.progress import progress
from crosscam.datasets import read_crops
from crosscam.datasets.pixels import PictureFiles
from crosscam.embedding.colours import NotingColours, estimate_colour
from crosscam.embedding.inference import calibrate, embed_rows, prepare, trained_scope
from crosscam.gallery import store
from crosscam.gallery.labels import whole_track_labels
from crosscam.gallery.store import Index, Manifest, statistics_file
from crosscam.gallery.table_diff import Arrivals, sort_arrivals
from crosscam.gallery.thumbnails import make_thumbnails
from crosscam.models import folder as model_folder
from crosscam.models.encoder import Network
from crosscam.models.folder import Model, load_model, serialise
from crosscam.models.statistics import COLOUR, Statistics, load_statistics
from crosscam.runtime.devices import choose_device
from crosscam.runtime.processes import join_processes, leading, process_count, process_number
from crosscam.site.folder import index_in

_PART_CROPS, _TASK_CROPS = 20_000, 4096

#: Pictures of one camera, with its statistics. Each process embeds its share of them.
_Task = tuple[list[str], Statistics]
_Embedder = Callable[[_Task], list[tuple[Floats, Pixels]]]


@dataclass(frozen=True)
class Indexing:
    index: Path
    #: Crops of this call.
    added: int
    already_held: int
    forgotten: int
    #: Cameras whose statistics were estimated in this call.
    calibrated: list[str]
    #: What the INDEX now holds.
    crops: int
    tracks: int


def index(
    model: StrPath,
    data: StrPath,
    out: StrPath,
    *,
    split: str | None = None,
    recalibrate: bool = False,
    device: str | None = None,
) -> Indexing:
    """Embed DATA's crops into the INDEX at `out`, which is made or added to.

    A camera's statistics are estimated when it first arrives, then frozen. `recalibrate` estimates all
    anew, and embeds every crop again.
    """
    crops = read_crops(data)
    if split is not None:
        if not (rows := crops.in_split(split)).any():
            held = [name for name in SPLITS if crops.in_split(name).any()]
            raise InputError(f"{data} has no crop in the split {split!r}. Choose from {', '.join(held)}.")
        crops = crops.take(rows)
    return index_crops(Path(model), crops, index_in(out), join_processes(choose_device(device)), recalibrate)


def index_crops(
    model_path: Path,
    crops: Crops,
    folder: Path,
    device: torch.device,
    recalibrate: bool | Collection[str] = False,
    change_model: bool = False,
) -> Indexing:
    """`recalibrate` may name some cameras. With `change_model`, another model embeds everything again."""
    model = load_model(model_path, device)
    job = partial(_add, model, model_path, crops, folder, recalibrate, change_model)
    return leading(job, partial(_embed_share, model.encoder))


def _embed_share(encoder: Network, task: _Task) -> tuple[Floats, Pixels]:
    paths, statistics = task
    rows = np.array_split(np.arange(len(paths)), process_count())[process_number()]
    if not len(rows):
        return np.empty((0, encoder.width), np.float32), np.empty((0, COLOUR_BINS), np.uint8)
    pictures = NotingColours(PictureFiles(paths, encoder.options.size), statistics[COLOUR])
    return embed_rows(prepare(encoder, statistics), pictures, rows), np.concatenate(pictures.histograms)


def _add(
    model: Model,
    model_path: Path,
    crops: Crops,
    folder: Path,
    recalibrate: bool | Collection[str],
    change_model: bool,
    everywhere: _Embedder,
) -> Indexing:
    with owning(folder, "INDEX", store.MANIFEST), changing(folder) as change:
        exists = (folder / store.MANIFEST).exists()
        held = Index.open(folder) if exists else Index(folder, Manifest(model="", cameras={}, parts=[]))
        if held.manifest.model != model.digest:
            if exists and not change_model:
                raise InputError(
                    f"{folder} was made with another model, whose vectors cannot be compared with those of "
                    f"{model_path}. Use {folder / store.MODEL} as the MODEL, or choose another --out."
                )
            _copy_model(model_path, change)
            held.manifest.model, recalibrate = model.digest, True
        redone = set(held.manifest.cameras if recalibrate is True else recalibrate or ())
        arrivals = sort_arrivals(held, crops, redone)
        _make_room(held, change, arrivals, redone)
        if crops.layout is not None:
            held.manifest.layout = crops.layout.model_dump()
        calibrated = _embed(model, arrivals.to_embed, held, change, redone, everywhere)
        for table in make_thumbnails(arrivals.of_new_tracks):
            held.add_part(change, store.THUMBNAILS, table)
        held.save(change)
    counts = (arrivals.added, arrivals.already_held, arrivals.forgotten)
    return Indexing(folder, *counts, calibrated, arrivals.crops, arrivals.tracks)


def _copy_model(model: Path, change: Change) -> None:
    for name in model_folder.PORTABLE:
        change.delete(f"{store.MODEL}/{name}")
        if (model / name).exists():
            shutil.copyfile(model / name, change.put(f"{store.MODEL}/{name}"))


def _make_room(held: Index, change: Change, arrivals: Arrivals, redone: set[str]) -> None:
    """Drop the crops that are replaced, or embedded again."""
    replaced = arrivals.stale_tracks | arrivals.completed_tracks

    def stays(part: Crops) -> Bools:
        return ~(np.isin(part.camera_names, sorted(redone))[part.cameras] | part.in_tracks(replaced))

    if arrivals.stale_tracks:
        before = held.crops()
        held.drop_links(change, before, before.in_tracks(arrivals.stale_tracks))
    if linked := arrivals.completed_tracks & held.links().identities().keys():
        # Users know these labels as whole tracks, and their answers must go on meaning that.
        labels = whole_track_labels(arrivals.of_new_tracks.take(arrivals.of_new_tracks.in_tracks(linked)))
        held.put(change, store.LABELS, pa.concat_tables([held.labels(), labels]))
    if replaced:
        held.rewrite(change, store.THUMBNAILS, lambda part: ~part.in_tracks(replaced))
    held.rewrite(change, store.CROPS, stays, arrivals.to_embed.table.schema)


def _embed(
    model: Model, crops: Crops, held: Index, change: Change, redone: set[str], everywhere: _Embedder
) -> list[str]:
    encoder, calibrated = model.encoder, []
    with progress("Embedding", len(crops)) as advance:
        for camera, rows in zip(crops.camera_names, members(crops.cameras), strict=True):
            own = crops.take(rows[clearest(crops.quality[rows])])
            files = PictureFiles(own.paths, encoder.options.size)
            if camera in held.manifest.cameras and camera not in redone:
                statistics = load_statistics(held.folder / statistics_file(camera))
            else:
                (statistics,) = calibrate(encoder, files, own.cameras, own.tracks, trained_scope(encoder))
                held.manifest.cameras[camera] = len(np.unique(crops.tracks[rows]))
                calibrated.append(camera)
            if COLOUR not in statistics:
                statistics[COLOUR] = estimate_colour(files, np.arange(len(own)))
                change.put(statistics_file(camera)).write_bytes(serialise(statistics))
            for part in np.array_split(rows, -(-len(rows) // _PART_CROPS)):
                shares = []
                for chunk in np.array_split(part, -(-len(part) // (_TASK_CROPS * process_count()))):
                    shares += everywhere(([crops.paths[row] for row in chunk], statistics))
                    advance(len(chunk))
                vectors, colours = map(np.concatenate, zip(*shares, strict=True))
                held.add_crops(change, Embeddings(crops.take(part), vectors), colours)
    return calibrated
