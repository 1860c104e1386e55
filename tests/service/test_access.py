"""Keys, and what a service without any lets in."""

import itertools
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urljoin

import httpx
import pytest

from dipserve_store import keys
from tests.support.api import ENDLESS, Api, npy, ok, parts, small_task
from tests.support.service import Deployment, running_service


def routes(api):
    paths = ok(api.get("/openapi.json")).json()["paths"]
    return [(method, path) for path, methods in paths.items() for method in methods]


def test_no_route_reaches_another_keys_job_or_upload(lab):
    alice, bob = lab.alice, lab.bob
    upload = alice.upload("k.npy", npy(small_task()["instrument"]["kspace"]))
    job = alice.ended(alice.submit(small_task(steps=4, labels={"of": "alice"})))
    step = alice.items(f"/v1/jobs/{job['id']}/samples")[0]["step"]
    task = {"instrument": {"kind": "mri", "kspace": upload["id"]}}

    with_id = [(method, path) for method, path in routes(bob) if "{id}" in path]
    for method, path in with_id:
        url = path.format(id=upload["id"] if "uploads" in path else job["id"], step=step)
        assert bob.request(method, url).status_code == 404, url
        if method == "get":
            assert alice.get(url).status_code == lab.admin.get(url).status_code == 200, url

    covered = {
        ("post", "/v1/jobs"): bob.post("/v1/jobs", json=task).status_code == 422,
        ("post", "/v1/jobs/check"): bob.post("/v1/jobs/check", json=task).status_code == 422,
        ("get", "/v1/jobs"): bob.items("/v1/jobs", label="of=alice") == []
        and all(each["owner"] == "bob" for each in bob.items("/v1/jobs")),
        ("get", "/v1/uploads"): upload["id"] not in bob.get("/v1/uploads").text,
        ("post", "/v1/uploads"): bob.upload("k.npy", npy(small_task()["instrument"]["kspace"]))[
            "id"
        ]
        != upload["id"],
    }
    assert all(covered.values()), covered
    hold_no_job = {("get", path) for path in ("/v1/workers", "/healthz", "/readyz", "/metrics")}
    assert set(routes(bob)) == {*with_id, *covered, *hold_no_job}
    assert alice.post("/v1/jobs/check", json=task).status_code == 200
    assert alice.job(job["id"]) == job


def test_another_keys_running_series_stays_unseen(lab):
    task = small_task(steps=900_000)
    task["instrument"] |= {"kspace": task["instrument"]["kspace"][None], "stack_axis": 0}
    job_id = lab.alice.running(lab.alice.submit(task))["id"]
    (item,) = lab.alice.items("/v1/jobs", parent_id=job_id)
    assert lab.bob.items("/v1/jobs", parent_id=job_id) == []
    assert lab.bob.get(f"/v1/jobs/{item['id']}").status_code == 404
    assert item["id"] in lab.alice.get("/v1/workers").text
    assert item["id"] not in lab.bob.get("/v1/workers").text


@pytest.mark.parametrize("key", [None, "dip_unknown"])
def test_every_route_but_the_health_checks_needs_a_key(lab, key):
    stranger = Api(lab.service.url, key)
    for method, path in routes(stranger):
        reply = stranger.request(method, path.format(id="0", step=0))
        assert reply.status_code == (200 if path in ("/healthz", "/readyz") else 401), path


def test_revoking_a_key_ends_its_streams_and_held_replies(lab):
    api = Api(lab.service.url, lab.deployment.create_key("leaver"))
    job_id = api.submit(small_task(ENDLESS))
    with ThreadPoolExecutor(1) as pool:
        held = pool.submit(api.get, f"/v1/jobs/{job_id}?wait=60")
        events = api.events(job_id)
        next(data for _, kind, data in events if kind == "progress")
        with lab.deployment.database.write() as tx:
            keys.revoke(tx, "leaver")
            keys.create(tx, "leaver")  # Its successor is another key.
        assert len(list(itertools.islice(events, 20))) < 20
        assert held.result().status_code == 401
    assert lab.admin.job(job_id)["status"] == "running"


def test_a_command_says_when_it_has_made_a_new_data_folder(tmp_path):
    first, second = (Deployment(tmp_path).run("keys", "create", name) for name in "ab")
    assert "new data folder" in first.stderr and str(tmp_path / "data") in first.stderr
    assert first.stdout.startswith("dip_") and second.stderr == ""


def test_a_stranger_is_refused_before_sending_a_body(lab):
    with socket.create_connection(("127.0.0.1", lab.service.port), timeout=30) as connection:
        connection.sendall(
            b"POST /v1/jobs HTTP/1.1\r\nHost: lab.example\r\nContent-Length: 1000000000\r\n"
            b"Content-Type: multipart/form-data; boundary=x\r\n\r\n"
        )
        assert connection.recv(100).startswith(b"HTTP/1.1 401")


def test_the_docs_need_no_other_host(service):
    page = ok(service.api.get("/docs")).text
    assert "swagger-ui-bundle.js" in page and "://" not in page


def test_the_docs_work_under_a_proxys_path_prefix(service):
    def through_proxy(url):
        assert url.startswith("/lab/dipserve/")
        return ok(service.api.get(url.removeprefix("/lab/dipserve")))

    page = "/lab/dipserve/docs"
    links = re.findall(r"""(?:src=|href=|url: )["']([^"']+)""", through_proxy(page).text)
    *_, document = [through_proxy(urljoin(page, link)) for link in links]
    (server,) = document.json()["servers"]
    through_proxy(urljoin(urljoin(page, links[-1]), server["url"]) + "v1/jobs")
    assert len(links) == 4


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "localhost.rebound.example:8000"},
        {"Origin": "https://other.example"},
        {"Origin": "http://localhost:1"},
        {"Origin": "null"},
        {"X-Forwarded-For": "203.0.113.7"},
    ],
)
def test_a_keyless_service_refuses_other_sites_and_machines(service, headers):
    assert service.api.get("/v1/jobs", headers=headers).status_code == 403
    refused = service.api.post("/v1/jobs", files=parts(small_task()), headers=headers)
    assert refused.status_code == 403 and "keys create" in refused.json()["detail"]


def test_a_keyless_service_answers_its_own_page(service):
    for host in (f"127.0.0.1:{service.port}", "localhost:9000", "[::1]:9000"):
        headers = {"Host": host, "Origin": f"http://{host}"}
        assert service.api.get("/v1/jobs", headers=headers).status_code == 200


def test_a_keyless_service_does_not_listen_beyond_loopback(tmp_path):
    refused = Deployment(tmp_path).run("serve", "--host", "0.0.0.0", "--port", 0)
    assert refused.returncode == 1
    assert "keys create" in refused.stderr and "Traceback" not in refused.stderr


def test_the_first_key_locks_a_running_service_and_revoking_it_does_not_open_it():
    with running_service(workers=0) as service:
        run, earlier = service.deployment.run, service.api.submit(small_task())
        (key,) = run("keys", "create", "scanner 1").stdout.splitlines()
        keyed = Api(service.url, key)
        assert service.api.get("/v1/jobs").status_code == httpx.codes.UNAUTHORIZED
        assert keyed.get(f"/v1/jobs/{earlier}").status_code == 404
        assert key.encode() not in (service.deployment.folder / "data/dipserve.db").read_bytes()

        assert run("keys", "revoke", "scanner 1").returncode == 0
        assert run("keys", "list").stdout.startswith("scanner 1  revoked")
        assert keyed.get("/v1/jobs").status_code == service.api.get("/v1/jobs").status_code == 401
