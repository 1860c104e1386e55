"""Slower checks of the API as a whole."""

import io
import itertools
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

from tests.support.api import npy, small_task
from tests.support.processes import peak_memory
from tests.support.service import running_service

pytestmark = pytest.mark.slow


def test_schemathesis_finds_no_server_error(deployment):
    service = deployment.serve(workers=1)
    api = service.api
    job_id = api.ended(api.submit(small_task(steps=16)))["id"]
    upload = api.upload("k.npy", npy(small_task()["instrument"]["kspace"]))
    (deployment.folder / "schemathesis.toml").write_text(f"""
        [[operations]]
        include-path-regex = "^/v1/jobs/.id./"
        parameters = {{ "path.id" = "{job_id}" }}
        [[operations]]
        include-name = "GET /v1/uploads/{{id}}"
        parameters = {{ "path.id" = "{upload["id"]}" }}
    """)
    checks = "not_a_server_error,response_schema_conformance,content_type_conformance"
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{service.url}/openapi.json"]
    command += ["--checks", checks, "--max-examples", "40", "--seed", "1"]
    command += ["--phases", "coverage,fuzzing", "--suppress-health-check", "all"]
    run = subprocess.run(command, cwd=deployment.folder, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-8000:] + run.stderr
    assert '"level": "error"' not in service.output()


@pytest.mark.parametrize("route", ["/v1/uploads?name=large.npy", "/v1/jobs/check"])
def test_a_gibibyte_upload_raises_memory_by_under_100_mb(route):
    header = {"descr": "<f4", "fortran_order": False, "shape": (256, 1024, 1024)}
    np.lib.format.write_array_header_1_0(start := io.BytesIO(), header)
    body = itertools.chain([start.getvalue()], itertools.repeat(bytes(2**20), 2**10))
    headers = {}
    if "jobs" in route:
        task = b'{"instrument": {"kind": "camera", "image": "large.npy", "stack_axis": 0}}'
        part = b"\r\n--x\r\nContent-Disposition: form-data; name=%s\r\n\r\n"
        parts = [part % b"task", task, part % b"files; filename=large.npy"]
        body = itertools.chain(parts, body, [b"\r\n--x--\r\n"])
        headers = {"Content-Type": "multipart/form-data; boundary=x"}

    with running_service(workers=0) as service:
        before = psutil.Process(service.pid).memory_info().rss
        reply = service.api.post(route, content=body, headers=headers, timeout=600)
        assert reply.is_success, reply.text
        peak = peak_memory(service.pid)
    print(f"The API grew by {(peak - before) / 1e6:.1f} MB.")
    assert peak - before < 100e6
