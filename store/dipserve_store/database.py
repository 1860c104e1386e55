"""Connections, transactions and the clock, alike on SQLite and PostgreSQL."""

import json
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any, Self

from sqlalchemy import URL, Connection, Double, create_engine, event, exc, func, make_url, select
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.expression import FunctionElement

from .errors import DiskFull, Unavailable
from .settings import Settings

_OUTAGES = (exc.OperationalError, exc.InterfaceError, exc.InternalError, exc.TimeoutError)
_POSTGRESQL_DISK_FULL = "53100"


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
    if connection.execute("PRAGMA page_count").fetchall() == [(0,)]:
        connection.execute("PRAGMA auto_vacuum = FULL")  # Deleting jobs then frees the disk.
    # Not WAL: before 3.51.3 it can lose commits when several processes write.
    connection.executescript(
        "PRAGMA journal_mode = TRUNCATE; PRAGMA foreign_keys = ON; PRAGMA secure_delete = FAST"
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
        except _OUTAGES as error:
            cause = getattr(error, "orig", error)
            if (
                getattr(cause, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
                or getattr(cause, "sqlstate", None) == _POSTGRESQL_DISK_FULL
            ):
                raise DiskFull from cause
            raise Unavailable("The database does not answer. Try again shortly.") from cause

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One transaction. On SQLite it holds the only write lock from its start."""
        with self.read() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    def is_locked(self) -> bool:
        """Whether another process keeps all others out, which only SQLite allows."""
        if not self.is_sqlite:
            return False
        with closing(sqlite3.connect(str(self.engine.url.database), timeout=2)) as probe:
            try:
                probe.execute("BEGIN EXCLUSIVE")
            except sqlite3.OperationalError:
                return True
        return False


def take_turn(tx: Connection, subject: str) -> None:
    """Waits for other transactions that named the same subject, as SQLite's always do."""
    if tx.dialect.name == "postgresql":
        tx.execute(select(func.pg_advisory_xact_lock(zlib.crc32(subject.encode()))))
