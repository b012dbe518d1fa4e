"""Avro values are decoded within limits, since a few bytes can claim a list of billions, or nest without end."""

import io
from collections.abc import Iterator
from copy import deepcopy
from decimal import Decimal
from functools import cached_property
from typing import Any

import fastavro
from fastavro.read import LOGICAL_READERS

from streamnb.errors import Refusal
from streamnb.messages.encodings import decimal_of
from streamnb.messages.parsing import MOST_VALUES

RECURSIVE_READS = 2000  # for a recursive schema: each level takes at least one read, and the decoder recurses in C


def _read_decimal(data: bytes, schema: Any, reader_schema: Any = None) -> Decimal:
    return decimal_of(data, schema.get("scale", 0))


LOGICAL_READERS.update(dict.fromkeys(("bytes-decimal", "fixed-decimal"), _read_decimal))


class AvroSchema:
    """A schema decodes the values that were written with it.

    `named` has the named types that the schema refers to, and the schema adds its own to it.
    """

    def __init__(self, definition: Any, named: dict[str, Any]) -> None:
        records = [each for each in _within(definition) if isinstance(each, dict)]
        for field in (field for record in records for field in record.get("fields", ())):
            field.pop("default", None)  # registries accept ill-typed ones, and a writer's schema has no use for them
        # In a record, because fastavro finds the named types only from one.
        whole = {"type": "record", "name": "_Whole", "fields": [{"name": "value", "type": definition}]}
        self._parsed = fastavro.parse_schema(whole, named)
        self._named = named
        lists = (each for type in [self._parsed, *named.values()] for each in _within(type) if _kind(each) == "array")
        if any(self._takes_no_bytes(each["items"], 0) for each in lists):
            raise ValueError("it has a list of values that take no bytes, whose length nothing bounds")
        self._most_reads = RECURSIVE_READS if any(map(self._is_recursive, named)) else 3 * MOST_VALUES

    def decode(self, data: bytes) -> Any:
        try:
            try:
                return self._read(data, self._parsed)
            except (OverflowError, ValueError):  # such as a time beyond the year 9999
                return self._read(data, self._plain)
        except Refusal:
            raise
        except Exception as error:  # it raises whatever the bytes lead it to
            cause = (
                "is cut short" if isinstance(error, EOFError) else f"doesn't fit its schema ({type(error).__name__})"
            )
            raise Refusal("malformed", f"the Avro value {cause}") from None

    def _read(self, data: bytes, schema: Any) -> Any:
        source = _CountedReads(data, self._most_reads) if len(data) > self._most_reads else io.BytesIO(data)
        whole: Any = fastavro.schemaless_reader(source, schema)
        if source.tell() < len(data):
            raise Refusal("malformed", "the Avro value doesn't fit its schema: bytes are left over")
        return whole["value"]

    @cached_property
    def _plain(self) -> Any:
        """The same schema without logical types but decimals, so that times are numbers and UUIDs are strings."""
        parsed, named = deepcopy((self._parsed, self._named))
        for type in (each for outer in (parsed, *named.values()) for each in _within(outer)):
            if isinstance(type, dict) and type.get("logicalType") != "decimal":
                type.pop("logicalType", None)
        return parsed

    def _takes_no_bytes(self, type: Any, depth: int) -> bool:
        type = self._named.get(type, type) if isinstance(type, str) else type
        if _kind(type) == "record":
            return depth > 50 or all(self._takes_no_bytes(field["type"], depth + 1) for field in type["fields"])
        return _kind(type) == "null" or (_kind(type) == "fixed" and not type["size"])

    def _is_recursive(self, name: str) -> bool:
        reached: set[str] = set()
        waiting = [name]
        while waiting:
            found = {
                each for each in _within(self._named[waiting.pop()]) if isinstance(each, str) and each in self._named
            }
            waiting += found - reached
            reached |= found
        return name in reached


class _CountedReads(io.BytesIO):
    """This stream refuses the value after too many reads, which bounds the decoder's work and its depth."""

    def __init__(self, data: bytes, most_reads: int) -> None:
        super().__init__(data)
        self._left = most_reads

    def read(self, size: int | None = -1) -> bytes:
        self._left -= 1
        if self._left < 0:
            raise Refusal("too_large", "the Avro value has more parts than the limit, or nests too deeply")
        return super().read(size)


def _kind(type: Any) -> Any:
    return type["type"] if isinstance(type, dict) else type


def _within(type: Any) -> Iterator[Any]:
    """Yield the type, and all the types that are written inside it."""
    yield type
    if isinstance(type, list):
        inner = type
    elif isinstance(type, dict):
        inner = [field["type"] for field in type.get("fields", ())] + [
            type[k] for k in ("items", "values") if k in type
        ]
    else:
        inner = []
    for each in inner:
        yield from _within(each)
