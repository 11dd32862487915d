import copy

import numpy as np
import pytest
import torch

from crosscam import encode
from crosscam.datasets.batches import Batch
from crosscam.models.encoder import norm_layers


def encoded(encoder, pixels, cameras):
    rows = np.arange(len(pixels))
    return encode(encoder, Batch(pixels, rows, cameras, rows, rows))


def test_every_norm_layer_follows_equation_4(make_encoder, pixels):
    encoder, seen = make_encoder().train(), []
    for layer in norm_layers(encoder).values():
        layer.register_forward_hook(lambda layer, inputs, output: seen.append((layer, inputs[0], output.clone())))
    cameras = np.tile([7, 2, 2, 5], 12)
    kept = encoded(encoder, pixels, cameras).rows.numpy()
    assert len(seen) == len(norm_layers(encoder))
    for layer, values, output in seen:
        for camera in (2, 5, 7):
            own = values[cameras[kept] == camera].movedim(1, -1).flatten(0, -2).double()
            mean = own.sum(0) / len(own)
            variance = ((own - mean) ** 2).sum(0) / len(own)
            expected = layer.weight * (own - mean) / (variance + layer.eps).sqrt() + layer.bias
            actual = output[cameras[kept] == camera].movedim(1, -1).flatten(0, -2).double()
            torch.testing.assert_close(actual, expected, atol=2e-3, rtol=1e-3)


@pytest.mark.parametrize("backbone", ["test_resnet", "test_efficientnet"])
def test_one_pass_equals_the_stock_network_on_each_group(make_encoder, pixels, backbone):
    encoder = make_encoder(backbone=backbone).train()
    stock, cameras, target = copy.deepcopy(encoder), np.repeat([0, 1, 2], 16), torch.randn(48, encoder.width)
    features, expected = (
        encoded(encoder, pixels, cameras).features,
        torch.cat([stock(each) for each in pixels.split(16)]),
    )
    torch.testing.assert_close(features, expected, atol=1e-3, rtol=1e-3)
    (features * target).sum().backward()
    (expected * target).sum().backward()
    ours, theirs = (
        torch.cat([each.grad.flatten() for each in net.parameters() if each.grad is not None])
        for net in (encoder, stock)
    )
    assert torch.cosine_similarity(ours, theirs, 0) > 0.9999


def test_a_cameras_lone_crop_is_left_out(make_encoder, pixels):
    result = encoded(make_encoder().train(), pixels[:5], np.array([0, 1, 0, 2, 2]))
    features, kept = result.features, result.rows
    assert kept.tolist() == [0, 2, 3, 4]
    assert len(features) == 4
    assert features.isfinite().all()


def test_batch_norm_ignores_cameras(make_encoder, pixels):
    encoder = make_encoder(norm="batch").train()
    torch.testing.assert_close(encoded(encoder, pixels, np.arange(48)).features, encoder(pixels))
