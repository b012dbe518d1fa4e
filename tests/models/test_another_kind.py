"""These tests add a kind of model from outside the package, as docs/architecture.md describes."""

import asyncio
from collections import Counter

import numpy as np
import pytest

from streamnb.engine.actions.requests import UndoRequest
from streamnb.engine.service import Service
from streamnb.errors import Failure
from streamnb.messages.predictions import Explanation, Predictions
from streamnb.models.protocol import Model
from streamnb.models.registry import KINDS, Kind
from streamnb.models.settings import ModelSettings
from streamnb.transports.prometheus import Metrics
from tests.support import write_jsonl


class ByLength(Model):
    """This model predicts the class whose messages have, on average, the nearest number of words."""

    def __init__(self, settings):
        super().__init__(settings)
        self.words, self.messages = Counter(), Counter()

    def predict(self, x):
        labels = sorted(+self.messages)
        if not labels:
            return Predictions.blank(len(x.ends))
        gaps = abs(x.lengths[:, None] - np.array([self.words[label] / self.messages[label] for label in labels]))
        return Predictions(labels, np.eye(len(labels))[gaps.argmin(axis=1)], gaps.argmin(axis=1), -gaps.min(axis=1))

    def score_and_add(self, batch):
        predictions = []
        for row, label in enumerate(batch.labels):
            predictions.append(self.predict(batch.x.row(row)))
            if label:
                self.words[label] += int(batch.x.lengths[row])
                self.messages[label] += 1
        return Predictions.join(predictions), batch.x.lengths[:, None]

    def subtract(self, x, label, key, receipt):
        self.words[label] -= int(receipt[0])
        self.messages[label] -= 1

    def explain(self, x, names):
        return Explanation(None, None, 0.0, 0.0, [])

    def digest(self):
        return str(sorted((+self.words).items()))

    def dump(self):
        return {"words": dict(self.words), "messages": dict(self.messages)}

    def load(self, state):
        self.words, self.messages = Counter(state["words"]), Counter(state["messages"])


class ByLengthSettings(ModelSettings):
    extractor: str = "words/1"


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(KINDS, "by_length", Kind(ByLengthSettings, ByLength))


LESSONS = [{"id": n, "text": "a b c d e" if n % 2 else "a", "label": "long" if n % 2 else "short"} for n in range(40)]


def test_it_gets_learning_undo_snapshots_and_metrics(classroom, tmp_path):
    engine = classroom(tmp_path, text={"kind": "by_length"})
    engine.teach(LESSONS)
    before = engine.model()["digest"]
    assert engine.teach([{"id": 1, "label": "short", "by": "bad"}, {"text": "a b", "label": "x", "by": "bad"}]) == [
        "corrected",
        "learned",
    ]
    engine.state.snapshotter.take()
    engine.close()
    engine = classroom(tmp_path)
    assert engine.views.journal().entries_since_snapshot == 0
    assert engine.do(UndoRequest(by="bad")) == {"lessons": 2}
    assert (engine.model()["digest"], engine.send(text="v w x y")["label"]) == (before, "long")

    async def scrape():
        return Metrics(Service(engine)).render().decode()

    metrics = asyncio.run(scrape())
    assert 'streamnb_class_lessons{label="long",model="text"} 20.0' in metrics
    assert 'streamnb_accuracy_ratio{model="text"} 0.95' in metrics


def test_it_works_from_the_config_and_in_evaluate(cli, tmp_path):
    figures = cli(
        "evaluate", write_jsonl(tmp_path / "a.jsonl", LESSONS), "--json", config='models.text.kind = "by_length"'
    )
    assert (figures.json["kind"], figures.json["correct"]) == ("by_length", 38)


def test_a_model_keeps_its_extractor_when_the_default_moves_on(classroom, tmp_path, monkeypatch):
    class Later(ByLengthSettings):
        extractor: str = "phrases/1"

    engine = classroom(tmp_path, text={"kind": "by_length"})
    engine.teach(LESSONS)
    engine.close()
    monkeypatch.setitem(KINDS, "by_length", Kind(Later, ByLength))
    engine = classroom(tmp_path, text={"kind": "by_length"}, new={"kind": "by_length"})
    for model in ("text", "new"):
        engine.send(text="one two", label="pair", model=model)
    assert ["('pair', 2)" in engine.model()["digest"], engine.model("new")["digest"]] == [True, "[('pair', 4)]"]
    with pytest.raises(Failure, match=r"models\.text\.extractor"):
        engine.configure({"text": {"kind": "by_length", "extractor": "phrases/1"}})


def test_a_state_with_a_kind_that_is_not_here_is_refused_by_name(cli, tmp_path, monkeypatch):
    cli("learn", write_jsonl(tmp_path / "a.jsonl", LESSONS), config='models.text.kind = "by_length"')
    monkeypatch.delitem(KINDS, "by_length")
    assert "the kind 'by_length', which this release lacks" in cli("status").err
