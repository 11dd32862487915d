"""Pretrained networks, cut and adjusted for pictures of people."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import timm
import torch
from timm.layers.patch_embed import PatchEmbed
from torch import nn
from torch.nn import functional

from crosscam.core.errors import InputError
from crosscam.models import paper_backbones
from crosscam.recipes.options import EncoderOptions
from crosscam.runtime.downloads import hub_files, url_file


class WeightsError(InputError):
    """A backbone's pretrained weights cannot be had."""


@contextmanager
def advising_on_weights(advice: str) -> Iterator[None]:
    """Each command has its own way to be given a file of weights."""
    try:
        yield
    except WeightsError as error:
        raise WeightsError(f"{error} {advice}") from None


def build_backbone(options: EncoderOptions, pretrained: bool) -> nn.Module:
    """A network that maps (crops, 3, height, width) to a list of one feature map."""
    name, weights = options.backbone, str(Path(options.weights).expanduser()) if pretrained else "random"
    if name in paper_backbones.WEIGHTS:
        create = partial(paper_backbones.create, name, options.stride)
    else:
        create = partial(_from_timm, _outline(name), options)
    try:
        if weights in ("random", "hub"):
            backbone = create(str(_download(name)) if weights == "hub" else None)
        else:
            backbone = _from_file(create, weights)
    except Exception as error:  # The file readers each have error types of their own.
        if weights == "random":
            raise
        source = paper_backbones.WEIGHTS.get(name, f"model.safetensors from huggingface.co/timm/{name}")
        raise WeightsError(
            f"Cannot get the weights of {name} from {'the network' if weights == 'hub' else weights} "
            f"({str(error).strip()[:200]}). Connect to the network, or fetch {source} elsewhere."
        ) from None
    if options.dense_last_stage:
        _keep_last_resolution(backbone, options)
    return backbone


def _from_file(create: Callable[[str | None], nn.Module], file: str) -> nn.Module:
    """timm leaves a layer random, in silence, if the file has nothing under its name."""
    with torch.random.fork_rng(devices=[]):
        untrained = create(None)
    backbone = create(file)
    for (name, loaded), random in zip(backbone.named_parameters(), untrained.parameters(), strict=True):
        if loaded.ndim > 1 and torch.equal(loaded, random):
            raise ValueError(f"it has no {name}, so it is another network's")
    return backbone


def is_transformer(name: str) -> bool:
    """Whether most of the backbone's weights are those of linear layers, as in ConvNeXt too."""
    if name in paper_backbones.WEIGHTS:
        return False
    outline = _outline(name)
    linear = sum(layer.weight.numel() for layer in outline.modules() if isinstance(layer, nn.Linear))
    return bool(2 * linear > sum(each.numel() for each in outline.parameters()))


def _outline(name: str) -> Any:
    """The network without its weights."""
    # timm reads a prefix such as "hf-hub:" as a place to download from, and a MODEL must not cause that.
    if ":" in name or not timm.is_model(name):
        raise InputError(
            f"There is no backbone {name!r}. Give a timm name, such as resnet18.tv_in1k, "
            f"or one of {', '.join(paper_backbones.WEIGHTS)}."
        )
    try:
        with torch.device("meta"):
            return timm.create_model(name, features_only=True)
    except (RuntimeError, ValueError) as error:
        raise InputError(f"Cannot use the backbone {name!r}: {error}. Try resnet18.tv_in1k.") from None


def _download(name: str) -> Path:
    if url := paper_backbones.WEIGHTS.get(name):
        return url_file(url)
    config = timm.models.get_pretrained_cfg(name)
    if config is None or not config.hf_hub_id:
        raise ValueError("timm has none on the hub")
    file = (
        "open_clip_model.safetensors" if (config.hf_hub_filename or "").startswith("open_clip") else "model.safetensors"
    )
    return hub_files(config.hf_hub_id, [file]) / file


def _from_timm(outline: Any, options: EncoderOptions, weights: str | None) -> nn.Module:
    strides = dict(zip(outline.feature_info.out_indices, outline.feature_info.reduction(), strict=True))
    # A Vision Transformer has one stride throughout, and is used whole.
    stage = max(at for at, stride in strides.items() if stride <= max(options.stride, min(strides.values())))
    create = partial(
        timm.create_model,
        options.backbone,
        pretrained=bool(weights),
        pretrained_cfg_overlay={"file": weights},
        features_only=True,
        out_indices=(stage,),
    )
    if not any(isinstance(layer, PatchEmbed) for layer in outline.modules()):
        return create()
    # timm resamples the position embeddings for this size, which must be of whole patches.
    size = [max(1, round(side / strides[stage])) * strides[stage] for side in options.size]
    backbone = create(img_size=tuple(size), feature_cls="getter")
    backbone.register_forward_pre_hook(partial(_resize, size))
    return backbone


def _resize(size: list[int], _: nn.Module, inputs: tuple[torch.Tensor]) -> torch.Tensor:
    return functional.interpolate(inputs[0], size, mode="bilinear")


def early_stages(backbone: nn.Module, size: tuple[int, int], stride: int) -> tuple[nn.Module, ...]:
    """The parts of the backbone whose maps have at most this stride."""
    heights = layer_heights(backbone, size)
    return tuple(part for part in backbone.children() if part in heights and heights[part][1] * stride >= size[0])


def layer_heights(backbone: nn.Module, size: tuple[int, int]) -> dict[nn.Module, tuple[int, int]]:
    """The height of the map that enters and that leaves each layer, in the order in which they finish."""
    heights: dict[nn.Module, tuple[int, int]] = {}

    def note(layer: nn.Module, inputs: tuple[Any, ...], output: Any) -> None:
        if all(isinstance(value, torch.Tensor) and value.ndim == 4 for value in (*inputs[:1], output)):
            heights[layer] = (inputs[0].shape[2], output.shape[2])

    hooks = [layer.register_forward_hook(note) for layer in backbone.modules()]
    probe(backbone, size)
    for hook in hooks:
        hook.remove()
    return heights


@torch.no_grad()
def probe(backbone: nn.Module, size: tuple[int, int]) -> torch.Tensor:
    """The feature map of one blank crop. It leaves the network's statistics and mode alone."""
    training = backbone.training
    try:
        device = next(backbone.parameters()).device
        return torch.as_tensor(backbone.eval()(torch.zeros(1, 3, *size, device=device))[0])
    except (RuntimeError, AssertionError) as error:
        raise InputError(
            f"The backbone cannot run at {size[0]}x{size[1]} with these settings ({error}). "
            "Choose another --size or --backbone."
        ) from None
    finally:
        backbone.train(training)


def _keep_last_resolution(backbone: nn.Module, options: EncoderOptions) -> None:
    final = probe(backbone, options.size).shape[2]
    for layer, (entering, leaving) in layer_heights(backbone, options.size).items():
        if entering > leaving == final and isinstance(layer, nn.Conv2d):
            layer.stride = (1, 1)
        elif entering > leaving == final and isinstance(layer, nn.AvgPool2d):
            layer.kernel_size = layer.stride = 1
