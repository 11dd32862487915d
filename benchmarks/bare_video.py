"""Time `ingest` of bare video, as a whole process, beside YOLO11n with ByteTrack and beside decoding alone.

usage: python benchmarks/bare_video.py FOOTAGE [TRUTH] [--peer PYTHON]
  FOOTAGE holds <camera>.mp4 and no tracks. TRUTH holds <camera>.txt. PYTHON has ultralytics, whose YOLO11n runs on
  every third frame with random weights: it then has nobody to track, which flatters it.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from crosscam.core.boxes import from_places, iou

DECODE = """
import sys, av
for path in sys.argv[1:]:
    with av.open(path) as video:
        video.streams.video[0].codec_context.thread_type = "AUTO"
        for _ in video.decode(video=0):
            pass
"""
PEER = """
import os, sys, torch, ultralytics
ultralytics.settings.update(sync=False)
model = ultralytics.YOLO("yolo11n.yaml")
for path in sys.argv[1:]:
    for _ in model.track(path, stream=True, vid_stride=3, tracker="bytetrack.yaml", classes=[0], verbose=False):
        torch.set_num_threads(os.cpu_count())  # It would leave a core idle.
"""
PEER_TUNING = {"YOLO_OFFLINE": "1", "MALLOC_MMAP_THRESHOLD_": str(1 << 30), "MALLOC_TRIM_THRESHOLD_": str(1 << 30)}


def timed(*command, **environment):
    """Seconds, and peak memory in MB."""
    started = time.perf_counter()
    process = subprocess.Popen(command, env=os.environ | environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def box_scores(data, truth):
    """Recall and precision at IoU 0.3, on the frames that get boxes."""
    hits = true = found = 0
    for home in data.glob("clips/*"):
        camera = json.loads((home / "clip.json").read_bytes())["camera"]
        ours, theirs = (
            np.loadtxt(path, delimiter=",", usecols=range(6)) for path in (home / "tracks.txt", truth / f"{camera}.txt")
        )
        theirs = theirs[(theirs[:, 0] - 1) % np.gcd.reduce(ours[:, 0].astype(int) - 1) == 0]
        for frame in np.unique(theirs[:, 0]):
            one, other = (from_places(each[each[:, 0] == frame, 2:]) for each in (ours, theirs))
            overlaps = iou(one[:, None], other[None])
            hits += (overlaps[linear_sum_assignment(overlaps, maximize=True)] >= 0.3).sum()
        true, found = true + len(theirs), found + len(ours)
    return hits / true, hits / found


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("footage", type=Path)
    parser.add_argument("truth", type=Path, nargs="?")
    parser.add_argument("--peer")
    given = parser.parse_args()
    videos = sorted(given.footage.glob("*.mp4"))
    with tempfile.TemporaryDirectory() as data:
        for name in ("with its set-up", "once set up"):
            shutil.rmtree(Path(data, "clips"), ignore_errors=True)
            seconds, memory = timed(sys.executable, "-m", "crosscam", "ingest", given.footage, "--out", data)
            print(f"ingest, {name}: {seconds:.1f} s, {memory:.0f} MB", flush=True)
        if given.truth:
            print("recall {:.3f}, precision {:.3f}".format(*box_scores(Path(data), given.truth)))
    print(f"decoding alone: {timed(sys.executable, '-c', DECODE, *videos)[0]:.1f} s")
    if given.peer:
        print(f"YOLO11n with ByteTrack: {timed(given.peer, '-c', PEER, *videos, **PEER_TUNING)[0]:.1f} s")
