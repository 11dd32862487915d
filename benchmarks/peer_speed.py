"""Crops a second beside torchreid and fast-reid, on Market-1501's training crops and the best device present.

usage: python benchmarks/peer_speed.py MARKET

Both peers must be importable. Run it on an idle machine. The peers' weights are random, which costs the same time.
"""

import collections
import collections.abc
import itertools
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import torch
from against_torchreid import ALLOCATOR, torchreid_data
from torch.utils.data import DataLoader

from crosscam.training.sets import read_training_crops

GPU = torch.cuda.is_available()
DEVICE, BATCH = "cuda" if GPU else "cpu", 48
WARM_UP, STEPS = (10, 60) if GPU else (3, 4)
#: Crops that a peer embeds with ResNet-50, and with its small network; and its batch for that.
MANY, MORE, EMBEDDING_BATCH = (6144, 6144, 128) if GPU else (768, 2048, 32)
CAMERA = 6144 if GPU else 2156  # The latter is the mean of Market's training split.


def rate(work, crops, warm_up, repeats=1):
    def seconds(times):
        started = time.perf_counter()
        for _ in range(times):
            work()
        if GPU:
            torch.cuda.synchronize()
        return time.perf_counter() - started

    seconds(warm_up)
    return crops * repeats / seconds(repeats)


def peer_embedding(network, dataset, key, count, workers):
    """As both peers' evaluation loops do it."""
    options = {"num_workers": workers, "persistent_workers": workers > 0, "pin_memory": GPU}
    loader = DataLoader(dataset, EMBEDDING_BATCH, sampler=range(count), **options)
    network.to(DEVICE).eval()
    with torch.no_grad():
        return rate(lambda: [network(batch[key].to(DEVICE)).cpu() for batch in loader], count, GPU)


def torchreid_speed(market, workers):
    import torchreid

    with torchreid_data(market, workers, batch_size_train=BATCH, transforms=["random_flip", "random_crop"]) as data:
        large, small = (
            torchreid.models.build_model(name, data.num_train_pids, pretrained=False).to(DEVICE)
            for name in ("resnet50", "osnet_x0_25")
        )
        engine = torchreid.engine.ImageSoftmaxEngine(data, large, torchreid.optim.build_optimizer(large, "sgd"))
        batches, gallery = iter(data.train_loader), data.test_loader["market1501"]["gallery"].dataset
        return (
            rate(lambda: engine.forward_backward(next(batches)), BATCH, WARM_UP, STEPS),
            peer_embedding(large, gallery, "img", MANY, workers),
            peer_embedding(small, gallery, "img", MORE, workers),
        )


def fastreid_speed(market, workers):
    """Its own loader needs CUDA, so PyTorch's stands in. Its configurations train in mixed precision on a GPU."""
    collections.Mapping = collections.abc.Mapping  # It predates Python 3.10.
    from fastreid.config import get_cfg
    from fastreid.data.common import CommDataset
    from fastreid.data.transforms import build_transforms
    from fastreid.modeling import build_model
    from fastreid.solver import build_optimizer
    from fastreid.utils.events import EventStorage

    crops, config = read_training_crops(market, "person"), get_cfg()
    config.merge_from_list(["MODEL.DEVICE", DEVICE, "MODEL.BACKBONE.LAST_STRIDE", 2, "SOLVER.OPT", "SGD"])
    config.MODEL.HEADS.NUM_CLASSES, config.MODEL.HEADS.WITH_BNNECK = len(set(crops.people)), True
    config.INPUT.FLIP.ENABLED = config.INPUT.PADDING.ENABLED = True
    items = list(zip(crops.paths, crops.people.tolist(), crops.cameras.tolist(), strict=True))
    training, plain = (CommDataset(items, build_transforms(config, each)) for each in (True, False))
    batches = iter(DataLoader(training, BATCH, shuffle=True, num_workers=workers, pin_memory=GPU))
    network, scaler = build_model(config), torch.amp.GradScaler(enabled=GPU)
    optimizer, _ = build_optimizer(config, network)

    def step():
        batch = next(batches)
        with torch.autocast(DEVICE, enabled=GPU), EventStorage():
            loss = sum(network({key: batch[key].to(DEVICE) for key in ("images", "targets")}).values())
        optimizer.zero_grad(set_to_none=False)  # Its parameters share one buffer of gradients.
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()

    return rate(step, BATCH, WARM_UP, STEPS), peer_embedding(network, plain, "images", MANY, workers)


def crosscam_speed(market, _):
    """`train` decodes each picture once, before its first step, so that is not in its rate."""
    from crosscam.datasets.batches import TrainingCrops
    from crosscam.datasets.pixels import PictureFiles, decoded
    from crosscam.embedding.inference import calibrate, embed
    from crosscam.methods import find_method
    from crosscam.models.encoder import Encoder
    from crosscam.recipes import load_recipe
    from crosscam.runtime.devices import choose_device
    from crosscam.training.steps import Stepper

    crops, device = read_training_crops(market, "track"), choose_device()
    large, small = (load_recipe(name, {"encoder.width": 0}) for name in ("mt", "default"))

    light = small.encoder.model_copy(update={"size": (128, 64), "mirror": False})

    def training(norm, pixels):
        encoder = Encoder(large.encoder.model_copy(update={"norm": norm}))
        method = find_method(large)(encoder, TrainingCrops.of(crops, pixels), large).to(device)
        with Stepper(method, method.phases()[0], range(WARM_UP + STEPS), 0) as stepper:
            steps = itertools.count()
            return rate(lambda: stepper.take(next(steps)), BATCH, WARM_UP, STEPS)

    def embedding(options):
        """One camera's crops, with the cost of fitting any integer ranges."""
        encoder, pixels = Encoder(options).to(device).eval(), PictureFiles(crops.paths, options.size)
        given = (encoder, pixels, np.zeros(CAMERA, int))
        return rate(lambda: embed(*given, calibrate(*given, crops.tracks[:CAMERA], "stored")), CAMERA, GPU)

    with decoded(crops.paths, large.encoder.size) as pixels:
        plain, by_camera = training("batch", pixels), training("camera", pixels)
    return plain, embedding(large.encoder), embedding(small.encoder), by_camera, embedding(light)


def main(market):
    """Each runs in a process of its own. Tuned peers get crosscam's allocator, and loaders that suit the device."""
    print("ResNet-50 at 256x128: training, embedding. Embedding with OSNet x0.25, or crosscam's default model.")
    print("crosscam alone: training ResNet-50 under camera norm; embedding by default at 128x64, without the mirror.")
    tuned = os.cpu_count() - 2 if GPU else 0
    for name, tool, workers, environment in (
        ("torchreid, as shipped", "torchreid", 4, {}),
        ("torchreid, tuned", "torchreid", tuned, ALLOCATOR),
        ("fast-reid, as shipped", "fastreid", 8, {}),
        ("fast-reid, tuned", "fastreid", tuned, ALLOCATOR),
        ("crosscam", "crosscam", 0, {}),
    ):
        command = [sys.executable, __file__, market, tool, str(workers)]
        done = subprocess.run(command, env=os.environ | environment, stdout=subprocess.PIPE, text=True, check=True)
        print(f"{name}: {done.stdout.splitlines()[-1]}", flush=True)


def one(market, tool, workers):
    torch.backends.cudnn.benchmark = tool != "crosscam"  # As the peers' scripts set it.
    speed = {"torchreid": torchreid_speed, "fastreid": fastreid_speed, "crosscam": crosscam_speed}[tool]
    print(", ".join(f"{each:.1f}" for each in speed(Path(market), int(workers))))


if __name__ == "__main__":
    (main if len(sys.argv) == 2 else one)(*sys.argv[1:])
