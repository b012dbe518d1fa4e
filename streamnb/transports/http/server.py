"""uvicorn on a socket that is already bound, inside the daemon's own event loop."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

CONNECTIONS = 500
HEAD_SECONDS, HEAD_BYTES = 15, 2**16


class Server(uvicorn.Server):
    def __init__(self, app: ASGIApp) -> None:
        options: dict[str, Any] = {"lifespan": "off", "ws": "none", "access_log": False, "proxy_headers": False}
        limits: dict[str, Any] = {"limit_concurrency": CONNECTIONS, "timeout_graceful_shutdown": 5}
        super().__init__(uvicorn.Config(app, http=BoundedHead, log_config=None, log_level="error", **options, **limits))

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # the daemon handles them


class BoundedHead(HttpToolsProtocol):
    """uvicorn waits for ever for a request's headers, and holds however many come."""

    _deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._expect_head()

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._expect_head()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self._deadline:
            self._head_bytes += len(data)
            if self._head_bytes > HEAD_BYTES:
                self.transport.close()

    def on_headers_complete(self) -> None:
        if self._deadline:
            self._deadline = self._deadline.cancel()  # type: ignore[func-returns-value]
        super().on_headers_complete()

    def _expect_head(self) -> None:
        if not self._deadline:
            self._deadline, self._head_bytes = self.loop.call_later(HEAD_SECONDS, self.transport.close), 0
