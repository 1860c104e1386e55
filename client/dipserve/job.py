"""A job on a service."""

import contextlib
import io
import json
import math
import time
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import quote

from .connection import Connection
from .errors import JobCancelled, JobFailed, NotFinished, NotFound, ServiceError
from .progress import StepBar, is_wanted

if TYPE_CHECKING:
    from dipserve_models.task import Array, Sample

    from .result import Result

UNFINISHED = ("queued", "running")

_LONG_POLL_SECONDS, _REDRAW_SECONDS = 25.0, 0.3


class Job:
    """Until the job ends, reading `status`, `progress`, `error` or `report` asks the service."""

    def __init__(self, connection: Connection, document: dict[str, Any]) -> None:
        self._connection = connection
        self.document = document
        """The job as the API last gave it."""
        self.id: str = document["id"]
        self._path = job_path(self.id)

    def __repr__(self) -> str:
        return f"<Job {self.id}: {self.document['status']}>"

    @property
    def task(self) -> dict[str, Any]:
        """With every default filled in."""
        return dict(self.document["task"])

    @property
    def status(self) -> str:
        """`queued`, `running`, `succeeded`, `failed` or `cancelled`."""
        return str(self._current()["status"])

    @property
    def progress(self) -> dict[str, Any]:
        """`step`, `total`, `eta_seconds` and `misfit`."""
        return dict(self._current()["progress"])

    @property
    def error(self) -> str | None:
        error: str | None = self._current()["error"]
        return error

    @property
    def report(self) -> dict[str, Any] | None:
        report: dict[str, Any] | None = self._current()["report"]
        return report

    def wait(self, timeout: float | None = None, *, progress: bool | None = None) -> Self:
        """Returns when the job has ended, in any way. After `timeout` seconds, `NotFinished`."""
        if self.document["status"] not in UNFINISHED:
            return self
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        interval = _REDRAW_SECONDS if is_wanted(progress) else _LONG_POLL_SECONDS
        with StepBar(progress, self.document["status"]) as bar:
            while True:
                params = {"wait": round(max(0, min(interval, deadline - time.monotonic())), 3)}
                self.document = self._connection.json("GET", self._path, deadline, params=params)
                status, now = self.document["status"], self.document["progress"]
                bar.show(status, now["step"], now["total"], now["eta_seconds"], now["misfit"])
                if status not in UNFINISHED:
                    return self
                if time.monotonic() >= deadline:
                    raise NotFinished(f"Job {self.id} is still {status}.")

    def result(self, timeout: float | None = None, *, progress: bool | None = None) -> "Result":
        """Waits, then downloads. Raises `JobFailed` or `JobCancelled` if there is no result."""
        import numpy as np

        from .result import Result

        self.wait(timeout, progress=progress)
        with np.load(io.BytesIO(self.download("npz")), allow_pickle=False) as saved:
            report = json.loads(saved["report"].item())
            return Result(saved["image"], saved["std"], saved["baseline"], report)

    def download(self, format: str, array: str = "image") -> bytes:
        """The result as the bytes of a file: npy, png, tiff, npz, h5 or mat."""
        match self.status:
            case "succeeded":
                return self._connection.content(f"{self._path}/result", format=format, array=array)
            case "failed":
                raise JobFailed(f"Job {self.id} failed: {self.error}")
            case "cancelled":
                raise JobCancelled(f"Job {self.id} was cancelled.")
            case status:
                raise NotFinished(f"Job {self.id} is still {status}.")

    def samples(self, after: int = -1) -> list["Sample"]:
        """The intermediate samples so far, past step `after`: `step`, `image` and `mean`."""
        from dipserve_models.task import Sample

        listed = self._connection.json("GET", f"{self._path}/samples")["items"]
        steps = [each["step"] for each in listed if each["step"] > after]
        return [Sample(n, self._sample(n, "image"), self._sample(n, "mean")) for n in steps]

    def history(self) -> list[dict[str, Any]]:
        """`step`, `misfit` and `injected_noise` over the run so far."""
        return list(self._connection.json("GET", f"{self._path}/progress")["items"])

    def cancel(self) -> Self:
        """Stops the job, with no result."""
        self.document = self._connection.json("POST", f"{self._path}/cancel")
        return self

    def finish(self) -> Self:
        """Stops the job at its next step, and keeps the estimate so far as the result."""
        self.document = self._connection.json("POST", f"{self._path}/finish")
        return self

    def delete(self, *, uploads: bool = False) -> None:
        """Removes the job and its result, and with `uploads` its files that no job still needs."""
        with contextlib.suppress(NotFound):  # An earlier try may have got through.
            self._connection.json("DELETE", self._path)
        if not uploads:
            return
        refs = {**self.task["instrument"], "reference": self.task["reference"]}
        for upload in {refs[field].partition("#")[0] for field in self.document["files"]}:
            try:
                self._connection.json("DELETE", f"/v1/uploads/{upload}")
            except ServiceError as error:
                if error.status not in (404, 409):
                    raise

    def _current(self) -> dict[str, Any]:
        if self.document["status"] in UNFINISHED:
            self.document = self._connection.json("GET", self._path)
        return self.document

    def _sample(self, step: int, array: str) -> "Array":
        import numpy as np

        data = self._connection.content(f"{self._path}/samples/{step}", array=array)
        values: Array = np.load(io.BytesIO(data), allow_pickle=False)
        return values


def job_path(job_id: str) -> str:
    if not job_id.isalnum():
        raise NotFound(f"There is no job {job_id!r}.", 404)
    return f"/v1/jobs/{quote(job_id)}"
