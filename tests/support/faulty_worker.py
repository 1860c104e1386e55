"""`dipserve worker`, with a solver that does what a task's `fault` label says."""

import ctypes
import os
import signal
import time
from pathlib import Path

import torch

from dipserve.cli import main
from dipserve_models import loop

sound_run = loop.run


def faulty_run(task, arrays, **options):
    match task.labels.get("fault"):
        case "crash":
            raise ZeroDivisionError("the solver divided by zero")
        case "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        case "hang":
            time.sleep(3600)
        case "hang with the GIL":
            ctypes.PyDLL(None).sleep(3600)
        case "ignores its checkpoint":
            options["resume"] = None
        case "memory":
            torch.empty(2**60, dtype=torch.uint8)
        case "cuda once" if not Path("cuda-failed").exists():
            Path("cuda-failed").touch()
            loop.run = None  # As with CUDA, nothing works again in this process.
            raise torch.AcceleratorError("CUDA error: an illegal memory access was encountered")
    return sound_run(task, arrays, **options)


if __name__ == "__main__":
    loop.run = faulty_run
    main(["worker"])
