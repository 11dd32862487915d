"""`run`, in which each process notes the clips that it detects."""

import os
import sys
from pathlib import Path

import crosscam
from crosscam.video.detection import spool

footage, out, recipe = sys.argv[1:]
fill = spool.fill


def noting(*arguments):
    with Path(out).with_name(f"detected-by-{os.environ['RANK']}").open("a") as file:
        file.write("x")
    fill(*arguments)


spool.fill = noting
assert crosscam.run(footage, out, recipe=recipe, minutes=0.05).failures == []
