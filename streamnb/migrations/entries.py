"""Entries of every format are decoded to today's types here, so that one set of rules folds them all."""

from collections.abc import Mapping
from dataclasses import replace

from streamnb.journal import codec
from streamnb.journal.entries import Entry
from streamnb.migrations.format_1 import entries as format_1
from streamnb.migrations.format_2 import entries as format_2
from streamnb.migrations.incomplete import IncompleteEntry, StoredModel

_DECODERS = {1: format_1.decode, 2: format_2.decode}


def decode(data: bytes) -> Entry:
    """Read an entry of any format. Pass it through `completed` when its turn has come to be folded."""
    if (version := codec.version_of(data)) in _DECODERS:
        return replace(_DECODERS[version](data), migrated_from=version)
    return codec.decode(data)


def completed(entry: Entry, models: Mapping[str, StoredModel]) -> Entry:
    """Return the entry that is to be folded, given the models as they are just before it."""
    if entry.migrated_from and isinstance(entry, IncompleteEntry):
        return replace(entry.completed(models), migrated_from=entry.migrated_from)
    return entry


def implied_after(entry: Entry, position: int, ledger_entries: int) -> list[Entry]:
    """Return the entries that an old one implied, given the fold's figures after it. They take no position."""
    return format_1.implied_after(entry, position, ledger_entries) if entry.migrated_from == 1 else []
