"""Connections, transactions and the clock, alike on SQLite and PostgreSQL."""

import json
import os
import re
import sqlite3
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, Self

from sqlalchemy import (
    URL,
    Connection,
    Double,
    Table,
    create_engine,
    event,
    exc,
    func,
    make_url,
    select,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.expression import FunctionElement

from .errors import Broken, DiskFull, StoreError, Unavailable
from .settings import Settings

_SQLITE_OUTAGES = (
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_CANTOPEN,
)
# Connections, deadlocks, resources, shutdowns, I/O, lock and idle timeouts, and a standby server.
_POSTGRESQL_OUTAGES = ("08", "40", "53", "57", "58", "55P03", "25P03", "25006")
_POSTGRESQL_DISK_FULL = "53100"
# libpq gives a refused connection no code, only the server's words.
_POSTGRESQL_REFUSAL = re.compile("authentication failed|no password|does not exist|pg_hba.conf")
_JOURNAL_BYTES, _LENT_BYTES = 4 * 2**20, 2**17
_INCREMENTAL = 2


class Now(FunctionElement[float]):
    """Seconds since 1970 by the database's clock, so that machines need not agree on the time."""

    type = Double()
    inherit_cache = True


@compiles(Now, "sqlite")
def _sqlite_now(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


@compiles(Now, "postgresql")
def _postgresql_now(*_: Any, **__: Any) -> str:
    return "date_part('epoch', statement_timestamp())"


def _set_up_sqlite(connection: sqlite3.Connection, _: object) -> None:
    # Not WAL: before 3.51.3 it can lose commits when several processes write. The journal keeps its
    # place on the disk, so a change that does not grow the database works when the disk is full.
    connection.executescript(
        f"PRAGMA journal_mode = PERSIST; PRAGMA journal_size_limit = {_JOURNAL_BYTES}; "
        "PRAGMA foreign_keys = ON; PRAGMA secure_delete = FAST"
    )


def _set_up_postgresql(lease_seconds: float, connection: Any, _: object) -> None:
    # A frozen process must not keep its rows locked for longer than its lease.
    connection.execute(f"SET idle_in_transaction_session_timeout = {lease_seconds * 1000:.0f}")
    connection.commit()


class Database:
    def __init__(self, url: URL, lease_seconds: float = 60) -> None:
        self.is_sqlite = url.get_backend_name() == "sqlite"
        arguments: dict[str, Any] = {"timeout": 30, "isolation_level": None}
        if not self.is_sqlite:
            url = url.set(drivername="postgresql+psycopg")
            arguments = {
                "connect_timeout": 5,
                "keepalives_idle": 10,
                "keepalives_interval": 5,
                "tcp_user_timeout": 30_000,
                "prepare_threshold": None,
            }
        self.file = Path(str(url.database)) if self.is_sqlite else None
        self.engine = create_engine(
            url,
            connect_args=arguments,
            pool_pre_ping=not self.is_sqlite,
            max_overflow=15,
            hide_parameters=True,
            json_serializer=partial(json.dumps, allow_nan=False),
        )
        set_up = _set_up_sqlite if self.is_sqlite else partial(_set_up_postgresql, lease_seconds)
        event.listen(self.engine, "connect", set_up)

    @classmethod
    def open(cls, settings: Settings) -> Self:
        if settings.database_url is None:
            return cls(URL.create("sqlite", database=str(settings.data_path("dipserve.db"))))
        return cls(make_url(settings.database_url), settings.lease_seconds)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Each statement sees what was committed before it. Raises `Unavailable` in an outage."""
        try:
            with self.engine.connect() as connection:
                yield connection
        except exc.DBAPIError as error:
            raise _explained(error.orig, error.connection_invalidated) from error.orig
        except (sqlite3.Error, exc.TimeoutError) as error:
            raise _explained(error, isinstance(error, exc.TimeoutError)) from error

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One transaction. On SQLite it holds the only write lock from its start."""
        with self.read() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    def shed(self, change: Callable[[Connection], object]) -> None:
        """A transaction that leads to free space, and so must work where there is none."""
        try:
            with self.write() as tx:
                change(tx)
        except DiskFull:
            if not self.is_sqlite:
                raise
            with self.write() as tx:  # An index may need a new page; the journal lends it.
                with suppress(FileNotFoundError):
                    os.truncate(self._journal, max(self._journal.stat().st_size - _LENT_BYTES, 0))
                change(tx)

    def allow_shrinking(self) -> None:
        """For a new SQLite file, or one of version 0.1.0, which shrank within each commit."""
        if self.is_sqlite:
            with self.read() as tx:
                if tx.exec_driver_sql("PRAGMA auto_vacuum").scalar() != _INCREMENTAL:
                    tx.exec_driver_sql(f"PRAGMA auto_vacuum = {_INCREMENTAL}")

    def reserve_journal(self) -> None:
        """Keeps room on the disk for SQLite's journal, as far as there is any."""
        if self.is_sqlite:
            # Under the write lock, and before any change, no process is using the journal.
            # Only SQLite creates it, which gives it the database's owner and permissions.
            with self.write(), suppress(OSError), self._journal.open("r+b", buffering=0) as journal:
                journal.write(bytes(max(_JOURNAL_BYTES - journal.seek(0, os.SEEK_END), 0)))

    def spare_bytes(self) -> int:
        """What `shrink` can give back."""
        if not self.is_sqlite:
            return 0
        with self.read() as tx:
            mode = tx.exec_driver_sql("PRAGMA auto_vacuum").scalar()
            return unused_bytes(tx) if mode == _INCREMENTAL else 0

    def shrink(self, size: int) -> None:
        """Gives up to `size` bytes of SQLite's free pages back to the disk."""
        try:
            with self.read() as tx:
                pages = size // tx.exec_driver_sql("PRAGMA page_size").scalar_one()
                # A script, since Python's `execute` stops this statement after its first page.
                tx.connection.executescript(f"PRAGMA incremental_vacuum({max(pages, 1)})")
        except DiskFull:  # The journal has less room than it should, and each step makes more.
            if pages <= 1:
                raise
            self.shrink(size // 4)

    @property
    def _journal(self) -> Path:
        assert self.file
        return Path(f"{self.file.resolve()}-journal")

    def is_locked(self) -> bool:
        """Whether another process keeps all others out, which only SQLite allows."""
        if not self.is_sqlite:
            return False
        with closing(sqlite3.connect(str(self.file), timeout=2)) as probe:
            try:
                probe.execute("BEGIN EXCLUSIVE")
            except sqlite3.OperationalError:
                return True
        return False


def _explained(cause: BaseException | None, is_unreachable: bool) -> StoreError:
    if (code := getattr(cause, "sqlite_errorcode", None)) is not None:
        is_full, is_outage = code == sqlite3.SQLITE_FULL, code % 256 in _SQLITE_OUTAGES
    elif state := getattr(cause, "sqlstate", None):
        is_full, is_outage = state == _POSTGRESQL_DISK_FULL, state.startswith(_POSTGRESQL_OUTAGES)
    else:  # psycopg gives no code where it reached no server.
        is_full, is_outage = False, _is_connection_error(cause)
    if is_full:
        return DiskFull()
    if is_outage or is_unreachable:
        return Unavailable("The database does not answer. Try again shortly.")
    return Broken("The database refused the request; the log has its reply.")


def _is_connection_error(cause: BaseException | None) -> bool:
    import psycopg  # SQLite's users need not wait for it to load.

    is_lost = isinstance(cause, psycopg.OperationalError | psycopg.InterfaceError)
    return is_lost and not _POSTGRESQL_REFUSAL.search(str(cause))


def unused_bytes(tx: Connection) -> int:
    """Free pages within SQLite's file."""
    pages, size = (tx.exec_driver_sql(f"PRAGMA {each}") for each in ("freelist_count", "page_size"))
    return int(pages.scalar_one() * size.scalar_one())


def upsert(tx: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    return (sqlite.insert if tx.dialect.name == "sqlite" else postgresql.insert)(table)


def take_turn(tx: Connection, subject: str) -> None:
    """Waits for other transactions that named the same subject, as SQLite's always do."""
    if tx.dialect.name == "postgresql":
        tx.execute(select(func.pg_advisory_xact_lock(zlib.crc32(subject.encode()))))
