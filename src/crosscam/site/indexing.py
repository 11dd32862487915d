"""Bringing an INDEX up to date with DATA and a MODEL."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from crosscam.core.arrays import Floats, Ints, Pixels, members
from crosscam.core.clips import sources_of
from crosscam.core.crops import Crops, Embeddings, clearest
from crosscam.core.descriptors import COLOUR_BINS
from crosscam.core.errors import InputError
from crosscam.core.progress import progress
from crosscam.core.tracks import Tracks, in_order_of_time
from crosscam.datasets.ingested import Ingested
from crosscam.datasets.pixels import GivenVectors, PictureFiles
from crosscam.datasets.vectors import GIVEN, given_vectors
from crosscam.embedding.colours import NotingColours, estimate_colour
from crosscam.embedding.inference import calibrate_site, embed_rows, prepare
from crosscam.gallery.clip_diff import diff_clips
from crosscam.gallery.diff import Diff
from crosscam.gallery.manifest import MODEL, TABLE, THUMBNAILS, When
from crosscam.gallery.store import IndexWriter, concatenate, editing
from crosscam.gallery.table_diff import diff_table
from crosscam.gallery.thumbnails import make_thumbnails
from crosscam.models.encoder import Network
from crosscam.models.folder import Model, copy_model, load_model, serialise
from crosscam.models.imported import takes_pictures
from crosscam.models.statistics import COLOUR, Statistics, load_statistics
from crosscam.runtime.processes import leading, process_count, process_number
from crosscam.site.conditions import assign_conditions, drop_condition, needs_estimating, parts_under, usual_lighting
from crosscam.site.pictures import Pictures

_PART_CROPS, _TASK_CROPS = 20_000, 4096

#: Pictures under one set of statistics, with any vectors that stand in for them. Each process embeds its share.
_Task = tuple[list[str | bytes], Statistics, Floats | None]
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
    notes: list[str]


def update_index(
    model: Path,
    data: Crops | Ingested,
    folder: Path,
    device: torch.device,
    recalibrate: bool = False,
    change_model: bool = False,
) -> Indexing:
    """All or nothing. Another `model` than the INDEX's is refused, or with `change_model` embeds everything again."""
    loaded = load_model(model, device)

    def job(everywhere: _Embedder) -> Indexing:
        with editing(folder) as held:
            anew = _take_model(held, model, loaded, change_model) or recalibrate
            diff = diff_clips(held, data) if isinstance(data, Ingested) else diff_table(held, data)
            if data.layout is not None and data.layout != held.manifest.layout:
                held.manifest.layout, held.manifest.linked_with = data.layout, None
            update = _Update(held, loaded.encoder, diff, Pictures(held, data, diff, exact=recalibrate), everywhere)
            return update.apply(anew)

    return leading(job, _Worker(loaded.encoder))


def _take_model(held: IndexWriter, path: Path, model: Model, change_model: bool) -> bool:
    """Whether it is new to the INDEX."""
    if held.manifest.model == model.digest:
        return False
    if held.manifest.model and not change_model:
        raise InputError(
            f"{held.folder} was made with another model, whose vectors cannot be compared with those of "
            f"{path}. Use {held.folder / MODEL} as the MODEL, or choose another --out."
        )
    copy_model(path, held.change, MODEL)
    held.manifest.model = model.digest
    return True


class _Worker:
    """Embeds this process's share of each task. It keeps its network for as long as the statistics stay the same."""

    def __init__(self, encoder: Network) -> None:
        self._encoder = self._network = encoder
        self._statistics = b""

    def __call__(self, task: _Task) -> tuple[Floats, Pixels]:
        (paths, statistics, vectors), encoder = task, self._encoder
        rows = np.array_split(np.arange(len(paths)), process_count())[process_number()]
        if not len(rows):
            return np.empty((0, encoder.width), np.float32), np.empty((0, COLOUR_BINS), np.uint8)
        if (given := serialise(statistics)) != self._statistics:
            self._network, self._statistics = prepare(encoder, statistics), given
        pictures = NotingColours(PictureFiles(paths, encoder.options.size), statistics[COLOUR])
        inputs = pictures if vectors is None else GivenVectors(vectors, pictures)
        return embed_rows(self._network, inputs, rows), np.concatenate(pictures.histograms)


@dataclass(frozen=True)
class _Update:
    held: IndexWriter
    encoder: Network
    diff: Diff
    pictures: Pictures
    everywhere: _Embedder

    def apply(self, anew: bool) -> Indexing:
        """With `anew`, all statistics are estimated again."""
        held, diff, manifest = self.held, self.diff, self.held.manifest
        known = {each.statistics: each.since for each in manifest.conditions.values()}
        for table in make_thumbnails(diff.new.take(~diff.extending)):
            held.add_part(THUMBNAILS, table)
        manifest.unlinked |= When.of(*Tracks.of(diff.new).dates)
        if anew:
            manifest.linked_with = None

        arriving, work = assign_conditions(held, diff.new), []
        for number in manifest.conditions:
            crops = arriving.take(arriving.numbers("camera_condition") == number)
            if estimating := anew or needs_estimating(held, number, crops):
                earlier = held.remove(parts_under(held, number), lambda rows: np.ones(len(rows), bool))
                crops = Crops(concatenate(earlier.table, crops.table))
            work += [(number, crops, estimating)] if crops else []
        with progress("Embedding", sum(len(crops) for _, crops, _ in work)) as advance:
            for each in work:
                self._embed(*each, advance)
        for number in [number for number in manifest.conditions if not parts_under(held, number)]:
            drop_condition(held, number)

        notes = [
            each.notice
            for each in manifest.conditions.values()
            if each.since != known.get(each.statistics) and each.since
        ]
        if diff.new.has(GIVEN) and takes_pictures(self.encoder):
            notes.append(f"The table's embedding is kept as {GIVEN}. The model's own vectors are used.")
        calibrated = sorted({manifest.conditions[number].camera for number, _, estimating in work if estimating})
        counts = (len(diff.new), diff.given - len(diff.new) - diff.forgotten, diff.forgotten)
        return Indexing(held.folder, *counts, calibrated, *_size(held), notes + self.pictures.notes)

    def _embed(self, number: int, crops: Crops, estimating: bool, advance: Callable[[int], None]) -> None:
        crops, pictures = self.pictures.of(crops)
        statistics = self._statistics(number, crops, pictures, estimating)
        keys, reusable = (
            [(content, number) for content in crops.table["content"].to_pylist()],
            {} if estimating else self.diff.reusable,
        )
        for rows in _in_parts(crops):
            vectors, colours = (
                np.empty((len(rows), self.encoder.width), np.float32),
                np.empty((len(rows), COLOUR_BINS), np.uint8),
            )
            reused = np.array([keys[row] in reusable for row in rows])
            for place in np.flatnonzero(reused):
                vectors[place], colours[place] = reusable[keys[rows[place]]]
            advance(int(reused.sum()))
            fresh, step = np.flatnonzero(~reused), _TASK_CROPS * process_count()
            for places in (fresh[start : start + step] for start in range(0, len(fresh), step)):
                own = [pictures[row] for row in rows[places]]
                shares = self.everywhere((own, statistics, self._given(crops.take(rows[places]))))
                vectors[places], colours[places] = map(np.concatenate, zip(*shares, strict=True))
                advance(len(places))
            self.held.add_crops(Embeddings(crops.take(rows), vectors), colours, number)

    def _given(self, crops: Crops) -> Floats | None:
        return None if takes_pictures(self.encoder) else given_vectors(crops, self.encoder.width)

    def _statistics(self, number: int, crops: Crops, pictures: list[str | bytes], estimating: bool) -> Statistics:
        held, encoder, condition = self.held, self.encoder, self.held.manifest.conditions[number]
        rows = np.flatnonzero(clearest(crops.quality))
        clear, files = crops.take(rows), PictureFiles([pictures[row] for row in rows], encoder.options.size)
        if estimating:
            inputs = files if (vectors := self._given(clear)) is None else GivenVectors(vectors)
            (statistics,) = calibrate_site(encoder, inputs, clear)
            condition.tracks, condition.sources = len(crops.first_rows), sources_of(crops, held.clips)
            condition.lighting = usual_lighting(held, crops)
        else:
            statistics = load_statistics(held.path(condition.statistics))
        if COLOUR not in statistics:
            statistics[COLOUR] = estimate_colour(files, np.arange(len(rows)))
            held.change.put(condition.statistics).write_bytes(serialise(statistics))
        return statistics


def _in_parts(crops: Crops) -> list[Ints]:
    """Rows in files of bounded size, each of whole tracks, and of as short a time as can be."""
    order = in_order_of_time(crops)
    files = np.empty_like(order)
    files[order] = np.cumsum(np.bincount(crops.tracks)[order]) // _PART_CROPS
    return [rows for rows in members(files[crops.tracks]) if len(rows)]


def _size(held: IndexWriter) -> tuple[int, int]:
    """Crops and tracks. A table's track may lie in several parts."""
    tabled = held.crops(held.parts(clips={TABLE}), boxes=False)
    tracks = len(tabled.take(np.asarray(tabled.column("clip_id").is_null(), bool)).first_rows)
    tracks += sum(count for part in held.parts() for each, (_, count) in part.clips.items() if each != TABLE)
    return sum(part.rows for part in held.parts()), tracks
