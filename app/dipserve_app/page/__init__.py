"""The web page: static files, and the few routes that only it needs.

All of it lies at `/` and under `/page/`, holds no user's data, and needs no key.
"""

from fastapi import FastAPI

from .files import PageFiles
from .routes import router


def install(app: FastAPI) -> None:
    """Adds the page to `app`."""
    files = PageFiles()
    app.add_route("/", files.index, include_in_schema=False)
    app.include_router(router, prefix="/page", include_in_schema=False)
    app.mount("/page/static", files)
