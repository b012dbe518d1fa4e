"""An explanation lists the lessons whose vectors are most like its message's, of those that the history still has."""

import asyncio
from pathlib import Path
from typing import NamedTuple

import numpy as np

from streamnb.arrays.dense import unit_rows
from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Floats, Keys, Vectors
from streamnb.engine.fold.named_model import NamedModel
from streamnb.engine.history.batches import ID, KEY, HistoryBatch
from streamnb.engine.history.history import History
from streamnb.engine.history.search import last_scored, newest_first
from streamnb.engine.history.segments import Segment
from streamnb.messages.outcomes import Answer

SHOWN, SHOWN_CHARACTERS = 3, 300
MOST_READ = 100_000  # of the history's latest messages


class Likenesses(NamedTuple):
    """These are some messages' keys and ids, and the cosine between each one's vector and another."""

    keys: Keys
    ids: Keys
    cosines: Floats


async def similar_lessons(history: History, model: NamedModel, x: Features, own_key: int) -> list[Answer]:
    """Return the lessons that are most like one message, the closest first, each with the label in force."""
    assert x.vectors is not None
    name, oldest = str(model.state.vectors_name), history.oldest
    found = await asyncio.to_thread(_likenesses, history.folder, oldest, name, x.vectors)
    ledger, closest = model.state.ledger, dict[int, tuple[int, str, float]]()
    rows = np.flatnonzero(ledger.holds(found.keys) & (found.keys != np.uint64(own_key)))
    for row in rows[np.argsort(-found.cosines[rows], kind="stable")]:
        if len(closest) == SHOWN:
            break
        if (lesson := ledger.get(found.keys.item(row))) and lesson.label:
            closest[lesson.key] = found.ids.item(row), lesson.label, found.cosines.item(row)

    def described() -> list[Answer]:
        segments = Segment.all_in(history.folder)
        return [
            _described(batch, label, cosine)
            for key, (id, label, cosine) in closest.items()
            if (batch := last_scored(segments, id, key, oldest))
        ]

    return await asyncio.to_thread(described)


def _likenesses(folder: Path, oldest: float, name: str, vector: Vectors) -> Likenesses:
    (unit,), read = unit_rows(vector), 0
    found = [Likenesses(np.zeros(0, np.uint64), np.zeros(0, np.uint64), np.zeros(0))]
    for batch in newest_first(folder, oldest, with_texts=False):
        if batch.scored and name in batch.features and (vectors := batch.features[name].vectors) is not None:
            rows = np.flatnonzero(vectors.any(axis=1))
            found.append(Likenesses(batch.hashes[KEY, rows], batch.hashes[ID, rows], unit_rows(vectors[rows]) @ unit))
        if (read := read + len(batch.was_taught)) >= MOST_READ:
            break
    return Likenesses(*map(np.concatenate, zip(*found, strict=True)))


def _described(batch: HistoryBatch, label: str, cosine: float) -> Answer:
    (message,) = batch.to_json()
    text = (message.get("text") or "")[:SHOWN_CHARACTERS]
    return {"id": message["id"], "label": label, "similarity": round(cosine, 3), "text": text}
