"""Time corrections on a copy of a SITE or an INDEX; or `render` beside only decoding and encoding.

usage: python benchmarks/app.py correct SITE
       python benchmarks/app.py render SITE VIDEO [VIDEO ...]    the site's clips, of one size
"""

import json
import shutil
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from urllib.request import urlopen

import av
import numpy as np

import crosscam
from crosscam.video.drawing import PRESET


def correct(scratch, site):
    with crosscam.serve(shutil.copytree(site, scratch / "site")) as server:

        def ask(action, **values):
            started = time.perf_counter()
            with urlopen(server.url + action, json.dumps(values).encode()) as response:
                answer = json.load(response)
            print(f"{action}: {time.perf_counter() - started:.2f} s")
            return answer

        data = ask("contents")
        tracks = data["tracks"]
        keys = [
            [data["cameras"][camera], label] for camera, label in zip(tracks["camera"], tracks["label"], strict=True)
        ]
        person = int(np.bincount(tracks["identity"]).argmax())
        print(f"{len(keys):,} tracks")
        ask("pictures", tracks=keys[:100])
        ask("take_out", tracks=[keys[tracks["identity"].index(person)]], nobody=False)
        ask("undo", number=1)
        ask("join", identity=person, other=ask("lookalikes", identity=person)[0])
        ask("name", identity=person, name="Ann")


def render(scratch, site, *videos):
    """The plain copy puts the decoded planes side by side, and converts no colours."""
    started = time.perf_counter()
    with ExitStack() as opened, av.open(str(scratch / "plain.mp4"), "w") as plain:
        clips = [opened.enter_context(av.open(each)) for each in videos]
        first = clips[0].streams.video[0]
        size = {"width": first.codec_context.width * len(clips), "height": first.codec_context.height}
        stream = plain.add_stream("libx264", first.average_rate, {"preset": PRESET}, **size)
        for each in (stream, *(clip.streams.video[0] for clip in clips)):
            each.codec_context.thread_type = "AUTO"
        for frames in zip(*(clip.decode(video=0) for clip in clips), strict=False):
            planes, rows = [each.to_ndarray() for each in frames], size["height"]
            luma, chroma = (
                np.hstack([p[:rows] for p in planes]),
                np.hstack([p[rows:].reshape(rows, -1) for p in planes]),
            )
            picture = np.vstack([luma, chroma.reshape(-1, size["width"])])
            plain.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "yuv420p")))
        plain.mux(stream.encode())
    alone, started = time.perf_counter() - started, time.perf_counter()
    crosscam.render(site, scratch / "rendered.mp4")
    print(f"decoding and encoding: {alone:.1f} s; render: {time.perf_counter() - started:.1f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        {"correct": correct, "render": render}[sys.argv[1]](Path(folder), *sys.argv[2:])
