import hashlib
import socket
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.io import savemat

import dipserve
from tests.client.proxy import LOSE_REPLY
from tests.client.tasks import failing_task, fresh_task, write_task
from tests.support.api import ENDLESS
from tests.support.processes import wait_for
from tests.support.service import running_service

NGINX = "<html><head><title>x</title></head><body><h1>{}</h1><hr>nginx &amp; co</body></html>"


def test_arrays_in_and_arrays_out(client, capsys):
    job = client.submit(fresh_task(steps=4))
    result = job.result(progress=True)
    assert (job.status, job.error, job.report) == ("succeeded", None, result.report)
    assert result.image.shape == result.std.shape == result.baseline.shape == (16, 16)
    assert type(result.report) is dict
    assert result._repr_png_().startswith(b"\x89PNG")
    assert [sample.step for sample in job.samples(after=2)] == [3, 4]
    assert job.samples()[0].mean.shape == (16, 16)
    assert job.history()[-1]["step"] == job.progress["step"] == 4
    assert "4/4" in capsys.readouterr().err


def test_paths_uploads_and_arrays_mix(client):
    task = fresh_task()
    expected = client.submit(task).result().image
    arrays = task["instrument"]
    savemat("scan #1 é.mat", {"k": arrays["kspace"], "other": np.ones(3)})
    Path("k.cfl").write_bytes(arrays["kspace"].tobytes(order="F"))
    Path("k.hdr").write_text("# Dimensions\n16 16 1 1\n")
    swapped = np.asfortranarray(arrays["kspace"].astype(">c8"))
    for kspace in ("scan #1 é.mat#k", Path("k.cfl"), client.upload("k.hdr"), swapped):
        instrument = {**arrays, "kspace": kspace, "mask": arrays["mask"].tolist()}
        changed = {**task, "instrument": instrument, "seed": np.int64(0)}
        assert_array_equal(client.submit(changed).result().image, expected)


def test_masked_entries_are_not_measured(client):
    task = fresh_task()
    hidden = np.ma.masked_array(task["instrument"]["kspace"], np.eye(16))
    reports = [
        client.submit({**task, "instrument": {**task["instrument"], "kspace": kspace}})
        .wait()
        .report
        for kspace in (hidden, hidden.filled(np.nan))
    ]
    assert reports[0]["inputs"] == reports[1]["inputs"]


def test_no_file_is_sent_twice(proxy):
    task = fresh_task()
    dipserve.Client(proxy.url).submit(task)
    assert "POST /v1/uploads" in proxy.requests
    proxy.requests.clear()
    job = dipserve.Client(proxy.url).submit(write_task(task))
    assert "POST /v1/uploads" not in proxy.requests
    digest = hashlib.sha256(Path("scan/kspace.npy").read_bytes()).hexdigest()
    assert job.wait().report["inputs"]["kspace"] == digest


def test_retries_make_one_upload_and_one_job(proxy, client):
    task = fresh_task()
    proxy.faults["POST /v1/uploads"] = [(502, "Bad Gateway"), LOSE_REPLY]
    proxy.faults["POST /v1/jobs"] = [LOSE_REPLY, (503, "Busy"), LOSE_REPLY]
    job = dipserve.Client(proxy.url).submit(task)
    proxy.faults[f"GET /v1/jobs/{job.id}"] = [LOSE_REPLY, (504, "Timeout")]
    digest = dipserve.Client(proxy.url).job(job.id).result().report["inputs"]["kspace"]
    assert not any(proxy.faults.values())
    assert [each.id for each in client.jobs(labels=task["labels"])] == [job.id]
    assert len(proxy.api.items("/v1/uploads", sha256=digest)) == 1


def test_a_key_of_ones_own_finds_the_same_job(client):
    task = fresh_task()
    key = task["labels"]["run"]
    assert len({client.submit(task, idempotency_key=key).id for _ in range(2)}) == 1
    with pytest.raises(dipserve.InvalidTask, match="another task"):
        client.submit({**task, "seed": 1}, idempotency_key=key)


@pytest.mark.parametrize(
    ("status", "kind"),
    [
        (502, dipserve.Unavailable),
        (413, dipserve.ServiceError),
        (403, dipserve.Unauthorized),
        (200, dipserve.ServiceError),
    ],
)
def test_a_proxys_page_becomes_a_readable_error(proxy, status, kind):
    proxy.faults["GET /v1/jobs"] = [(status, NGINX.format("No way"))]
    with pytest.raises(kind, match=f"{status} .*: No way nginx & co$") as caught:
        dipserve.Client(proxy.url, retry_seconds=0).jobs()
    assert type(caught.value) is kind and caught.value.status == status


def test_an_absent_service_is_named_without_its_password():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(dipserve.Unavailable, match=f"at http://{address}:"):
            dipserve.Client(f"http://me:secret@{address}", retry_seconds=0.2).jobs()


@pytest.mark.parametrize(
    ("change", "field", "words"),
    [
        ({"kspcae": 1}, "instrument.kspcae", "Did you mean 'kspace'"),
        ({"kspace": "absent.mat#k"}, "instrument.kspace", "no file"),
        ({"kspace": "absent"}, "instrument.kspace", "no file"),
        ({"kspace": {"a": 1}}, "instrument.kspace", "found dict"),
        ({"kspace": [[1, 2], [3]]}, "instrument.kspace", "expected an array"),
        ({"mask": np.ones((5, 5))}, "instrument.mask", r"\(5, 5\)"),
    ],
)
def test_a_bad_task_gets_the_same_error_with_or_without_a_service(client, change, field, words):
    task = fresh_task()
    task["instrument"] |= change
    for attempt in (client.submit, client.check, dipserve.reconstruct):
        with pytest.raises(dipserve.InvalidTask, match=words) as caught:
            attempt(task)
        assert caught.value.field == field


def test_timeout_finish_cancel_and_delete(client):
    first, second = (client.submit(fresh_task(ENDLESS)) for _ in range(2))
    with pytest.raises(TimeoutError):
        first.result(timeout=0.1)
    assert second.cancel().wait().status == "cancelled"
    with pytest.raises(dipserve.JobCancelled):
        second.result()
    wait_for(lambda: first.progress["step"] > 0, "a step")
    assert first.finish().result().image.shape == (16, 16)

    upload = first.task["instrument"]["kspace"]
    first.delete(uploads=True)
    with pytest.raises(dipserve.NotFound):
        client.job(first.id)
    with pytest.raises(dipserve.InvalidTask, match="no file or upload"):
        client.check({"instrument": {"kind": "mri", "kspace": upload}})


def test_a_failed_job_raises_its_reason(client):
    job = client.submit(failing_task()).wait()
    assert job.status == "failed"
    with pytest.raises(dipserve.JobFailed) as caught:
        job.result()
    assert job.error in str(caught.value)


def test_a_series_is_stacked_and_listed_in_pages(client, monkeypatch):
    task = fresh_task()
    task["instrument"] |= {"kspace": np.stack([task["instrument"]["kspace"]] * 3), "stack_axis": 0}
    job = client.submit(task)
    assert job.result().image.shape == (3, 16, 16)
    monkeypatch.setattr("dipserve.client._PAGE", 2)
    assert [each.document["item"] for each in client.jobs(parent=job)] == [0, 1, 2]


def test_a_locked_service_with_a_small_limit(monkeypatch):
    with running_service(workers=0, max_upload_bytes=10**6) as locked:
        key = locked.deployment.create_key("scanner")
        monkeypatch.setenv("DIPSERVE_URL", locked.url)
        with pytest.raises(dipserve.Unauthorized, match="DIPSERVE_API_KEY"):
            dipserve.Client().jobs()
        monkeypatch.setenv("DIPSERVE_API_KEY", f"{key}\n")
        assert dipserve.Client().submit(fresh_task()).document["owner"] == "scanner"
        with pytest.raises(dipserve.InvalidTask, match="DIPSERVE_MAX_UPLOAD_BYTES"):
            dipserve.Client().upload(np.zeros(2**23))


def test_a_notebook_shows_the_bar_and_a_log_does_not(client, monkeypatch, capsys):
    client.submit(fresh_task(steps=2)).wait()
    assert capsys.readouterr() == ("", "")
    monkeypatch.setitem(sys.modules, "ipykernel", None)
    client.submit(fresh_task(steps=2)).wait()
    assert "2/2" in capsys.readouterr().out
