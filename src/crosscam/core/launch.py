"""How this process was started."""

import os


def speaks() -> bool:
    """Of the processes that `torchrun` starts, only the first shows progress and results."""
    return "TORCHELASTIC_RUN_ID" not in os.environ or os.environ["RANK"] == "0"
