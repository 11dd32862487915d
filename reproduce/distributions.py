"""CBN, Figure 1: how the features of cameras (a) and of data sets (b) lie apart, with and without camera norm."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from rich.table import Table
from scipy.stats import gaussian_kde
from sklearn.manifold import TSNE

from crosscam.core.arrays import Floats, members
from crosscam.core.crops import Embeddings
from crosscam.datasets import read_crops
from crosscam.datasets.pixels import PictureFiles
from crosscam.embedding.inference import calibrate_site, embed
from crosscam.models.encoder import Network
from crosscam.models.folder import load_model
from crosscam.runtime.devices import choose_device
from reproduce.lab import NORMS, Lab
from reproduce.tables import new_table

_CROPS_PER_CAMERA = 256


def camera_distributions(lab: Lab) -> Table:
    data, picture = next(iter(lab.training)), lab.work / "cbn-figure-1.png"
    table = new_table("Norm", "Set", "Variance between cameras, %", note=f"Trained on {data}. See {picture}")
    figure = Figure((10, 8), layout="constrained")
    for (label, norm), (left, right) in zip(NORMS.items(), figure.subplots(2, 2), strict=True):
        encoder = load_model(lab.train(data, "supervised", norm).model, choose_device(lab.device)).encoder
        samples = {name: _sample(encoder, path) for name, path in lab.tests.items()}
        for name, sample in samples.items():
            table.add_row(label, name, f"{100 * _camera_means(sample).var(0).sum() / sample.vectors.var(0).sum():.1f}")
        _draw_densities(left, samples[data])
        _draw_sets(right, samples)
        left.set(title=f"{label}: the cameras of {data}, along their widest gap", yticks=[])
        right.set(title=f"{label}: t-SNE of the sets", xticks=[], yticks=[])
    figure.savefig(picture, dpi=150)
    return table


def _sample(encoder: Network, data: Path) -> Embeddings:
    crops, rng = read_crops(data), np.random.default_rng(0)
    crops = crops.take(crops.in_split("query", "gallery"))
    crops = crops.take(np.concatenate([rng.permutation(rows)[:_CROPS_PER_CAMERA] for rows in members(crops.cameras)]))
    pixels = PictureFiles(crops.paths, encoder.options.size)
    statistics = calibrate_site(encoder, pixels, crops)
    return Embeddings(crops, embed(encoder, pixels, crops.cameras, statistics))


def _camera_means(sample: Embeddings) -> Floats:
    cameras = sample.crops.cameras
    return np.stack([sample.vectors[rows].mean(0) for rows in members(cameras)])[cameras]


def _draw_densities(panel: Axes, sample: Embeddings) -> None:
    means = _camera_means(sample)
    values = sample.vectors @ np.linalg.svd(means - means.mean(0), full_matrices=False).Vh[0]
    grid = np.linspace(values.min(), values.max(), 200)
    for camera, rows in zip(sample.crops.camera_names, members(sample.crops.cameras), strict=True):
        panel.plot(grid, gaussian_kde(values[rows])(grid), label=camera)
    panel.legend()


def _draw_sets(panel: Axes, samples: dict[str, Embeddings]) -> None:
    vectors = np.concatenate([sample.vectors for sample in samples.values()])
    points = TSNE(perplexity=min(30, len(vectors) - 1), random_state=0).fit_transform(vectors)
    ends = np.cumsum([len(sample.vectors) for sample in samples.values()])
    for name, own in zip(samples, np.split(points, ends[:-1]), strict=True):
        panel.scatter(own[:, 0], own[:, 1], s=4, label=name)
    panel.legend()
