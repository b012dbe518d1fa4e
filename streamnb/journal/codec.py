"""The codec turns an entry into bytes and back. The bytes are a version, a checksum and a frame."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import orjson
from pydantic_core import to_json
from xxhash import xxh3_64_intdigest

from streamnb.arrays.types import Ints
from streamnb.errors import Failure
from streamnb.journal import frames
from streamnb.journal.entries import (
    FORGET,
    AdoptSnapshot,
    AdvanceSearch,
    CloseWaits,
    Configure,
    EndOfInput,
    Entry,
    Erase,
    Expire,
    ExpireWaits,
    ForgetId,
    Hashes,
    InputRead,
    KeptFeatures,
    LabelCluster,
    Merge,
    Messages,
    Promote,
    Rename,
    Retire,
    Seeds,
    SentMail,
    Undo,
    UserReport,
    WaitingLabel,
    WithdrawOpinion,
)
from streamnb.journal.version import FORMAT, refuse_newer
from streamnb.messages.arrival import Arrival

ENTRY_BYTES = 2**18  # unless one message is larger. A correction reads the whole entry that has its lesson
HEAD = struct.Struct("<BQ")  # the version, and the checksum of the frame

# The entries that hold only plain values: each one's stored name, and its stored keys.
_PLAIN: dict[type[Entry], tuple[str, tuple[str, ...]]] = {
    ForgetId: ("forget", ("time", "model", "id", "teacher", "action", "place", "is_feed", "arrival")),
    Undo: ("undo", ("time", "model", "teacher", "since", "action")),
    Erase: ("erase", ("time", "id", "alias", "sender", "user", "recorded", "keys", "names")),
    LabelCluster: (
        "label_cluster",
        ("time", "model", "cluster", "label", "teacher", "action", "teacher_name", "keys", "last_labelling"),
    ),
    WithdrawOpinion: ("withdraw_opinion", ("time", "model", "user", "source", "teacher", "action", "teacher_name")),
    SentMail: ("sent", ("time", "model", "users", "alias", "sender")),
    InputRead: ("input_read", ("time", "undated")),
    ExpireWaits: ("expire_waits", ("time", "positions", "cause", "error")),
    CloseWaits: ("close_waits", ("time", "positions")),
    Promote: ("promote", ("time", "model")),
    Rename: ("rename", ("time", "model", "old", "new")),
    Merge: ("merge", ("time", "model", "old", "into")),
    Retire: ("retire", ("time", "model", "label", "is_retired")),
    EndOfInput: ("end_of_input", ("time",)),
    AdvanceSearch: ("advance_search", ("time", "model")),
    Configure: ("configure", ("time", "models", "ledger_entries", "descriptions")),
    Expire: ("expire", ("time", "before")),
    AdoptSnapshot: ("adopt_snapshot", ("time", "checksum")),
}
_PLAIN_BY_NAME = {name: (kind, keys) for kind, (name, keys) in _PLAIN.items()}


def encode(entry: Entry) -> list[tuple[int, bytes]]:
    """Return the bytes of pieces that fold as the entry does, each with the number of positions that it takes."""
    pieces = _pieces(entry) if isinstance(entry, Messages) else [entry]
    bodies = [b"".join(frames.pack(to_frame(piece))) for piece in pieces]
    return [
        (piece.length, HEAD.pack(FORMAT, xxh3_64_intdigest(body)) + body)
        for piece, body in zip(pieces, bodies, strict=True)
    ]


def decode(data: bytes) -> Entry:
    """Read an entry of today's format."""
    if (version := version_of(data)) != FORMAT:
        refuse_newer(version, "a journal entry")
        raise Failure(f"a journal entry is damaged: it has version {version}")
    with checked_body(data) as body:
        return from_frame(frames.unpack(body))


def version_of(data: bytes) -> int:
    return data[0] if data else 0


@contextmanager
def checked_body(data: bytes, unchecked: int = 0) -> Iterator[memoryview]:
    """Yield what follows the head, and report any fault in reading it as damage.

    The checksum doesn't cover the body's first `unchecked` bytes.
    """
    _, checksum = HEAD.unpack(data[: HEAD.size].ljust(HEAD.size))
    body = memoryview(data)[HEAD.size :]
    if checksum != xxh3_64_intdigest(body[unchecked:]):
        raise Failure("a journal entry is damaged: its checksum doesn't match")
    try:
        yield body
    except frames.UNREADABLE:
        raise Failure("a journal entry is damaged: its fields can't be read") from None


def _pieces(entry: Messages) -> list[Entry]:
    """Drop the messages that aren't journalled, and cut the rest into entries of about `ENTRY_BYTES`."""
    rows = np.flatnonzero(entry.is_journalled)
    sizes = np.full(len(entry.labels), 130)
    for x in entry.features.values():
        sizes += x.sizes
    if entry.excerpts:
        sizes += [len(orjson.dumps(excerpt, default=list)) if excerpt else 4 for excerpt in entry.excerpts]
    for column in filter(
        None, (entry.reports, entry.teachers, entry.cosenders, [label.dump() for label in entry.opens])
    ):
        sizes += [len(to_json(item)) for item in column]
    if len(rows) == len(sizes) and sizes.sum() <= ENTRY_BYTES:
        return [entry]
    pieces: list[Entry] = []
    while len(rows):
        count = max(int(np.searchsorted(np.cumsum(sizes[rows]), ENTRY_BYTES)), 1)
        pieces.append(entry.select(rows[:count]))
        rows = rows[count:]
    return pieces


def to_frame(entry: Entry) -> dict[str, Any]:
    """Return the entry as plain values and arrays, ready to be packed."""
    if isinstance(entry, Messages):
        used = set(entry.labels.tolist())
        spellings = [label if number in used else "" for number, label in enumerate(entry.spellings)]
        return {
            "type": "seeds" if isinstance(entry, Seeds) else "messages",
            "time": entry.time,
            "model": entry.model,
            "hashes": np.array(entry.hashes),
            "features": {name: frames.dump_features(x) for name, x in entry.features.items()},
            "spellings": spellings,
            "labels": entry.labels,
            "sample_weights": entry.sample_weights,
            "arrivals": entry.arrivals,
            "label_arrivals": entry.label_arrivals,
            "excerpts": entry.excerpts,
            "reports": entry.reports,
            "teachers": entry.teachers,
            "unauthenticated": entry.unauthenticated,
            "cosenders": entry.cosenders,
            "opens": [label.dump() for label in entry.opens],
            "waits": entry.waits,
            "name_vectors": {
                name: {label: vector for label, vector in vectors.items() if label in spellings}
                for name, vectors in entry.name_vectors.items()
            },
            "action": entry.action,
            "is_feed": entry.is_feed,
        }
    if isinstance(entry, KeptFeatures):
        features = frames.dump_features(entry.x)
        return {"type": "kept", "extractor": entry.extractor, "positions": entry.positions, "features": features}
    if isinstance(entry, WaitingLabel):
        return {"type": "wait", "label": entry.dump()}
    name, keys = _PLAIN[type(entry)]
    return {"type": name} | {key: getattr(entry, key) for key in keys}


def from_frame(stored: dict[str, Any]) -> Entry:
    """Make the entry that an unpacked frame describes."""
    if stored["type"] in ("messages", "seeds"):
        return _load_messages(stored)
    if stored["type"] == "kept":
        x = frames.load_features(stored["features"])
        return KeptFeatures(
            time=0.0, extractor=stored["extractor"], positions=stored["positions"].reshape(len(x.ends)), x=x
        )
    if stored["type"] == "wait":
        return WaitingLabel.from_dump(stored["label"])
    if stored.get("arrival"):
        stored = stored | {"arrival": Arrival(*stored["arrival"])}
    if stored["type"] not in _PLAIN_BY_NAME:
        raise Failure(f"a journal entry has the unknown type {stored['type']!r}: upgrade streamnb")
    kind, keys = _PLAIN_BY_NAME[stored["type"]]
    return kind(**{key: stored[key] for key in keys})


def _load_messages(stored: dict[str, Any]) -> Messages:
    rows = len(stored["labels"])
    entry = (Seeds if stored["type"] == "seeds" else Messages)(
        time=stored["time"],
        model=stored["model"],
        hashes=Hashes(*stored["hashes"].reshape(len(Hashes._fields), rows)),
        features={name: frames.load_features(x) for name, x in stored["features"].items()},
        spellings=stored["spellings"],
        labels=stored["labels"],
        sample_weights=stored["sample_weights"].reshape(rows),
        arrivals=_arrivals(stored["arrivals"], rows),
        label_arrivals=_arrivals(stored["label_arrivals"], rows),
        excerpts=stored["excerpts"],
        reports=[report and UserReport(*report) for report in stored["reports"]],
        teachers=stored["teachers"],
        unauthenticated=stored["unauthenticated"],
        cosenders=stored["cosenders"],
        opens=list(map(WaitingLabel.from_dump, stored["opens"])),
        waits=stored["waits"],
        name_vectors=stored["name_vectors"],
        action=stored["action"],
        is_feed=stored["is_feed"],
    )
    lengths = {
        rows,
        *(len(column) or rows for column in (entry.excerpts, entry.reports, entry.cosenders, entry.opens, entry.waits)),
        *(len(column) or rows for column in (entry.teachers, entry.unauthenticated)),
        *(len(x.ends) for x in entry.features.values()),
    }
    if len(lengths) > 1 or not FORGET <= entry.labels.min() <= entry.labels.max() < len(entry.spellings):
        raise ValueError("the columns don't fit together")
    return entry


def _arrivals(stored: Ints | None, rows: int) -> Ints | None:
    return None if stored is None else stored.reshape(rows, len(Arrival._fields))
