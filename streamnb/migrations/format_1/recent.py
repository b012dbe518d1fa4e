"""Release 1 had no history, but kept the features of recent messages for late labels, in the table `recent`."""

import sqlite3
import time
from collections.abc import Iterator
from itertools import groupby, islice
from typing import Any

import numpy as np

from streamnb.arrays.sparse import Features
from streamnb.journal.entries import NO_LABEL, Messages
from streamnb.messages.arrival import arrival_at
from streamnb.migrations.format_1.entries import hashes_of, read_features
from streamnb.migrations.format_1.settings import EXTRACTORS

AT_ONCE = 1000  # messages


def exists(db: sqlite3.Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM sqlite_master WHERE name = 'recent'").fetchall())


def read(db: sqlite3.Connection) -> Iterator[Messages]:
    """Yield the table's messages, the oldest first. The ledger has the features of those that came with a label."""
    rows = db.execute("SELECT model, id, content, features FROM recent ORDER BY at")
    for (model, kind), group in groupby(rows, _model_and_kind):
        while some := list(islice(group, AT_ONCE)):
            features = [read_features(stored.partition(b" ")[2]) for *_, stored in some if stored]
            yield Messages(
                time=time.time(),
                model=model,
                hashes=hashes_of([(id, content, None) for _, id, content, _ in some]),
                features={EXTRACTORS[kind]: Features.stack(features)} if kind else {},
                spellings=[""],  # the table doesn't say which label a message came with
                labels=np.full(len(some), NO_LABEL if kind else 0, np.int32),
                sample_weights=np.zeros(len(some)),
                arrivals=np.tile(arrival_at(time.time()), (len(some), 1)),
            )


def _model_and_kind(row: Any) -> tuple[str, str]:
    """The stored features are preceded by the kind of model that they were made for, and a space."""
    model, *_, stored = row
    return model, (stored or b"").partition(b" ")[0].decode()
