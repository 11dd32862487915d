import numpy as np
import pyarrow.parquet as pq
import pytest
import torch

import crosscam
from crosscam.datasets import read_crops
from crosscam.datasets.synthetic.crops import draw_crops
from crosscam.embedding.integers import fit_ranges, in_integers
from crosscam.models.folding import fold
from crosscam.models.statistics import RANGE, WHITENING, load_statistics, stored_statistics
from crosscam.runtime.devices import has_fast_integers

pytestmark = pytest.mark.skipif(not has_fast_integers(torch.device("cpu")), reason="needs a processor with VNNI")


def fitted(encoder, sample):
    return stored_statistics(encoder) | fit_ranges(encoder, stored_statistics(encoder), sample)


@pytest.mark.parametrize("backbone", ["resnet18", "resnet26", "resnet18_ibn_a"])
def test_integers_agree_with_float32_on_other_crops(make_encoder, pixels, backbone):
    encoder = make_encoder(backbone=backbone, stride=16).eval()
    integers = in_integers(encoder, fitted(encoder, pixels[:32]))
    assert 0.99 < torch.cosine_similarity(integers(pixels[32:]), encoder(pixels[32:])).min() < 1


def test_each_set_of_statistics_gives_its_own_network(make_encoder, pixels):
    encoder = make_encoder().eval()
    first = in_integers(encoder, fitted(encoder, pixels))(pixels)
    encoder.neck.running_mean += 5
    second = in_integers(encoder, fitted(encoder, pixels))(pixels)
    assert torch.cosine_similarity(second, encoder(pixels)).min() > 0.99 > torch.cosine_similarity(first, second).max()


def test_integers_follow_each_cameras_whitening(make_encoder, pixels):
    encoder = make_encoder(whitening=4).eval()
    ranged = fitted(encoder, pixels)
    for statistics in (ranged, ranged | {WHITENING: torch.eye(4, encoder.width)}):
        expected = fold(encoder, statistics)(pixels)
        found = in_integers(encoder, statistics)(pixels)
        assert torch.cosine_similarity(found, expected).min() > 0.99
        assert (found[:, :4].abs().max() < 0.05) == (WHITENING in statistics)


def test_ranges_under_other_names_are_not_used(make_encoder, pixels):
    encoder = make_encoder()
    assert in_integers(encoder, fitted(encoder, pixels) | {f"{RANGE}layer1_0_act1": torch.tensor([0, 1.0])}) is None


def test_a_network_that_bytes_cannot_hold_gets_no_ranges(make_encoder, pixels):
    encoder = make_encoder(backbone="resnet18")
    encoder.backbone.bn1.bias.data[0] = 1e5  # One channel takes up the whole range, and the neck then removes it.
    encoder.backbone.layer1[0].conv1.weight.data[:, 0] = 0
    for layer in encoder.modules():
        layer.momentum = 1.0
    encoder.train()(pixels)
    assert fit_ranges(encoder, stored_statistics(encoder), pixels) == {}


def test_a_crop_added_alone_gets_the_vector_that_it_got_in_a_crowd(tiny, tmp_path):
    crops = read_crops(draw_crops(tmp_path / "crops", {"train": 100}, crops_per_track=5))
    crops = crops.take(crops.cameras == 0)
    pq.write_table(crops.table, tmp_path / "all.parquet")
    pq.write_table(crops.take(np.array([0])).with_column("track", ["late"]).table, tmp_path / "one.parquet")
    settings = tiny | {"encoder.backbone": "resnet18", "steps": 0}
    model = crosscam.train(tmp_path / "all.parquet", tmp_path / "model", settings=settings).model
    for name in ("all", "one"):
        crosscam.index(model, tmp_path / f"{name}.parquet", tmp_path / "index", device="cpu")
    (frozen,) = (tmp_path / "index" / "statistics").iterdir()
    assert any(name.startswith(RANGE) for name in load_statistics(frozen))
    rows = pq.read_table(tmp_path / "index" / "crops").to_pylist()
    first, again = (row["embedding"] for row in rows if row["path"] == crops.paths[0])
    np.testing.assert_allclose(first, again, atol=1e-6)
