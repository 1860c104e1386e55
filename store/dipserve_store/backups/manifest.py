"""What a backup holds, and the check that it still does."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from pydantic import BaseModel, ValidationError
from sqlalchemy import URL, Connection, ExceptionContext, create_engine, event, text

from ..errors import StoreError

MANIFEST, DATABASE, UPLOADS = "backup.json", "dipserve.db", "uploads"


class Manifest(BaseModel):
    made_at: datetime
    version: str
    revision: str
    """Of the schema."""
    database_sha256: str
    jobs: int
    uploads: int
    keys: int
    missing_files: list[str]
    """The hashes of uploads whose files were lost or damaged in the service."""


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def connected(folder: Path, *, writable: bool = False) -> Iterator[Connection]:
    """The backup's database, which may lie on a medium that cannot be written."""

    def explain(context: ExceptionContext) -> None:
        """Its faults must not pass for an outage of the service's database."""
        raise StoreError(f"The backup's database gave an error: {context.original_exception}.")

    query = {"uri": "true", "immutable": "0" if writable else "1"}
    address = (folder / DATABASE).resolve().as_uri()
    engine = create_engine(URL.create("sqlite", database=address, query=query))
    event.listen(engine, "handle_error", explain)
    try:
        with engine.connect() as connection:
            yield connection
    finally:
        engine.dispose()


def file_hashes(tx: Connection) -> set[str]:
    return set(tx.scalars(text("SELECT sha256 FROM uploads")))


def verify(folder: Path) -> Manifest:
    """Reads every byte. Raises `StoreError` for the first fault."""

    def damaged(cause: str) -> StoreError:
        return StoreError(f"The backup in {folder} is damaged or incomplete: {cause}.")

    def check_file(path: Path, sha256: str) -> None:
        if not path.is_file() or sha256_of(path) != sha256:
            raise damaged(f"{path.relative_to(folder)} is missing or has changed")

    try:
        manifest = Manifest.model_validate_json((folder / MANIFEST).read_bytes())
    except FileNotFoundError:
        raise StoreError(f"{folder} is not a backup: it has no {MANIFEST}.") from None
    except ValidationError:
        raise damaged(f"{MANIFEST} cannot be read") from None
    check_file(folder / DATABASE, manifest.database_sha256)
    with connected(folder) as tx:
        if tx.scalar(text("PRAGMA integrity_check")) != "ok":
            raise damaged("its database fails SQLite's check")
        if orphan := tx.execute(text("PRAGMA foreign_key_check")).first():
            raise damaged(f"a row of {orphan[0]} belongs to nothing")
        hashes = file_hashes(tx)
    for sha256 in sorted(hashes - set(manifest.missing_files)):
        check_file(folder / UPLOADS / sha256, sha256)
    return manifest
