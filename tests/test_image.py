"""What the Docker image is asked to hold. Nothing here builds it."""

import json
import re

import pytest

from tests.service.test_cluster import ROOT, compose_config


@pytest.mark.parametrize(("chosen", "cuda"), [({}, "cu130"), ({"DIPSERVE_CUDA": "cu126"}, "cu126")])
def test_only_the_gpu_worker_gets_torch_for_cuda(chosen, cuda):
    services = json.loads(compose_config(POSTGRES_PASSWORD="x", **chosen).stdout)["services"]
    builds = {name: each["build"]["args"] for name, each in services.items() if "build" in each}
    assert builds.pop("gpu-worker") == {"TORCH": cuda}
    assert builds == {name: {"TORCH": "cpu"} for name in ("api", "worker", "migrate")}
    assert re.search(
        r"ARG TORCH=.*--index-url \S+/\$TORCH", (ROOT / "Dockerfile").read_text(), re.S
    )
