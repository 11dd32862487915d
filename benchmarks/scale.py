"""Time and memory at sizes that no public data set has. The vectors are synthetic, so nothing here is accuracy.

usage: python benchmarks/scale.py index MODEL FOLDER TRACKS CROPS_PER_TRACK DAYS    20 cameras, with boxes
       python benchmarks/scale.py link FOLDER
       python benchmarks/scale.py report FOLDER                                      also times it in Chromium
       python benchmarks/scale.py search FOLDER PICTURE
       python benchmarks/scale.py rerank QUERIES GALLERY WIDTH
       python benchmarks/scale.py train DATA COPIES                                  repeats each track as new ones
"""

import resource
import shutil
import statistics
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
from PIL import Image

import crosscam
from crosscam.core.arrays import unit
from crosscam.core.crops import BOX, Crops, Embeddings
from crosscam.core.descriptors import COLOUR_BINS
from crosscam.core.pictures import to_jpeg
from crosscam.core.tables import conformed
from crosscam.gallery import manifest, store
from crosscam.gallery.thumbnails import THUMBNAIL_COLUMNS

CAMERAS, TRACKS_PER_PERSON, PART_CROPS = 20, 4, 20_000
RATE, BOXES_PER_CROP, CROPS_PER_TRACKLET, CLIP_SECONDS = 8, 3, 4, 3600


@contextmanager
def timed(title):
    started = time.perf_counter()
    yield
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{title}: {time.perf_counter() - started:.2f} s, peak memory so far {peak:.2f} GB")


def sightings(looks, width, rng):
    """Vectors whose neighbours thin out as real ones' do, since they vary in a few dozen directions only."""
    basis = np.random.default_rng(0).standard_normal((looks.shape[1], width), np.float32)
    return unit((looks + 0.6 * rng.standard_normal(looks.shape, np.float32)) @ basis)


def walks(times, crops_per_track, rng):
    """The columns that `ingest` gives to the crops of tracks that begin at `times`, and walk in straight lines."""
    starts, steps = times // CLIP_SECONDS * CLIP_SECONDS, np.arange(crops_per_track * BOXES_PER_CROP)
    first = ((times - starts) * RATE).astype(int)[:, None] + 1
    frames, origins, speeds = (
        first + steps,
        *rng.uniform([[[[200]]], [[[-8]]]], [[[[800]]], [[[8]]]], (2, 2, len(times), 1)),
    )
    left, top = origins + speeds * steps + rng.normal(0, 1.5, (2, *frames.shape))
    fields = (frames, frames, (frames - 1) / RATE, left, top, np.full(frames.shape, 60), np.full(frames.shape, 160))
    boxes = pa.StructArray.from_arrays(
        [pa.array(each.ravel(), field.type) for each, field in zip(fields, BOX, strict=True)], fields=BOX
    )
    own, cuts = frames[:, ::BOXES_PER_CROP], steps[::BOXES_PER_CROP] // (BOXES_PER_CROP * CROPS_PER_TRACKLET)
    columns = {
        "frame": own,
        "time": starts[:, None] + (own - 1) / RATE,
        "first_frame": first,
        "last_frame": frames[:, -1:],
    }
    columns |= {"tracklet_frame": first + cuts * BOXES_PER_CROP * CROPS_PER_TRACKLET, "clip_start": starts[:, None]}
    columns |= {
        "clip": starts.astype(int).astype(str)[:, None],
        "clock": "local",
        "clip_width": 1280,
        "clip_height": 1024,
    }
    columns = {name: np.broadcast_to(values, own.shape).ravel() for name, values in columns.items()}
    return columns | {"track_boxes": pa.ListArray.from_arrays(np.arange(own.size + 1) * BOXES_PER_CROP, boxes)}


def index(model, folder, tracks, crops_per_track, days):
    import torch

    from crosscam.models.folder import copy_model, load_model, serialise
    from crosscam.models.statistics import stored_statistics

    loaded, folder, rng = load_model(model, torch.device("cpu")), Path(folder), np.random.default_rng(1)
    people, stops = np.divmod(np.arange(int(tracks)), TRACKS_PER_PERSON)
    looks = rng.standard_normal((people[-1] + 1, 64), np.float32)
    cameras = ((rng.integers(CAMERAS, size=len(looks))[people] + stops) % CAMERAS).astype(str)
    times = 1.8e9 + rng.uniform(0, 86400 * float(days), len(looks))[people] + rng.normal(60 * stops, 10)
    thumbnail = to_jpeg(Image.effect_noise((16, 32), 60).resize((64, 128)), 80)
    with store.editing(folder) as held:
        copy_model(Path(model), held.change, manifest.MODEL)
        held.manifest.model = loaded.digest
        for number, camera in enumerate(np.unique(cameras).tolist()):
            condition = manifest.Condition(camera=camera, statistics=f"statistics/{number}.safetensors", tracks=999)
            held.manifest.conditions[number] = condition
            held.change.put(condition.statistics).write_bytes(serialise(stored_statistics(loaded.encoder)))
            seen_there = np.flatnonzero(cameras == camera)
            for own in np.array_split(seen_there, len(seen_there) * int(crops_per_track) // PART_CROPS + 1):
                rows = own.repeat(int(crops_per_track))
                labels = {"path": rows.astype(str), "camera": cameras[rows], "track": rows.astype(str)}
                labels["content"] = np.char.add(labels["path"], np.arange(-len(rows), 0).astype(str))
                crops = Crops.from_columns(**labels, **walks(times[own], int(crops_per_track), rng))
                seen = looks[people[own]] + 0.5 * rng.standard_normal((len(own), 64), np.float32)
                seen = seen.repeat(int(crops_per_track), 0)
                colours = (60 + 400 * sightings(seen, COLOUR_BINS, rng)).clip(0, 255).astype(np.uint8)
                held.add_crops(Embeddings(crops, sightings(seen, loaded.encoder.width, rng)), colours, number)
                pictures = crops.take(crops.first_rows).table.append_column(store.JPEG, [[thumbnail] * len(own)])
                held.add_part(manifest.THUMBNAILS, conformed(pictures, THUMBNAIL_COLUMNS))


def link(folder):
    with timed("link"):
        result = crosscam.link(folder)
    print(f"{result.tracks} tracks, {result.identities} identities, for {result.tracks // TRACKS_PER_PERSON} people")


def report(folder):
    from playwright.sync_api import sync_playwright

    with timed("report"):
        path = crosscam.report(folder, Path(folder).with_suffix(".html")).path
    print(f"{path.stat().st_size / 1e6:.1f} MB")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        with timed("opening it"):
            page.goto(path.resolve().as_uri())
        for tab in page.locator("nav a").all():
            with timed(f"the tab {tab.inner_text()!r}"):
                tab.click()


def search(folder, picture):
    with timed("opening the INDEX"):
        searcher = crosscam.Searcher(folder)
    seconds = []
    for _ in range(11):
        started = time.perf_counter()
        searcher.search(picture)
        seconds.append(time.perf_counter() - started)
    print(f"search: {1000 * statistics.median(seconds):.0f} ms")


def rerank(queries, gallery, width):
    from crosscam.gallery.reranking import reranked_chunks

    rng = np.random.default_rng(1)
    looks = rng.standard_normal((int(gallery) // 20, 64), np.float32)
    sides = [sightings(rng.choice(looks, int(count)), int(width), rng) for count in (queries, gallery)]
    with timed("re-ranking"):
        for _ in reranked_chunks(*sides):
            pass


def train(data, copies):
    """Steps, then one regrouping. Copies share their pictures, which a step's cost does not depend on."""
    from crosscam.datasets.batches import TrainingCrops
    from crosscam.datasets.pixels import decoded
    from crosscam.methods import find_method
    from crosscam.models.encoder import Encoder
    from crosscam.recipes import load_recipe
    from crosscam.runtime.devices import choose_device
    from crosscam.training.sets import read_training_crops
    from crosscam.training.steps import Stepper

    crops, recipe = read_training_crops(data, "track").anonymous(), load_recipe("default")
    parts = [crops.with_column("track", (crops.tracks * int(copies) + at).astype(str)) for at in range(int(copies))]
    crops, device = Crops(pa.concat_tables(part.table for part in parts)), choose_device()
    with decoded(crops.paths, recipe.encoder.size, Path()) as pixels:
        method = find_method(recipe)(Encoder(recipe.encoder), TrainingCrops.of(crops, pixels), recipe).to(device)
        method.prepare()
        with Stepper(method, method.phases()[0], range(999), 0) as stepper:
            stepper.take(0)
            with timed(f"20 steps on {len(crops)} crops"):
                for step in range(1, 21):
                    stepper.take(step)
        with timed("regrouping"):
            method.before_round()


if __name__ == "__main__":
    {each.__name__: each for each in (index, link, report, search, rerank, train)}[sys.argv[1]](*sys.argv[2:])
