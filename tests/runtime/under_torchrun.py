"""What each process of test_processes.py runs. usage: TABLE RECIPE FOLDER [STEP at which the second is killed]"""

import json
import os
import signal
import sys
from pathlib import Path

from safetensors.torch import save_file

import crosscam
from crosscam.training.steps import Stepper

table, recipe, folder, *stop = sys.argv[1:]
rank, take = os.environ["RANK"], Stepper.take


def watched(stepper, step):
    if [str(step)] == stop and rank == "1":
        os.kill(os.getpid(), signal.SIGKILL)
    losses = take(stepper, step)
    state = {name: value.contiguous() for name, value in stepper._method.state_dict().items()}
    save_file(state, Path(folder) / f"{case}-{rank}.safetensors")
    return losses


Stepper.take = watched
for case, settings in json.loads(os.environ["CASES"]).items():
    crosscam.train(table, Path(folder) / case, recipe=recipe, settings=settings)
