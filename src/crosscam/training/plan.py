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
#: A pass without gradients takes at most this share of a step.
_FORWARD_SHARE = 0.5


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
    count = min(phase.rounds, max(1, round(len(span) / _least_round_steps(phase))))
    return {span.start + len(span) * number // count for number in range(count)}


def _least_round_steps(phase: Phase) -> float:
    return max(1, phase.round_epochs * phase.steps_per_epoch)


def steps_for_seconds(method: Method[Any], seconds: float, reserved_crops: int = 0) -> int:
    """Time some steps and a round, undo them, and return how many steps fit in what is left of `seconds`.

    Time is kept back for `reserved_crops` to pass through the network afterwards.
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
    batch = next(iter(longest.streams.values())).sampler.batch_size
    reserved = _FORWARD_SHARE * reserved_crops / batch * step_seconds
    left = seconds - (time.monotonic() - started) - reserved
    # A short run has fewer rounds.
    most_per_step = associating / max(rounds, 1) / _least_round_steps(longest)
    fitting = max((left - associating) / step_seconds, left / (step_seconds + most_per_step))
    return from_lead(lambda: max(1, int(fitting)))
