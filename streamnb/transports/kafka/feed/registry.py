"""Values in a schema registry's frame are decoded with schemas that are fetched from the registry."""

import json
import re
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from streamnb.errors import Failure, Refusal
from streamnb.messages.frames import unframed
from streamnb.messages.parsing import parse_json
from streamnb.transports.kafka.client.web import NoAnswer, fetch_json
from streamnb.transports.kafka.feed.avro import AvroSchema
from streamnb.transports.kafka.settings import RegistrySettings

MOST_SCHEMAS, DEEPEST_REFERENCE = 1000, 20
UNKNOWN_SECONDS = 10  # before the registry is asked again for an id that it didn't know
_CONTEXT = re.compile(r":\.[^:]*:")

Decoder = Callable[[bytes], Any]


class RegistryUnavailable(Failure):
    """The registry gives no usable answer. That is not the record's fault, so the feed waits and tries again."""


class SchemaRegistry:
    """This client fetches each schema once, and decodes Avro and JSON values by the schema id in their frame.

    Ids repeat between a registry's contexts, so a schema is known by its id together with its subject.
    """

    def __init__(self, settings: RegistrySettings) -> None:
        self._url = str(settings.url).rstrip("/")
        password = settings.password.get_secret_value() if settings.password else ""
        self._login = (settings.username, password) if settings.username else None
        try:
            self._tls = ssl.create_default_context(cafile=settings.ca_file)
            if settings.cert_file:
                self._tls.load_cert_chain(settings.cert_file, settings.key_file)
        except OSError as error:
            raise Failure(f"can't read the TLS files of kafka.registry: {error.strerror or error}") from None
        self._decoders: dict[tuple[int, str], Decoder] = {}
        self._refused: dict[tuple[int, str], tuple[float, str]] = {}  # until when, and why
        self._answered: str | None = None  # the last path that gave a schema

    def decode(self, value: bytes, subject: str) -> Any:
        id, data = unframed(value)
        if (id, subject) not in self._decoders:
            self._fetch_decoder(id, subject)
        return self._decoders[id, subject](data)

    def _fetch_decoder(self, id: int, subject: str) -> None:
        until, reason = self._refused.get((id, subject), (0.0, ""))
        if time.monotonic() < until:
            raise Refusal("malformed", reason)
        if len(self._decoders) + len(self._refused) > MOST_SCHEMAS:
            self._decoders, self._refused = {}, {}
        try:
            self._decoders[id, subject] = self._decoder(self._registered(id, subject))
        except RegistryUnavailable:
            raise
        except Exception as error:  # fastavro has many for a bad schema
            reason = f"can't use the schema id {id}: {str(error)[:200]}"
            self._refused[id, subject] = time.monotonic() + UNKNOWN_SECONDS, reason
            raise Refusal("malformed", reason) from None

    def _registered(self, id: int, subject: str) -> dict[str, Any]:
        """The subject leads the registry to the right context. A producer may name its subjects otherwise, though."""
        with suppress(LookupError):
            return self._get(f"schemas/ids/{id}?subject={quote(subject, safe='')}")
        return self._get(f"schemas/ids/{id}")

    def _decoder(self, registered: dict[str, Any]) -> Decoder:
        kind = registered.get("schemaType") or "AVRO"
        if kind not in ("AVRO", "JSON"):
            raise ValueError(f"it is {kind}, and only Avro and JSON are read")
        return parse_json if kind == "JSON" else self._schema(registered, {}, 0).decode

    def _schema(self, registered: dict[str, Any], named: dict[str, Any], depth: int) -> AvroSchema:
        """A reference without a context is in that of its schema, and stays in use after it has been deleted."""
        context = _CONTEXT.match(registered.get("subject") or "")
        for reference in registered.get("references") or () if depth < DEEPEST_REFERENCE else ():
            if reference["name"] not in named:
                subject = reference["subject"]
                subject = context[0] + subject if context and not _CONTEXT.match(subject) else subject
                path = f"subjects/{quote(subject, safe='')}/versions/{int(reference['version'])}?deleted=true"
                self._schema(self._get(path), named, depth + 1)
        return AvroSchema(json.loads(registered["schema"]), named)

    def _get(self, path: str) -> dict[str, Any]:
        status, reply = self._ask(path)
        if status == 404 and reply.get("error_code") in (40401, 40402, 40403):  # any other 404 means a wrong URL
            raise LookupError("the registry doesn't know it")
        if status == 403 and self._takes_our_login():  # Redpanda doesn't tell an unknown id from a forbidden one
            raise LookupError("the registry doesn't know it, or doesn't let this user read it")
        if status != 200 or "schema" not in reply:
            advice = "check its username and password" if status in (401, 403) else "is it up, and at that address?"
            raise RegistryUnavailable(
                f"the schema registry at {self._url} gives no schema, but status {status}: {advice}"
            )
        self._answered = path
        return reply

    def _takes_our_login(self) -> bool:
        """Ask for something that exists: a schema that it has given before, or else one of its lists."""
        paths = [self._answered] if self._answered else ["schemas/types", "subjects", "schemas/ids/1"]
        return any(self._ask(path)[0] == 200 for path in paths)

    def _ask(self, path: str) -> tuple[int, dict[str, Any]]:
        try:
            return fetch_json(f"{self._url}/{path}", self._login, self._tls)
        except NoAnswer as error:
            raise RegistryUnavailable(f"the schema registry at {self._url} doesn't answer: {error}") from None
