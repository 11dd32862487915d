"""One person who walks past a door in `write_video`'s clip, whose pixels tell their frame and their column."""

import numpy as np
import pytest

import crosscam
from crosscam.core.pictures import read_picture
from crosscam.datasets import read_crops

FRAMES = range(5, 36)


def left(frame):
    return 10 + 2 * frame


def mot(tail="0.9,-1,-1,-1", shift=0, track=7, frames=FRAMES, top=20):
    return "".join(f"{frame + shift},{track},{left(frame)},{top},24,64,{tail}\n" for frame in frames)


def cvat(label="person"):
    boxes = "".join(
        f'<box frame="{frame - 1}" outside="{int(frame > 35)}" occluded="0" xtl="{left(frame)}" ytl="20" '
        f'xbr="{left(frame) + 24}" ybr="84"/>\n'
        for frame in range(5, 37)
    )
    tracks = f'<track id="7" label="{label}">{boxes}</track><track id="8" label="car">{boxes}</track>'
    return f"<annotations>{tracks}</annotations>"


def ingest(clips):
    result = crosscam.ingest(clips, clips.parent / "data")
    assert result.failures == []
    return read_crops(result.data)


def assert_on_the_right_frames(crops):
    rows = crops.table.to_pylist()
    assert {row["source_track"] for row in rows} == {"7"}
    assert 5 <= len(rows) <= 16
    assert np.ptp([row["frame"] for row in rows]) > 20
    for row in rows:
        red, green, _ = np.asarray(read_picture(row["path"])).mean((0, 1))
        assert (round(red / 4), row["left"]) == (row["frame"], left(row["frame"]))
        assert green == pytest.approx(row["left"] + 11.5, abs=1.5)
        assert row["time"] == pytest.approx((row["frame"] - 1) / 10)
