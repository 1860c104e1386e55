"""A kombu transport on one SQLite file, so that a single machine needs no broker server.

kombu's own SQLAlchemy transport polls once a second, keeps every message and leaks connections.
"""

import json
import sqlite3
from functools import cached_property
from queue import Empty
from typing import Any

from kombu.transport import virtual


class Channel(virtual.Channel):
    @cached_property
    def _file(self) -> sqlite3.Connection:
        path = self.connection.client.transport_options["path"]
        file = sqlite3.connect(path, timeout=5, isolation_level=None, check_same_thread=False)
        file.execute("CREATE TABLE IF NOT EXISTS messages (queue TEXT, payload TEXT)")
        return file

    def _put(self, queue: str, message: Any, **_: Any) -> None:
        self._file.execute("INSERT INTO messages VALUES (?, ?)", (queue, json.dumps(message)))

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        oldest = "SELECT rowid, payload FROM messages WHERE queue = ? ORDER BY rowid LIMIT 1"
        for row in self._file.execute(oldest, (queue,)).fetchall():
            taken = self._file.execute("DELETE FROM messages WHERE rowid = ? AND payload = ?", row)
            if taken.rowcount:
                return json.loads(row[1])
        raise Empty

    def _size(self, queue: str) -> int:
        count = "SELECT count(*) FROM messages WHERE queue = ?"
        return int(self._file.execute(count, (queue,)).fetchall()[0][0])

    def _purge(self, queue: str) -> int:
        return self._file.execute("DELETE FROM messages WHERE queue = ?", (queue,)).rowcount


class Transport(virtual.Transport):
    Channel = Channel
    driver_type = "sql"
    driver_name = "sqlite"
    polling_interval = 0.025
    connection_errors = (*virtual.Transport.connection_errors, sqlite3.OperationalError)  # type: ignore[assignment]
