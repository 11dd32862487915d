"""Replay a site's clips and tracks through `Live` as fast as it takes them; or live through a long synthetic day.

usage: python benchmarks/live.py replay FOOTAGE TRUTH MODEL [SITE]
       python benchmarks/live.py day MODEL PEOPLE
  FOOTAGE holds <camera>.mp4 and <camera>.txt, for every third frame. IDF1 is of linking alone, as in refit.py.
"""

import sys
import tempfile
import time
from collections import deque
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageDraw
from scipy.optimize import linear_sum_assignment

import crosscam
from crosscam.core.boxes import from_places, iou
from crosscam.datasets.synthetic.drawing import Person

LATER = 3


def frames_of(video, truth):
    """Seconds, camera, pixels, corners, the tracker's ids and the true people."""
    ours, true = (np.loadtxt(each, delimiter=",", usecols=range(6)) for each in (video.with_suffix(".txt"), truth))
    with av.open(str(video)) as clip:
        for number, frame in enumerate(clip.decode(video=0), 1):
            if number % 3 == 1:
                own, there = ours[ours[:, 0] == number], true[true[:, 0] == number]
                corners, people = from_places(own[:, 2:]), np.full(len(own), -1)
                overlaps = iou(corners[:, None], from_places(there[:, 2:])[None])
                rows, columns = linear_sum_assignment(overlaps, maximize=True)
                people[rows] = np.where(overlaps[rows, columns] >= 0.3, there[columns, 1], -1)
                yield frame.time, video.stem, frame.to_ndarray(format="rgb24").copy(), corners, own[:, 1], people


def idf1(identities, people):
    identities, people = np.concatenate(identities), np.concatenate(people)
    counted = (people >= 0) & (identities >= 0)
    table = np.zeros((people.max() + 1, identities.max() + 1))
    np.add.at(table, (people[counted], identities[counted]), 1)
    return table[linear_sum_assignment(table, maximize=True)].sum() / (people >= 0).sum()


def described(seconds):
    return f"{1000 * np.mean(seconds):.1f} ms on average, {1000 * np.percentile(seconds, 99):.0f} ms at worst of 99%"


def replay(footage, truth, model, site):
    videos = sorted(Path(footage).glob("*.mp4"))
    frames = sorted((each for v in videos for each in frames_of(v, Path(truth, f"{v.stem}.txt"))), key=lambda f: f[:2])
    given, later, spent, waiting = [], [], [], deque()
    with crosscam.Live(site, model) as live:
        for seconds, camera, pixels, corners, labels, _ in frames:
            while waiting and waiting[0][0] + LATER <= seconds:
                later.append(live.resolve(waiting.popleft()[1]))
            started = time.perf_counter()
            given.append(live.update(camera, seconds, pixels, corners, labels))
            spent.append(time.perf_counter() - started)
            waiting.append((seconds, given[-1]))
        started = time.perf_counter()
    print(f"update: {described(spent)}; {sum(each for each in spent if each > 0.15):.1f} s of waiting for refits")
    print(f"closing: {time.perf_counter() - started:.1f} s")
    final, people = [live.resolve(each) for each in given], [each[-1] for each in frames]
    for name, identities in (
        ("as given", given),
        (f"{LATER} s later", later + final[len(later) :]),
        ("at the end", final),
    ):
        print(f"IDF1 {name}: {idf1(identities, people):.3f}")


def portrait(rng):
    picture = Image.new("RGB", (40, 100), (120, 120, 120))
    Person.at_random(rng).draw(ImageDraw.Draw(picture), (0, 0, 40, 100), 0.5)
    return np.asarray(picture)


def day(model, people, site):
    """Groups of ten cross one camera in 4 s, and then another, at 10 frames a second. Nobody comes back."""
    groups, spent = int(people) // 10, []
    with crosscam.Live(site, model) as live:
        for group in range(groups):
            pictures = [portrait(np.random.default_rng([group, k])) for k in range(10)]
            for step in range(80):
                frame = np.full((240, 640, 3), 110 + 20 * (step // 40), np.uint8)
                corners = np.array([[120 * (k // 2) + 3 * (step % 40), 120 * (k % 2) + 10] * 2 for k in range(10)])
                corners[:, 2:] += pictures[0].shape[1::-1]
                for (left, top, right, bottom), picture in zip(corners, pictures, strict=True):
                    frame[top:bottom, left:right] = picture
                seconds, started = 1.8e9 + 86400 * group / groups + step / 10 + 5 * (step // 40), time.perf_counter()
                live.update("ab"[step // 40], seconds, frame, corners, 10 * group + np.arange(10))
                spent.append(time.perf_counter() - started)
            if (group + 1) % (groups // 10) == 0:
                memory = int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 2**20
                brief = [each for each in spent if each < 0.15]
                print(
                    f"{10 * group + 10} people: {described(spent)}; without waits {described(brief)}; {memory:.0f} MB",
                    flush=True,
                )
                spent = []


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        function, count = {"replay": (replay, 4), "day": (day, 3)}[sys.argv[1]]
        function(*[*sys.argv[2:], scratch][:count])
