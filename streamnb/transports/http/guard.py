"""The guard decides who may call the daemon: it checks the bearer token, and keeps other sites' pages out."""

import hmac
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from streamnb.transports.http.console.page import STATIC, console_page

PROBES = ("/healthz", "/readyz", "/readyz/scoring")
OPEN_PATHS = (*PROBES, "/metrics")


class AccessGuard:
    """This ASGI middleware answers 401 or 403 to a request that may not pass.

    The probes, the metrics and the console's static files need no token.
    """

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self.app, self.token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._rejection(scope) or self.app)(scope, receive, send)

    def _rejection(self, scope: Scope) -> Response | None:
        headers, path = {name: value.decode("latin-1") for name, value in scope["headers"]}, scope["path"]
        host, origin = headers.get(b"host", "localhost"), headers.get(b"origin")
        if not self.token and not is_loopback(host) and path not in PROBES:
            # A page can point its own name at 127.0.0.1, and would then count as the same origin.
            return JSONResponse({"error": "without a token, the Host must be localhost or a loopback address"}, 403)
        if path in OPEN_PATHS or path.startswith(STATIC):
            return None
        # The browser sets this header itself, so it is right even behind a proxy that changes the Host.
        site = headers.get(b"sec-fetch-site")
        is_foreign = site != "same-origin" and origin is not None and origin.partition("://")[2] != host
        if is_foreign or (path != "/" and site in ("cross-site", "same-site")):
            advice = "a proxy must pass the Host header on, with its port"
            return JSONResponse({"error": f"requests from another site's page are refused; {advice}"}, 403)
        scheme, _, given = headers.get(b"authorization", "").partition(" ")
        if not self.token or (
            scheme.lower() == "bearer" and hmac.compare_digest(given.encode("latin-1"), self.token.encode())
        ):
            return None
        # The console's page holds no data, and asks for the token itself.
        response = console_page() if path == "/" else JSONResponse({"error": "a valid bearer token is needed"})
        response.status_code, response.headers["WWW-Authenticate"] = 401, "Bearer"
        return response


def is_loopback(address: str) -> bool:
    """Return whether `HOST` or `HOST:PORT` names this machine's loopback interface."""
    try:
        host = urlsplit(f"//{address}").hostname or ""
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False
