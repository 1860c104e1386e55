"""The Python client of a service."""

import itertools
import os
import uuid
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

from .connection import Connection
from .job import Job, job_path

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from .inputs import StrPath, TaskLike

DEFAULT_URL = "http://127.0.0.1:8000"

_PAGE = 200


class Client:
    """`url` and `api_key` default to DIPSERVE_URL and DIPSERVE_API_KEY.

    Requests are tried again for `retry_seconds` while the service is away or busy. By default that
    is 4 s until it has first answered, and 120 s from then on. No retry makes a second job.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        retry_seconds: float | None = None,
    ) -> None:
        url = url or os.environ.get("DIPSERVE_URL") or DEFAULT_URL
        api_key = os.environ.get("DIPSERVE_API_KEY", "") if api_key is None else api_key
        self._connection = Connection(url, api_key, retry_seconds)
        self.url = self._connection.url

    def __repr__(self) -> str:
        return f"Client({self.url!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def submit(
        self, task: "TaskLike", *, idempotency_key: str | None = None, progress: bool | None = None
    ) -> Job:
        """Queues a task: a dict whose arrays are NumPy arrays, paths or upload ids, or a file.

        Give an `idempotency_key` of your own, and running the script again finds the same job.
        """
        from .sending import send_task

        headers = {"Idempotency-Key": (idempotency_key or uuid.uuid4().hex).encode()}
        return Job(
            self._connection, send_task(self._connection, "/v1/jobs", task, headers, progress)
        )

    def check(self, task: "TaskLike", *, progress: bool | None = None) -> dict[str, Any]:
        """Validates a task, and gives it filled in, with the time, memory and storage it needs."""
        from .sending import send_task

        return send_task(self._connection, "/v1/jobs/check", task, {}, progress)

    def upload(self, data: "StrPath | ArrayLike", *, progress: bool | None = None) -> str:
        """The id of a file or array on the service, which is sent only if it is not there yet."""
        from .sending import send_data

        return send_data(self._connection, data, progress)

    def job(self, job_id: str) -> Job:
        return Job(self._connection, self._connection.json("GET", job_path(job_id)))

    def jobs(
        self,
        *,
        status: str | Sequence[str] = (),
        labels: Mapping[str, object] | None = None,
        parent: Job | None = None,
        limit: int | None = None,
    ) -> list[Job]:
        """Your jobs, newest first; with `parent`, the items of that series in order."""
        params = {
            "status": status if isinstance(status, str) else list(status),
            "label": [f"{name}={value}" for name, value in (labels or {}).items()],
            "limit": min(limit or _PAGE, _PAGE),
            **({"parent_id": parent.id} if parent else {}),
        }
        documents = itertools.islice(self._pages("/v1/jobs", params), limit)
        return [Job(self._connection, document) for document in documents]

    def _pages(self, path: str, params: dict[str, Any]) -> Iterator[dict[str, Any]]:
        while True:
            page = self._connection.json("GET", path, params=params)
            yield from page["items"]
            if page["next_cursor"] is None:
                return
            params = {**params, "cursor": page["next_cursor"]}
