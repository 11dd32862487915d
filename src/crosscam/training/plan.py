"""How many steps a run takes, and which of them fall to each phase and round."""

import copy
import statistics
import time
from typing import Any

import numpy as np

from crosscam.runtime.processes import from_lead
from crosscam.training.method import Method, Phase
from crosscam.training.steps import Stepper

_TRIAL_SHARE = 0.02
_TRIAL_STEPS = range(3, 200)
_LONGEST_TRIAL_SECONDS = 20
#: A pass without gradients takes about this share of a step.
FORWARD_SHARE = 0.4


def steps_for_epochs(method: Method[Any], epochs: float) -> int:
    phases = method.phases()
    mean = np.average([phase.steps_per_epoch for phase in phases], weights=[phase.length for phase in phases])
    return int(np.ceil(epochs * mean))


def spans(phases: list[Phase], steps: int) -> list[range]:
    """Each phase's steps. In a very short run, some are empty."""
    ends = np.cumsum([0.0, *(phase.length for phase in phases)])
    marks = np.rint(ends / ends[-1] * steps).astype(int).tolist()
    return list(map(range, marks[:-1], marks[1:], strict=True))


def round_starts(phase: Phase, span: range) -> set[int]:
    return {span.start + len(span) * number // phase.rounds for number in range(phase.rounds)}


def steps_for_seconds(method: Method[Any], seconds: float, reserved_crops: int = 0) -> int:
    """Time some steps and a round, undo them, and return how many steps fit in what is left of `seconds`.

    As much time is kept back for afterwards as training on `reserved_crops` takes.
    """
    started = time.monotonic()
    method.prepare()
    phases = method.phases()
    longest = max(phases, key=lambda phase: phase.length)
    state = copy.deepcopy(method.state_dict())
    durations: list[float] = []
    trial_seconds = min(_TRIAL_SHARE * seconds, _LONGEST_TRIAL_SECONDS)
    with Stepper(method, longest, range(_TRIAL_STEPS.stop), 0) as stepper:
        for step in range(_TRIAL_STEPS.stop):
            before = time.monotonic()
            stepper.take(step)
            durations.append(time.monotonic() - before)
            if step >= _TRIAL_STEPS.start and from_lead(lambda: sum(durations) > trial_seconds):
                break
    before = time.monotonic()
    if rounds := sum(phase.rounds for phase in phases):
        method.progress = 0.5
        method.before_round()
    associating = rounds * (time.monotonic() - before)
    method.load_state_dict(state)

    step_seconds = statistics.fmean(durations[len(durations) // 2 :])  # The first steps build kernels.
    reserved = reserved_crops / next(iter(longest.streams.values())).sampler.batch_size * step_seconds
    left = seconds - (time.monotonic() - started) - reserved
    # With fewer steps than rounds, there is at most one round a step.
    fitting = max((left - associating) / step_seconds, left / (step_seconds + associating / max(rounds, 1)))
    return from_lead(lambda: max(1, method.affordable(int(fitting))))
