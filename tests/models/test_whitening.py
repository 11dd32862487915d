import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
from PIL import Image
from torch.nn import functional

import crosscam
from crosscam.datasets import read_crops
from crosscam.models.folder import load_model
from crosscam.models.folding import fold
from crosscam.models.statistics import WHITENING, load_statistics, stored_statistics
from crosscam.models.whitening import Whitening, fit_directions, mean_directions, within_class_directions

WIDTH = 256


def whitening(directions):
    layer = Whitening(*directions.shape)
    layer.directions.copy_(directions)
    return layer


@pytest.fixture
def features():
    """Two views of 200 people. A pose, which is anyone's, outweighs who they are in four directions."""
    torch.manual_seed(0)
    views = torch.randn(200, WIDTH) + torch.randn(2, 200, WIDTH)
    views[..., :4] += 12 * torch.randn(2, 200, 4)
    return views


def rank1(one, other):
    return ((one @ functional.normalize(other).T).argmax(1) == torch.arange(len(one))).float().mean()


def test_what_all_of_a_cameras_people_share_counts_for_less(features):
    whitened = [whitening(fit_directions(each, 200, 16))(each) for each in features]
    assert rank1(*whitened) > rank1(*features) + 0.3


def test_few_tracks_change_next_to_nothing(features):
    assert fit_directions(features[0], 3, 16).square().sum(1).max() < 0.05
    assert fit_directions(features[0], 200, 16).square().sum(1).max() > 0.5


@pytest.mark.parametrize("crops", [torch.ones(5, WIDTH), torch.eye(2, WIDTH)])
def test_equal_or_few_crops_give_directions_of_the_full_rank(crops):
    directions = fit_directions(crops, 0, 16)
    assert directions.shape == (16, WIDTH)
    assert directions.abs().max() < 0.05


def test_an_unknown_camera_gets_the_mean_transform():
    cameras = [functional.pad(torch.rand(2, 8), (0, 0, 0, 2)) for _ in range(2)]
    expected = sum(whitening(each)(torch.eye(8)) for each in cameras) / 2
    torch.testing.assert_close(whitening(mean_directions(cameras))(torch.eye(8)), expected)


def test_it_belongs_to_the_statistics_and_not_to_the_weights(make_encoder, pixels):
    encoder, plain = make_encoder(whitening=4).eval(), make_encoder().eval()
    directions = torch.rand(4, encoder.width) / 4
    folded = fold(encoder, stored_statistics(encoder) | {WHITENING: directions})
    torch.testing.assert_close(folded(pixels), whitening(directions)(plain(pixels)), atol=1e-3, rtol=1e-3)
    torch.testing.assert_close(encoder(pixels), plain(pixels))
    assert encoder.state_dict().keys() == plain.state_dict().keys()


def test_a_table_is_whitened_and_a_query_gets_its_cameras_vector(model, table, tmp_path):
    index = crosscam.index(model, table, tmp_path, split="gallery").index
    assert all(load_statistics(each)[WHITENING].any() for each in index.glob("statistics/*"))
    crops = read_crops(table)
    row = np.flatnonzero(crops.in_split("gallery"))[0]
    frame = np.asarray(Image.open(crops.paths[row]))
    (vector,) = crosscam.Embedder(index)(frame, [[0, 0, *frame.shape[1::-1]]], crops.camera_names[crops.cameras[row]])
    held = pq.read_table(index / "crops", filters=[("path", "=", crops.paths[row])])
    assert vector @ held["embedding"][0].as_py() > 0.999


def test_wccn_shrinks_what_differs_within_a_person():
    rng = torch.Generator().manual_seed(0)
    people, poses = torch.randn(200, 64, generator=rng), torch.randn(2, 64, generator=rng)
    first, second = (people + 2 * torch.randn(200, 2, generator=rng) @ poses for _ in range(2))
    wccn = whitening(within_class_directions(first[:100] - second[:100], 8))
    assert rank1(wccn(first[100:]), wccn(second[100:])) > rank1(first[100:], second[100:]) + 0.3


def test_a_small_sites_model_keeps_its_wccn_and_a_continued_one_fits_its_own(model, table, one_round, tmp_path):
    def wccn(name, **settings):
        folder = crosscam.train(table, tmp_path / name, recipe=one_round, from_model=model, settings=settings).model
        return load_model(folder, torch.device("cpu")).encoder.wccn

    assert load_model(model, torch.device("cpu")).encoder.wccn.directions.any()
    assert wccn("without", steps=2, **{"encoder.wccn": 0}) is None
    assert wccn("fewer", steps=2, **{"encoder.wccn": 4}).directions.norm(dim=1).gt(0).tolist() == [True] * 4
