"""The device, and the fastest number format that it computes natively."""

import os
from typing import Any

import torch
from numpy.typing import NDArray

from crosscam.core.errors import InputError
from crosscam.runtime.allocator import reuse_large_allocations


def choose_device(name: str | None = None) -> torch.device:
    """The named device, or the best one present."""
    reuse_large_allocations()
    if name is None:
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        torch.zeros(1, device=name).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0][:200]
        raise InputError(f"Cannot use --device {name} ({reason}). Try cpu, or leave it out.") from None
    return torch.device(name)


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
