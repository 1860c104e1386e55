"""How workers divide a machine."""

import os
from dataclasses import replace

import psutil
import pytest
import torch

from dipserve import supervisor
from dipserve_models import hardware
from dipserve_store import jobs, lifecycle, workers
from dipserve_store.keys import LOCAL_USER
from dipserve_store.settings import Settings
from dipserve_worker.resources import Resources
from tests.support.service import Deployment
from tests.support.stored_jobs import PLAN


@pytest.fixture
def tx(tmp_path, monkeypatch):
    """On a machine of 16 cores, in a container with a quota of 8."""
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 16)
    monkeypatch.setattr(hardware, "usable_cores", lambda: 8)
    with Deployment(tmp_path) as deployment, deployment.database.write() as tx:
        yield tx


def test_workers_keep_to_their_quota_and_divide_the_cores(tx, monkeypatch):
    own = Resources(Settings(), "cpu", siblings=1)

    def threads_beside(name, **place):
        workers.report_alive(tx, replace(own.identity, id=name, **place), 60)
        return own.share(tx)[0]

    assert threads_beside("far away", machine="other") == 8
    assert Resources(Settings(), "cpu", siblings=4).share(tx)[0] == 2
    assert [threads_beside(host, host=host) for host in ("container 1", "container 2")] == [8, 5]
    assert [threads_beside(name) for name in ("housemate 1", "housemate 2")] == [4, 2]
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert own.share(tx)[0] == 3


def test_a_neighbours_job_takes_from_the_memory(tx):
    own = Resources(Settings(), "cpu", siblings=1)
    whole = own.share(tx)[1]
    workers.report_alive(tx, replace(own.identity, id="neighbour"), 60)
    jobs.add(tx, LOCAL_USER, jobs.NewJob(replace(PLAN, memory_bytes=1000), {}, []))
    lifecycle.claim(tx, "neighbour", memory_bytes=whole, threads=1, lease_seconds=60)
    assert own.share(tx)[1] == whole - 1000


def test_a_gpu_worker_counts_what_is_free_there_and_on_the_host(tx, monkeypatch):
    gpu = {"unused": 3000, "total": 8000}
    monkeypatch.setattr(hardware, "pick_device", torch.device)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: tuple(gpu.values()))
    own = Resources(Settings(), "cuda:0", siblings=1)
    assert own.identity.memory_bytes == own.share(tx)[1] == 3000

    gpu["unused"] = 7500  # Another program has ended, and a neighbour's job is about to start.
    workers.report_alive(tx, replace(own.identity, id="neighbour"), 60)
    jobs.add(tx, LOCAL_USER, jobs.NewJob(replace(PLAN, memory_bytes=1000), {}, []))
    lifecycle.claim(tx, "neighbour", memory_bytes=3000, threads=1, lease_seconds=60)
    assert own.share(tx)[1] == 7000

    host = psutil.virtual_memory()._replace(total=2500)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: host)
    other_gpu = Resources(Settings(), "cuda:1", siblings=1)
    assert (other_gpu.identity.memory_bytes, other_gpu.share(tx)[1]) == (2500, 1500)


def test_serve_plans_one_worker_for_each_device():
    gpus = ["cuda:0", "cuda:1"]
    assert supervisor.plan_devices(None, gpus) == gpus
    assert supervisor.plan_devices(3, gpus) == ["cuda:0", "cuda:1", "cuda:0"]
    assert supervisor.working_devices(["cpu", "cpu"]) == ["cpu", "cpu"]


LISTS_A_GPU = """
import os, sys
if "dipserve_worker.trial" in sys.orig_argv:
    if os.environ.get("DRIVER_CRASHES"):
        os._exit(139)
    import torch
    torch.cuda.device_count = lambda: 1
"""


def test_serve_explains_a_gpu_that_it_cannot_use(tmp_path, monkeypatch, capfd):
    (tmp_path / "sitecustomize.py").write_text(LISTS_A_GPU)
    (tmp_path / "nvidia-smi").touch(0o755)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    for name in ("PATH", "PYTHONPATH"):
        monkeypatch.setenv(name, str(tmp_path), prepend=os.pathsep)
    assert supervisor.working_devices([]) == ["cpu"]
    assert "cuda:0 cannot be used" in capfd.readouterr().err

    refused = Deployment(tmp_path).run("serve", "--port", "0", "--device", "cuda")
    assert refused.returncode == 1 and "cuda:0 cannot be used" in refused.stderr
    assert "Traceback" not in refused.stderr

    monkeypatch.setenv("DRIVER_CRASHES", "1")
    assert supervisor.working_devices([]) == ["cpu"]
