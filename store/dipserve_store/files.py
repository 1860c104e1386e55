"""Where uploaded files lie, each under the hash of its content: a folder or an S3 bucket."""

import os
import re
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from obstore.exceptions import BaseError, GenericError, JoinError
from obstore.store import S3Store

from .errors import Broken, Unavailable
from .presence import Presence
from .settings import Settings

# obstore has types for 401, 403 and 404, and gives other replies only in its message.
_REFUSED = re.compile(r"status code: (3\d\d|4(?!08|29)\d\d|501)|redirect without LOCATION")


class Files(ABC):
    def __init__(self, presence: Presence) -> None:
        self.presence = presence
        self.scratch = presence.folder
        """Holds this process's files on their way in or out."""

    @contextmanager
    def scratch_folder(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            yield Path(folder)

    @abstractmethod
    def put(self, sha256: str, source: Path) -> None:
        """Stores a file from `scratch`, whole and for good, or not at all. It may be moved."""

    @abstractmethod
    def local(self, sha256: str) -> AbstractContextManager[Path]:
        """The file on this machine. Raises `FileNotFoundError`."""

    @abstractmethod
    def delete(self, sha256: str) -> None: ...


class Folder(Files):
    def __init__(self, root: Path, process_id: str | None = None) -> None:
        super().__init__(Presence(root / "incoming", process_id))
        self._root = root

    def put(self, sha256: str, source: Path) -> None:
        sync(source)
        source.replace(self._root / sha256)
        sync(self._root)

    @contextmanager
    def local(self, sha256: str) -> Iterator[Path]:
        yield (self._root / sha256).resolve(strict=True)

    def delete(self, sha256: str) -> None:
        (self._root / sha256).unlink(missing_ok=True)


class Bucket(Files):
    """The address and credentials come from the usual `AWS_*` variables."""

    def __init__(self, url: str, presence: Presence) -> None:
        super().__init__(presence)
        self._store = S3Store.from_url(
            url,
            client_options={
                "allow_http": True,  # It takes an AWS_ENDPOINT that starts with http://.
                "timeout": timedelta(hours=1),
                "read_timeout": timedelta(minutes=1),
            },
            retry_config={"max_retries": 3},
        )

    def put(self, sha256: str, source: Path) -> None:
        try:
            with _outages():
                self._store.put(sha256, source, max_concurrency=4)
        except FileNotFoundError as error:
            raise Broken("The upload bucket does not exist. Create it.") from error

    @contextmanager
    def local(self, sha256: str) -> Iterator[Path]:
        with self.scratch_folder() as folder:
            with _outages(), (folder / sha256).open("wb") as copy:
                copy.writelines(self._store.get(sha256).stream())
            yield folder / sha256

    def delete(self, sha256: str) -> None:
        with suppress(FileNotFoundError), _outages():
            self._store.delete(sha256)


def open_files(settings: Settings, process_id: str | None = None) -> Files:
    url = settings.uploads_url
    if url is None:
        return Folder(settings.data_path("uploads"), process_id)
    if url.startswith("s3://"):
        return Bucket(url, Presence(settings.data_path("incoming"), process_id))
    if url.startswith("file://"):
        return Folder(Path(url2pathname(urlsplit(url).path)), process_id)
    return Folder(Path(url).resolve(), process_id)


@contextmanager
def _outages() -> Iterator[None]:
    try:
        yield
    except BaseError as error:
        if isinstance(error, GenericError | JoinError) and not _REFUSED.search(str(error)):
            raise Unavailable("The upload bucket does not answer. Try again shortly.") from error
        raise Broken(
            "The upload bucket refused the request. Check DIPSERVE_UPLOADS_URL and the AWS_* "
            "variables; the log has its reply."
        ) from error


def sync(path: Path) -> None:
    is_windows = os.name == "nt"  # It cannot open a folder, and syncs only what may be written.
    if is_windows and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDWR if is_windows else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
