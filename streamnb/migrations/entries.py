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
    if decoder := _DECODERS.get(codec.version_of(data)):
        return replace(decoder(data), is_migrated=True)
    return codec.decode(data)


def completed(entry: Entry, models: Mapping[str, StoredModel]) -> Entry:
    """Return the entry that is to be folded, given the models as they are just before it."""
    if entry.is_migrated and isinstance(entry, IncompleteEntry):
        return replace(entry.completed(models), is_migrated=True)
    return entry
