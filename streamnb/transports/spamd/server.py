"""The spamd server takes one request on each connection and sends one reply, within limits of size and time."""

import asyncio
import logging
import os
import pwd
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import IPv4Network, IPv6Network, ip_address
from typing import Any

from streamnb.engine.actions.requests import new_action_id
from streamnb.engine.pipeline.batch import Origin
from streamnb.engine.service import Service
from streamnb.messages.message import Message, as_user
from streamnb.messages.outcomes import Answer
from streamnb.messages.parsing import LARGEST_MESSAGE
from streamnb.transports.deadlines import Deadlines
from streamnb.transports.spamd.marking import REQUIRED, mark, to_points
from streamnb.transports.spamd.settings import THIS_MACHINE, SpamdSettings

log = logging.getLogger(__name__)

CONNECTIONS, HEAD_SECONDS, SECONDS, BUFFERED_BYTES = 500, 10, 60, 256 * 2**20
_CODES = {"DATAERR": 65, "SOFTWARE": 70, "TEMPFAIL": 75, "PROTOCOL": 76, "NOPERM": 77}
_CAUSES = {
    "DATAERR": "refused",
    "SOFTWARE": "failed",
    "TEMPFAIL": "unavailable",
    "PROTOCOL": "malformed",
    "NOPERM": "forbidden",
}
_DID = {"learned": "DidSet", "corrected": "DidSet", "remembered": "DidSet", "forgotten": "DidRemove"}
SENT_BY = "sent:"  # before a user's name, since spamc has no other way to say that the user wrote the mail
_REQUEST = re.compile(r"(CHECK|SYMBOLS|REPORT|REPORT_IFSPAM|PROCESS|HEADERS|TELL|PING|SKIP) SPAMC/(\d\.\d)")


class Rejected(Exception):
    """The request is answered with a status line alone, on which clients pass the mail on unmarked.

    The exception's text is the status, which is a key of `_CODES`.
    """


@dataclass
class Exchange:
    """An exchange is the state of one connection. `has_mail` is true while a mail's verdict is still to be sent."""

    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    body: bytearray = field(default_factory=bytearray)
    has_mail: bool = False


class Spamd:
    """The server scores and learns mail for spamd's clients. It runs on the service's event loop.

    Its mail goes to `model` if the command line names one, and otherwise to a filter.
    """

    def __init__(self, service: Service, settings: SpamdSettings, model: str | None) -> None:
        self.service, self.settings, self.model = service, settings, model
        self._connections = self._buffered = 0
        self._waiting = Deadlines()
        self._administrators = {"root"}
        with suppress(KeyError):  # a container's user may have no name
            self._administrators.add(pwd.getpwuid(os.geteuid()).pw_name.lower())

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Handle one connection, from its request to its close."""
        exchange = Exchange(reader, writer)
        self._connections += 1
        try:
            reply = await self._reply(exchange)
            self._waiting.begin(writer.transport, SECONDS)
            writer.write(reply)
            writer.write_eof()
            await writer.drain()
            exchange.has_mail = False
            with suppress(TimeoutError):
                async with asyncio.timeout(1):  # closing with input unread would lose the reply
                    while await reader.read(2**16):
                        pass
            writer.close()
            await writer.wait_closed()
        except OSError:
            if exchange.has_mail:
                self.service.unscored_mail["disconnected"] += 1
        finally:
            self._waiting.end(writer.transport)
            self._connections -= 1
            self._buffered -= len(exchange.body)
            writer.close()

    async def finish(self) -> None:
        """Wait up to three seconds for the requests that are under way."""
        for _ in range(30):
            await asyncio.sleep(0.1 if self._connections else 0)

    async def _reply(self, exchange: Exchange) -> bytes:
        try:
            return await self._answer(exchange)
        except Rejected as rejected:
            status = str(rejected)
        except OSError:
            raise
        except Exception as error:
            log.error("spamd: scoring failed with %s, and the mail goes through unmarked", type(error).__name__)
            status = "SOFTWARE"
        if exchange.has_mail:
            self.service.unscored_mail["disconnected" if exchange.writer.is_closing() else _CAUSES[status]] += 1
            exchange.has_mail = False
        return f"SPAMD/1.0 {_CODES[status]} EX_{status}\r\n".encode()

    async def _answer(self, exchange: Exchange) -> bytes:
        connection, peer = exchange.writer.transport, exchange.writer.get_extra_info("peername")
        is_full = self._connections > CONNECTIONS and not self._waiting.drop_longest()
        self._waiting.begin(connection, HEAD_SECONDS)
        try:
            verb, version = await _read_request(exchange.reader)
        except Rejected:  # a probe that closes at once is no mail, but a client that we dropped may have had one
            exchange.has_mail = connection.is_closing()
            raise
        exchange.has_mail = verb not in ("PING", "SKIP", "TELL")
        if not _allowed(peer, (*self.settings.allow, *THIS_MACHINE)):
            raise Rejected("NOPERM")
        if is_full:
            raise Rejected("TEMPFAIL")
        if verb == "PING":
            return b"SPAMD/1.5 0 PONG\r\n"
        headers = await _read_headers(exchange.reader)
        if verb == "SKIP":
            return b""
        if verb == "TELL" and not _allowed(peer, self.settings.tell):
            raise Rejected("NOPERM")
        self._waiting.begin(connection, SECONDS)
        await self._read_body(exchange.reader, headers, exchange.body)
        if connection.is_closing():  # it was dropped, so the body may be cut short
            raise ConnectionAbortedError
        self._waiting.end(connection)
        message = Message("email", bytes(exchange.body))
        message.user, message.model = as_user(headers.get("user")), self.model or self.service.views.default_filter
        return await (self._tell(message, headers) if verb == "TELL" else self._check(message, verb, version))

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

    async def _handle(self, message: Message) -> Answer:
        (result,) = await self.service.handle(
            [message], "spamd", Origin(int(new_action_id(), 16) if message.label else 0)
        )
        if "error" in result:
            log.warning("spamd: %s", result["error"])
            raise Rejected("TEMPFAIL" if result["cause"] == "unavailable" else "DATAERR")
        return result

    async def _tell(self, message: Message, headers: dict[str, str]) -> bytes:
        """Learn or forget the mail, as a TELL request asks.

        spamc always names a user, by default whoever runs it. An administrator's lesson is no user's report.
        """
        message.by, message.forget = headers.get("user", "").lower() or None, "local" in headers.get("remove", "")
        if "local" in headers.get("set", ""):
            message.label = headers.get("message-class", "").lower()
            if message.forget or message.label not in ("spam", "ham"):
                raise Rejected("PROTOCOL")
        if message.user and message.user.startswith(SENT_BY):
            message.user, message.sent, message.label = as_user(message.user.removeprefix(SENT_BY)), True, None
        elif message.user in self._administrators:
            message.user = None
        outcome = (await self._handle(message))["outcome"]
        did = _DID.get(outcome)
        return _ok([f"{did}: local"] if did else [])

    async def _check(self, message: Message, verb: str, version: str) -> bytes:
        """Score the mail, and return the reply in the form that the verb asks for."""
        result = await self._handle(message)
        verdict = result.get("verdict") or ("spam" if result["label"] == "spam" else "ham")
        probabilities, spam = result["probabilities"], verdict == "spam"
        cutoff = self.service.views.figures(result["model"]).get("spam_cutoff", REQUIRED)
        points = to_points(result["score"], cutoff, spam)
        status = (
            f"score={points:.1f} required={REQUIRED} verdict={verdict} probability={probabilities.get('spam', 0):.4f}"
        )
        status += f" rule={result['rule']}" if "rule" in result else ""
        answer = f"Spam: {spam} ; {points:.1f} / {REQUIRED}"
        if verb == "CHECK":
            return _ok([answer])
        symbol = f"STREAMNB_{verdict.upper()}"
        if verb == "SYMBOLS":
            body = symbol.encode()
        elif verb.startswith("REPORT"):
            body = await self._report(message, status) if spam or verb == "REPORT" else b""
        else:
            # Rspamd needs these two to read the status, and spamass-milter takes any X-Spam-Flag for a yes.
            status += f" tests={symbol} autolearn=disabled"
            added = ["X-Spam-Flag: YES", f"X-Spam-Status: Yes, {status}"] if spam else [f"X-Spam-Status: No, {status}"]
            head, rest = mark(message.content, added)
            body = head + rest if verb == "PROCESS" else head
        return _ok([answer] if version < "1.3" else [f"Content-length: {len(body)}", answer]) + body

    async def _report(self, message: Message, status: str) -> bytes:
        terms = (await self.service.views.explain(message))["explanation"]["terms"][:10]
        return "".join(
            [f"streamnb: {status}\n", *(f"{weight:+.3f} {name[:60]!a}\n" for name, weight in terms)]
        ).encode()


async def _read_request(reader: asyncio.StreamReader) -> tuple[str, str]:
    """Read the request line, and return its verb and the protocol's version."""
    if not (request := _REQUEST.fullmatch(await _read_line(reader))):
        raise Rejected("PROTOCOL")
    return request[1], request[2]


async def _read_headers(reader: asyncio.StreamReader) -> dict[str, str]:
    headers: dict[str, str] = {}
    for _ in range(100):
        if not (line := await _read_line(reader)):
            return headers
        name, _, value = line.partition(":")
        headers[name.strip().lower()] = value.strip()[:200]
    raise Rejected("PROTOCOL")


async def _read_line(reader: asyncio.StreamReader) -> str:
    try:
        return (await reader.readline()).decode(errors="replace").strip()
    except ValueError:  # over the reader's limit
        raise Rejected("PROTOCOL") from None


def _ok(headers: list[str]) -> bytes:
    return "\r\n".join(["SPAMD/1.1 0 EX_OK", *headers, "", ""]).encode()


def _allowed(peer: Any, networks: Sequence[IPv4Network | IPv6Network]) -> bool:
    """Return whether the peer is in one of the networks. A Unix socket's peer counts as 127.0.0.1."""
    address = ip_address(peer[0] if isinstance(peer, tuple) else "127.0.0.1")
    address = getattr(address, "ipv4_mapped", None) or address
    return any(address in network for network in networks)
