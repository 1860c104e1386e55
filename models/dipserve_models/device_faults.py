"""Tells when the hardware is at fault, and what to do about it."""

import functools
import re

import torch

_NO_MEMORY = re.compile(r"DefaultCPUAllocator|CUDA error: out of memory|_ALLOC(ATION)?_FAILED")
_GPU_ERROR = re.compile(r"CUDA|CUDNN|CUBLAS|CUFFT|CUSOLVER|CUSPARSE|cuDNN")
_OLDER_BUILD = (
    "install torch for an older CUDA (pip install --force-reinstall torch "
    "--index-url https://download.pytorch.org/whl/cu126)."
)
_ADVICE = {
    "out of memory|busy": "Stop the other programs on it, which nvidia-smi lists.",
    "driver": f"Update NVIDIA's driver, or {_OLDER_BUILD}",
    "kernel image|ARCH_MISMATCH|not compatible": f"This build has no code for this GPU. If the "
    f"GPU is new, update torch. If it is old, such as a V100, {_OLDER_BUILD}",
}
_CHECK = "Check that nvidia-smi works, and shows a CUDA version no older than torch's."


def gpu_fault(gpu: str) -> str | None:
    """Why a GPU that torch lists cannot be used, and how to fix that."""
    try:
        _try_libraries(gpu)
    except Exception as error:  # torch's start raises assertions and errors of its own, too.
        cause = str(error).strip().partition("\n")[0][:300].rstrip(".")
        advice = next((each for sign, each in _ADVICE.items() if re.search(sign, cause)), _CHECK)
        return f"{gpu} cannot be used by torch {torch.__version__}: {cause}. {advice}"
    return None


@functools.cache
def _try_libraries(gpu: str) -> None:
    eye = torch.eye(4, device=gpu)
    filtered = torch.conv2d(eye[None, None], eye[None, None], padding=2)
    float(torch.fft.fft2(filtered).abs().sum() + torch.linalg.cholesky(eye @ eye).sum())


def device_fault(error: BaseException) -> str | None:
    """What an error says of the hardware, after which the process cannot be trusted."""
    text = str(error)
    if isinstance(error, MemoryError | torch.OutOfMemoryError) or _NO_MEMORY.search(text):
        return "The worker ran out of memory"
    if isinstance(error, torch.AcceleratorError) or _GPU_ERROR.search(text):
        return "The worker's GPU reported an error"
    return None
