"""The web page: static files, and the few routes that only it needs."""

from fastapi import FastAPI


def install(app: FastAPI) -> None:
    """Adds the page to `app`."""
