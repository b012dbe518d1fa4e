import random

import pytest

from streamnb.engine.monitoring.drift import Drift
from tests.feeds import labels_until_named, steady, steady_trial
from tests.support import rows

pytestmark = pytest.mark.accuracy

SWAPPED = {"ham": "spam", "spam": "ham"}


def detections(engine, messages):
    drift, first = Drift(), {}
    for number, message in enumerate(messages):
        engine.send(**message)
        model = engine.state.fold.model("text")
        drift.follow(model.name, model.section, model.state.clusterer)
        raised = {"evidence": drift.detectors["text"].raised, "error": model.figures.class_drift.detections}
        first = {signal: number for signal in raised if raised[signal]} | first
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


def test_a_rare_class_whose_recall_halves_is_named(engine):
    feed, chance = rows("sms"), random.Random(0)
    engine.teach(feed[:2500])
    hams = [row["text"] for row in feed if row["label"] == "ham"]
    later = feed[2500:3500]
    engine.teach(
        row | {"text": chance.choice(hams)} if row["label"] == "spam" and chance.random() < 0.5 else row
        for row in later
    )
    assert engine.model()["worse_classes"] == {"spam": pytest.approx(0.92, abs=0.07)}


@pytest.mark.parametrize("source", ["tickets", "banking77"])
def test_of_30_feeds_that_drift_27_are_noticed_within_150_labels(classroom, source):
    delays = [labels_until_named(classroom(), steady(source, seed), seed) for seed in range(30)]
    assert sum(delay <= 150 for delay in delays) >= 27


@pytest.mark.parametrize("source", ["tickets", "banking77"])
def test_30_steady_feeds_raise_at_most_one_alarm_and_their_accuracy_is_known(classroom, source):
    results = [steady_trial(classroom(), steady(source, seed), ("all", "review")[seed % 2]) for seed in range(30)]
    assert sum(alarms for alarms, _ in results) <= 1
    assert max(abs(error) for _, error in results) <= 0.02
