"""PostgreSQL, Redis and an S3 server, each on loopback ports of its own."""

import itertools
import json
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psycopg
import redis
from obstore.exceptions import BaseError
from obstore.store import S3Store

from .processes import Process, free_port, port_answers, program


class Server:
    def __init__(self):
        # Not under pytest's folder, which the postgres user cannot enter.
        self.folder = Path(tempfile.mkdtemp(prefix="dipserve-test-"))
        self.port = free_port()
        self.process = None

    def __enter__(self):
        try:
            self.process = self.create()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        if self.process is not None:
            self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        self.process.start().wait_until(self.answers, type(self).__name__)

    def stop(self):
        self.process.kill()

    def answers(self):
        return port_answers(self.port)


class Postgres(Server):
    def create(self):
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        initdb = Path(program("initdb", *debian))
        options = {"cwd": self.folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            shutil.chown(self.folder, "postgres")
            options["user"] = "postgres"
        setup = [initdb, "-D", "data", "-U", "test", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run(setup, check=True, capture_output=True, **options)
        command = [initdb.with_name("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", self.port]
        return Process([*command, "-k", self.folder], self.folder / "log", **options)

    def stop(self):
        """As in a crash: the next start recovers from the log."""
        self.process.stop(signal.SIGQUIT)

    def answers(self):
        with suppress(psycopg.OperationalError), psycopg.connect(self._url("postgres")):
            return True
        return False

    def new_database(self):
        name = f"test_{secrets.token_hex(4)}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def _url(self, name):
        return f"postgresql://test@127.0.0.1:{self.port}/{name}"


class Redis(Server):
    def create(self):
        self._numbers = itertools.count()
        command = [program("redis-server"), "--bind", "127.0.0.1", "--port", self.port]
        return Process(
            [*command, "--save", "", "--databases", 1000], self.folder / "log", cwd=self.folder
        )

    def new_url(self):
        return f"redis://127.0.0.1:{self.port}/{next(self._numbers)}"

    def flush(self):
        with redis.Redis("127.0.0.1", self.port) as client:
            client.flushall()


class S3(Server):
    """SeaweedFS, with one bucket."""

    url = "s3://uploads/lab"

    def create(self):
        self.environment = {
            "AWS_ENDPOINT": f"http://127.0.0.1:{self.port}",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": secrets.token_hex(8),
        }
        credentials = {
            "accessKey": self.environment["AWS_ACCESS_KEY_ID"],
            "secretKey": self.environment["AWS_SECRET_ACCESS_KEY"],
        }
        user = {"name": "test", "credentials": [credentials], "actions": ["Admin", "Read", "Write"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [user]}))
        ports = [
            f"-{part}.port{kind}={self.port if (part, kind) == ('s3', '') else free_port()}"
            for part in ("master", "volume", "filer", "s3")
            for kind in ("", ".grpc")
        ]
        command = [program("weed"), "server", "-s3", "-s3.config=s3.json", "-dir=.", *ports]
        command += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
        command += ["-s3.port.iceberg=0", "-master.volumeSizeLimitMB=64", "-volume.max=32"]
        command += ["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
        command += ["-volume.minFreeSpace=0"]
        return Process(command, self.folder / "log", cwd=self.folder, env={"HOME": self.folder})

    def bucket(self):
        return S3Store(
            "uploads",
            endpoint=self.environment["AWS_ENDPOINT"],
            access_key_id=self.environment["AWS_ACCESS_KEY_ID"],
            secret_access_key=self.environment["AWS_SECRET_ACCESS_KEY"],
            client_options={"allow_http": True},
            retry_config={"max_retries": 0},
        )

    def answers(self):
        with suppress(BaseError, OSError):
            return self.bucket().put("probe", b"An admin's first write makes the bucket.")
        return False
