"""Work that repeats at every step, replayed from a CUDA graph: Python launches small kernels slower than they run."""

from collections.abc import Callable
from typing import Any

import torch

Work = Callable[..., tuple[torch.Tensor, ...]]

_REPEATS = 4


class Recorder:
    """Runs work as it is given, until the same call has come several times running. That call is then recorded."""

    def __init__(self) -> None:
        self._last: object = None
        self._repeats = 0
        self._recorded: tuple[object, Any] | None = None
        self._awaits_gradients = False

    def run(self, work: Work, *tensors: torch.Tensor, variant: object = None) -> tuple[torch.Tensor, ...]:
        """`work(*tensors)`, whose outputs last until the next call. `variant` must tell apart all else that it reads.

        The tensors of the recorded call become the graph's inputs, so later calls overwrite them.
        """
        # A second replay would overwrite what the first one's backward pass needs.
        if not tensors[0].is_cuda or self._awaits_gradients:
            return work(*tensors)
        call = (variant, [(each.shape, each.requires_grad) for each in tensors])
        self._repeats, self._last = self._repeats + 1 if call == self._last else 1, call
        if self._recorded is None and self._repeats == _REPEATS:
            inputs = tuple(each.detach().requires_grad_(each.requires_grad) for each in tensors)
            self._recorded = call, torch.cuda.make_graphed_callables(work, inputs, allow_unused_input=True)
        if self._recorded is None or self._recorded[0] != call:
            return work(*tensors)
        outputs: tuple[torch.Tensor, ...] = self._recorded[1](*tensors)
        if outputs[0].requires_grad:
            self._awaits_gradients = True
            outputs[0].register_hook(self._release)
        return outputs

    def _release(self, _: torch.Tensor) -> None:
        self._awaits_gradients = False
