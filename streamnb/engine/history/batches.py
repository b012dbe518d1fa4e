"""A record of the history: messages that one model scored together, and its bytes."""

from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
import orjson
from pydantic_core import from_json

from streamnb.arrays.types import Flags, Ints, Keys
from streamnb.engine.history.segments import Block
from streamnb.journal import frames
from streamnb.journal.entries import FeaturesByExtractor, UserReport
from streamnb.messages.contents import StoredContent, shown
from streamnb.messages.predictions import ClusterPredictions, Predictions
from streamnb.messages.scored import ScoredMessages

KEY, ID, ALIAS, SENDER, USER = range(5)  # the rows of `names`
_TEXT_KEYS = ("ids", "given", "kept", "envelopes", "users", "reports")

Envelope = tuple[str, str, str]  # a mail's Message-ID, From and Subject


class HistoryTexts(NamedTuple):
    """All of a record that people can read. A column that has nothing is empty."""

    ids: list[str]
    given: list[str | None]  # the label that it came with
    kept: list[StoredContent]
    envelopes: list[Envelope | None]
    users: list[str | None]
    reports: list[UserReport | None]  # as a late label's would be, but for its user

    def select(self, rows: Ints) -> "HistoryTexts":
        numbers = rows.tolist()
        columns: list[Any] = [list(map(column.__getitem__, numbers)) if column else [] for column in self]
        return HistoryTexts(*columns)


class HistoryBatch(NamedTuple):
    """Without `scored`, it only serves late labels: another replica scored these messages."""

    time: float
    model: str
    names: Keys
    was_taught: Flags
    features: FeaturesByExtractor
    scored: ScoredMessages | None
    texts: HistoryTexts

    @classmethod
    def from_block(cls, block: Block, with_texts: bool = True) -> "HistoryBatch":
        stored = frames.unpack(block.frame)
        text = from_json(block.text) if with_texts else {}
        return cls(
            block.time,
            stored["model"],
            stored["names"],
            stored["was_taught"],
            {name: frames.load_features(x) for name, x in stored["features"].items()},
            stored["scored"] and _load_scored(stored["scored"]),
            HistoryTexts(*(text.get(key, []) for key in _TEXT_KEYS)),
        )

    def to_block(self) -> Block:
        stored = {
            "model": self.model,
            "names": self.names,
            "was_taught": self.was_taught,
            "features": {name: frames.dump_features(x) for name, x in self.features.items()},
            "scored": self.scored and _dump_scored(self.scored),
        }
        texts, names = self.texts, self.names[ID:].ravel()
        text = dict(zip(_TEXT_KEYS, texts, strict=True))
        return Block(self.time, names[names > 0], orjson.dumps(text, default=list), b"".join(frames.pack(stored)))

    def select(self, rows: Ints) -> "HistoryBatch":
        if len(rows) == len(self.was_taught):
            return self
        return self._replace(
            names=self.names[:, rows],
            was_taught=self.was_taught[rows],
            features={name: x.select(rows) for name, x in self.features.items()},
            scored=self.scored and self.scored.select(rows),
            texts=self.texts.select(rows),
        )

    def without(self, names: Keys) -> "HistoryBatch":
        """Only the messages that have none of these names."""
        return self.select(np.flatnonzero(~np.isin(self.names[ID:], names).any(axis=0)))

    def named(self, id: int = 0, alias: int = 0, sender: int = 0, user: int = 0) -> Flags:
        """Which messages have any of these names."""
        wanted = np.array([[id], [alias], [sender], [user]], np.uint64)
        return np.asarray(((self.names[ID:] == wanted) & (wanted > 0)).any(axis=0))

    def rows_of(self, id: int, alias: int, key: int) -> Ints:
        """Those with either name, and with this key unless it is 0."""
        named = self.named(id, alias)
        return np.flatnonzero(named & (self.names[KEY] == np.uint64(key)) if key else named)

    def to_json(self) -> list[dict[str, Any]]:
        """Each prediction as it was, with its time and what was kept of its message."""
        texts = self.texts
        rows = self.scored.to_json(self.model, texts.ids) if self.scored else []
        time = datetime.fromtimestamp(self.time, UTC).isoformat(timespec="microseconds")
        for number, row in enumerate(rows):
            row |= {"time": time, "given_label": texts.given[number] if texts.given else None}
            row["key"] = f"{self.names.item(KEY, number):016x}"
            if texts.envelopes and (envelope := texts.envelopes[number]):
                row |= dict(zip(("message_id", "from", "subject"), envelope, strict=True))
            if texts.users and texts.users[number]:
                row["user"] = texts.users[number]
            if texts.kept:
                row |= shown(texts.kept[number])
        return rows


def _dump_scored(scored: ScoredMessages) -> dict[str, Any]:
    predictions, located = scored.predictions, scored.located
    return {
        "labels": list(predictions.labels),
        "probabilities": predictions.probabilities,
        "integers": np.array([predictions.best, located.ids, scored.positions]),
        "numbers": np.array([predictions.scores, located.probabilities, located.novelties]),
        "verdicts": predictions.verdicts,
        "rules": scored.rules,
        "sure": predictions.sure,
        "evidence": predictions.evidence and frames.dump_features(predictions.evidence),
    }


def _load_scored(stored: dict[str, Any]) -> ScoredMessages:
    (best, clusters, positions), (scores, shares, novelties) = stored["integers"], stored["numbers"]
    evidence = stored["evidence"] and frames.load_features(stored["evidence"])
    labels, probabilities = stored["labels"], stored["probabilities"]
    predictions = Predictions(labels, probabilities, best, scores, stored["verdicts"], evidence, stored["sure"])
    return ScoredMessages(predictions, ClusterPredictions(clusters, shares, novelties), positions, stored["rules"])
