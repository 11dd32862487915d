"""The metrics log, copied to TensorBoard's event files as it grows."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from crosscam.core.errors import needing_extra
from crosscam.training.checkpoints import Record

_NOT_LOSSES = ("learning_rate", "validation")


@contextmanager
def copying_to(folder: Path) -> Iterator[Callable[[Sequence[Record]], None]]:
    """Yields a function to call with all the records so far. They replace those of an interrupted run."""
    with needing_extra("tensorboard", "--tensorboard"):
        from torch.utils.tensorboard import SummaryWriter

    written = 0

    def copy(records: Sequence[Record]) -> None:
        nonlocal written
        for record in records[written:]:
            for name in record.keys() - {"step", "epoch", "phase"}:
                writer.add_scalar(name if name in _NOT_LOSSES else f"loss/{name}", record[name], record["step"])
        written = len(records)

    with SummaryWriter(str(folder), purge_step=0, flush_secs=10) as writer:
        yield copy
