"""Progress, on standard error. Messages go to the `crosscam` logger."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from crosscam.core.launch import speaks

log = logging.getLogger("crosscam")

_SECONDS_BETWEEN_LINES = 30


@contextmanager
def progress(title: str, total: int, done: int = 0) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances a bar. Without a terminal, a line is logged now and then. 0 is no `total`."""
    console = Console(stderr=True)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
    )
    hidden = not (console.is_terminal and speaks())
    bar = Progress(*columns, console=console, transient=True, redirect_stdout=False, disable=hidden)
    task = bar.add_task(title, total=total or None, completed=done)
    logged = time.monotonic()

    def advance(amount: float) -> None:
        nonlocal logged
        bar.advance(task, amount)
        if bar.disable and time.monotonic() - logged > _SECONDS_BETWEEN_LINES:
            logged, state = time.monotonic(), bar.tasks[0]
            left = timedelta(seconds=state.time_remaining or 0)
            log.info("%s: %d%s", title, state.completed, f" of {total}, {left} left" if total else "")

    with bar:
        yield advance
