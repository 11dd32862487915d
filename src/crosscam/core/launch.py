"""How this process was started, and how it starts a helper."""

import os
import subprocess
import sys
from collections.abc import Callable
from typing import Any


def is_launched() -> bool:
    """By `torchrun`."""
    return "TORCHELASTIC_RUN_ID" in os.environ


def allowed_threads() -> int | None:
    """The limit that PyTorch obeys, and that `torchrun` sets for processes that share a machine."""
    return int(os.environ.get("OMP_NUM_THREADS", "").partition(",")[0] or 0) or None


def speaks() -> bool:
    """Of the processes that `torchrun` starts, only the first shows progress and results."""
    return not is_launched() or os.environ["RANK"] == "0"


def helper_process(main: Callable[[], None], *arguments: str, **pipes: Any) -> subprocess.Popen[bytes]:
    """Call `main` in a new Python, on one core. `multiprocessing` would run the user's own script again there."""
    # It yields to its parent, which has frames to keep up with.
    code = f"import os; getattr(os, 'nice', int)(10); from {main.__module__} import {main.__name__}; {main.__name__}()"
    environment = os.environ | {"OMP_NUM_THREADS": "1", "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    # In a group of its own, it does not get the terminal's Ctrl-C, and so can finish what its parent hands it.
    return subprocess.Popen([sys.executable, "-P", "-c", code, *arguments], env=environment, process_group=0, **pipes)
