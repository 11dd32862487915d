"""What a day costs as a site's history grows. The people are drawn, so nothing here is accuracy.

usage: python benchmarks/history.py MODEL FOLDER DAYS PEOPLE_A_DAY

A fifth of each day's people are regulars. The first and the last day are timed through the command, and the others
through the function.
"""

import os
import subprocess
import sys
import time
from datetime import date, timedelta
from pathlib import Path

import av
import numpy as np
from PIL import ImageDraw

import crosscam
from crosscam.datasets.synthetic.drawing import CAMERAS, Person, draw_backdrop, film

SIZE, RATE, CROSSING, APART = (192, 96), 5, 12, 6


def record(footage, day, count):
    rng = np.random.default_rng(day)
    people = [Person.at_random(np.random.default_rng([day * (k % 5 > 0), k])) for k in range(count)]
    people = [people[k] for k in rng.permutation(count)]
    for camera in CAMERAS:
        path = footage / camera.name / f"{date(2026, 1, 1) + timedelta(day)}_09-00-00.mp4"
        path.parent.mkdir(parents=True, exist_ok=True)
        backdrop = draw_backdrop(camera, rng).crop((0, 60, SIZE[0], 60 + SIZE[1]))
        entries = APART * np.arange(count) + round(RATE * camera.delay) + rng.integers(3, size=count)
        heights, rows = rng.integers(4, 26, count), []
        with av.open(str(path), "w") as video:
            stream = video.add_stream("mpeg4", rate=RATE, width=SIZE[0], height=SIZE[1], bit_rate=100_000)
            for frame in range(entries[-1] + CROSSING):
                scene = backdrop.copy()
                for k in np.flatnonzero((entries <= frame) & (frame < entries + CROSSING)):
                    box = (4 + 14 * (frame - entries[k]), heights[k], 26, 66)
                    people[k].draw(ImageDraw.Draw(scene), box, np.sin(frame))
                    rows.append((frame + 1, k + 1, *box))
                video.mux(stream.encode(av.VideoFrame.from_image(film(camera, scene))))
            video.mux(stream.encode())
        np.savetxt(path.with_suffix(".txt"), rows, "%d", ",")


def command(title, *arguments):
    started = time.perf_counter()
    with subprocess.Popen([sys.executable, "-m", "crosscam", *arguments], stdout=-3, stderr=-3) as process:
        _, status, usage = os.wait4(process.pid, 0)
    print(
        f"{title}: {time.perf_counter() - started:.1f} s, {usage.ru_maxrss / 2**20:.2f} GB, exit {status}", flush=True
    )


def main(model, folder, days, count):
    footage, site, before, changed = folder / "footage", folder / "site", {}, 0
    for day in range(1, days + 1):
        record(footage, day, count)
        if day in (1, days):
            for title in (f"Day {day}", "  again, with nothing new"):
                command(title, "run", footage, "--out", site, "--model", model)
        started = time.perf_counter()
        table = crosscam.run(footage, site, model=model).linking.table.to_pydict()
        seconds = time.perf_counter() - started
        ids = dict(zip(zip(table["camera"], table["track"], strict=True), table["identity"], strict=True))
        changed, before = changed + len(before.items() - ids.items()), ids
        if day <= 3 or day % 10 == 0 or day >= days - 1:
            print(
                f"Day {day}, function: {seconds:.2f} s. {len(ids):,} tracks; ids changed so far: {changed}", flush=True
            )


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), *map(int, sys.argv[3:]))
