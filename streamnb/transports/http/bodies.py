"""Reading the bodies of requests."""

import asyncio
import codecs

from starlette.requests import ClientDisconnect, Request

from streamnb.errors import Refusal
from streamnb.messages.parsing import LARGEST_MESSAGE, too_large

BODY_SECONDS, BUFFERED_BYTES = 60, 256 * 2**20


class BodyReader:
    """Reads request bodies within a size, a time, and a memory budget for all of them together."""

    def __init__(self) -> None:
        self._buffered = 0

    async def read(self, request: Request) -> bytes:
        if int(request.headers.get("content-length", 0)) > LARGEST_MESSAGE:
            raise too_large()
        body = bytearray()
        try:
            async with asyncio.timeout(BODY_SECONDS):
                async for chunk in request.stream():
                    body += chunk
                    self._buffered += len(chunk)
                    if len(body) > LARGEST_MESSAGE:
                        raise too_large()
                    if self._buffered > BUFFERED_BYTES and len(body) > 2**20:
                        raise Refusal("unavailable", "too many large requests at once: try again")
            return bytes(body).removeprefix(codecs.BOM_UTF8)
        except (TimeoutError, ClientDisconnect):
            raise Refusal("malformed", f"the body didn't arrive whole within {BODY_SECONDS} seconds") from None
        finally:
            self._buffered -= len(body)
