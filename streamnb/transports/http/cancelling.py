"""A question ends when its client has gone, and a request that the daemon's stop cuts short is told so."""

import asyncio

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from streamnb.transports.http.json_api import json_response

STOPPING = "the daemon stopped before it could answer. What it had journalled takes effect, and asking again is safe"


class Cancellation:
    """This middleware cancels a GET when its connection closes. Other requests may change something, and go on."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_begun = False

        async def sending(message: Message) -> None:
            nonlocal has_begun
            has_begun = True
            await send(message)

        try:
            if scope["method"] == "GET":
                await self._until_disconnected(scope, receive, sending)
            else:
                await self.app(scope, receive, sending)
        except asyncio.CancelledError:
            if has_begun:
                raise
            refusal = {"outcome": "refused", "cause": "unavailable", "error": STOPPING}
            await json_response(refusal, 503)(scope, receive, send)

    async def _until_disconnected(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def disconnected() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass

        answering = asyncio.ensure_future(self.app(scope, receive, send))
        watching = asyncio.ensure_future(disconnected())
        try:
            await asyncio.wait([answering, watching], return_when=asyncio.FIRST_COMPLETED)
            if answering.done():
                answering.result()
        finally:
            answering.cancel()
            watching.cancel()
