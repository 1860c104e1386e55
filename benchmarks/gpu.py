"""The GPU tests, then `standard` beside `paper` on one device. It needs no service library.

PYTHONPATH=models python -m benchmarks.gpu [DEVICE]
"""

import subprocess
import sys

from dipserve_models.loop import run
from dipserve_models.simulation import sample_image, simulate
from dipserve_models.task import INSTRUMENTS, split_task

from .paper import paper_seconds


def main(device="cuda"):
    tests = [sys.executable, "-m", "pytest", "--noconftest", "-q", "tests/models/test_gpu.py"]
    outcome = subprocess.run(tests).returncode
    for kind in INSTRUMENTS:
        side = 128 if kind == "speckle_matrix" else 256
        task = simulate(sample_image(side), kind)
        cold, warm = (run(*split_task(task), device=device).report for _ in range(2))
        print(
            f"{kind:20} {side}²  {warm['psnr']:.2f} dB  {warm['seconds']:.2f} s "
            f"(first run {cold['seconds']:.2f} s)  "
            f"ratio {paper_seconds(task, device) / warm['seconds']:.0f}  on {warm['device']}"
        )
    return outcome


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
