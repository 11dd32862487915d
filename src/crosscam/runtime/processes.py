"""Several processes under `torchrun`. In a lone process, every function here is the plain thing."""

import atexit
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
from torch import distributed

from crosscam.core.errors import CrosscamError

#: One process may wait while another detects a day's video, or trains. `torchrun` stops them all if one dies.
_PATIENCE = timedelta(days=7)
#: Whether the lead is doing a job of its own, in which the others take no part.
_alone = ContextVar("alone", default=False)


def join_processes(device: torch.device) -> torch.device:
    """Meet the other processes, if `torchrun` started this one. Returns the device that this one should use."""
    if not distributed.is_torchelastic_launched():
        return device
    if device.type == "cuda":
        device = torch.device("cuda", distributed.get_node_local_rank())
        torch.cuda.set_device(device)
    if not distributed.is_initialized():
        distributed.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo", timeout=_PATIENCE)
        atexit.register(distributed.destroy_process_group)
    return device


def process_count() -> int:
    return distributed.get_world_size() if distributed.is_initialized() and not _alone.get() else 1


def process_number() -> int:
    """0 is the lead, which alone reads and writes the output folder."""
    return distributed.get_rank() if distributed.is_initialized() else 0


@contextmanager
def alone() -> Iterator[None]:
    """For the lead, inside a job of `leading`: work as a lone process would, with the cores of those that wait."""
    token, threads = _alone.set(True), torch.get_num_threads()
    if distributed.is_initialized():
        torch.set_num_threads(threads * int(os.environ.get("LOCAL_WORLD_SIZE", "1")))
    try:
        yield
    finally:
        _alone.reset(token)
        if distributed.is_initialized():
            torch.set_num_threads(threads)


def from_lead[ResultT](job: Callable[[], ResultT]) -> ResultT:
    """Do `job` in the lead alone. Every process gets its result, or its error."""
    return leading(lambda _: job(), lambda _: None)


@dataclass(frozen=True)
class _Task:
    value: Any


def leading[TaskT, ShareT, ResultT](
    job: Callable[[Callable[[TaskT], list[ShareT]]], ResultT], work: Callable[[TaskT], ShareT]
) -> ResultT:
    """As `from_lead`, but `job` is given a function that has every process `work` on a task, and lists the results."""
    if process_count() == 1:
        return job(lambda task: [work(task)])

    def serve(task: _Task) -> list[Any]:
        outcomes: list[Any] = [None] * process_count()
        distributed.all_gather_object(outcomes, _attempt(lambda: work(task.value)))
        return outcomes

    def everywhere(task: TaskT) -> list[ShareT]:
        return [_unless_failed(outcome) for outcome in serve(_broadcast(_Task(task)))]

    message = _broadcast(None if process_number() else _attempt(lambda: job(everywhere)))
    while isinstance(message, _Task):
        serve(message)
        message = _broadcast(None)
    result: ResultT = _unless_failed(message)
    return result


def _attempt(job: Callable[[], Any]) -> Any:
    try:
        return job()
    except (CrosscamError, OSError) as error:
        return error


def _unless_failed(outcome: Any) -> Any:
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _broadcast(value: Any) -> Any:
    box = [value]
    distributed.broadcast_object_list(box, src=0)
    return box[0]


@torch.no_grad()
def copy_from_lead(tensors: Iterable[torch.Tensor]) -> None:
    if process_count() > 1:
        for tensor in tensors:
            shared = tensor.contiguous()
            distributed.broadcast(shared, src=0)
            tensor.copy_(shared)


@torch.no_grad()
def average(tensors: list[torch.Tensor]) -> None:
    """Replace each tensor by its mean over the processes, in one exchange."""
    flat = torch.cat([tensor.flatten() for tensor in tensors])
    distributed.all_reduce(flat)
    means = flat.div_(process_count()).split([tensor.numel() for tensor in tensors])
    for tensor, mean in zip(tensors, means, strict=True):
        tensor.copy_(mean.view(tensor.shape))


def assemble(own: torch.Tensor, positions: torch.Tensor, count: int) -> torch.Tensor:
    """(count, width): every process's rows, each at its `positions`.

    Gradient flows to this process's rows alone, scaled so that `average` yields that of one process.
    """
    whole = own.new_zeros(count, own.shape[1]).index_copy_(0, positions, own.detach())
    distributed.all_reduce(whole)
    return whole.index_add(0, positions, (own - own.detach()) * process_count())
