"""Snapshots: the fold's state as checksummed data. Nothing in one is ever executed."""

import struct
from typing import Any

import numpy as np
from pydantic_core import from_json, to_json
from xxhash import xxh3_128, xxh3_128_digest

from streamnb.errors import Failure
from streamnb.models.table import State

MAGIC, VERSION = b"streamnb", 1
_HEAD = struct.Struct("<8sI16sQ")  # magic, version, checksum of the rest, length of the JSON
_ARRAY = "\0array"
_TYPES = ("<f8", "<i8", "<u8")


class DamagedSnapshot(Failure):
    pass


def encode(state: State) -> bytes:
    """A header, the state as JSON, then its arrays end to end. The JSON has each array's type and shape."""
    arrays: list[Any] = []

    def describe(array: Any) -> dict[str, Any]:
        offset = sum(earlier.nbytes for earlier in arrays)
        arrays.append(np.ascontiguousarray(array).reshape(-1).data)
        return {_ARRAY: [array.dtype.str, array.shape, offset]}

    text = to_json(state, fallback=describe)
    checksum = xxh3_128(text)
    for array in arrays:
        checksum.update(array)
    return b"".join([_HEAD.pack(MAGIC, VERSION, checksum.digest(), len(text)), text, *arrays])


def decode(data: bytes) -> State:
    magic, version, checksum, length = _HEAD.unpack(data[: _HEAD.size].ljust(_HEAD.size))
    body = memoryview(data)[_HEAD.size :]
    if magic != MAGIC or checksum != xxh3_128_digest(body):
        raise DamagedSnapshot("its checksum doesn't match")
    if version > VERSION:
        raise Failure(f"a snapshot has version {version}, and this release reads {VERSION}: upgrade streamnb")

    try:
        return dict(_revive(from_json(bytes(body[:length])), body[length:]))
    except (TypeError, ValueError, LookupError, OverflowError):
        raise DamagedSnapshot("its content can't be read") from None


def _revive(node: Any, arrays: memoryview) -> Any:
    if not isinstance(node, dict):
        return node
    if not isinstance(node.get(_ARRAY), list) or node[_ARRAY][0] not in _TYPES:
        return {name: _revive(child, arrays) for name, child in node.items()}
    kind, shape, offset = node[_ARRAY]
    return np.frombuffer(arrays, kind, int(np.prod(shape)), offset).reshape(shape).copy()
