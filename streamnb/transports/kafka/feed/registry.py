"""Values in a schema registry's frame are decoded with schemas that are fetched from the registry."""

import json
import ssl
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from streamnb.errors import Failure, Refusal
from streamnb.messages.parsing import parse_json, unframed
from streamnb.transports.kafka.client.web import NoAnswer, fetch_json
from streamnb.transports.kafka.feed.avro import AvroSchema
from streamnb.transports.kafka.settings import RegistrySettings

MOST_SCHEMAS, DEEPEST_REFERENCE = 1000, 20
UNKNOWN_SECONDS = 10  # before the registry is asked again for an id that it didn't know

Decoder = Callable[[bytes], Any]


class RegistryUnavailable(Failure):
    """The registry gives no usable answer. That is not the record's fault, so the feed waits and tries again."""


class SchemaRegistry:
    """This client fetches each schema once, and decodes Avro and JSON values by the schema id in their frame."""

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
        self._decoders: dict[int, Decoder] = {}
        self._refused: dict[int, tuple[float, str]] = {}  # until when, and why

    def decode(self, value: bytes) -> Any:
        id, data = unframed(value)
        if id >= 2**31:  # registries answer such an id as they answer a wrong address, which would stall the feed
            raise Refusal("malformed", f"the schema id {id} is too large to be one")
        if id not in self._decoders:
            self._fetch_decoder(id)
        return self._decoders[id](data)

    def _fetch_decoder(self, id: int) -> None:
        until, reason = self._refused.get(id, (0.0, ""))
        if time.monotonic() < until:
            raise Refusal("malformed", reason)
        if len(self._decoders) + len(self._refused) > MOST_SCHEMAS:
            self._decoders, self._refused = {}, {}
        try:
            self._decoders[id] = self._decoder(self._get(f"schemas/ids/{id}"))
        except RegistryUnavailable:
            raise
        except Exception as error:  # fastavro has many for a bad schema
            self._refused[id] = time.monotonic() + UNKNOWN_SECONDS, f"can't use the schema id {id}: {str(error)[:200]}"
            raise Refusal("malformed", self._refused[id][1]) from None

    def _decoder(self, registered: dict[str, Any]) -> Decoder:
        kind = registered.get("schemaType") or "AVRO"
        if kind not in ("AVRO", "JSON"):
            raise ValueError(f"it is {kind}, and only Avro and JSON are read")
        return parse_json if kind == "JSON" else self._schema(registered, {}, 0).decode

    def _schema(self, registered: dict[str, Any], named: dict[str, Any], depth: int) -> AvroSchema:
        for reference in registered.get("references") or () if depth < DEEPEST_REFERENCE else ():
            if reference["name"] not in named:
                path = f"subjects/{quote(reference['subject'], safe='')}/versions/{int(reference['version'])}"
                self._schema(self._get(path), named, depth + 1)
        return AvroSchema(json.loads(registered["schema"]), named)

    def _get(self, path: str) -> dict[str, Any]:
        try:
            status, reply = fetch_json(f"{self._url}/{path}", self._login, self._tls)
        except NoAnswer as error:
            raise RegistryUnavailable(f"the schema registry at {self._url} doesn't answer: {error}") from None
        if status == 404 and reply.get("error_code") in (40401, 40402, 40403):  # any other 404 means a wrong URL
            raise LookupError("the registry doesn't know it")
        if status != 200 or "schema" not in reply:
            advice = "check its username and password" if status in (401, 403) else "is it up, and at that address?"
            raise RegistryUnavailable(
                f"the schema registry at {self._url} gives no schema, but status {status}: {advice}"
            )
        return reply
