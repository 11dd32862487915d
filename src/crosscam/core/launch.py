"""How this process was started."""

import os


def is_launched() -> bool:
    """By `torchrun`."""
    return "TORCHELASTIC_RUN_ID" in os.environ


def allowed_threads() -> int | None:
    """The limit that PyTorch obeys, and that `torchrun` sets for processes that share a machine."""
    return int(os.environ.get("OMP_NUM_THREADS", "").partition(",")[0] or 0) or None


def speaks() -> bool:
    """Of the processes that `torchrun` starts, only the first shows progress and results."""
    return not is_launched() or os.environ["RANK"] == "0"
