"""Where uploaded files lie, each under the hash of its content: a folder or an S3 bucket."""

import os
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from obstore.exceptions import BaseError
from obstore.store import S3Store

from .errors import Unavailable
from .settings import Settings


class Files(ABC):
    def __init__(self, scratch: Path) -> None:
        scratch.mkdir(parents=True, exist_ok=True)
        self.scratch = scratch
        """Holds files on their way in or out."""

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
    def __init__(self, root: Path) -> None:
        super().__init__(root / "incoming")
        self._root = root

    def put(self, sha256: str, source: Path) -> None:
        _sync(source)
        source.replace(self._root / sha256)
        _sync(self._root)

    @contextmanager
    def local(self, sha256: str) -> Iterator[Path]:
        yield (self._root / sha256).resolve(strict=True)

    def delete(self, sha256: str) -> None:
        (self._root / sha256).unlink(missing_ok=True)


class Bucket(Files):
    """The address and credentials come from the usual `AWS_*` variables."""

    def __init__(self, url: str, scratch: Path) -> None:
        super().__init__(scratch)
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
        with _outages():
            self._store.put(sha256, source, max_concurrency=4)

    @contextmanager
    def local(self, sha256: str) -> Iterator[Path]:
        with self.scratch_folder() as folder:
            with _outages(), (folder / sha256).open("wb") as copy:
                copy.writelines(self._store.get(sha256).stream())
            yield folder / sha256

    def delete(self, sha256: str) -> None:
        with _outages():
            self._store.delete(sha256)


def open_files(settings: Settings) -> Files:
    url = settings.uploads_url
    if url is None:
        return Folder(settings.data_path("uploads"))
    if url.startswith("s3://"):
        return Bucket(url, settings.data_path("incoming"))
    if url.startswith("file://"):
        return Folder(Path(url2pathname(urlsplit(url).path)))
    return Folder(Path(url).resolve())


@contextmanager
def _outages() -> Iterator[None]:
    try:
        yield
    except BaseError as error:
        raise Unavailable("The upload bucket does not answer. Try again shortly.") from error


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
