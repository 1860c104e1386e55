"""Picks the device, and sets the process up to use it well."""

import contextlib
import ctypes
import functools
import logging
import math
import os
import platform
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from .device_faults import gpu_fault
from .task import TaskError

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")
_CUDNN: Any = torch.backends.cudnn


def pick_device(name: str = "auto") -> torch.device:
    """`auto`, `cpu`, `cuda` or `cuda:N`. The process then computes float32 in full."""
    # CUDA's default, TF32, keeps 10 bits of a convolution's input. Faint noise lies below those.
    _set_cudnn_precision("ieee", "ieee")
    return torch.device(next(working_devices(name)))


def working_devices(name: str) -> Iterator[str]:
    """Those that a name stands for. `auto` is every GPU that works, or else the CPU."""
    if name == "cpu":
        yield name
        return
    listed = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if name != "auto" and name not in (*listed, "cuda" if listed else None):
        build = "" if torch.version.cuda else " Its torch is built without CUDA."
        present = ", ".join(["auto", "cpu", *listed])
        raise TaskError("device", f"found {name!r}. This machine has: {present}.{build}")
    faults = []
    candidates = [name] if name in listed else listed
    for gpu in candidates:
        if (fault := gpu_fault(gpu)) is None:
            yield gpu
            continue
        faults.append(fault)
        if name == "auto":
            _warn_once(f"{fault} Going on without it.")
    if len(faults) == len(candidates):
        if name != "auto":
            raise TaskError("device", f"{faults[0]} Or choose the device cpu.")
        yield "cpu"


@functools.cache
def _warn_once(message: str) -> None:
    logging.getLogger(__name__).warning(message)


def eigh(matrices: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Complex matrices are solved on the CPU: some builds for CUDA get them wrong, silently."""
    values, vectors = torch.linalg.eigh(matrices.cpu() if matrices.is_complex() else matrices)
    return values.to(matrices.device), vectors.to(matrices.device)


def _set_cudnn_precision(convolutions: str, recurrences: str) -> None:
    _CUDNN.allow_tf32 = convolutions == "tf32"  # torch raises if this older switch disagrees.
    _CUDNN.conv.fp32_precision, _CUDNN.rnn.fp32_precision = convolutions, recurrences


@contextlib.contextmanager
def borrowed_process() -> Iterator[None]:
    """Afterwards, the caller's own torch code has the threads and the precision that it had."""
    threads = torch.get_num_threads()
    precisions = _CUDNN.conv.fp32_precision, _CUDNN.rnn.fp32_precision
    try:
        yield
    finally:
        set_threads(threads)
        _set_cudnn_precision(*precisions)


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
