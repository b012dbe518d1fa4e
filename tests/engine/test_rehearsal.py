import pickle
from statistics import fmean

import pytest

from streamnb import MarginNB, MultinomialNB
from streamnb.engine.actions.requests import EraseRequest, UndoRequest
from streamnb.journal import frames
from streamnb.models.estimators import rehearser
from tests.feeds import are_right, by_class, classify, few_of_each, tickets, with_ids
from tests.support import digests, eventually, rows, synthetic, synthetic_mail

FEED, NEW = tickets(1200, classes=6, vague=0.3), tickets(2000, seed=1, classes=6, vague=0.3)


def held_out(answers, feed):
    """The accuracy, the share that is sure, and the accuracy of that."""
    rights = are_right(answers, feed)
    sure = [is_right for is_right, answer in zip(rights, answers, strict=True) if answer["sure"]]
    return fmean(rights), len(sure) / len(feed), fmean(sure)


def interleaved(feed, partitions):
    size = len(feed) // partitions
    return [feed[partition * size + offset] for offset in range(size) for partition in range(partitions)]


def texts_and_labels(feed):
    return [each["text"] for each in feed], [each["label"] for each in feed]


def figures(engine):
    return b"".join(frames.pack(engine.state.fold.model("text").figures.dump()))


@pytest.mark.parametrize("count", [3, 5, 10, 15])
def test_a_few_sorted_lessons_for_each_class_teach_as_much_as_mixed_ones(classroom, count):
    feed, mixed, engine = tickets(2000, classes=24), classroom(), classroom()
    feed = [each | {"text": f"{each['text']} please could you help me with this"} for each in feed]
    mixed.teach(few := few_of_each(feed[:1000], count, seed=0))
    engine.teach(by_class(few))
    ours, theirs = (fmean(are_right(classify(each, feed[1000:]), feed[1000:])) for each in (engine, mixed))
    assert ours > theirs - 0.05


@pytest.mark.parametrize("partitions", [1, 2])
@pytest.mark.parametrize("kind", ["margin", "multinomial"])
def test_sorted_lessons_teach_as_much_as_mixed_ones_and_the_status_is_true(classroom, kind, partitions):
    mixed, engine = classroom(text={"kind": kind}), classroom(text={"kind": kind})
    mixed.teach(FEED)
    answers = engine.answers(feed := interleaved(by_class(FEED), partitions))
    accuracy, sure, sure_accuracy = held_out(classify(engine, NEW), NEW)
    assert accuracy > held_out(classify(mixed, NEW), NEW)[0] - 0.03
    assert (sure > 0.65, sure_accuracy > 0.94) == (True, True)
    assert engine.model()["quality"]["feed_accuracy"] == pytest.approx(accuracy, abs=0.04)
    assert (engine.model()["healthy"], engine.model()["drift_detections"]) == (True, 0)
    wrong = [a for a, is_right in zip(answers, are_right(answers, feed), strict=True) if a["sure"] and not is_right]
    assert len(wrong) <= 0.05 * sum(answer["sure"] for answer in answers)


@pytest.mark.parametrize("settings", [{}, {"half_life": 300}, {"kind": "multinomial", "half_life": 300}])
def test_batches_and_restarts_change_nothing(classroom, tmp_path, settings):
    feed, whole = by_class(FEED[:500]), classroom(text=settings)
    whole.teach(feed)
    for start in range(0, len(feed), 170):
        engine = classroom(tmp_path, text=settings)
        for first in range(start, min(start + 170, len(feed)), 17):
            engine.teach(feed[first : first + 17])
        if not start:
            engine.wait(engine.writer.snapshot())
        engine.close()
    engine = classroom(tmp_path, text=settings)
    assert (digests(engine.status()), figures(engine)) == (digests(whole.status()), figures(whole))
    engine.close()


def test_mixed_lessons_are_not_rehearsed_however_rare_a_class_is(engine):
    engine.teach(synthetic(4000, labels=["usual"] * 97 + ["rare", "rarer", "rare"]))
    assert not len(engine.state.fold.model("text").state.rehearsals.dump()["position"])


def test_rehearsal_leaves_a_textbook_models_counts_as_they_are(classroom):
    mixed, engine = classroom(text={"kind": "multinomial"}), classroom(text={"kind": "multinomial"})
    mixed.teach(FEED)
    engine.teach(by_class(FEED))
    assert digests(engine.status()) == digests(mixed.status())


def test_a_rehearsed_lesson_keeps_its_age(classroom):
    engine, library = classroom(text={"kind": "multinomial", "half_life": 200}), MultinomialNB(0.05, half_life=200)
    engine.teach(feed := by_class(FEED[:400]))
    library.learn_many(*texts_and_labels(feed))
    assert classify(engine, NEW[:1])[0]["probabilities"] == pytest.approx(library.predict_proba_one(NEW[0]["text"]))
    margin = classroom(text={"half_life": 200})
    margin.teach(feed)
    ledger, table = margin.state.fold.model("text").state.ledger, margin.state.fold.model("text").state.classifier.table
    receipts = [ledger.get(key).in_force.receipt for key in ledger.keys().tolist()]
    weights = [weight * table.decay ** (table.tick - tick) for tick, weight, *_ in receipts]
    assert weights == pytest.approx([0.5 ** (age / 200) for age in reversed(range(400))])


@pytest.mark.parametrize("name", ["text", "mail"])
def test_undoing_a_flood_of_one_label_also_undoes_the_rehearsals_that_it_caused(engine, name):
    def messages(count, start):
        if name == "text":
            return list(synthetic(count, start))
        return [{"email": raw.decode(), "label": label} for label, raw in synthetic_mail(count, start)]

    engine.teach(messages(300, 0))
    before = digests(engine.status())
    for start in (300, 400):
        engine.teach(each | {"label": "ham", "by": "mallory"} for each in messages(100, start))
    assert len(engine.state.fold.model(name).state.rehearsals.dump()["position"]) > 100
    engine.do(UndoRequest(by="mallory"))
    assert digests(engine.status()) == before


def test_rehearsed_lessons_can_be_corrected_erased_and_undone_to_nothing(engine):
    engine.teach(each | {"by": "ann"} for each in by_class(FEED[:400]))
    assert engine.send(id="m1", label="queue 9", by="ann")["outcome"] == "corrected"
    engine.do(EraseRequest(id="m2"))
    engine.do(UndoRequest(by="ann"))
    assert (engine.model()["classes"], engine.model()["vocabulary"]) == ({}, 0)


@pytest.mark.parametrize("most_bytes", [rehearser.MOST_BYTES, 100_000])
def test_the_library_learns_sorted_batches_as_it_does_one_by_one(monkeypatch, most_bytes):
    monkeypatch.setattr(rehearser, "MOST_BYTES", most_bytes)
    (texts, labels), mixed, model, one_by_one = texts_and_labels(by_class(FEED)), MarginNB(), MarginNB(), MarginNB()
    mixed.learn_many(*texts_and_labels(FEED))
    model.learn_many(texts[:700], labels[:700])
    model = pickle.loads(pickle.dumps(model)).partial_fit(texts[700:], labels[700:])
    for text, label in zip(texts, labels, strict=True):
        one_by_one.learn_one(text, label)
    assert model.predict_proba_one(NEW[0]["text"]) == one_by_one.predict_proba_one(NEW[0]["text"])
    assert model.score(*texts_and_labels(NEW)) > mixed.score(*texts_and_labels(NEW)) - 0.03
    for text, label in zip(texts, labels, strict=True):
        model.unlearn_one(text, label)
    assert (model.class_counts, model.vocabulary_size) == ({}, 0)


@pytest.mark.accuracy
@pytest.mark.parametrize(("name", "least"), [("banking77", 0.895), ("20news", 0.83)])
def test_the_library_on_a_sorted_rows(name, least):
    model = MarginNB()
    model.learn_many(*texts_and_labels(by_class(rows(f"{name}-train"))))
    assert model.score(*texts_and_labels(rows(f"{name}-test"))) >= least


def assert_backfilled(running, name, least):
    test = rows(f"{name}-test")
    parts = ([{"text": each["text"]} for each in test[start : start + 200]] for start in range(0, len(test), 200))
    answers = [answer for part in parts for answer in running.http.post("/v1/classify", json=part).json()]
    accuracy, sure, sure_accuracy = held_out(answers, test)
    print(f"{name}: {accuracy:.4f} right; {sure:.4f} sure, of which {sure_accuracy:.4f} right")
    assert (accuracy >= least, sure > 0.7, sure_accuracy >= 0.94) == (True, True, True)
    assert running.model()["healthy"]


@pytest.mark.accuracy
@pytest.mark.parametrize(("name", "least"), [("banking77", 0.895), ("20news", 0.83)])
def test_a_sorted_backfill_by_http(daemon, name, least):
    running, feed = daemon(), with_ids(by_class(rows(f"{name}-train")))
    for start in range(0, len(feed), 200):
        running.post(feed[start : start + 200])
    assert_backfilled(running, name, least)


@pytest.mark.parametrize(("name", "least"), [("banking77", 0.895), ("20news", 0.83)])
def test_a_sorted_backfill_on_one_kafka_partition(deploy, name, least):
    deployment, feed = deploy(partitions=1), with_ids(by_class(rows(f"{name}-train")))
    replicas = [deployment.replica().ready() for _ in range(2)]
    deployment.send(feed)
    for replica in replicas:
        eventually(lambda: sum(replica.model()["classes"].values()) == len(feed), 300, pause=1)  # noqa: B023
    assert replicas[0].model()["digest"] == replicas[1].model()["digest"]
    assert_backfilled(replicas[0], name, least)
