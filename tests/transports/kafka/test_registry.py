"""Ways of other makers' registries, as their manuals describe them, against a stand-in."""

import io
import json
import threading
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import unquote

import fastavro
import pytest

from streamnb.messages.layout import FieldPaths, Layout
from streamnb.transports.kafka.feed.records import Reader
from streamnb.transports.kafka.feed.registry import RegistryUnavailable
from streamnb.transports.kafka.settings import KafkaSettings
from tests.registry import record

TEXT = record("value", text="string")
DECIMAL = {"type": "bytes", "logicalType": "decimal", "precision": 1_000_000, "scale": 0}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        reply = self.server.replies.get(unquote(self.path))
        self.send_response(200 if reply else self.server.unknown)
        self.end_headers()
        self.wfile.write(json.dumps(reply or {"error_code": 40403}).encode())


@pytest.fixture
def registry():
    """It has `replies` by path, and answers any other path with the status `unknown`."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.replies, server.unknown = {"/schemas/types": ["AVRO"]}, 404
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def read(registry):
    readers = {}

    def read(value, key=None, headers=(), format="avro", topic="a", fields=None):
        url = f"http://127.0.0.1:{registry.server_port}"
        settings = KafkaSettings(input=["a", "b"], format=format, registry={"url": url})
        reader = readers.setdefault(format, Reader(settings, lambda _: Layout(FieldPaths(**fields or {}))))
        place = {"topic": topic, "partition": 0, "offset": 0, "timestamp": 1}
        return reader.message(SimpleNamespace(**place, key=key, value=value, headers=headers))

    return read


def registered(schema, **more):
    return {"schema": json.dumps(schema)} | more


def framed(id, schema, value):
    fastavro.schemaless_writer(data := io.BytesIO(), schema, value)
    return b"\0" + id.to_bytes(4) + data.getvalue()


def test_an_unknown_id_that_gets_403_is_refused_but_a_wrong_login_is_waited_out(registry, read):
    registry.unknown = 403
    assert "schema id 9" in str(read(framed(9, TEXT, {"text": "a"})))
    registry.replies.clear()
    with pytest.raises(RegistryUnavailable, match="username and password"):
        read(framed(10, TEXT, {"text": "a"}))


@pytest.mark.parametrize("number", [7, 2**24, 2**40])
def test_a_key_that_is_a_long_is_not_taken_for_a_frame(registry, read, number):
    registry.replies["/schemas/ids/1"], registry.unknown = registered(TEXT), 403
    assert read(framed(1, TEXT, {"text": "hello"}), key=number.to_bytes(8)).content == "hello"


def test_an_id_means_another_schema_in_each_topics_context(registry, read):
    other = record("other", number="long", text="string")
    registry.replies["/schemas/ids/1?subject=a-value"] = registered(TEXT)
    registry.replies["/schemas/ids/1?subject=b-value"] = registered(other)
    assert read(framed(1, TEXT, {"text": "one"})).content == "one"
    assert read(framed(1, other, {"number": 5, "text": "two"}), topic="b").content == "two"


@pytest.mark.parametrize("context", ["", ":.staging:"])
def test_a_reference_that_has_been_deleted_is_found_in_its_context(registry, read, context):
    references = [{"name": "value", "subject": "texts", "version": 3}]
    registry.replies["/schemas/ids/1"] = registered(["value"], references=references, subject=f"{context}a-value")
    registry.replies[f"/subjects/{context}texts/versions/3?deleted=true"] = registered(TEXT)
    assert read(framed(1, [TEXT], {"text": "hello"})).content == "hello"


def test_a_default_that_does_not_fit_its_type_costs_nothing(registry, read):
    schema = {"type": "record", "name": "value", "fields": [{"name": "text", "type": "string", "default": None}]}
    registry.replies["/schemas/ids/1"] = registered(schema)
    assert read(framed(1, TEXT, {"text": "hello"})).content == "hello"


def test_a_huge_decimal_is_refused(registry, read):
    registry.replies["/schemas/ids/1"] = registered(record("value", text="string", amount=DECIMAL))
    value = framed(1, record("value", text="string", amount="bytes"), {"text": "a", "amount": b"\1" * 300_000})
    assert read(value).cause == "too_large"


@pytest.mark.parametrize("where", ["id", "a path", "the key"])
def test_a_decimal_id_keeps_every_digit(registry, read, where):
    name, id = "number" if where == "a path" else "id", Decimal(2**70 + 1)
    schemas = [
        TEXT if where == "the key" else record("value", text="string", **{name: DECIMAL}),
        record("k", id=DECIMAL),
    ]
    registry.replies |= {f"/schemas/ids/{number + 1}": registered(each) for number, each in enumerate(schemas)}
    key = framed(2, schemas[1], {"id": id}) if where == "the key" else None
    message = read(framed(1, schemas[0], {"text": "a", name: id}), key, fields={"id": name} if name != "id" else {})
    assert message.id == str(id)


@pytest.mark.parametrize(("key", "id"), [(b'"t-7"', "t-7"), (b'{"shop": "a", "id": 7}', "a,7")])
def test_a_framed_json_key_gives_its_value(read, key, id):
    assert read(b'\0\0\0\0\1{"text": "a"}', b"\0\0\0\0\2" + key, format="registry-json").id == id


@pytest.mark.parametrize("format", ["avro", "registry-json", "json"])
@pytest.mark.parametrize(
    ("frame", "name"),
    [(b"\0" + (7).to_bytes(8), "8-byte"), (b"\1" + bytes(range(16)), "GUID"), (b"\3\0" + bytes(range(16)), "Glue")],
)
def test_a_frame_that_is_not_read_is_named(read, format, frame, name):
    assert name in str(read(frame + b'{"text": "hello"}', format=format))


def test_a_schema_that_is_named_in_a_header_is_not_guessed_from_the_data(read):
    assert "GUID" in str(read(b"\0\0\0\0\1abc", headers=[("__value_schema_id", b"\1" + bytes(16))]))
