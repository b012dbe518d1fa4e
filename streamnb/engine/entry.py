"""Journal entries and their bytes: a version, a checksum, a length, a JSON array, and the features."""

import struct
from typing import Any, NamedTuple

from pydantic_core import from_json, to_json
from xxhash import xxh3_64_intdigest

from streamnb.errors import Failure, Refusal
from streamnb.features.sparse import Features

VERSION = 1
ACTIONS = ("message", "forget", "undo", "label_cluster", "settle", "search", "configure")
_FRAME = struct.Struct("<BQI")


class Entry(NamedTuple):
    """`content` is the hash of the content. `sample` is how many messages this one stands for in the sample.

    `detail` is an excerpt for a message in the sample, and the arguments of the other actions.
    """

    action: str
    time: float
    model: str | None = None
    id: str | None = None
    content: str | None = None
    label: str | None = None
    by: str | None = None
    sample: float = 0.0
    detail: Any = None
    features: Features | None = None

    @property
    def is_sample_only(self) -> bool:
        return self.action == "message" and self.label is None

    def to_bytes(self) -> bytes:
        fields = to_json(self[:-1])
        body = fields + self.features.to_bytes() if self.features else fields
        return _FRAME.pack(VERSION, xxh3_64_intdigest(body), len(fields)) + body

    @classmethod
    def from_bytes(cls, data: bytes) -> "Entry":
        version, checksum, length = _FRAME.unpack(data[: _FRAME.size].ljust(_FRAME.size))
        body = data[_FRAME.size :]
        if version != VERSION:
            raise Failure(f"a journal entry has version {version}, and this release reads {VERSION}: upgrade streamnb")
        if checksum != xxh3_64_intdigest(body):
            raise Failure("a journal entry is damaged: its checksum doesn't match")
        try:
            features = Features.from_bytes(body[length:]) if body[length:] else None
            entry = cls._make([*from_json(body[:length]), features])
        except (TypeError, ValueError):
            raise Failure("a journal entry is damaged: its fields can't be read") from None
        if entry.action not in ACTIONS:
            raise Failure(f"a journal entry has the unknown action {entry.action!r}: upgrade streamnb")
        return entry


class Outcome(NamedTuple):
    """What the fold made of an entry. `lessons` is how many an undo or a cluster's label touched."""

    name: str
    refusal: Refusal | None = None
    lessons: int = 0

    @classmethod
    def refused(cls, cause: str, text: str) -> "Outcome":
        return cls("refused", Refusal(cause, text))


SCORED, LEARNED, CORRECTED, ALREADY_KNOWN, FORGOTTEN, NOT_KNOWN, DONE = map(
    Outcome, ("scored", "learned", "corrected", "already_known", "forgotten", "not_known", "done")
)
