"""crosscam beside torchreid on Market-1501: the same scores from the same vectors, and what torchreid learns in a time.

usage: python benchmarks/against_torchreid.py scores MARKET MODEL
       python benchmarks/against_torchreid.py learn MARKET MINUTES

torchreid must be importable. Run it on an idle machine.
"""

import itertools
import resource
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import timm
import torch

from crosscam.core.crops import Embeddings
from crosscam.datasets import read_crops
from crosscam.datasets.pixels import PictureFiles
from crosscam.embedding.inference import calibrate_site, embed
from crosscam.gallery.retrieval import Retrieval
from crosscam.models.folder import load_model
from crosscam.runtime.devices import choose_device
from crosscam.training.schedules import trapezoid

RATE = 1e-3
# What crosscam sets for itself.
ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(1 << 30), "MALLOC_TRIM_THRESHOLD_": str((1 << 31) - 1)}


@contextmanager
def torchreid_data(market, workers, **options):
    import torchreid

    with tempfile.TemporaryDirectory() as root:
        (Path(root) / "market1501").mkdir()
        (Path(root) / "market1501" / "Market-1501-v15.09.15").symlink_to(Path(market).resolve())
        yield torchreid.data.ImageDataManager(root, "market1501", workers=workers, **options)


def learn(market, minutes):
    """ResNet-18 at 128x64, on people labelled across cameras."""
    started = time.monotonic()
    import torchreid

    device = choose_device()  # It also sets crosscam's allocator.
    options = {"height": 128, "width": 64, "batch_size_train": 32, "batch_size_test": 32}
    with torchreid_data(market, 0, transforms=["random_flip", "random_crop"], **options) as data:
        network = torchreid.models.build_model("resnet18", data.num_train_pids, pretrained=False).to(device)
        network.load_state_dict(timm.create_model("resnet18.tv_in1k", pretrained=True).state_dict(), strict=False)
        optimizer, schedule = torchreid.optim.build_optimizer(network, "amsgrad", lr=RATE), trapezoid(0.05, 0.6)
        engine = torchreid.engine.ImageSoftmaxEngine(data, network, optimizer)
        for crops in itertools.chain.from_iterable(itertools.repeat(data.train_loader)):
            if (share := (time.monotonic() - started) / 60 / float(minutes)) >= 1:
                break
            optimizer.param_groups[0]["lr"] = RATE * schedule(share)
            engine.forward_backward(crops)
        engine.test(normalize_feature=True)


def scores(market, model):
    from torchreid.metrics import compute_distance_matrix, evaluate_rank
    from torchreid.utils import re_ranking

    crops = read_crops(market)
    crops, encoder = crops.take(crops.in_split("query", "gallery")), load_model(model, choose_device()).encoder
    pixels = PictureFiles(crops.paths, encoder.options.size)
    statistics = calibrate_site(encoder, pixels, crops)
    vectors = embed(encoder, pixels, crops.cameras, statistics)
    sides = crops.in_split("query"), crops.in_split("gallery")
    queries, gallery = (torch.from_numpy(vectors[rows]) for rows in sides)

    def ours(rerank):
        found = Retrieval.of(Embeddings(crops, vectors), rerank).scores()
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
    {"scores": scores, "learn": learn}[sys.argv[1]](*sys.argv[2:])
