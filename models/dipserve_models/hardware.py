"""Picks the device, and sets the process up to use it well."""

import ctypes
import functools
import math
import os
import platform
from pathlib import Path

import torch

from .task import TaskError

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")


def pick_device(name: str = "auto") -> torch.device:
    """`auto`, `cpu`, `cuda` or `cuda:N`."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    present = ["cpu"] + [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    name = "cuda:0" if name == "cuda" else name
    if name not in present:
        raise TaskError("device", f"found {name!r}. This machine has: auto, {', '.join(present)}.")
    return torch.device(name)


def usable_cores() -> int:
    """The cores that this process may use, within its container's CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    if _CPU_QUOTA.exists():
        quota, period = _CPU_QUOTA.read_text().split()
        if quota != "max":
            return min(cores or 1, math.ceil(int(quota) / int(period)))
    return cores or 1


def set_threads(count: int) -> None:
    """Results are the same bit for bit only at the same count."""
    torch.set_num_threads(count)


@functools.cache
def keep_freed_memory() -> None:
    """Stops glibc from unmapping each large tensor, whose page faults can double a step's time."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 2**30)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**30)


def convolution_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware multiplies it natively; emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device)[0] >= 8
    else:
        native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return torch.bfloat16 if native else torch.float32
