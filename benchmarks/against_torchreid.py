"""crosscam beside torchreid on Market-1501: the same scores, and the speed of ResNet-50 at 256x128.

usage: python benchmarks/against_torchreid.py speed MARKET
       python benchmarks/against_torchreid.py scores MARKET MODEL

torchreid must be importable. Run it on an idle machine. Weights are random, which costs the same time.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from crosscam.core.crops import Embeddings
from crosscam.data.batches import TrainingCrops
from crosscam.data.pixels import PictureFiles
from crosscam.inference.embedding import calibrate, embed, trained_scope
from crosscam.inference.statistics import stored_statistics
from crosscam.methods.mtml import Mtml
from crosscam.models.encoder import Encoder
from crosscam.models.folder import load_model
from crosscam.models.hardware import choose_device
from crosscam.recipes import load_recipe
from crosscam.sources import read_crops
from crosscam.training.steps import Stepper
from crosscam.workflows.evaluation import score_embeddings

BATCH, WARM_UP, STEPS, EMBEDDED = 48, 2, 4, 768
# What crosscam sets for itself.
ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(1 << 30), "MALLOC_TRIM_THRESHOLD_": str((1 << 31) - 1)}


def rate(work, crops, warm_up, repeats):
    for _ in range(warm_up):
        work()
    started = time.perf_counter()
    for _ in range(repeats):
        work()
    return crops * repeats / (time.perf_counter() - started)


def crosscam_speed(crops):
    """Pictures are decoded at every step, as torchreid's are, though `train` would decode them once."""
    device = choose_device("cpu")
    recipe = load_recipe("mt", {"encoder.weights": "random", "encoder.width": 0})
    encoder, pixels = Encoder(recipe.encoder), PictureFiles(crops.paths, recipe.encoder.size)
    method, steps = Mtml(encoder, TrainingCrops.of(crops, pixels), recipe).to(device), iter(range(99))
    with Stepper(method, method.phases()[0], range(99), 0) as stepper:
        training = rate(lambda: stepper.take(next(steps)), BATCH, WARM_UP, STEPS)
    cameras = np.zeros(EMBEDDED, int)
    return training, rate(lambda: embed(encoder, pixels, cameras, [stored_statistics(encoder)]), EMBEDDED, 0, 1)


def torchreid_speed(crops, market):
    import torchreid
    from torchreid.utils import FeatureExtractor

    with tempfile.TemporaryDirectory() as root:
        (Path(root) / "market1501").mkdir()
        (Path(root) / "market1501" / "Market-1501-v15.09.15").symlink_to(Path(market).resolve())
        data = torchreid.data.ImageDataManager(
            root, "market1501", batch_size_train=BATCH, transforms=["random_flip", "random_crop"], workers=0
        )
        network = torchreid.models.build_model("resnet50", data.num_train_pids, pretrained=False, use_gpu=False)
        optimizer = torchreid.optim.build_optimizer(network, "sgd", lr=0.005)
        engine = torchreid.engine.ImageSoftmaxEngine(data, network, optimizer, use_gpu=False)
        batches = iter(data.train_loader)
        training = rate(lambda: engine.forward_backward(next(batches)), BATCH, WARM_UP, STEPS)
        torch.save(network.state_dict(), Path(root) / "weights.pth")
        extractor = FeatureExtractor("resnet50", str(Path(root) / "weights.pth"), device="cpu", verbose=False)
    chunks = [crops.paths[start : start + 32] for start in range(0, EMBEDDED, 32)]
    return training, rate(lambda: [extractor(chunk) for chunk in chunks], EMBEDDED, 0, 1)


def speed(market):
    print("crops a second: training, embedding from files")
    for name, tool, extra in (
        ("torchreid, as shipped", "torchreid", {}),
        ("torchreid, allocator tuned", "torchreid", ALLOCATOR),
        ("crosscam", "crosscam", {}),
    ):
        command = [sys.executable, __file__, "one", market, tool]
        output = subprocess.run(command, env=os.environ | extra, stdout=subprocess.PIPE, text=True, check=True).stdout
        print(f"{name}: {output.splitlines()[-1]}")


def one(market, tool):
    crops = read_crops(market)
    crops = crops.take(crops.in_split("train"))
    rates = crosscam_speed(crops) if tool == "crosscam" else torchreid_speed(crops, market)
    print(", ".join(f"{each:.1f}" for each in rates))


def scores(market, model):
    from torchreid.metrics import compute_distance_matrix, evaluate_rank
    from torchreid.utils import re_ranking

    crops = read_crops(market)
    crops, encoder = crops.take(crops.in_split("query", "gallery")), load_model(model, choose_device()).encoder
    pixels = PictureFiles(crops.paths, encoder.options.size)
    statistics = calibrate(encoder, pixels, crops.cameras, crops.tracks, trained_scope(encoder))
    vectors = embed(encoder, pixels, crops.cameras, statistics)
    sides = crops.in_split("query"), crops.in_split("gallery")
    queries, gallery = (torch.from_numpy(vectors[rows]) for rows in sides)

    def ours(rerank):
        found = score_embeddings(Embeddings(crops, vectors), rerank)
        return [found.rank1, found.rank5, found.rank10, found.rank20, found.mAP]

    def theirs(rerank):
        distances = compute_distance_matrix(queries, gallery).numpy()
        if rerank:
            distances = re_ranking(distances, *(compute_distance_matrix(each, each) for each in (queries, gallery)))
        cmc, mean = evaluate_rank(distances, *(each[rows] for each in (crops.people, crops.cameras) for rows in sides))
        return [*(100 * cmc[[0, 4, 9, 19]]), 100 * mean]

    print("Rank-1, 5, 10, 20, mAP, seconds, peak memory so far in GB")
    for name, score in (("crosscam", ours), ("torchreid", theirs)):
        for rerank in (False, True):
            started = time.perf_counter()
            figures = [*score(rerank), time.perf_counter() - started]
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
            print(name, "re-ranked" if rerank else "plain", *(f"{each:.3f}" for each in (*figures, peak)))


if __name__ == "__main__":
    {"speed": speed, "one": one, "scores": scores}[sys.argv[1]](*sys.argv[2:])
