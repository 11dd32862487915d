import math

import numpy as np
import pytest
import torch

import crosscam
from crosscam.datasets import read_crops
from crosscam.datasets.pixels import PictureFiles
from crosscam.embedding.inference import calibrate, embed
from crosscam.models.folder import load_model
from crosscam.training import cuda_graphs

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.mark.usefixtures("float32")
@pytest.mark.parametrize(("recipe", "norm"), [("default", "camera"), ("mt", "camera"), ("ecn", "batch")])
def test_replayed_steps_learn_what_plain_steps_do(table, tiny, tmp_path, monkeypatch, recipe, norm):
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)
    replays, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: replays.append(replay(graph)))
    own = {"default": {"method.rounds": 0}, "ecn": {"method.frozen_stride": 2}}
    settings = tiny | {"steps": 12, "sampler.cameras": 0} | own.get(recipe, {})
    source = table if recipe == "ecn" else None

    def weights(name):
        model = crosscam.train(table, tmp_path / name, recipe=recipe, settings=settings, norm=norm, source=source).model
        encoder = load_model(model, torch.device("cpu")).encoder
        return torch.nn.utils.parameters_to_vector(each.flatten() for each in encoder.parameters())

    replayed = weights("replayed")
    assert replays
    monkeypatch.setattr(cuda_graphs, "_REPEATS", math.inf)
    torch.testing.assert_close(replayed, weights("plain"), atol=1e-3, rtol=1e-3)


def test_a_gpu_embeds_as_a_cpu_does(model, table):
    crops, vectors = read_crops(table), []
    for device in ("cuda", "cpu"):
        encoder = load_model(model, torch.device(device)).encoder
        pixels = PictureFiles(crops.paths, encoder.options.size)
        statistics = calibrate(encoder, pixels, crops.cameras, crops.tracks, "camera")
        vectors.append(embed(encoder, pixels, crops.cameras, statistics))
    assert np.einsum("ij,ij->i", *vectors).min() > 0.99
