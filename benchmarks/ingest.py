"""Time `ingest` against only decoding the same videos, and report its peak memory.

usage: python benchmarks/ingest.py FOOTAGE
"""

import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path

import av

from crosscam import ingest
from crosscam.video.discovery import find_clips


def decode(footage, threads):
    for clip in find_clips(footage)[0]:
        with av.open(str(clip.frames)) as video:
            video.streams.video[0].codec_context.thread_type = threads
            for _ in video.decode(video=0):
                pass


def ingest_anew(footage):
    with tempfile.TemporaryDirectory() as out:
        started = time.perf_counter()
        assert not ingest(footage, out).failures
        return time.perf_counter() - started


def timed(work, *arguments):
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


if __name__ == "__main__":
    footage = Path(sys.argv[1])
    runs = [(timed(decode, footage, "SLICE"), timed(decode, footage, "AUTO"), ingest_anew(footage)) for _ in range(3)]
    default, threaded, ours = map(statistics.median, zip(*runs, strict=True))
    print(f"decoding {default:.2f} s by PyAV's default, {threaded:.2f} s with frame threads; ingest {ours:.2f} s")
    print(f"ratios {ours / default:.2f} and {ours / threaded:.2f}")
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")
