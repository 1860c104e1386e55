"""Who may call. This is middleware, so that a stranger is refused before their body is read."""

import ipaddress
import re

from fastapi import HTTPException
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from dipserve_store import keys
from dipserve_store.errors import StoreError

from .problems import explain
from .service import Service

_GUARDED = ("/v1/", "/metrics")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def unauthorized(detail: str) -> HTTPException:
    return HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


class AccessControl:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service = app, service
        self._locked = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            try:
                await self._admit(HTTPConnection(scope))
            except (HTTPException, StoreError) as error:
                return await explain(error)(scope, receive, send)
        return await self._app(scope, receive, send)

    async def _admit(self, request: HTTPConnection) -> None:
        path = request.scope["path"].removeprefix(request.scope.get("root_path", ""))
        guarded, foreign = path.startswith(_GUARDED), _foreign_part(request)
        if path == "/healthz" or not (guarded or foreign):
            return
        # A service that has had a key stays locked, so only "no" needs asking again.
        self._locked = self._locked or await self._service.read(keys.any_made)
        if not self._locked and foreign:
            raise HTTPException(
                403,
                f"Found {foreign}. With no API keys, this service answers only its own machine "
                "and its own page. Make a key with `dipserve keys create NAME`.",
            )
        if guarded:
            request.state.caller = (
                await self._identify(request) if self._locked else keys.LOCAL_USER
            )

    async def _identify(self, request: HTTPConnection) -> keys.Caller:
        scheme, _, key = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            detail = "This service needs an API key. Send it as `Authorization: Bearer KEY`."
        elif caller := await self._service.read(lambda tx: keys.identify(tx, key.strip())):
            return caller
        else:
            detail = "The API key is unknown or revoked."
        raise unauthorized(detail)


def _foreign_part(request: HTTPConnection) -> str | None:
    """What shows that a request comes from another machine, or from another site's web page."""
    host, origin = request.headers.get("host", ""), request.headers.get("origin")
    if request.client and not is_loopback(request.client.host):
        return f"the address {request.client.host}"
    if not is_loopback(re.sub(r":\d+$", "", host)):
        return f"Host {host!r}"
    if origin is not None and origin.partition("://")[2] != host:
        return f"Origin {origin!r}"
    return None
