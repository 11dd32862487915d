from itertools import permutations

import numpy as np
import pytest
import torch

from crosscam.datasets import read_crops
from crosscam.datasets.batches import TrainingCrops
from crosscam.datasets.pixels import PictureFiles
from crosscam.losses import multi_label, multi_task
from crosscam.methods.mtml import Mtml
from crosscam.recipes import load_recipe
from crosscam.training.plan import spans


@pytest.fixture
def method(make_encoder, table):
    crops = read_crops(table).take(np.arange(96))
    training = TrainingCrops.of(crops, PictureFiles(crops.paths, (32, 16)))
    method = Mtml(make_encoder(norm="batch"), training, load_recipe("mtml"))
    for _ in range(50):
        method.encoder(training.pixels.read(np.arange(96)))
    torch.nn.init.normal_(method.heads.linear.weight, std=0.3)
    return method.eval().requires_grad_(False)


def test_equations_3_to_5_against_a_naive_loop(method):
    crops, cameras = method.crops, method.crops.sightings.cameras
    features = method.encoder(crops.pixels.read(np.arange(len(crops))))

    def nominee(track, camera):
        candidates = np.flatnonzero(cameras == camera)
        outputs = [
            (method.heads.linear.weight[candidates] @ each).softmax(0) for each in features[crops.tracks == track]
        ]
        return candidates[(sum(outputs) / len(outputs)).argmax()]

    expected = {
        frozenset((track, nominee(track, other)))
        for own, other in permutations(range(4), 2)
        for track in np.flatnonzero(cameras == own)
        if nominee(nominee(track, other), own) == track
    }
    method.partners.fill_(0)  # Links of an earlier round must not survive.
    assert set(map(frozenset, method.before_round().tolist())) == expected != set()
    assert (method.partners >= 0).sum() == 2 * len(expected)


def test_equation_8(method):
    method.before_round()
    batch = method.camera_stream().load(np.arange(96), 0, np.random.default_rng(0), torch.device("cpu"))
    predictions = method.heads(method.encoder(batch.pixels))
    linked = multi_label(predictions, method.partners[batch.tracks])
    assert linked > 0
    expected = multi_task(predictions, torch.from_numpy(batch.tracks)) + 0.5 * linked
    torch.testing.assert_close(sum(method.losses({"crops": batch}).values()), expected)


def test_the_papers_schedule(method):
    first, *rounds = phases = method.phases()
    assert [len(span) for span in spans(phases, 220)] == [100] + [15] * 8
    assert [first.schedule(epoch / 100) for epoch in (39, 40, 79, 80)] == pytest.approx([1, 0.1, 0.1, 0.01])
    assert [rounds[3].schedule(epoch / 15) for epoch in (0, 7, 8)] == pytest.approx([1, 1, 0.1])
    assert [phase.rounds for phase in phases] == [0] + [1] * 8
