import pytest

from streamnb.engine.monitoring.drift import Drift
from tests.support import rows

pytestmark = pytest.mark.accuracy

SWAPPED = {"ham": "spam", "spam": "ham"}


def detections(engine, messages):
    drift, first = Drift(), {}
    for number, message in enumerate(messages):
        engine.send(**message)
        model = engine.state.fold.model("text")
        drift.follow(model.name, model.section, model.figures.quality, model.state.clusterer)
        first = {signal: number for (_, signal), detector in drift.detectors.items() if detector.raised} | first
    return first


def swapped_sms():
    return [row | {"label": SWAPPED[row["label"]]} if i >= 3000 else row for i, row in enumerate(rows("sms"))]


def test_the_undisturbed_sms_stream_raises_nothing(engine):
    assert detections(engine, rows("sms")) == {}


def test_swapped_labels_raise_drift_within_100_messages(engine):
    assert detections(engine, swapped_sms()[:3100]) == {"error": pytest.approx(3050, abs=50)}


def test_another_kind_of_text_raises_drift_without_labels(engine):
    texts = [row["text"] for row in rows("sms")[:3000] + rows("enron1")[:400]]
    assert detections(engine, [{"text": text} for text in texts])["evidence"] >= 3000


def test_a_half_life_recovers_from_swapped_labels(classroom):
    engine = classroom(text={"half_life": 200, "clusters": 0})
    right = [engine.send(**row)["label"] == row["label"] for row in swapped_sms()[:4000]]
    assert sum(right[3800:]) / 200 > 0.9
