"""Sends arrays as files, whole or a `Range` of them, in memory that does not grow with them."""

import io
import re
import tempfile
from collections.abc import Callable, Iterator
from typing import IO

from fastapi import HTTPException, Request, Response
from fastapi.responses import StreamingResponse

from dipserve_models import __version__
from dipserve_store import space
from dipserve_store.errors import DiskFull
from dipserve_store.formats import MEDIA_TYPES
from dipserve_store.formats.slabs import Streamed
from dipserve_store.formats.writing import write_array

from .service import Service

_IN_MEMORY_BYTES = 32 * 2**20
_CHUNK_BYTES = 2**20


class Download:
    def __init__(self, service: Service, request: Request, stem: str, format: str) -> None:
        self._service, self._request = service, request
        self._name, self._format = f"{stem}.{format}", format

    def of_array(self, array: Streamed, tag: str = "") -> Response:
        """An npy file comes straight from the database, and so needs no room on the disk."""
        if self._format == "npy":
            return self._reply(len(array.npy_header()) + array.nbytes, array.npy, tag)
        return self.written(lambda out: write_array(out, array, self._format), array.nbytes, tag)

    def written(self, write: Callable[[IO[bytes]], None], size: int, tag: str = "") -> Response:
        """`size` is that of the arrays."""
        file = io.BytesIO() if size <= _IN_MEMORY_BYTES else self._scratch_file(size)

        def chunks(start: int) -> Iterator[bytes]:
            with file:
                file.seek(start)
                while chunk := file.read(_CHUNK_BYTES):
                    yield chunk

        try:
            write(file)
            return self._reply(file.seek(0, io.SEEK_END), chunks, tag)
        except BaseException:
            file.close()
            raise

    def _scratch_file(self, size: int) -> IO[bytes]:
        folder = self._service.files.scratch
        needed = size * {"png": 0.5, "mat": 1.4}.get(self._format, 1)  # With their own spill.
        with self._service.database.read() as tx:
            if needed > space.for_files(tx, self._service.settings, folder):
                raise DiskFull(
                    f"The server's disk has no room to make a {self._format} file of "
                    f"{size / 1e6:,.0f} MB of arrays; format=npy needs none."
                )
        return tempfile.TemporaryFile(dir=folder)

    def _reply(self, size: int, chunks: Callable[[int], Iterator[bytes]], tag: str) -> Response:
        etag = f'"{self._name}-{size}-{__version__}{tag}"'
        kind = "inline" if self._format == "png" else "attachment"
        headers = {"Content-Disposition": f'{kind}; filename="{self._name}"'}
        wanted = self._range(size, etag)
        start, stop = wanted or (0, size)
        headers |= {"Accept-Ranges": "bytes", "ETag": etag, "Content-Length": str(stop - start)}
        if wanted:
            headers["Content-Range"] = f"bytes {start}-{stop - 1}/{size}"
        body = _first(stop - start, chunks(start))
        return StreamingResponse(body, 206 if wanted else 200, headers, MEDIA_TYPES[self._format])

    def _range(self, size: int, etag: str) -> tuple[int, int] | None:
        """Anything but one valid range of this very file gets all of it, as RFC 9110 allows."""
        headers = self._request.headers
        asked = re.fullmatch(r"bytes=(\d{0,19})-(\d{0,19})", headers.get("range", ""), re.A | re.I)
        if not asked or not any(asked.groups()) or headers.get("if-range", etag) != etag:
            return None
        first, last = (int(each) if each else None for each in asked.groups())
        if first is None:
            first, last = max(size - (last or 0), 0), None
        if last is not None and last < first:
            return None
        if first >= size:
            whole = {"Content-Range": f"bytes */{size}"}
            raise HTTPException(416, f"The range starts past the file's {size:,} bytes.", whole)
        return first, size if last is None else min(last + 1, size)


def _first(count: int, chunks: Iterator[bytes]) -> Iterator[bytes]:
    for chunk in chunks:
        yield chunk[:count]
        if (count := count - len(chunk)) <= 0:
            return
