"""The HTTP server is uvicorn, run on a socket that is already bound and inside the daemon's own event loop."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from streamnb.transports.deadlines import Deadlines
from streamnb.transports.http.cancelling import Cancellation

CONNECTIONS = 500
HEAD_SECONDS, HEAD_BYTES = 15, 2**16
TRANSFER_SECONDS = 65  # for a body or a response; a little longer than the app waits, so that it can say why


class HttpServer(uvicorn.Server):
    """This server limits its connections, and leaves the signals to the daemon."""

    def __init__(self, app: ASGIApp) -> None:
        protocol: Any = partial(BoundedHttpProtocol, Deadlines())
        options: dict[str, Any] = {"lifespan": "off", "ws": "none", "access_log": False, "proxy_headers": False}
        limits: dict[str, Any] = {"limit_concurrency": 2 * CONNECTIONS, "timeout_graceful_shutdown": 5}
        super().__init__(
            uvicorn.Config(Cancellation(app), http=protocol, log_config=None, log_level="error", **options, **limits)
        )

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # the daemon handles them


class BoundedHttpProtocol(HttpToolsProtocol):
    """This protocol sets a deadline whenever it is the client's turn, and limits the size of a request's head.

    uvicorn itself waits for ever for a head, for the rest of a body that was refused, and for a response to be read.
    """

    def __init__(self, waiting: Deadlines, **options: Any) -> None:
        super().__init__(**options)
        self._waiting = waiting
        self._head_bytes: int | None = 0  # None while a body is due

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        if len(self.connections) > CONNECTIONS:
            self._waiting.drop_longest()
        self._waiting.begin(transport, HEAD_SECONDS)

    def connection_lost(self, exc: Exception | None) -> None:
        self._waiting.end(self.transport)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        request = self.cycle if self._head_bytes is not None else object()
        super().data_received(data)
        if self._head_bytes is not None and self.cycle is request:  # all of this belonged to an unfinished head
            self._head_bytes += len(data)
            if self._head_bytes > HEAD_BYTES:
                self.transport.close()

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        self._waiting.begin(self.transport, TRANSFER_SECONDS)
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        if not self.cycle.response_complete and not self.flow.write_paused:
            self._waiting.end(self.transport)
        super().on_message_complete()

    def on_response_complete(self) -> None:
        if self.pipeline or self.transport.get_write_buffer_size():
            self._waiting.begin(self.transport, TRANSFER_SECONDS)
        elif not self.transport.is_closing():
            self._waiting.begin(self.transport, HEAD_SECONDS)
        super().on_response_complete()
