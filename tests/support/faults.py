"""The same faults for either stack: its broker and its database go away, and come back."""

import signal
import sqlite3
from contextlib import closing, contextmanager

LEASE_SECONDS = 4


class Faults:
    def __init__(self, deployment, postgres=None, redis=None):
        self._data, self._postgres, self._redis = deployment.settings["data_dir"], postgres, redis

    def database_down(self):
        return _stopped(self._postgres) if self._postgres else _locked(self._data / "dipserve.db")

    def broker_down(self):
        return _stopped(self._redis) if self._redis else _locked(self._data / "broker.db")

    def broker_frozen(self):
        return frozen(self._redis.process) if self._redis else self.broker_down()

    def flush_broker(self):
        if self._redis:
            self._redis.flush()
        else:
            with _locked(self._data / "broker.db") as file:
                file.execute("DELETE FROM messages")

    @contextmanager
    def between_transactions(self):
        """A process frozen in here holds no SQLite lock, which would stop all the others."""
        if self._postgres:
            yield
        else:
            with self.database_down(), self.broker_down():
                yield


@contextmanager
def frozen(process):
    process.send(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send(signal.SIGCONT)


@contextmanager
def _stopped(server):
    server.stop()
    try:
        yield
    finally:
        server.start()


@contextmanager
def _locked(path):
    with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as file:
        file.execute("BEGIN EXCLUSIVE")
        yield file
        file.execute("COMMIT")
