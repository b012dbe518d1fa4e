"""The review queue has the history's unlabelled messages whose labels would teach most."""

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
    """A candidate is one unlabelled message of the history."""

    batch: HistoryBatch
    row: int


def unlabelled(folder: Path, oldest: float, extractors: dict[str, str]) -> dict[str, list[HistoryBatch]]:
    """Read each model's latest messages that came without a label, the newest first. `extractors` is by model."""
    found: dict[str, list[HistoryBatch]] = {model: [] for model in extractors}
    messages, features, read = dict.fromkeys(extractors, 0), dict.fromkeys(extractors, 0), 0
    wanting = set(extractors)
    for batch in newest_first(folder, oldest):
        read += len(batch.was_taught)
        if batch.model in wanting and batch.scored and extractors[batch.model] in batch.features:
            batch = batch.select(np.flatnonzero(~batch.was_taught))
            found[batch.model].append(batch)
            messages[batch.model] += len(batch.was_taught)
            features[batch.model] += len(batch.features[extractors[batch.model]].keys)
            if messages[batch.model] >= CANDIDATES or features[batch.model] >= MOST_FEATURES:
                wanting.remove(batch.model)
        if read >= MOST_READ or not wanting:
            break
    return found


def queue(named_model: NamedModel, batches: list[HistoryBatch], count: int, position: int) -> list[dict[str, Any]]:
    """Choose so many of these messages that are still no lessons, each with what the model says of it now."""
    if not batches:
        return []
    keys = np.concatenate([batch.hashes[KEY] for batch in batches])
    is_open = np.zeros(len(keys), np.bool_)
    is_open[np.unique(keys, return_index=True)[1]] = True
    for row in np.flatnonzero(is_open & named_model.state.ledger.holds(keys)).tolist():
        is_open[row] = not (lesson := named_model.state.ledger.get(keys.item(row))) or lesson.label is None
    rows = np.flatnonzero(is_open)
    if not len(rows):
        return []
    x = Features.join([own for batch in batches if (own := named_model.state.features_in(batch.features))]).select(rows)
    candidates = [Candidate(batch, row) for batch in batches for row in range(len(batch.was_taught))]
    questions = ask(x, keys[rows], named_model.state.classifier.predict(x), count)
    chosen = [candidates[rows[question.row]] for question in questions]
    then = [batch.select(np.array([row])).to_json()[0] for batch, row in chosen]
    scored = named_model.score(x.select(np.array([question.row for question in questions])), position)
    now = scored.to_json(named_model.name, [message["id"] for message in then])
    reasons = ["random" if question.is_random else "doubt" for question in questions]
    return [
        message | prediction | {"reason": reason}
        for message, prediction, reason in zip(then, now, reasons, strict=True)
    ]
