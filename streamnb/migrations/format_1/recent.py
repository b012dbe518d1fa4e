"""Release 1 had no history, but kept the features of recent messages for late labels, in the table `recent`."""

import sqlite3
from typing import NamedTuple

from streamnb.arrays.sparse import Features
from streamnb.journal.hashes import hash_lesson, hash_name
from streamnb.migrations.format_1.entries import read_features
from streamnb.migrations.format_1.settings import EXTRACTORS


class Recent(NamedTuple):
    model: str
    key: int
    features: dict[str, Features]  # empty if it came with a label


def recall(db: sqlite3.Connection, id: str, model: str | None) -> Recent | None:
    rows = db.execute("SELECT model, content, features FROM recent WHERE id = ? ORDER BY at DESC", (id,)).fetchall()
    for name, content, kept in rows:
        if model in (None, name):
            kind, _, features = (kept or b"").partition(b" ")
            return Recent(
                name, hash_lesson(id, content), {EXTRACTORS[kind.decode()]: read_features(features)} if kept else {}
            )
    return None


def erase(db: sqlite3.Connection, ids: set[int]) -> None:
    db.executemany(
        "DELETE FROM recent WHERE id = ?",
        [row for row in db.execute("SELECT id FROM recent") if hash_name(row[0]) in ids],
    )
