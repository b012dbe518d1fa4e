"""JSON has no decimals, times or bytes, so change events encode them. These functions give the values back.

They cover Kafka Connect's logical types, Debezium's variable decimals, and MongoDB's extended JSON.
"""

import binascii
from base64 import b64decode
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

from streamnb.errors import Refusal

DECIMAL_BYTES, DECIMAL_SCALE = 512, 1000  # turning a decimal into digits takes quadratic time
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_CONNECT, _DEBEZIUM = "org.apache.kafka.connect.data.", "io.debezium.time."
_MICROSECONDS = {"Timestamp": 1000, "MicroTimestamp": 1, "NanoTimestamp": 0.001, "Date": 86_400 * 10**6}


def decimal_of(unscaled: bytes | str, scale: Any) -> Decimal:
    """Return the decimal whose digits are these bytes, or their base64, with `scale` of them after the point."""
    try:
        data, scale = unscaled if isinstance(unscaled, bytes) else b64decode(unscaled, validate=True), int(scale)
    except (binascii.Error, ValueError, TypeError, OverflowError):
        raise Refusal("invalid", "a decimal needs base64 digits and a whole scale") from None
    if len(data) > DECIMAL_BYTES or abs(scale) > DECIMAL_SCALE:
        limits = f"{DECIMAL_BYTES} bytes, or {DECIMAL_SCALE:,} digits after the point"
        raise Refusal("too_large", f"a decimal has more than the limit of {limits}")
    return Decimal(f"{int.from_bytes(data, signed=True)}e{-scale}")


def with_logical_types(value: Any, schema: Any) -> Any:
    """Return a payload of Connect's JSON converter with the decimals and times that its schema names."""
    if not isinstance(schema, dict) or value is None:
        return value
    if isinstance(value, dict) and isinstance(fields := schema.get("fields"), list):
        schemas = {str(field.get("field")): field for field in fields if isinstance(field, dict)}
        return {key: with_logical_types(each, schemas.get(key)) for key, each in value.items()}
    if isinstance(value, list):
        return [with_logical_types(each, schema.get("items")) for each in value]
    name = str(schema.get("name")).removeprefix(_CONNECT).removeprefix(_DEBEZIUM)
    if name == "Decimal" and isinstance(value, str) and isinstance(parameters := schema.get("parameters"), dict):
        with suppress(Refusal):  # a fault counts only in a value that is used, as text
            return decimal_of(value, parameters.get("scale", 0))
    if name in _MICROSECONDS and type(value) is int:
        with suppress(OverflowError):
            moment = _EPOCH + timedelta(microseconds=value * _MICROSECONDS[name])
            return moment.date() if name == "Date" else moment
    return value


def unwrapped(value: dict[str, Any]) -> Any:
    """Return the one value that an object encodes, or else the object."""
    if value.keys() == {"scale", "value"} and type(value["scale"]) is int and isinstance(value["value"], str | bytes):
        with suppress(Refusal):
            return decimal_of(value["value"], value["scale"])
    if len(value) == 1 and (decode := _EXTENDED_JSON.get(next(iter(value)))):
        with suppress(ValueError, TypeError, KeyError, ArithmeticError):
            return decode(*value.values())
    return value


def _mongo_date(value: Any) -> Any:
    value = unwrapped(value) if isinstance(value, dict) else value
    return value if isinstance(value, str) else _EPOCH + timedelta(milliseconds=value)


def _finite(value: Any) -> float | None:
    return number if abs(number := float(value)) < float("inf") else None


_EXTENDED_JSON: dict[str, Callable[[Any], Any]] = {
    "$oid": str,
    "$uuid": str,
    "$numberInt": int,
    "$numberLong": int,
    "$numberDouble": _finite,
    "$numberDecimal": _finite,
    "$date": _mongo_date,
    "$timestamp": lambda value: _EPOCH + timedelta(seconds=value["t"]),
    "$binary": lambda value: str(value["base64"]),
}
