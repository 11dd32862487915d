"""`export`."""

import io
import re
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from PIL import Image

from crosscam.core.arrays import Floats, renumber, spread
from crosscam.core.errors import InputError, needing_extra
from crosscam.core.files import StrPath, replacing
from crosscam.core.links import KINDS, PERSON, Links
from crosscam.gallery.store import Index, statistics_file
from crosscam.inference.consumers import CONSUMERS, ConsumerName, Facts
from crosscam.inference.statistics import load_statistics, stored_statistics, typical_statistics
from crosscam.models.folder import load_model
from crosscam.models.hardware import choose_device
from crosscam.site.folder import index_in

_FITTED_TRACKS = 400
_STRANGERS_LET_IN = 0.01
_LEAST_STRANGER_PAIRS = 100
_BATCH = 32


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
    consumer: ConsumerName
    files: list[ExportedFile]


def export(
    model: StrPath,
    out: StrPath,
    *,
    consumer: ConsumerName = "onnx",
    index: StrPath | None = None,
    per_camera: bool = False,
) -> Export:
    """Write the MODEL as ONNX for a tracker, with the configuration to use it.

    With an `index`, the statistics are those of its cameras, and a matching threshold is fitted to it.
    `per_camera` writes a file for each of them.
    """
    if consumer not in CONSUMERS:
        raise InputError(f"--for is {consumer!r}. Choose from {', '.join(CONSUMERS)}.")
    if per_camera and index is None:
        raise InputError("--per-camera takes each camera's statistics from an INDEX. Give one as --index.")
    with needing_extra("export", "Exporting"):
        import onnxscript  # noqa: F401 - torch would miss it only later

        from crosscam.inference.onnx_graphs import Graph
    loaded, held = load_model(model, choose_device("cpu")), None if index is None else Index.open(index_in(index))
    if held and held.manifest.model != loaded.digest:
        raise InputError(f"{index} was made with another model, so its statistics do not fit. Index with {model}.")
    network, cameras = loaded.encoder, sorted(held.manifest.cameras) if held else []
    own = [load_statistics(held.folder / statistics_file(camera)) for camera in cameras] if held else []
    whole = typical_statistics(own) if own else stored_statistics(network)

    tracks = held.tracks(held.crops(boxes=False)) if held else Links.COLUMNS.empty_table()
    files = []
    with ExitStack() as written:  # Nothing takes its place until every graph has passed its check.
        for number, (camera, statistics) in enumerate(
            zip(cameras, own, strict=True) if per_camera else [(None, whole)]
        ):
            graph = Graph(network, statistics, CONSUMERS[consumer])
            fitted = tracks if camera is None else tracks.filter(pc.field("camera") == camera)
            fitted = fitted.filter(pc.field("kind") == KINDS[PERSON])
            fitted = fitted.take(spread(len(fitted), _FITTED_TRACKS))
            threshold, kept = _fit_threshold(
                fitted, held.thumbnails(fitted) if held else [], graph, network.options.size
            )
            stem = f"crosscam_{consumer}" + ("" if camera is None else f"_{number + 1}_{_plain_name(camera)}")
            path, configuration = Path(out) / f"{stem}.onnx", Path(out) / (stem + CONSUMERS[consumer].suffix)
            text = CONSUMERS[consumer].configure(
                Facts(str(path.resolve()), network.options.size, network.width, threshold)
            )
            written.enter_context(replacing(path)).write_bytes(graph.content)
            written.enter_context(replacing(configuration)).write_text(text, encoding="utf-8")
            files.append(ExportedFile(camera, path, configuration, graph.lowest_cosine, threshold, kept))
    return Export(consumer, files)


def _plain_name(camera: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", camera)[:40]


def _fit_threshold(
    tracks: pa.Table,
    pictures: list[list[bytes]],
    embed: Callable[[torch.Tensor], Floats],
    size: tuple[int, int],
) -> tuple[float | None, float | None]:
    """From the INDEX's thumbnails, through the exported graph, whose statistics may not be the INDEX's own."""
    if not pictures:
        return None, None
    rows = enumerate(tracks.select(["camera", "identity"]).to_pylist())
    labels = np.array([(row["camera"], at, row["identity"] or -1 - at) for at, row in rows for _ in pictures[at]])
    resized = [
        np.asarray(Image.open(io.BytesIO(jpeg)).resize(size[::-1], Image.Resampling.BILINEAR))
        for jpegs in pictures
        for jpeg in jpegs
    ]
    vectors = np.concatenate([embed(batch) for batch in torch.from_numpy(np.stack(resized)).split(_BATCH)])
    first, second = np.triu_indices(len(vectors), 1)
    cosines = (vectors @ vectors.T)[first, second]
    one_camera, one_track, one_identity = (each[first] == each[second] for each in map(renumber, labels.T))
    strangers = cosines[one_camera & ~one_identity]
    if len(strangers) < _LEAST_STRANGER_PAIRS:
        return None, None
    threshold = round(float(np.quantile(strangers, 1 - _STRANGERS_LET_IN)), 3)
    return threshold, float(np.mean(cosines[one_track] >= threshold)) if one_track.any() else None
