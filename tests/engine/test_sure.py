import random
from statistics import fmean

import pytest

from tests.feeds import classify, noise, some_classes
from tests.support import rows, synthetic, synthetic_mail, unlabelled, write_jsonl


def noisy(count, start=0):
    """Three in ten say nothing of their class."""
    for row in synthetic(count, start):
        yield row | {"text": " ".join(row["text"].split()[6:])} if random.Random(row["id"]).random() < 0.3 else row


def sure_and_right(answers, feed):
    sure = [answer["label"] == row["label"] for answer, row in zip(answers, feed, strict=True) if answer["sure"]]
    return len(sure) / len(feed), sum(sure) / len(sure)


@pytest.mark.parametrize("kind", ["margin", "multinomial"])
def test_a_higher_precision_answers_less_and_is_kept(classroom, kind):
    feed, shares = list(noisy(4000)), []
    for precision in (0.9, 0.99):
        engine = classroom(text={"kind": kind, "precision": precision, "clusters": 0})
        share, right = sure_and_right(engine.answers(feed), feed)
        assert right >= precision - 0.012
        assert engine.model()["quality"]["sure_accuracy"] == pytest.approx(precision, abs=0.03)
        shares.append(share)
    assert 0.5 < shares[1] < shares[0] - 0.1


def test_nothing_is_sure_while_labels_are_few_or_of_one_class(classroom):
    assert not any(answer["sure"] for answer in classroom().answers(synthetic(20)))
    assert not any(answer["sure"] for answer in classroom().answers(synthetic(200, labels=["one"])))


def test_a_filter_has_verdicts_instead(engine):
    assert not any("sure" in answer for answer in engine.teach_mail(synthetic_mail(30)))


def test_it_holds_when_people_label_only_what_was_not_sure(engine):
    engine.teach(noisy(1500))
    feed, answers = list(noisy(4000, 1500)), []
    for start in range(0, len(feed), 100):
        batch = engine.answers(row | {"label": None} for row in feed[start : start + 100])
        engine.teach(
            {"id": row["id"], "label": row["label"]}
            for row, a in zip(feed[start:], batch, strict=False)
            if not a["sure"]
        )
        answers += batch
    share, right = sure_and_right(answers[2000:], feed[2000:])
    assert share > 0.6  # seven in ten could be
    assert right >= 0.95


def test_after_a_swap_of_the_labels_it_soon_stops_being_sure(engine):
    engine.teach(synthetic(2000))
    feed = [row | {"label": "ham" if row["label"] == "spam" else "spam"} for row in synthetic(1000, 2000)]
    answers = engine.answers(feed)
    assert (
        0
        < sum(answer["sure"] and answer["label"] != row["label"] for answer, row in zip(answers, feed, strict=True))
        < 70
    )


@pytest.mark.parametrize("precision", ["1", "0", "95", "nan", '"high"'])
def test_a_precision_out_of_range_is_one_line(cli, precision):
    ran = cli("config", config=f"models.text.precision = {precision}")
    assert (ran.status, ran.err.count("\n"), "models.text.precision" in ran.err) == (2, 1, True)


def test_evaluate_reports_coverage_and_reliability(cli, tmp_path):
    feed = write_jsonl(tmp_path / "a.jsonl", noisy(2000))
    figures = cli("evaluate", feed, "--json", "--report", tmp_path / "a.html").json
    coverage = [point["coverage"] for point in figures["coverage"]]
    assert coverage[0] > coverage[1] > coverage[2] > 0.5
    assert coverage[1] > figures["sure"]["share"] - 0.03 > 0.6
    assert sum(each["messages"] for each in figures["reliability"]) == 1999
    assert figures["calibration_error"] < 0.07
    assert all(title in (tmp_path / "a.html").read_text() for title in ("Precision against coverage", "Reliability"))


@pytest.mark.accuracy
def test_on_banking77_it_keeps_its_precision_from_the_cold_start(engine):
    feed = rows("banking77-train")
    answers = engine.answers(feed)
    assert sure_and_right(answers, feed)[1] >= 0.95
    assert sure_and_right(answers[-3334:], feed[-3334:])[0] >= 0.8


@pytest.mark.parametrize("kind", ["margin", "multinomial", "bernoulli"])
def test_a_message_that_is_mostly_unknown_is_not_sure_however_high_its_probability(classroom, kind):
    engine = classroom(text={"kind": kind})
    engine.teach(synthetic(500))
    known = "ham1 ham2 ham3 ham4 ham5 ham6 ham7 ham8"
    usual, strange = classify(engine, [{"text": known}, {"text": f"{known} der die das und nicht mit von auf"}])
    assert min(usual["probabilities"]["ham"], strange["probabilities"]["ham"]) > 0.9
    assert (usual["sure"], strange["sure"]) == (True, False)
    assert not any(answer["sure"] for answer in classify(engine, noise(200)))


@pytest.mark.parametrize("kind", ["margin", "mixed"])
def test_a_rare_class_that_is_often_wrong_is_not_sure_although_the_feed_as_a_whole_is_right(classroom, kind):
    chance, engine = random.Random(0), classroom(records={"kind": kind})
    kinds = chance.choices(["usual", "odd"], [24, 1], k=6000)
    feed = [
        {"features": {"kind": each}, "label": "fraud" if each == "odd" and chance.random() < 0.8 else "honest"}
        for each in kinds
    ]
    answers = engine.answers(feed)[1500:]
    assert sum(answer["label"] == "fraud" for answer in answers) > 150
    assert sum(answer["label"] == "fraud" and answer["sure"] for answer in answers) < 10
    assert all(answer["sure"] for answer in answers if answer["label"] == "honest")


@pytest.mark.accuracy
@pytest.mark.parametrize("seed", range(4))
def test_a_team_with_twelve_queues_is_sure_only_of_its_own_messages(engine, seed):
    train, test = some_classes("banking77", seed)
    engine.teach(train)
    own, sms, strange = ([a["sure"] for a in classify(engine, each)] for each in (test, rows("sms"), noise(1000)))
    assert fmean(own) >= 0.9
    assert fmean(sms) <= 0.04
    assert not any(strange)


def test_a_few_lessons_of_one_class_and_many_of_another_make_nothing_sure(engine):
    engine.teach([*synthetic(10, labels=["ham"]), *synthetic(400, 10, labels=["spam"])])
    assert not any(answer["sure"] for answer in engine.answers(unlabelled(synthetic(200, 500))))
    assert not any(answer["sure"] for answer in classify(engine, synthetic(200, 500)))
    assert engine.model()["quality"]["feed_accuracy"] is None
