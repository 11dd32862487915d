"""A table of drawn crops."""

import csv
from pathlib import Path

import numpy as np
from PIL import ImageDraw

from crosscam.datasets.synthetic.drawing import CAMERAS, HEIGHT, WIDTH, Person, draw_backdrop, film


def draw_crops(folder: Path, splits: dict[str, int], crops_per_track: int = 4, seed: int = 1) -> Path:
    """Write crops of other people, with their true labels, and return the table's path.

    `splits` gives the number of people in "train" and in "test". A test track's first crop is its query.
    """
    rng = np.random.default_rng(seed)
    backdrops = [draw_backdrop(camera, rng) for camera in CAMERAS]
    parts = [part for part, count in splits.items() for _ in range(count)]
    (folder / "crops").mkdir(parents=True, exist_ok=True)
    with (folder / "crops.csv").open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(["path", "camera", "track", "person", "split", "time"])
        for person, part in enumerate(parts):
            walker = Person.at_random(rng)
            for camera, backdrop in zip(CAMERAS, backdrops, strict=True):
                track, entry = f"{rng.integers(16**8):08x}", 10 * person + camera.delay + rng.uniform(0, 3)
                for crop in range(crops_per_track):
                    left, top = rng.integers((WIDTH - 40, HEIGHT - 96)).tolist()
                    scene = backdrop.crop((left, top, left + 40, top + 96))
                    walker.draw(ImageDraw.Draw(scene), tuple(rng.normal((0, 0, 40, 96), 4)), rng.uniform(-1, 1))
                    name, split = (
                        f"crops/{track}-{crop}.jpg",
                        part if part == "train" else "gallery" if crop else "query",
                    )
                    film(camera, scene).save(folder / name)
                    table.writerow([name, camera.name, track, f"p{person}", split, round(entry + crop, 2)])
    return folder / "crops.csv"
