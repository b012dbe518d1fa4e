"""Entries as bytes: a version, a checksum and a frame."""

import struct
from typing import Any

import numpy as np
import orjson
from pydantic_core import to_json
from xxhash import xxh3_64_intdigest

from streamnb.errors import Failure
from streamnb.journal import frames
from streamnb.journal.entries import (
    FORGET,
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
    KeptFeatures,
    LabelCluster,
    Messages,
    Promote,
    Rename,
    Undo,
    UserReport,
    WaitingLabel,
)
from streamnb.migrations.format_1 import entries as release_1

VERSION = 2
ENTRY_BYTES = 2**18  # unless it is of one message. A correction reads the whole entry that has its lesson
_HEAD = struct.Struct("<BQ")

# The entries that hold only JSON values: each one's stored name, and its stored keys.
_PLAIN: dict[type[Entry], tuple[str, tuple[str, ...]]] = {
    ForgetId: ("forget", ("time", "model", "id", "teacher", "action", "place", "is_feed")),
    Undo: ("undo", ("time", "model", "teacher", "since", "action")),
    Erase: ("erase", ("time", "id", "alias", "sender", "user")),
    LabelCluster: ("label_cluster", ("time", "model", "cluster", "label", "teacher", "action")),
    WaitingLabel: ("wait", ("time", "id", "label", "by", "user", "model", "place", "until", "hint")),
    ExpireWaits: ("expire_waits", ("time", "positions", "cause", "error")),
    CloseWaits: ("close_waits", ("time", "positions")),
    Promote: ("promote", ("time", "model")),
    Rename: ("rename", ("time", "model", "old", "new")),
    EndOfInput: ("settle", ("time", "blocks")),
    AdvanceSearch: ("search", ("time", "model")),
    Configure: ("configure", ("time", "explicit", "defaults", "ledger_entries")),
    Expire: ("expire", ("time", "before")),
}
_PLAIN_BY_NAME = {name: (kind, keys) for kind, (name, keys) in _PLAIN.items()}


def encode(entry: Entry) -> list[tuple[int, bytes]]:
    """Pieces that fold as the entry does, each with the number of positions that it takes."""
    pieces = _pieces(entry) if isinstance(entry, Messages) else [entry]
    bodies = [b"".join(frames.pack(_dump(piece))) for piece in pieces]
    return [
        (piece.length, _HEAD.pack(VERSION, xxh3_64_intdigest(body)) + body)
        for piece, body in zip(pieces, bodies, strict=True)
    ]


def decode(data: bytes) -> Entry:
    version, checksum = _HEAD.unpack(data[: _HEAD.size].ljust(_HEAD.size))
    if version not in (1, VERSION):
        raise Failure(f"a journal entry has version {version}, and this release reads {VERSION}: upgrade streamnb")
    body = memoryview(data)[_HEAD.size :]
    if checksum != xxh3_64_intdigest(body[release_1.LENGTH.size :] if version == 1 else body):
        raise Failure("a journal entry is damaged: its checksum doesn't match")
    try:
        return release_1.translate(bytes(body)) if version == 1 else _load(frames.unpack(body))
    except frames.UNREADABLE:
        raise Failure("a journal entry is damaged: its fields can't be read") from None


def _pieces(entry: Messages) -> list[Entry]:
    rows = np.flatnonzero(entry.is_journalled)
    sizes = np.full(len(entry.labels), 90)
    for x in entry.features.values():
        sizes += 16 * x.lengths
    if entry.excerpts:
        sizes += [len(orjson.dumps(excerpt, default=list)) if excerpt else 4 for excerpt in entry.excerpts]
    if entry.reports:
        sizes += [len(to_json(report)) for report in entry.reports]
    if len(rows) == len(sizes) and sizes.sum() <= ENTRY_BYTES:
        return [entry]
    pieces: list[Entry] = []
    while len(rows):
        count = max(int(np.searchsorted(np.cumsum(sizes[rows]), ENTRY_BYTES)), 1)
        pieces.append(entry.select(rows[:count]))
        rows = rows[count:]
    return pieces


def _dump(entry: Entry) -> dict[str, Any]:
    if isinstance(entry, Messages):
        names, used = entry.names, set(entry.labels.tolist())
        return {
            "type": "messages",
            "time": entry.time,
            "model": entry.model,
            "names": np.array([names.key, names.id, names.alias, names.sender, names.teacher, names.place]),
            "features": {name: frames.dump_features(x) for name, x in entry.features.items()},
            "spellings": [label if number in used else "" for number, label in enumerate(entry.spellings)],
            "labels": entry.labels,
            "stands_for": entry.sample_weights,
            "excerpts": entry.excerpts,
            "reports": entry.reports,
            "waits": entry.waits,
            "action": entry.action,
            "is_feed": entry.is_feed,
        }
    if isinstance(entry, KeptFeatures):
        features = frames.dump_features(entry.x)
        return {"type": "kept", "extractor": entry.extractor, "positions": entry.positions, "features": features}
    name, keys = _PLAIN[type(entry)]
    return {"type": name} | {key: getattr(entry, key) for key in keys}


def _load(stored: dict[str, Any]) -> Entry:
    if stored["type"] == "messages":
        return _load_messages(stored)
    if stored["type"] == "kept":
        x = frames.load_features(stored["features"])
        return KeptFeatures(
            time=0.0, extractor=stored["extractor"], positions=stored["positions"].reshape(len(x.ends)), x=x
        )
    if stored["type"] not in _PLAIN_BY_NAME:
        raise Failure(f"a journal entry has the unknown type {stored['type']!r}: upgrade streamnb")
    kind, keys = _PLAIN_BY_NAME[stored["type"]]
    return kind(**{key: stored[key] for key in keys})


def _load_messages(stored: dict[str, Any]) -> Messages:
    rows = len(stored["labels"])
    key, id, alias, sender, teacher, place = stored["names"].reshape(6, rows)
    entry = Messages(
        time=stored["time"],
        model=stored["model"],
        names=Hashes(key, id, alias, sender, teacher, place),
        features={name: frames.load_features(x) for name, x in stored["features"].items()},
        spellings=stored["spellings"],
        labels=stored["labels"],
        sample_weights=stored["stands_for"].reshape(rows),
        excerpts=stored["excerpts"],
        reports=[report and UserReport(*report) for report in stored["reports"]],
        waits=stored["waits"],
        action=stored["action"],
        is_feed=stored["is_feed"],
    )
    lengths = {
        rows,
        len(entry.excerpts) or rows,
        len(entry.reports) or rows,
        len(entry.waits) or rows,
        *(len(x.ends) for x in entry.features.values()),
    }
    if len(lengths) > 1 or not FORGET <= entry.labels.min() <= entry.labels.max() < len(entry.spellings):
        raise ValueError("the columns don't fit together")
    return entry
