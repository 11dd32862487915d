"""The device, and the fastest number format that it computes natively."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from crosscam.core.errors import InputError
from crosscam.core.progress import log
from crosscam.runtime.allocator import reuse_large_allocations


def choose_device(name: str | None = None) -> torch.device:
    """The named device; or else a CUDA GPU if one works, and otherwise the CPU.

    Apple's MPS is used only when it is named: in several releases of PyTorch, it gives wrong gradients in silence for
    batch norm and pooling on channels-last tensors, which training uses (pytorch/pytorch 175189 and 175190).
    """
    reuse_large_allocations()
    if name is not None:
        if reason := _why_unusable(name):
            raise InputError(f"Cannot use --device {name} ({reason}). Try cpu, or leave it out.")
        return torch.device(name)
    if not torch.cuda.is_available():
        return torch.device("cpu")
    if reason := _why_unusable("cuda"):
        log.warning("PyTorch cannot use this GPU (%s), so the CPU is used.", reason)
    return torch.device("cpu" if reason else "cuda")


def _why_unusable(name: str) -> str | None:
    """A GPU that is too old for this build of PyTorch holds tensors, and fails only at a kernel."""
    try:
        ones = torch.ones(1, 1, 2, 2, device=name)
        torch.conv2d(ones, ones).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        return str(error).strip().partition("\n")[0][:200] or type(error).__name__
    return None


@contextmanager
def one_thread() -> Iterator[None]:
    """For a few crops, threads gain little; and where another process has a core, they wait for each other."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        torch.set_num_threads(threads)


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


def to_device(values: NDArray[Any] | torch.Tensor, device: torch.device) -> torch.Tensor:
    """The values on the device. A plain copy to a GPU would wait for all the work that is queued there."""
    tensor = torch.as_tensor(values)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)


def fast_dtype(device: torch.device) -> torch.dtype:
    """Emulated bfloat16 is slower than float32, so only native support counts."""
    if _float32_only():
        return torch.float32
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    if device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16"):
        return torch.bfloat16
    return torch.float32


def has_fast_integers(device: torch.device) -> bool:
    """Without VNNI, products of bytes are slow, and can overflow."""
    if _float32_only() or device.type != "cpu":
        return False
    return any(torch.cpu.get_capabilities().get(name) for name in ("avx512_vnni", "avx_vnni"))


def _float32_only() -> bool:
    return os.environ.get("CROSSCAM_FLOAT32") == "1"
