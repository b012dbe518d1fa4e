"""The review queue: the history's unlabelled messages whose labels would teach most."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from streamnb.arrays.sparse import Features
from streamnb.engine.fold.named_model import NamedModel
from streamnb.engine.history.batches import KEY, HistoryBatch
from streamnb.engine.history.search import newest_first
from streamnb.models.active_learning import ask

CANDIDATES, MOST_FEATURES = 5000, 2_000_000  # of the latest unlabelled messages, for each model
MOST_READ = 50_000


class Candidate(NamedTuple):
    record: HistoryBatch
    row: int


def unlabelled(folder: Path, oldest: float, extractors: dict[str, str]) -> dict[str, list[HistoryBatch]]:
    """For each model, given its extractor: the latest messages that came without a label, the newest record first."""
    found: dict[str, list[HistoryBatch]] = {model: [] for model in extractors}
    messages, features, read = dict.fromkeys(extractors, 0), dict.fromkeys(extractors, 0), 0
    wanting = set(extractors)
    for record in newest_first(folder, oldest):
        read += len(record.was_taught)
        if record.model in wanting and record.scored and extractors[record.model] in record.features:
            record = record.select(np.flatnonzero(~record.was_taught))
            found[record.model].append(record)
            messages[record.model] += len(record.was_taught)
            features[record.model] += len(record.features[extractors[record.model]].keys)
            if messages[record.model] >= CANDIDATES or features[record.model] >= MOST_FEATURES:
                wanting.remove(record.model)
        if read >= MOST_READ or not wanting:
            break
    return found


def queue(served: NamedModel, records: list[HistoryBatch], count: int, position: int) -> list[dict[str, Any]]:
    """Each with what the model says of it now. It reads the ledger, so nothing may be folded meanwhile."""
    if not records:
        return []
    keys = np.concatenate([record.names[KEY] for record in records])
    is_open = np.zeros(len(keys), np.bool_)
    is_open[np.unique(keys, return_index=True)[1]] = True
    for row in np.flatnonzero(is_open & served.ledger.holds(keys)).tolist():
        is_open[row] = not (lesson := served.ledger.get(keys.item(row))) or lesson.label is None
    rows = np.flatnonzero(is_open)
    if not len(rows):
        return []
    x = Features.join([record.features[served.settings.extractor] for record in records]).select(rows)
    candidates = [Candidate(record, row) for record in records for row in range(len(record.was_taught))]
    questions = ask(x, keys[rows], served.model.predict(x), count)
    chosen = [candidates[rows[question.row]] for question in questions]
    then = [record.select(np.array([row])).to_json()[0] for record, row in chosen]
    scored = served.score(x.select(np.array([question.row for question in questions])), position)
    now = scored.to_json(served.name, [message["id"] for message in then])
    reasons = ["random" if question.is_random else "doubt" for question in questions]
    return [
        message | prediction | {"reason": reason}
        for message, prediction, reason in zip(then, now, reasons, strict=True)
    ]
