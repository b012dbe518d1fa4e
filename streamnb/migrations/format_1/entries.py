"""After its version and checksum, an entry of format 1 has a length, a JSON array of that length, and any features."""

import struct
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import from_json

from streamnb.arrays.sparse import Features
from streamnb.errors import Failure
from streamnb.journal import codec, entries
from streamnb.journal.hashes import UNKNOWN_SENDER, hash_lesson, hash_name
from streamnb.migrations.format_1.settings import with_implied
from streamnb.migrations.format_2.entries import UnmergedConfigure
from streamnb.migrations.format_2.settle import Settle
from streamnb.migrations.format_2.snapshots import migrated_excerpt
from streamnb.migrations.incomplete import IncompleteEntry, StoredModel

_LENGTH = struct.Struct("<I")


class _StoredFields(NamedTuple):
    action: str
    time: float
    model: Any
    id: Any
    content: Any
    label: Any
    by: str | None
    sample: float
    detail: Any


@dataclass(frozen=True, kw_only=True)
class _OneMessage(entries.Messages, IncompleteEntry):
    def completed(self, models: Mapping[str, StoredModel]) -> entries.Entry:
        """Release 1 didn't remember a teacher who repeated the label in force, so a later undo mustn't find one."""
        if self.model not in models:
            return self
        state, (label,) = models[self.model].state, self.named_labels()
        entry = replace(self, excerpts=[migrated_excerpt(self.excerpts[0], state.classifier.settings.kind)])
        if label and (lesson := state.ledger.get(self.hashes.key.item())) and lesson.label == label:
            # The weight only keeps its position: a known lesson doesn't join the sample again.
            return replace(entry, labels=np.array([entries.NO_LABEL], np.int32), sample_weights=np.ones(1))
        return entry


@dataclass(frozen=True, kw_only=True)
class _ImpliedExpire(entries.Expire):
    @property
    def length(self) -> int:
        return 0


def implied_after(entry: entries.Entry, position: int, ledger_entries: int) -> list[entries.Entry]:
    """Release 1's ledger reached back for so many positions, and not lessons, so each entry aged the oldest out."""
    return [_ImpliedExpire(time=entry.time, before=position - ledger_entries)] if position > ledger_entries else []


def decode(data: bytes) -> entries.Entry:
    with codec.checked_body(data, unchecked=_LENGTH.size) as view:
        body = bytes(view)
        end = _LENGTH.size + _LENGTH.unpack_from(body)[0]
        return _entry(_StoredFields._make(from_json(body[_LENGTH.size : end])), body[end:])


def read_features(data: bytes) -> Features:
    """Read one message's features. They are the keys, the values unless all are 1, and a byte that says which."""
    words = np.frombuffer(data, np.uint64, len(data) // 8).copy()
    if data.endswith(b"1"):
        return Features.one(words, np.ones(len(words)))
    keys, values = words.reshape(2, len(words) // 2)
    return Features.one(keys, values.view(np.float64))


def hashes_of(messages: list[tuple[str, str, str | None]]) -> entries.Hashes:
    """Hash messages that are given by their id, the hash of their content, and their teacher."""
    keyed = ((hash_lesson(id, content), id, by) for id, content, by in messages)
    rows = [(key, hash_name(id), 0, UNKNOWN_SENDER, hash_name(by), 0, 0, key) for key, id, by in keyed]
    return entries.Hashes(*np.array(rows, np.uint64).T.copy())


def _entry(fields: _StoredFields, features: bytes) -> entries.Entry:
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
            return Settle(time=time, blocks=detail or {}, mixes_runs=False)
        case "search":
            return entries.AdvanceSearch(time=time, model=model)
        case "configure":
            return UnmergedConfigure(
                time=time,
                explicit={name: explicit for name, (_, explicit) in detail["models"].items()},
                defaults={name: with_implied(defaults) for name, (defaults, _) in detail["models"].items()},
                ledger_entries=detail["ledger_entries"],
            )
    raise Failure(f"a journal entry has the unknown action {fields.action!r}: upgrade streamnb")


def _message(fields: _StoredFields, features: bytes, label: int) -> entries.Messages:
    return _OneMessage(
        time=fields.time,
        model=fields.model,
        hashes=hashes_of([(fields.id, fields.content, fields.by)]),
        features={entries.UNNAMED_EXTRACTOR: read_features(features)} if features else {},
        spellings=[] if fields.label is None else [fields.label],
        labels=np.array([label], np.int32),
        sample_weights=np.array([fields.sample], np.float64),
        excerpts=[fields.detail],
    )
