"""The papers' backbones that timm lacks: IBN-ResNet (Pan et al., 2018) and ShuffleNetV2."""

from collections import OrderedDict
from typing import ClassVar

import timm.models
import torch
import torchvision.models
from timm.data.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import nn

_IBN_RELEASE = "https://github.com/XingangPan/IBN-Net/releases/download/v1.0"
#: Where each one's makers publish its ImageNet weights.
WEIGHTS = {
    "resnet18_ibn_a": f"{_IBN_RELEASE}/resnet18_ibn_a-2f571257.pth",
    "resnet50_ibn_a": f"{_IBN_RELEASE}/resnet50_ibn_a-d9d0bb7b.pth",
    "shufflenet_v2_x1_0": torchvision.models.ShuffleNet_V2_X1_0_Weights.IMAGENET1K_V1.url,
}
_LAST_STAGES = {8: ("layer2", "stage2"), 16: ("layer3", "stage3"), 32: ("layer4", "conv5")}


class InstanceBatchNorm(nn.Module):
    """Half the channels are normalised inside each crop. The names are those in the published weights."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.IN = nn.InstanceNorm2d(channels // 2, affine=True)
        self.BN = nn.BatchNorm2d(channels // 2)

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        halves = maps.chunk(2, 1)
        return torch.cat([self.IN(halves[0]), self.BN(halves[1])], 1)


class Stages(nn.Sequential):
    """A network without its classifier, answering as timm's feature extractors do."""

    pretrained_cfg: ClassVar = {"mean": IMAGENET_DEFAULT_MEAN, "std": IMAGENET_DEFAULT_STD}

    def forward(self, input: torch.Tensor) -> list[torch.Tensor]:
        for stage in self:
            input = stage(input)
        return [input]


def create(name: str, stride: int, weights: str | None) -> nn.Module:
    network = torchvision.models.get_model(name.removesuffix("_ibn_a"))
    if name.endswith("_ibn_a"):
        for block in (*network.layer1, *network.layer2, *network.layer3):
            block.bn1 = InstanceBatchNorm(block.bn1.num_features)
    if weights:
        network.load_state_dict(timm.models.load_state_dict(weights, weights_only=True))
    stages = list(network.named_children())
    last = next(at for at, (stage, _) in enumerate(stages) if stage in _LAST_STAGES[stride])
    return Stages(OrderedDict(stages[: last + 1]))
