"""One request and one reply on each connection, bounded in size and time."""

import asyncio
import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import IPv4Network, IPv6Network, ip_address
from typing import Any

from streamnb.engine.message import LARGEST_MESSAGE, Incoming
from streamnb.engine.model import FilterModel
from streamnb.engine.result import Result
from streamnb.engine.service import Service
from streamnb.transports.spamd.marking import mark
from streamnb.transports.spamd.settings import THIS_MACHINE, SpamdSettings

log = logging.getLogger(__name__)

CONNECTIONS, HEAD_SECONDS, SECONDS, BUFFERED_BYTES = 500, 10, 60, 256 * 2**20
REQUIRED = 5.0  # SpamAssassin's usual threshold, to which the cut-off is scaled
_CODES = {"DATAERR": 65, "SOFTWARE": 70, "TEMPFAIL": 75, "PROTOCOL": 76, "NOPERM": 77}
_REQUEST = re.compile(r"(CHECK|SYMBOLS|REPORT|REPORT_IFSPAM|PROCESS|HEADERS|TELL|PING|SKIP) SPAMC/(\d\.\d)")


class Rejected(Exception):
    """Answered with a status line alone, on which clients pass the mail on unmarked."""


class Spamd:
    def __init__(self, service: Service, settings: SpamdSettings) -> None:
        self.service, self.settings = service, settings
        self._connections = self._buffered = 0

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._connections += 1
        body = bytearray()
        try:
            async with asyncio.timeout(SECONDS):
                writer.write(await self._reply(reader, writer.get_extra_info("peername"), body))
                writer.write_eof()
                await writer.drain()
                async with asyncio.timeout(1):  # closing with input unread would lose the reply
                    while await reader.read(2**16):
                        pass
                writer.close()
                await writer.wait_closed()
        except OSError:  # timeouts too
            if writer.transport.get_write_buffer_size():
                writer.transport.abort()
        finally:
            self._connections -= 1
            self._buffered -= len(body)
            writer.close()

    async def finish(self) -> None:
        """Give the requests in hand a moment."""
        for _ in range(30):
            await asyncio.sleep(0.1 if self._connections else 0)

    async def _reply(self, reader: asyncio.StreamReader, peer: Any, body: bytearray) -> bytes:
        try:
            if not _allowed(peer, (*self.settings.allow, *THIS_MACHINE)):
                raise Rejected("NOPERM")
            if self._connections > CONNECTIONS:
                raise Rejected("TEMPFAIL")
            verb, version, headers = await asyncio.wait_for(_read_head(reader), HEAD_SECONDS)
            if verb in ("PING", "SKIP"):
                return b"SPAMD/1.5 0 PONG\r\n" if verb == "PING" else b""
            if verb == "TELL" and not _allowed(peer, self.settings.tell):
                raise Rejected("NOPERM")
            await self._read_body(reader, headers, body)
            message = Incoming("email", bytes(body))
            return await (self._tell(message, headers) if verb == "TELL" else self._check(message, verb, version))
        except Rejected as rejected:
            status = str(rejected)
        except OSError:
            raise
        except Exception as error:
            log.error("spamd: scoring failed with %s, and the mail goes through unmarked", type(error).__name__)
            status = "SOFTWARE"
        return f"SPAMD/1.0 {_CODES[status]} EX_{status}\r\n".encode()

    async def _read_body(self, reader: asyncio.StreamReader, headers: dict[str, str], body: bytearray) -> None:
        length = headers.get("content-length")
        if "compress" in headers or (length is not None and not re.fullmatch("[0-9]{1,18}", length)):
            raise Rejected("PROTOCOL")
        if length and int(length) > LARGEST_MESSAGE:
            raise Rejected("DATAERR")
        wanted = int(length) if length else LARGEST_MESSAGE + 1
        while len(body) < wanted and (chunk := await reader.read(wanted - len(body))):
            body += chunk
            self._buffered += len(chunk)
            if self._buffered > BUFFERED_BYTES and len(body) > 2**20:
                raise Rejected("TEMPFAIL")
        if length and len(body) < wanted:
            raise Rejected("PROTOCOL")

    async def _handle(self, message: Incoming) -> Result:
        (result,) = await self.service.handle([message], "spamd")
        if refusal := result.outcome.refusal:
            log.warning("spamd: %s", refusal)
            raise Rejected("TEMPFAIL" if refusal.cause == "unavailable" else "DATAERR")
        return result

    async def _tell(self, message: Incoming, headers: dict[str, str]) -> bytes:
        message.by, message.forget = headers.get("user") or None, "local" in headers.get("remove", "")
        if "local" in headers.get("set", ""):
            message.label = headers.get("message-class", "").lower()
            if message.forget or message.label not in ("spam", "ham"):
                raise Rejected("PROTOCOL")
        outcome = (await self._handle(message)).outcome.name
        did = {"learned": "DidSet", "corrected": "DidSet", "forgotten": "DidRemove"}.get(outcome)
        return _ok([f"{did}: local"] if did else [])

    async def _check(self, message: Incoming, verb: str, version: str) -> bytes:
        result = await self._handle(message)
        assert result.judgement
        label, probabilities, score, verdict = result.judgement
        verdict = verdict or ("spam" if label == "spam" else "ham")
        model, spam = self.service.engine.fold.model(result.model), verdict == "spam"
        # Exim compares the points with the threshold itself, so rounding must not cross it.
        points = REQUIRED * score / (model.calibration.cutoff if isinstance(model, FilterModel) else REQUIRED)
        points = min(max(points, REQUIRED + 0.1), 999) if spam else max(min(points, REQUIRED - 0.1), -999)
        status = (
            f"score={points:.1f} required={REQUIRED} verdict={verdict} probability={probabilities.get('spam', 0):.4f}"
        )
        answer = f"Spam: {spam} ; {points:.1f} / {REQUIRED}"
        if verb == "CHECK":
            return _ok([answer])
        if verb == "SYMBOLS":
            body = f"STREAMNB_{verdict.upper()}".encode()
        elif verb.startswith("REPORT"):
            body = self._report(message, status) if spam or verb == "REPORT" else b""
        else:
            added = [f"X-Spam-Flag: {'YES' if spam else 'NO'}", f"X-Spam-Status: {'Yes' if spam else 'No'}, {status}"]
            head, rest = mark(message.content, added)
            body = head + rest if verb == "PROCESS" else head
        return _ok([answer] if version < "1.3" else [f"Content-length: {len(body)}", answer]) + body

    def _report(self, message: Incoming, status: str) -> bytes:
        terms = self.service.engine.explain(message)["explanation"]["terms"][:10]
        return "".join(
            [f"streamnb: {status}\n", *(f"{weight:+.3f} {name[:60]!a}\n" for name, weight in terms)]
        ).encode()


async def _read_head(reader: asyncio.StreamReader) -> tuple[str, str, dict[str, str]]:
    headers: dict[str, str] = {}
    with suppress(ValueError):  # a line over the reader's limit
        if request := _REQUEST.fullmatch((await reader.readline()).decode(errors="replace").strip()):
            for _ in range(100):
                if request[1] == "PING" or not (line := (await reader.readline()).decode(errors="replace").strip()):
                    return request[1], request[2], headers
                name, _, value = line.partition(":")
                headers[name.strip().lower()] = value.strip()[:200]
    raise Rejected("PROTOCOL")


def _ok(headers: list[str]) -> bytes:
    return "\r\n".join(["SPAMD/1.1 0 EX_OK", *headers, "", ""]).encode()


def _allowed(peer: Any, networks: Sequence[IPv4Network | IPv6Network]) -> bool:
    """A Unix socket's peer counts as 127.0.0.1."""
    address = ip_address(peer[0] if isinstance(peer, tuple) else "127.0.0.1")
    address = getattr(address, "ipv4_mapped", None) or address
    return any(address in network for network in networks)
