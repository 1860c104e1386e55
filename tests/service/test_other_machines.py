"""An old SQLite, and servers that refuse."""

import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from dipserve_store.database import Database
from dipserve_store.errors import Broken, Unavailable
from dipserve_store.files import open_files
from dipserve_store.settings import Settings
from tests.support.api import ok, small_task
from tests.support.processes import missing
from tests.support.service import Deployment


def test_the_service_works_on_an_old_sqlite(tmp_path):
    library = os.environ.get("DIPSERVE_TEST_OLD_SQLITE") or missing(
        "DIPSERVE_TEST_OLD_SQLITE names no libsqlite3.so.0 older than 3.35."
    )
    # This Python was built for a newer one, and names functions that dipserve never calls.
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\nflags = sys.getdlopenflags()\nsys.setdlopenflags(os.RTLD_LAZY)\n"
        "import sqlite3\nsys.setdlopenflags(flags)\n"
    )
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    with Deployment(tmp_path, {"LD_PRELOAD": library, "PYTHONPATH": path}) as deployment:
        is_old = "import sqlite3; assert sqlite3.sqlite_version_info < (3, 35)"
        subprocess.run([sys.executable, "-c", is_old], env=deployment.environment(), check=True)
        service = deployment.serve(workers=1, keep_samples_days=1, max_stored_bytes="1GB")
        api, task = service.api, small_task(steps=2, labels={"a": "b"})
        task["instrument"] |= {
            "kspace": np.stack([task["instrument"]["kspace"]] * 2),
            "stack_axis": 0,
        }
        series = api.submit(task)
        assert api.result(series).shape == (2, 16, 16)
        ok(api.post(f"/v1/jobs/{api.submit(small_task(steps=900_000))}/cancel"))
        for url in ("/v1/jobs?label=a=b", "/v1/uploads?unused=true", "/metrics", "/readyz"):
            ok(api.get(url))
        assert deployment.run("backup", "backup").returncode == 0
        assert deployment.run("restore", "backup", data_dir="restored").returncode == 0
        ok(api.delete(f"/v1/jobs/{series}"))
        assert '"level": "error"' not in service.output() and "paused" not in service.output()


def test_a_database_that_does_not_exist_is_no_outage(postgres):
    database = Database.open(Settings(database_url=f"{postgres.new_database()}_misspelt"))
    with pytest.raises(Broken) as raised, database.read():
        pass
    assert "_misspelt" in str(raised.value.__cause__)


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        *((each, Broken) for each in (301, 400, 401, 403, 404)),
        (429, Unavailable),
        (503, Unavailable),
    ],
)
def test_only_a_buckets_passing_errors_count_as_outages(status, expected, tmp_path, monkeypatch):
    class Refusing(BaseHTTPRequestHandler):
        def do_PUT(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_error(status)

    with ThreadingHTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            monkeypatch.setenv("AWS_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
            monkeypatch.setenv("AWS_ACCESS_KEY_ID", "test")
            monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "test")
            files = open_files(Settings(data_dir=tmp_path, uploads_url="s3://uploads/lab"))
            (path := tmp_path / "file").write_bytes(b"content")
            with pytest.raises(expected) as raised:
                files.put("0" * 64, path)
        finally:
            server.shutdown()
    assert str(status) in str(raised.value.__cause__) or status == 301
