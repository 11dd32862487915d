"""Learning rates, as functions of the share of a phase that is done."""

from collections.abc import Callable

Schedule = Callable[[float], float]


def tenfold_drops(*marks: float) -> Schedule:
    return lambda done: 0.1 ** sum(done >= mark for mark in marks)


def ramped(schedule: Schedule, share: float) -> Schedule:
    """Rise from a hundredth of the rate over the first `share`."""
    return lambda done: schedule(done) * (0.01 + 0.99 * done / share if done < share else 1)


def trapezoid(warm_up: float, decay: float) -> Schedule:
    """Rise over the first `warm_up`, hold, then fall to zero over the last `decay`."""
    return lambda done: min(done / warm_up, 1.0, (1 - done) / decay)
