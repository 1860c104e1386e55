"""What can go wrong, each with the exit code that the command line gives it."""

import contextlib
from collections.abc import Iterator

from .installation import ONLY_CLIENT, is_whole


class DipserveError(Exception):
    """The base of every error that this package raises."""

    exit_code = 1


class JobFailed(DipserveError):
    """The job ended without a result. The message says why."""


class InvalidTask(DipserveError, ValueError):
    """The task, or a file that it names, cannot be used as it is."""

    exit_code = 2

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field or None


class ServiceError(DipserveError):
    """The service, or a proxy before it, refused a request."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Unavailable(ServiceError):
    """The service cannot be reached, or is too busy. The same call may work later."""

    exit_code = 3

    def __init__(self, message: str, status: int | None = None, retry_after: float = 0) -> None:
        super().__init__(message, status)
        self.retry_after = retry_after


class Unauthorized(ServiceError):
    """The API key is missing, wrong or revoked."""

    exit_code = 4


class NotFound(ServiceError):
    """This key has no such job or upload."""

    exit_code = 5


class JobCancelled(DipserveError):
    """The job was cancelled, so it has no result."""

    exit_code = 6


class NotFinished(DipserveError, TimeoutError):
    """The job is still queued or running."""

    exit_code = 7


@contextlib.contextmanager
def public_errors() -> Iterator[None]:
    """Makes a fault found here the same `InvalidTask` as one that a service finds."""
    from dipserve_models.task import TaskError

    try:
        yield
    except TaskError as error:
        raise InvalidTask(str(error), error.field) from None
    except ModuleNotFoundError as error:
        if is_whole():
            raise
        raise DipserveError(f"This format needs the module {error.name}. {ONLY_CLIENT}") from None
