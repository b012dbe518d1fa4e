"""After its version and checksum, an entry is a length, a JSON array of that length, and any features."""

import struct
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import from_json

from streamnb.arrays.sparse import Features
from streamnb.errors import Failure
from streamnb.journal import entries
from streamnb.journal.hashes import hash_lesson, hash_name
from streamnb.migrations.format_1.settings import completed

LENGTH = struct.Struct("<I")


class _Fields(NamedTuple):
    action: str
    time: float
    model: Any
    id: Any
    content: Any
    label: Any
    by: str | None
    sample: float
    detail: Any


def translate(body: bytes) -> entries.FromRelease1:
    end = LENGTH.size + LENGTH.unpack_from(body)[0]
    fields = _Fields._make(from_json(body[LENGTH.size : end]))
    return entries.FromRelease1(time=fields.time, entry=_entry(fields, body[end:]))


def read_features(data: bytes) -> Features:
    """The keys, and a mark. In between are the values, unless they are all 1."""
    words = np.frombuffer(data, np.uint64, len(data) // 8).copy()
    if data.endswith(b"1"):
        return Features.one(words, np.ones(len(words)))
    keys, values = words.reshape(2, len(words) // 2)
    return Features.one(keys, values.view(np.float64))


def _entry(fields: _Fields, features: bytes) -> entries.Entry:
    time, model, detail, teacher = fields.time, fields.model, fields.detail, hash_name(fields.by)
    match fields.action:
        case "message":
            return _message(fields, features, entries.NO_LABEL if fields.label is None else 0)
        case "forget" if fields.content:
            return _message(fields, b"", entries.FORGET)
        case "forget":
            return entries.ForgetId(time=time, model=model, id=hash_name(fields.id), teacher=teacher)
        case "undo":  # a teacher's name could be empty, which is nobody's
            return entries.Undo(time=time, model=model, teacher=teacher or 1, since=detail)
        case "label_cluster":
            return entries.LabelCluster(time=time, model=model, cluster=detail, label=fields.label, teacher=teacher)
        case "settle":
            return entries.EndOfInput(time=time, blocks=detail or {})
        case "search":
            return entries.AdvanceSearch(time=time, model=model)
        case "configure":
            return entries.Configure(
                time=time,
                explicit={name: explicit for name, (_, explicit) in detail["models"].items()},
                defaults={name: completed(defaults) for name, (defaults, _) in detail["models"].items()},
                ledger_entries=detail["ledger_entries"],
            )
    raise Failure(f"a journal entry has the unknown action {fields.action!r}: upgrade streamnb")


def _message(fields: _Fields, features: bytes, label: int) -> entries.Messages:
    names = hash_lesson(fields.id, fields.content), hash_name(fields.id), 0, 0, hash_name(fields.by), 0
    return entries.Messages(
        time=fields.time,
        model=fields.model,
        names=entries.Hashes(*np.array(names, np.uint64)[:, None]),
        features={entries.UNNAMED_EXTRACTOR: read_features(features)} if features else {},
        spellings=[] if fields.label is None else [fields.label],
        labels=np.array([label], np.int32),
        sample_weights=np.array([fields.sample], np.float64),
        excerpts=[fields.detail],
    )
