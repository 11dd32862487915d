import numpy as np
import pytest
import torch

from crosscam import InputError
from crosscam.embedding.statistics import estimate_statistics
from crosscam.models.backbones import early_stages, probe
from crosscam.models.folding import fold
from crosscam.models.paper_backbones import InstanceBatchNorm
from crosscam.models.statistics import set_statistics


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
    save_file({f"base.{name}": value for name, value in source.state_dict().items()}, tmp_path / "other.safetensors")
    with pytest.raises(InputError, match="another network's"):
        make_encoder(weights=str(tmp_path / "other.safetensors"))


@pytest.mark.parametrize(
    ("backbone", "width"),
    [("resnet18_ibn_a", 512), ("mobilenetv2_100", 320), ("shufflenet_v2_x1_0", 1024), ("convnext_atto", 320)],
)
def test_other_backbones_learn_calibrate_and_fold(make_encoder, pixels, backbone, width):
    class Held:
        def read(self, rows):
            return pixels[rows]

    pixels = pixels[:16].repeat_interleave(4, 1).repeat_interleave(4, 2)
    encoder = make_encoder(backbone=backbone, size=(128, 64), stride=32, dense_last_stage=backbone != "convnext_atto")
    encoder(pixels).sin().sum().backward()
    assert encoder.width == width
    assert next(encoder.backbone.parameters()).grad.abs().sum() > 0
    statistics = estimate_statistics(encoder, Held(), np.arange(16), np.arange(16), prior_tracks=0)
    folded = fold(encoder, statistics)
    set_statistics(encoder, statistics)
    assert torch.cosine_similarity(folded(pixels), encoder.eval()(pixels)).min() > 0.999


@pytest.mark.parametrize(
    ("backbone", "stride", "shape"),
    [("test_vit", 8, (64, 8, 4)), ("test_vit", 32, (64, 8, 4)), ("swin_tiny_patch4_window7_224", 16, (384, 8, 4))],
)
def test_a_transformer_takes_a_size_that_is_not_of_whole_patches(make_encoder, backbone, stride, shape):
    encoder = make_encoder(backbone=backbone, size=(124, 70), stride=stride)
    assert probe(encoder.backbone, (124, 70)).shape[1:] == shape


def test_a_transformer_reads_weights_made_for_another_size(make_encoder, tmp_path):
    import timm
    from safetensors.torch import save_file

    source = timm.create_model("test_vit")
    source.pos_embed.data.fill_(3)
    save_file(source.state_dict(), tmp_path / "own.safetensors")
    loaded = make_encoder(backbone="test_vit", weights=str(tmp_path / "own.safetensors")).backbone.model
    torch.testing.assert_close(loaded.pos_embed, torch.full((1, 1 + 2, 64), 3.0))


def test_ibn_reads_weights_in_the_published_layout(make_encoder, tmp_path):
    import torchvision

    published = {}
    for name, value in torchvision.models.resnet18().state_dict().items():
        if ".bn1." not in name or name.startswith("layer4"):
            published[name] = value
        elif value.ndim:
            published[name.replace("bn1", "bn1.BN")] = value[::2] + 2
            if "running" not in name:
                published[name.replace("bn1", "bn1.IN")] = value[::2] + 1
    torch.save(published, tmp_path / "ibn.pth")
    backbone = make_encoder(backbone="resnet18_ibn_a", weights=str(tmp_path / "ibn.pth"), stride=32).backbone
    assert sum(isinstance(layer, InstanceBatchNorm) for layer in backbone.modules()) == 6
    assert (backbone.layer3[1].bn1.IN.weight == 2).all()


def test_early_stages_end_with_the_given_stride(make_encoder):
    backbone = make_encoder(backbone="resnet18", size=(128, 64), stride=32).backbone
    stages = early_stages(backbone, (128, 64), 8)
    assert (stages[0], stages[-1]) == (backbone.conv1, backbone.layer2)
    assert early_stages(backbone, (128, 64), 0) == ()
