"""Request bodies are read within limits, so that large or slow ones can't exhaust the daemon."""

import asyncio
import codecs

from starlette.requests import ClientDisconnect, Request

from streamnb.errors import Refusal
from streamnb.messages.parsing import LARGEST_MESSAGE, too_large

BODY_SECONDS, BUFFERED_BYTES = 60, 256 * 2**20


class BodyReader:
    """The reader limits each body's size and time, and the memory that all bodies under way take together."""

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
