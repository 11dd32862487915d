import pytest
import torch

from crosscam.inference.folding import fold
from crosscam.inference.integers import quantised
from crosscam.inference.statistics import stored_statistics
from crosscam.models.hardware import has_fast_integers

pytestmark = pytest.mark.skipif(not has_fast_integers(torch.device("cpu")), reason="needs a processor with VNNI")


@pytest.mark.parametrize("backbone", ["resnet18", "resnet50"])
def test_integers_agree_with_float32_on_other_crops(make_encoder, pixels, backbone):
    encoder = make_encoder(backbone=backbone, stride=16)
    folded = fold(encoder, stored_statistics(encoder))
    integers = quantised(folded, pixels[:32])
    assert not any(isinstance(layer, torch.nn.Conv2d) for layer in integers.modules())
    assert torch.cosine_similarity(integers(pixels[32:]), folded(pixels[32:])).min() > 0.99


@pytest.mark.parametrize("backbone", ["test_efficientnet", "resnet18_ibn_a", "shufflenet_v2_x1_0", "seresnet18"])
def test_another_kind_of_network_is_left_as_it_is(make_encoder, pixels, backbone):
    encoder = make_encoder(backbone=backbone)
    folded = fold(encoder, stored_statistics(encoder))
    assert quantised(folded, pixels) is folded


def test_a_network_that_bytes_cannot_hold_is_left_as_it_is(make_encoder, pixels):
    encoder = make_encoder(backbone="resnet18")
    encoder.backbone.bn1.bias.data[0] = 1e5  # One channel takes up the whole range, and the neck then removes it.
    encoder.backbone.layer1[0].conv1.weight.data[:, 0] = 0
    for layer in encoder.modules():
        layer.momentum = 1.0
    encoder.train()(pixels)
    folded = fold(encoder, stored_statistics(encoder))
    assert quantised(folded, pixels) is folded
