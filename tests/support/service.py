"""A real dipserve: API processes and workers on one set of settings."""

import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path

import httpx

from dipserve_store import jobs, keys
from dipserve_store.database import Database
from dipserve_store.migrations import migrate
from dipserve_store.settings import Settings

from .api import Api
from .processes import Process, free_port
from .servers import Postgres, Redis

DIPSERVE = (sys.executable, "-P", "-m", "dipserve")


class Service(Process):
    """One `dipserve serve`."""

    def __init__(self, arguments, log, **options):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.api = Api(self.url)
        super().__init__([*DIPSERVE, "serve", "--port", self.port, *arguments], log, **options)

    def start(self):
        return super().start().wait_until(lambda: self._answers("/healthz"), "the API")

    def wait_ready(self):
        return self.wait_until(lambda: self._answers("/readyz"), "a worker")

    def _answers(self, path):
        with suppress(httpx.TransportError):
            return self.api.get(path).status_code == 200
        return False


class Deployment:
    """Keyword arguments are settings: `lease_seconds=3` sets DIPSERVE_LEASE_SECONDS."""

    def __init__(self, folder, environment=None, **settings):
        self.folder = Path(folder)
        self.settings = {"data_dir": self.folder / "data", **settings}
        self.processes = []
        foreign = ("DIPSERVE_", "AWS_")
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(foreign)}
        self._environment = {"OMP_NUM_THREADS": "1", **inherited, **(environment or {})}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()
        if "database" in vars(self):
            self.database.engine.dispose()

    def environment(self, **settings):
        chosen = {f"DIPSERVE_{k.upper()}": str(v) for k, v in (self.settings | settings).items()}
        return {name: value for name, value in (self._environment | chosen).items() if value}

    def serve(self, *arguments, workers=0, **settings):
        """Answers on return, but may have no worker yet."""
        return self.start(Service, ["--workers", workers, *arguments], **settings)

    def worker(self, command=(*DIPSERVE, "worker"), **settings):
        return self.start(Process, command, **settings)

    def run(self, *arguments, timeout=120, **settings):
        """A command that ends by itself."""
        return subprocess.run(
            [*DIPSERVE, *map(str, arguments)],
            env=self.environment(**settings),
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=timeout,
        )

    def create_key(self, name, *options):
        with self.database.write() as tx:
            return keys.create(tx, name, admin="--admin" in options)

    @cached_property
    def database(self):
        """The deployment's own, to look into or to disturb."""
        database = Database.open(Settings(**self.settings))
        migrate(database)
        return database

    def stored(self, job_id):
        with self.database.read() as tx:
            return jobs.get(tx, keys.LOCAL_USER, job_id)

    def start(self, kind, command, **settings):
        log = self.folder / f"{len(self.processes)}.log"
        process = kind(command, log, env=self.environment(**settings), cwd=self.folder)
        self.processes.append(process)
        return process.start()


@contextmanager
def running_service(workers=1, **settings):
    """A keyless service on the embedded parts, ready to run jobs.

    Its `deployment.create_key(name)` locks it.
    """
    with scratch_deployment("embedded", **settings) as (deployment, _):
        service = deployment.serve(workers=workers)
        service.deployment = deployment
        yield service.wait_ready() if workers else service


@contextmanager
def scratch_deployment(stack, **settings):
    """An empty deployment with its servers: none if `embedded`, else PostgreSQL and Redis."""
    with ExitStack() as parts:
        folder, servers = parts.enter_context(tempfile.TemporaryDirectory()), []
        if stack != "embedded":
            postgres, redis = servers = [parts.enter_context(each()) for each in (Postgres, Redis)]
            settings |= {"database_url": postgres.new_database(), "broker_url": redis.new_url()}
        yield parts.enter_context(Deployment(folder, **settings)), servers
