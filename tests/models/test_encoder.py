import copy

import numpy as np
import pytest
import torch

from crosscam import InputError
from crosscam.models.backbones import probe


def test_every_norm_layer_follows_equation_4(make_encoder, pixels):
    encoder, seen = make_encoder().train(), []
    for layer in encoder.norm_layers().values():
        layer.register_forward_hook(lambda layer, inputs, output: seen.append((layer, inputs[0], output.clone())))
    cameras = np.tile([7, 2, 2, 5], 12)
    _, kept = encoder.forward_batch(pixels, cameras)
    assert len(seen) == len(encoder.norm_layers())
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
        encoder.forward_batch(pixels, cameras)[0],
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
    features, kept = make_encoder().train().forward_batch(pixels[:5], np.array([0, 1, 0, 2, 2]))
    assert kept.tolist() == [0, 2, 3, 4]
    assert len(features) == 4
    assert features.isfinite().all()


def test_batch_norm_ignores_cameras(make_encoder, pixels):
    encoder = make_encoder(norm="batch").train()
    torch.testing.assert_close(encoder.forward_batch(pixels, np.arange(48))[0], encoder(pixels))


@pytest.mark.parametrize(
    ("options", "shape"),
    [({"stride": 16}, (256, 8, 4)), ({"stride": 32, "dense_last_stage": True}, (512, 8, 4))],
)
def test_backbones_are_cut_and_kept_dense(make_encoder, options, shape):
    encoder = make_encoder(backbone="resnet18", size=(128, 64), **options)
    assert probe(encoder.backbone, (128, 64)).shape[1:] == shape


def test_weights_come_from_a_named_file(make_encoder, tmp_path):
    import timm
    from safetensors.torch import save_file

    source = timm.create_model("test_resnet")
    save_file(source.state_dict(), tmp_path / "own.safetensors")
    encoder = make_encoder(weights=str(tmp_path / "own.safetensors"))
    torch.testing.assert_close(encoder.backbone.layer1[0].conv1.weight, source.layer1[0].conv1.weight)
    with pytest.raises(InputError, match="absent"):
        make_encoder(weights=str(tmp_path / "absent.safetensors"))
