"""The REST API as an instrument script uses it, with nothing but httpx."""

import io
import json

import httpx
import numpy as np

from dipserve_models.simulation import sample_image, simulate

from .processes import wait_for

ENDLESS = 900_000
"""Steps of a job that runs until it is stopped."""


def small_task(steps=None, side=16, **top_level):
    """Undersampled MRI, with arrays in its fields. Without `steps`, the classical method."""
    method = {"kind": "asgld", "steps": steps} if steps else {"kind": "classical"}
    return {**simulate(sample_image(side), "mri"), "method": method, **top_level}


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def parts(task):
    """A task with arrays in its fields, as the parts of one multipart request."""
    files = []

    def named(section):
        plain = dict(section)
        for field, value in section.items():
            if isinstance(value, np.ndarray):
                plain[field] = f"{field}.npy"
                files.append(("files", (f"{field}.npy", npy(value))))
        return plain

    plain = named(task) | {"instrument": named(task["instrument"])}
    return [("task", ("task.json", json.dumps(plain))), *files]


def ok(response):
    assert response.is_success, f"{response.status_code} {response.text}"
    return response


class Api(httpx.Client):
    def __init__(self, url, key=None):
        super().__init__(
            base_url=url,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=90,
            trust_env=False,
            verify=False,  # Plain HTTP; loading the certificates takes a while.
            limits=httpx.Limits(keepalive_expiry=2),
        )

    def upload(self, name, content):
        return ok(self.post("/v1/uploads", params={"name": name}, content=content)).json()

    def submit(self, task, **options):
        """The new job's id."""
        return ok(self.post("/v1/jobs", files=parts(task), **options)).json()["id"]

    def job(self, job_id, **params):
        return ok(self.get(f"/v1/jobs/{job_id}", params=params)).json()

    def items(self, path, **params):
        return ok(self.get(path, params=params)).json()["items"]

    def until(self, job_id, condition, what):
        return wait_for(lambda: condition(job := self.job(job_id)) and job, what)

    def running(self, job_id, step=1):
        return self.until(job_id, lambda job: job["progress"]["step"] >= step, f"step {step}")

    def ended(self, job_id):
        return wait_for(
            lambda: (job := self.job(job_id, wait=10))["finished_at"] and job, "the job's end", 240
        )

    def result(self, job_id, **params):
        job = self.ended(job_id)
        assert job["status"] == "succeeded", job["error"]
        return np.load(io.BytesIO(ok(self.get(f"/v1/jobs/{job_id}/result", params=params)).content))

    def events(self, job_id, **options):
        """Each server-sent event as (id, kind, data), as it arrives."""
        with self.stream("GET", f"/v1/jobs/{job_id}/events", **options) as stream:
            assert stream.status_code == 200
            event = {}
            for line in stream.iter_lines():
                name, _, value = line.partition(": ")
                event[name] = value
                if not line and "data" in event:
                    yield int(event["id"]), event["event"], json.loads(event.pop("data"))

    def statuses(self, job_id):
        """The status events of a job, once it has ended."""
        return [data for _, kind, data in self.events(job_id) if kind == "status"]
