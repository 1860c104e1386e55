"""HTTP to one service: the key, retries, and errors that read well whoever answered."""

import html
import logging
import math
import random
import re
import time
from collections.abc import Callable
from typing import Any, TypeVar

import httpx

from .errors import DipserveError, InvalidTask, NotFound, ServiceError, Unauthorized, Unavailable

Value = TypeVar("Value")

_FIRST_CONTACT_SECONDS, _OUTAGE_SECONDS = 4.0, 120.0
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_TRANSIENT = (408, 429, 502, 503, 504)

log = logging.getLogger("dipserve")


class Connection:
    def __init__(self, url: str, api_key: str, retry_seconds: float | None) -> None:
        address = _parse(url)
        if not re.fullmatch(r"[!-~]*", api_key := api_key.strip()):
            raise Unauthorized("The API key holds spaces or other characters that no key has.")
        self.url = str(address.copy_with(userinfo=b"")).rstrip("/")
        self._retry_seconds = retry_seconds
        self._has_answered = False
        self._http = httpx.Client(
            base_url=address,
            headers={"Authorization": f"Bearer {api_key}"} if api_key else {},
            timeout=httpx.Timeout(60, connect=10),
            limits=httpx.Limits(keepalive_expiry=4),  # Before uvicorn's 5 s.
            trust_env=address.host not in _LOOPBACK,  # This machine is never behind a proxy.
            verify=address.scheme == "https",  # Loading certificates takes a while.
        )

    def close(self) -> None:
        self._http.close()

    def json(self, method: str, path: str, deadline: float = math.inf, **options: Any) -> Any:
        """Retries, so the request must be safe to repeat."""
        return self.retrying(lambda: self.json_once(method, path, **options), deadline)

    def content(self, path: str, **params: str) -> bytes:
        return self.retrying(lambda: self.once("GET", path, params=params)).content

    def json_once(self, method: str, path: str, **options: Any) -> Any:
        response = self.once(method, path, **options)
        try:
            return response.json() if response.status_code != 204 else None
        except ValueError:
            raise self._not_dipserve(response) from None

    def once(self, method: str, path: str, **options: Any) -> httpx.Response:
        try:
            response = self._http.request(method, path, **options)
        except httpx.RequestError as error:
            cause = str(error).rstrip(".") or type(error).__name__
            raise Unavailable(
                f"Cannot reach the service at {self.url}: {cause}. "
                "Start it with `dipserve serve`, or set DIPSERVE_URL."
            ) from None
        if not response.is_success:
            raise self._refusal(response)
        if response.headers.get("content-type", "").startswith("text/html"):
            raise self._not_dipserve(response)
        self._has_answered = True
        return response

    def retrying(self, attempt: Callable[[], Value], deadline: float = math.inf) -> Value:
        """A wrong address fails soon. A service that has answered gets the time to restart."""
        patience = self._retry_seconds
        if patience is None:
            patience = _OUTAGE_SECONDS if self._has_answered else _FIRST_CONTACT_SECONDS
        failing_since, pause, warned = None, 0.1, False
        while True:
            try:
                return attempt()
            except Unavailable as error:
                now = time.monotonic()
                failing_since = failing_since or now
                if (left := min(deadline, failing_since + patience) - now) <= 0:
                    raise
                if not warned and now - failing_since > 1 and left > _FIRST_CONTACT_SECONDS:
                    log.warning("%s Trying again for %.0f s.", error, left)
                    warned = True
                time.sleep(min(left, max(error.retry_after, pause * random.uniform(0.5, 1))))
                pause = min(2 * pause, 5)

    def _refusal(self, response: httpx.Response) -> DipserveError:
        status = response.status_code
        if problem := _problem(response):
            message = problem["detail"]
        else:
            message = f"{self.url} answered {_describe(response)}"
        if status in _TRANSIENT:
            wait = response.headers.get("retry-after", "")
            return Unavailable(message, status, retry_after=int(wait) if wait.isdecimal() else 0)
        if status in (401, 403):
            keyless = status == 401 and "authorization" not in self._http.headers
            return Unauthorized(message + " Set DIPSERVE_API_KEY." * keyless, status)
        if problem and status == 404:
            return NotFound(message, status)
        if problem and status in (413, 422):
            return InvalidTask(message, problem.get("field"))
        return ServiceError(message, status)

    def _not_dipserve(self, response: httpx.Response) -> ServiceError:
        message = f"{self.url} is not a dipserve service: it answered {_describe(response)}"
        return ServiceError(message, response.status_code)


def _parse(url: str) -> httpx.URL:
    try:
        address = httpx.URL(url.strip())
    except httpx.InvalidURL:
        address = httpx.URL()
    if address.scheme not in ("http", "https") or not address.host:
        raise InvalidTask("The service's address must look like http://HOST:PORT.", "url")
    return address


def _problem(response: httpx.Response) -> dict[str, Any] | None:
    try:
        document = response.json()
    except ValueError:
        return None
    is_problem = isinstance(document, dict) and isinstance(document.get("detail"), str)
    return document if is_problem else None


def _describe(response: httpx.Response) -> str:
    """A proxy's page as one line of text."""
    status = f"{response.status_code} {response.reason_phrase}".strip()
    if response.has_redirect_location:
        return f"{status}, and points to {response.headers['location']}"
    page = re.sub(r"(?is)<(script|style|head)\b.*?(</\1>|$)|<[^>]*>?", " ", response.text[:20_000])
    text = " ".join(html.unescape(page).split())[:200]
    return f"{status}: {text}" if text else f"{status}."
