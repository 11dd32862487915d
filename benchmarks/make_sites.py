"""Write variations of real sites to develop on: shorter, emptier, tinted, with fewer cameras or a wrong clock.

usage: python benchmarks/make_sites.py SITES FOLDER

SITES holds terrace/ and office/, each with footage/<camera>.mp4, the tracker's footage/<camera>.txt, and
truth/<camera>.txt. FOLDER gets the same for each variation. True people are read only to thin the crowd.
"""

import sys
from dataclasses import dataclass, field
from pathlib import Path

import av
import numpy as np
from scipy.optimize import linear_sum_assignment

from crosscam.core.boxes import iou

RATE = 25
#: Each channel's gain, and gamma, for one camera after another.
TINTS = (((1.15, 0.9, 0.55), 0.8), ((0.5, 0.75, 1.0), 1.4), ((0.7, 1.1, 0.7), 1.0))


@dataclass(frozen=True)
class Variation:
    site: str
    #: In seconds: for all cameras, and for some by name.
    span: tuple[float, float] = (0, np.inf)
    spans: dict = field(default_factory=dict)
    cameras: tuple | None = None
    #: Keep the boxes of these people only.
    people: tuple | None = None
    tinted: bool = False
    settings: str = ""


VARIATIONS = {
    "terrace": Variation("terrace"),
    "office": Variation("office"),
    "terrace-clock": Variation("terrace", settings='[starts]\n"c1.mp4" = 5'),
    "terrace-early": Variation("terrace", (0, 40)),
    "terrace-tinted": Variation("terrace", (50, 90), tinted=True),
    "terrace-late": Variation("terrace", (95, 120), settings='[starts]\n"c0.mp4" = 2.6'),
    "terrace-one-camera": Variation("terrace", (20, 80), cameras=("c1",)),
    "terrace-in-turn": Variation("terrace", spans={"c0": (30, 65), "c1": (70, 105)}),
    "terrace-one-person": Variation("terrace", (0, 50), people=(1,)),
    "terrace-two-people": Variation("terrace", (40, 65), people=(2, 4)),
    "terrace-three-people": Variation("terrace", (60, 110), people=(3, 5, 6), tinted=True),
    "office-early": Variation("office", (0, 55)),
    "office-tinted": Variation("office", (55, 110), tinted=True),
    "office-late": Variation("office", (150, 210)),
    "office-two-cameras": Variation("office", (60, 150), cameras=("cam3", "cam4")),
    "office-clocks": Variation("office", (100, 190), settings='[starts]\n"cam1.mp4" = 47\n"cam3.mp4" = 3600'),
    "office-one-person": Variation("office", people=(2,)),
    "office-two-people": Variation("office", (0, 60), cameras=("cam1", "cam3"), people=(1, 3)),
    "office-three-people": Variation("office", people=(4, 9, 12)),
}


def read_rows(path):
    """Frame, id, left, top, width, height."""
    return np.loadtxt(path, delimiter=",", usecols=range(6), ndmin=2)


def true_people(frames, corners, truth):
    """The person whose true box each box lies on, or -1. True boxes are loose, so an IoU of 0.3 is enough."""
    people = np.full(len(frames), -1)
    for frame in np.unique(frames):
        rows, there = np.flatnonzero(frames == frame), truth[truth[:, 0] == frame]
        overlaps = iou(corners[rows, None], corners_of(there)[None])
        found, true = linear_sum_assignment(-overlaps)
        people[rows[found]] = np.where(overlaps[found, true] >= 0.3, there[true, 1], -1)
    return people


def corners_of(rows):
    return np.hstack([rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]])


def tint(source, target, gains, gamma):
    levels = (255 * np.outer((np.arange(256) / 255) ** gamma, gains)).clip(0, 255).astype(np.uint8)
    with av.open(source) as original, av.open(target, "w") as video:
        size = original.streams.video[0].codec_context
        stream = video.add_stream("mpeg4", rate=RATE, width=size.width, height=size.height, bit_rate=2_000_000)
        for frame in original.decode(video=0):
            pixels = levels[frame.to_ndarray(format="rgb24"), np.arange(3)]
            video.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        video.mux(stream.encode())


def write(variation, source, folder):
    for name in ("footage", "truth"):
        (folder / name).mkdir(parents=True)
    (folder / "footage" / "site.toml").write_text(variation.settings)
    for number, video in enumerate(sorted((source / "footage").glob("*.mp4"))):
        if variation.cameras and video.stem not in variation.cameras:
            continue
        tracks, truth = read_rows(video.with_suffix(".txt")), read_rows(source / "truth" / f"{video.stem}.txt")
        if variation.people:
            tracks = tracks[np.isin(true_people(tracks[:, 0], corners_of(tracks), truth), variation.people)]
            truth = truth[np.isin(truth[:, 1], variation.people)]
        start, end = variation.spans.get(video.stem, variation.span)
        for name, rows in (("footage", tracks), ("truth", truth)):
            kept = rows[(rows[:, 0] > start * RATE) & (rows[:, 0] <= end * RATE)]
            np.savetxt(folder / name / f"{video.stem}.txt", kept, "%g", ",")
        if variation.tinted:
            tint(video, folder / "footage" / video.name, *TINTS[number])
        else:
            (folder / "footage" / video.name).symlink_to(video.resolve())


if __name__ == "__main__":
    for name, each in VARIATIONS.items():
        if not (Path(sys.argv[2]) / name).exists():
            write(each, Path(sys.argv[1]) / each.site, Path(sys.argv[2]) / name)
