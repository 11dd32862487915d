"""Crops to vectors, each under its camera's statistics."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import numpy as np
import torch

from crosscam.core.arrays import Floats, Ints, members, spread
from crosscam.core.crops import Crops
from crosscam.core.errors import DivergedError
from crosscam.core.progress import progress
from crosscam.datasets.pixels import PixelSource
from crosscam.embedding.integers import fit_ranges, in_integers
from crosscam.embedding.statistics import CALIBRATION_CROPS, estimate_statistics
from crosscam.models.encoder import Network, forward_mirrored
from crosscam.models.folding import fold
from crosscam.models.statistics import Statistics, stored_statistics
from crosscam.runtime.devices import has_fast_integers, to_device

#: Each camera's own statistics, those of all the given crops (AdaBN), or those kept from training.
Scope = Literal["camera", "dataset", "stored"]

# A CPU is fastest while a batch's activations fit its cache; a GPU needs far more to be kept busy.
_CPU_BATCH_PIXELS = 32 * 128 * 64
_GPU_BATCH_PIXELS = 256 * 256 * 128
_LEAST_BATCH = 16  # With fewer crops, reading a large network's weights costs more than the cache saves.
_DECODED_BATCHES = 4
# Fewer crops neither repay the fitting of integer ranges, nor show what later ones will hold.
_LEAST_QUANTISED_CROPS = 256
_RANGE_CROPS = 24


def trained_scope(encoder: Network) -> Scope:
    return "camera" if encoder.options.norm == "camera" else "stored"


def calibrate(
    encoder: Network,
    pixels: PixelSource,
    cameras: Ints,
    tracks: Ints,
    scope: Scope,
    crops: int = CALIBRATION_CROPS,
    prior_tracks: float | None = None,
    seed: int = 0,
    whiten: bool = False,
) -> list[Statistics]:
    """The batch norm statistics to use for each camera, with its ranges for integer inference.

    `cameras` and `tracks` are (crops,), numbered from 0. Up to `crops` of `pixels`, drawn by `seed`, are used for each
    set of statistics in the `scope`. `prior_tracks` overrides the encoder's own. Only a camera's own are whitened.
    """
    rows_of = members(cameras)
    prior = encoder.options.prior_tracks if prior_tracks is None else prior_tracks

    def estimate(rows: Ints) -> Statistics:
        return estimate_statistics(
            encoder,
            pixels,
            rows,
            tracks[rows],
            prior_tracks=prior,
            crops=crops,
            seed=seed,
            whiten=whiten and scope == "camera",
        )

    def with_ranges(statistics: Statistics, rows: Ints) -> Statistics:
        """They are frozen with the rest, so that a crop's vector does not depend on those that come with it."""
        if len(rows) < _LEAST_QUANTISED_CROPS or not has_fast_integers(encoder.device):
            return statistics
        return statistics | fit_ranges(encoder, statistics, pixels.read(rows[spread(len(rows), _RANGE_CROPS)]))

    if scope == "camera":
        return [with_ranges(estimate(rows), rows) for rows in rows_of]
    rows = np.arange(len(cameras))
    return [with_ranges(estimate(rows) if scope == "dataset" else stored_statistics(encoder), rows)] * len(rows_of)


def calibrate_site(
    encoder: Network,
    pixels: PixelSource,
    crops: Crops,
    scope: Scope | None = None,
    count: int = CALIBRATION_CROPS,
    seed: int = 0,
) -> list[Statistics]:
    """`calibrate` for a finished model's use on `crops`, by default in the scope that it was trained in."""
    # A tracker cuts a few people into many tracks, so whitening footage would take the people for the camera.
    whiten, scope = not crops.has("clip_id"), scope or trained_scope(encoder)
    return calibrate(encoder, pixels, crops.cameras, crops.tracks, scope, count, seed=seed, whiten=whiten)


def prepare(encoder: Network, statistics: Statistics) -> Network:
    """The fastest form of the encoder under these statistics."""
    integers = in_integers(encoder, statistics) if has_fast_integers(encoder.device) else None
    return integers or fold(encoder, statistics)


@torch.no_grad()
def features(network: Network, pixels: PixelSource, rows: Ints, mirror: bool = False) -> Iterator[torch.Tensor]:
    """A prepared encoder's outputs for `rows`, a bounded number at a time."""
    height, width = network.options.size
    size = max(
        _LEAST_BATCH, (_CPU_BATCH_PIXELS if network.device.type == "cpu" else _GPU_BATCH_PIXELS) // (height * width)
    )
    chunks = [rows[start : start + size * _DECODED_BATCHES] for start in range(0, len(rows), size * _DECODED_BATCHES)]
    for decoded in _read_ahead(pixels, chunks):
        batches = to_device(decoded, network.device).split(size)
        yield torch.cat([forward_mirrored(network, batch, mirror) for batch in batches])


def _read_ahead(pixels: PixelSource, chunks: list[Ints]) -> Iterator[torch.Tensor]:
    """Each chunk is decoded while the network works on the last."""
    with ThreadPoolExecutor(1) as reader:
        coming = None
        for place, chunk in enumerate(chunks):
            decoded = coming.result() if coming else pixels.read(chunk)
            coming = reader.submit(pixels.read, chunks[place + 1]) if place + 1 < len(chunks) else None
            yield decoded


def embed_rows(
    network: Network,
    pixels: PixelSource,
    rows: Ints,
    advance: Callable[[int], None] = lambda _: None,
    mirror: bool = True,
) -> Floats:
    """(rows, width): unit vectors, from a prepared encoder. Mirroring, if the encoder asks for it, can be refused."""
    vectors = []
    for outputs in features(network, pixels, rows, mirror and network.options.mirror):
        vectors.append(torch.nn.functional.normalize(outputs).cpu().numpy())
        if not np.isfinite(vectors[-1]).all():
            raise DivergedError(
                "The model gives vectors that are not finite, as after training that diverged. Use another."
            )
        advance(len(outputs))
    return np.concatenate(vectors)


def embed(encoder: Network, pixels: PixelSource, cameras: Ints, statistics: Sequence[Statistics]) -> Floats:
    """(crops, width): unit vectors, each under its camera's statistics."""
    vectors = np.empty((len(cameras), encoder.width), np.float32)
    with progress("Embedding", len(cameras)) as advance:
        for rows, own in zip(members(cameras), statistics, strict=True):
            vectors[rows] = embed_rows(prepare(encoder, own), pixels, rows, advance)
    return vectors
