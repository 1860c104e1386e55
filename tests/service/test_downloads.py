"""Results leave in pieces: with `Range`, and in memory that does not grow with them."""

import io

import numpy as np
import pytest
from sqlalchemy import update

from dipserve_store import artifacts, tables
from dipserve_store.formats import MEDIA_TYPES
from tests.support.api import npy, ok
from tests.support.processes import peak_memory
from tests.support.service import Deployment
from tests.support.stored_jobs import stored_result

rng = np.random.default_rng(0)


@pytest.fixture(scope="module")
def shelf(new_stack, tmp_path_factory):
    """A service with no worker, whose results the tests put in."""
    with Deployment(tmp_path_factory.mktemp("shelf"), **new_stack()) as deployment:
        service = deployment.serve()
        service.database = deployment.database
        yield service


def test_any_range_of_a_series_is_that_part_of_the_file(shelf):
    images = [rng.random((520, 530)).astype(dtype) for dtype in ("f8", "f4", "f8")]
    url = f"/v1/jobs/{stored_result(shelf.database, images)}/result"
    whole = ok(shelf.api.get(url))
    assert whole.content == npy(np.stack(images)) and whole.headers["Accept-Ranges"] == "bytes"
    size = len(whole.content)
    for asked, part in {
        "0-9": slice(10),
        "100-1500000": slice(100, 1_500_001),
        "2300001-": slice(2_300_001, None),
        "-7": slice(-7, None),
        f"{size - 1}-{size + 9}": slice(-1, None),
    }.items():
        reply = shelf.api.get(url, headers={"Range": f"bytes={asked}"})
        start, stop, _ = part.indices(size)
        assert reply.status_code == 206 and reply.content == whole.content[part]
        assert reply.headers["Content-Range"] == f"bytes {start}-{stop - 1}/{size}"
    past = shelf.api.get(url, headers={"Range": f"bytes={size}-"})
    assert (past.status_code, past.headers["Content-Range"]) == (416, f"bytes */{size}")
    for ignored in ("bytes=9-2", "bytes=-", "lines=1-2", "bytes=0-1,4-5"):
        assert shelf.api.get(url, headers={"Range": ignored}).status_code == 200
    assert shelf.api.get(url, headers={"Range": "bytes=5-", "If-Range": '"old"'}).status_code == 200


@pytest.mark.parametrize("format", MEDIA_TYPES)
def test_a_broken_download_resumes_in_every_format(shelf, format):
    job_id = stored_result(shelf.database, [rng.random((16, 20)).astype("c8")] * 2)
    url = f"/v1/jobs/{job_id}/result?format={format}"
    whole = ok(shelf.api.get(url))
    rest = shelf.api.get(url, headers={"Range": "bytes=20-", "If-Range": whole.headers["ETag"]})
    assert rest.status_code == 206 and rest.content == whole.content[20:]


def test_a_result_too_large_for_a_format_is_refused_with_advice(shelf):
    job_id = stored_result(shelf.database, [np.ones((16, 16), "f4")])
    header = {"descr": "<f4", "fortran_order": False, "shape": (2**15, 2**15)}
    np.lib.format.write_array_header_1_0(start := io.BytesIO(), header)
    with shelf.database.write() as tx:  # Only the header is read.
        image = artifacts.named(job_id, "result", "image", 0)
        tx.execute(update(tables.artifacts).where(image).values(data=start.getvalue()))
    refused = shelf.api.get(f"/v1/jobs/{job_id}/result?format=mat")
    assert (refused.status_code, refused.json()["field"]) == (422, "format")
    assert "4 GiB" in refused.json()["detail"] and "h5" in refused.json()["detail"]


@pytest.mark.slow
def test_downloads_of_400_mb_raise_memory_by_under_100_mb(tmp_path):
    with Deployment(tmp_path) as deployment:
        service = deployment.serve()

        def download_all(job_id):
            for format in MEDIA_TYPES:
                with service.api.stream(
                    "GET", f"/v1/jobs/{job_id}/result?format={format}"
                ) as reply:
                    size = sum(map(len, reply.iter_bytes()))
                    assert reply.status_code == 200 and size == int(reply.headers["Content-Length"])
            return peak_memory(service.pid)

        before = download_all(stored_result(deployment.database, [np.ones((16, 16), "f4")]))
        large = stored_result(deployment.database, [np.ones((4096, 4096), "f4")] * 2)
        assert download_all(large) - before < 100e6
