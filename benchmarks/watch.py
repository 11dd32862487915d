"""`watch` on real RTSP streams of some videos, from a `mediamtx` on this machine, which shares its cores.

usage: python -m benchmarks.watch MODEL SECONDS VIDEO [VIDEO ...]
"""

import json
import resource
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import closing
from datetime import datetime
from pathlib import Path

import numpy as np

import crosscam
from tests.online.rtsp import Server

if __name__ == "__main__":
    model, seconds, *videos = sys.argv[1:]
    with tempfile.TemporaryDirectory() as scratch, closing(Server(folder := Path(scratch))) as server:
        settings = [f'[cameras.c{number}]\nurl = "{server.url(number)}"\n' for number in range(len(videos))]
        (folder / "site.toml").write_text("".join(settings))
        for number, video in enumerate(videos):
            server.film(str(number), video)
        command = [sys.executable, "-m", "crosscam", "watch", folder, "--out", folder / "site", "--model", model]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as watching:
            threading.Timer(float(seconds), watching.send_signal, [signal.SIGINT]).start()
            ending, events = time.time() + float(seconds), [(time.time(), json.loads(line)) for line in watching.stdout]
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        print(
            f"{Counter(each['event'] for _, each in events)}; {used.ru_utime + used.ru_stime:.0f} s of processor time"
        )
        for kind in ("appear", "leave"):
            own = [(at, each["time"]) for at, each in events if each["event"] == kind and at < ending]
            late = np.percentile([at - datetime.fromisoformat(when).timestamp() for at, when in own], (50, 95, 100))
            print(
                f"{kind}: late by {late[0]:.1f} s at the median, {late[1]:.1f} s for 95%, and {late[2]:.1f} s at most"
            )
        print(f"{crosscam.link(folder / 'site').people} people")
