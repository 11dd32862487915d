import numpy as np
import pytest
import torch

from crosscam.embedding.statistics import estimate_statistics
from crosscam.models.encoder import norm_layers
from crosscam.models.folding import fold
from crosscam.models.statistics import set_statistics, stored_statistics


class InMemory:
    def __init__(self, pixels):
        self.pixels = pixels

    def read(self, rows):
        return self.pixels[rows]


def estimate(encoder, pixels, tracks=None, prior_tracks=0):
    rows = np.arange(len(pixels))
    return estimate_statistics(
        encoder, InMemory(pixels), rows, rows if tracks is None else tracks, prior_tracks=prior_tracks
    )


def test_a_camera_with_fewer_crops_than_a_batch_gets_its_exact_statistics(make_encoder, pixels):
    encoder = make_encoder()
    folded = fold(encoder, estimate(encoder, pixels[:10]))
    torch.testing.assert_close(folded(pixels[:10]), encoder.train()(pixels[:10]), atol=5e-3, rtol=1e-3)


def test_variance_between_batches_is_kept(make_encoder, pixels):
    encoder, many, seen = make_encoder(), torch.cat([pixels, pixels // 2, 255 - pixels, pixels // 8]), []
    name, first = next(iter(norm_layers(encoder).items()))
    estimated = estimate(encoder, many)[name]
    first.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    encoder.eval()(many)
    variance, mean = torch.var_mean(seen[0], (0, 2, 3), correction=0)
    torch.testing.assert_close(estimated, torch.stack([mean, variance]), atol=1e-4, rtol=1e-3)


def test_evidence_is_counted_in_tracks(make_encoder, pixels):
    encoder = make_encoder()
    name = next(iter(norm_layers(encoder)))
    prior, own = stored_statistics(encoder)[name][0], estimate(encoder, pixels)[name][0]

    def trust(tracks):
        mean = estimate(encoder, pixels, np.arange(48) % tracks, prior_tracks=3)[name][0]
        return ((mean - prior).norm() / (own - prior).norm()).item()

    assert [trust(1), trust(4), trust(48)] == pytest.approx([0, 1 / 2, 47**2 / (47**2 + 3**2)], abs=1e-3)


def test_a_single_crop_keeps_the_stored_statistics(make_encoder, pixels):
    encoder = make_encoder()
    torch.testing.assert_close(estimate(encoder, pixels[:1]), stored_statistics(encoder))


@pytest.mark.parametrize("backbone", ["test_resnet", "test_efficientnet"])
def test_folding_removes_the_norm_layers_and_keeps_the_output(make_encoder, pixels, backbone):
    encoder = make_encoder(backbone=backbone)
    statistics = estimate(encoder, pixels)
    folded = fold(encoder, statistics)
    set_statistics(encoder, statistics)
    assert list(norm_layers(folded)) == ["neck"]
    torch.testing.assert_close(folded(pixels), encoder.eval()(pixels), atol=5e-3, rtol=1e-3)
