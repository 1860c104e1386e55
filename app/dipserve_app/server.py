"""Runs the application on uvicorn."""

import socket
import tempfile

import uvicorn

from dipserve_store import keys
from dipserve_store.errors import StoreError

from .access import is_loopback
from .main import create_app
from .service import Service


def listen(service: Service, host: str, port: int) -> socket.socket:
    """Refuses any address but loopback until there is a key."""
    with service.database.read() as tx:
        if not is_loopback(host) and not keys.any_made(tx):
            raise StoreError(
                f"Listening on {host!r} would let anyone in, since there are no API keys. "
                "Make one first, with `dipserve keys create NAME`."
            )
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family, backlog=2048)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run(service: Service, listener: socket.socket) -> None:
    """Serves until SIGINT or SIGTERM, and raises that signal again once requests have ended."""
    tempfile.tempdir = str(service.files.scratch)  # Multipart files spool here; /tmp may be memory.
    config = uvicorn.Config(
        create_app(service),
        log_config=None,
        access_log=False,
        ws="none",
        timeout_graceful_shutdown=5,
    )
    server = uvicorn.Server(config)
    service.stopping = lambda: server.should_exit
    server.run([listener])
