"""What a record's values and a message's label mean, however they are spelled."""

import random
from datetime import datetime, timedelta

import pytest

from streamnb import Autoclass, MarginNB, MixedNB
from streamnb.engine.actions.requests import EndOfInputRequest, EraseRequest, RenameRequest
from streamnb.features.records.normalising import normalised
from streamnb.messages.layout import Layout
from streamnb.messages.message import Message
from tests.support import write_jsonl


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("12.50", 12.5),
        (" $1,480.00 ", 1480),
        ("1.480,00 €", 1480),
        ("1.200 €", 1200),
        ("USD 12", 12),
        ("(£3.50)", -3.5),
        ("-5%", -5),
        ("2kg", 2),
        ("$1.2M", 1.2e6),
        ("$3.459", 3.459),
        ("02134", "02134"),
        ("+44 20 7946 0000", "+44 20 7946 0000"),
        ("4111111111111111", "4111111111111111"),
        ("1.2.10", "1.2.10"),
        ("10th", "10th"),
        ("5G", "5g"),
        (" New ZEALAND ", "new zealand"),
        ("Germany.", "germany"),
        ("NA", "na"),
        *((missing, None) for missing in ("NULL", "n/a", "\\N", "", "#N/A")),
    ],
)
def test_a_string_is_what_it_spells(given, meant):
    assert normalised({"x": given}) == {"x": meant}


def test_a_name_can_say_that_digits_are_a_code():
    assert normalised({"zipCode": "94110", "order_id": 17.0, "paid": "17"}) == {
        "zipCode": "94110",
        "order_id": "17",
        "paid": 17,
    }


@pytest.mark.parametrize(
    "given",
    [
        "2026-03-14T15:05:00Z",
        "2026-03-14 15:05:00.123456+01:00",
        "14/03/2026 15:05",
        "3/14/26 3:05 PM",
        "14.03.2026 15:05",
        "Sat, 14 Mar 2026 15:05:00 +0000",
        "March 14th, 2026 at 3:05pm",
        "14/Mar/26 3:05 PM",
        "Sat Mar 14 15:05:00 UTC 2026",
        "Sat Mar 14 2026 15:05:00 GMT+0100 (Central European Standard Time)",
        "2026-03-14 15:05:00 +0000 UTC",
        "14/Mar/2026:15:05:00 +0000",
        "20260314T150500Z",
        "1773500700.25",
        datetime(2026, 3, 14, 15, 5),
        1773500700,
        1773500700000.0,
        "1773500700000000",
    ],
)
def test_a_time_becomes_its_parts(given):
    parts = {"hour": "15", "time of day": "afternoon", "weekday": "saturday", "month": "3"}
    assert normalised({"created_at": given}) == {f"created_at ({part})": value for part, value in parts.items()}


@pytest.mark.parametrize("name", ["revenue", "updated_balance", "response_time_ns"])
def test_a_large_amount_is_no_time(name):
    assert normalised({name: 1773500700}) == {name: 1773500700}


def test_a_month_is_no_year_and_prose_in_a_list_is_text():
    assert (
        MarginNB().fit([{"plan": "1 month"}, {"plan": "1 year"}] * 10, "ab" * 10).predict_one({"plan": "1 Year"}) == "b"
    )
    threads = [{"comments": [{"body": "hello"}, {"body": text}]} for text in ("card lost", "parcel late")]
    assert MarginNB().fit(threads, "ab").predict_one("parcel") == "b"


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (["02/03/2026 09:00"] * 2, "can't be told apart"),
        (["$5", "€5", "£5"], "mixes $ and €"),
        (["1,234"], "read as 1234"),
    ],
)
def test_a_value_in_doubt_gets_one_warning_that_names_its_attribute(engine, values, words):
    answers = engine.answers([{"features": {"field": value}, "label": "a"} for value in values])
    (warning,) = [answer["warning"] for answer in answers if "warning" in answer]
    assert "'field'" in warning and words in warning
    assert engine.model("records")["classes"] == {"a": len(values)}


def test_the_config_settles_a_feeds_types_too():
    layout = Layout(columns={"Day": "month-first", "room": "category", "id": "number", "secret": "ignore"})
    message = layout.message({"features": {"day": "02/03/2026", "room": 12, "id": "007", "secret": "x"}})
    assert normalised(message.content) == {"day (weekday)": "tuesday", "day (month)": "2", "room": "12", "id": 7}


@pytest.mark.parametrize("kind", ["margin", "mixed", "categorical"])
def test_a_list_is_a_set_that_can_be_learned_and_taken_back(classroom, kind):
    def taught(tags):
        engine = classroom(records={"kind": kind})
        engine.send(features={"tags": ["late", "box"], "items": [{"sku": "B", "price": 3}]}, label="post")
        before = engine.model("records")["digest"]
        engine.send(id="x", features={"tags": tags, "items": [{"sku": "A", "price": 8}, {"price": 8.5}]}, label="cards")
        return engine, before

    (engine, before), (other, _) = taught(["pin", "urgent"]), taught(["Urgent", "pin", "pin", None])
    assert engine.model("records")["digest"] == other.model("records")["digest"]
    asked = [{"tags": ["urgent"]}, {"tags": "box"}, {"items": [{"sku": "a"}]}]
    assert [engine.send(features=each)["label"] for each in asked] == ["cards", "post", "cards"]
    engine.send(id="x", forget=True)
    assert engine.model("records")["digest"] == before


def events(count):
    chance, start = random.Random(0), datetime(2026, 3, 1)
    times = (start + timedelta(minutes=2 * number) for number in range(count))
    return [{"size": chance.gauss(50, 5), "at": time.isoformat(), "created": time.timestamp()} for time in times]


@pytest.mark.parametrize("kind", ["margin", "mixed"])
def test_passing_time_makes_no_cluster_but_the_hour_is_learned(classroom, kind):
    engine, feed = classroom(records={"kind": kind}), events(2000)
    engine.teach({"features": each, "label": "night" if each["at"][11:13] < "05" else "day"} for each in feed)
    engine.do(EndOfInputRequest())
    assert [cluster["new"] for cluster in engine.clusters("records")] == [False]
    asked = ["2026-09-09 03:30", "2026-09-09 13:30"]
    assert [engine.send(features={"at": time})["label"] for time in asked] == ["night", "day"]


def test_the_library_reads_values_as_the_daemon_does():
    (clusterer := Autoclass(kind="mixed")).fit(events(500))
    assert len(clusterer.weights) == 1
    for model in (MarginNB(), MixedNB()):
        model.fit([{"sum": f"${each}", "by": "Post "} for each in (5, 7, 900, 800)], ["Low", "Low", 1.0, 1.0])
        assert model.predict_many([{"sum": 6, "by": "post"}, {"sum": "850.00"}]) == ["Low", 1.0]
    model = MarginNB().fit([{"Question": "my card was declined today"}, {"Question": "where is the parcel now"}], "ab")
    assert model.predict_one("a parcel") == "b"


def test_the_spellings_of_a_label_are_one_class(engine):
    labels = ["Billing", "billing", " BILLING", 1, 1.0, "+1", "1.0", -1, "1.10", "1.1", "01", "NULL", "\\N", "N/A"]
    outcomes = engine.teach({"text": f"text {number}", "label": label} for number, label in enumerate(labels))
    assert engine.model()["classes"] == {"Billing": 3, "1": 4, "-1": 1, "1.10": 1, "1.1": 1, "01": 1}
    assert outcomes[-3:] == ["scored"] * 3


def test_a_class_can_be_renamed_to_another_case_and_keeps_its_former_names(engine):
    engine.send(text="a", label="Billing")
    engine.do(RenameRequest(old="BILLING", new="billing"))
    engine.do(RenameRequest(old="billing", new="money"))
    engine.send(text="b", label="BILLING")
    assert engine.model()["classes"] == {"money": 2}


def test_an_id_is_the_same_with_and_without_a_zero_fraction(engine):
    engine.submit([Message("text", "stored with its fraction", id="8.0")])
    assert engine.send(id=7.0, text="hello")["id"] == "7"
    assert engine.teach([{"id": "7.0", "label": "a"}, {"id": 8.0, "label": "b"}]) == ["learned"] * 2
    assert [len(engine.history(id=id)) for id in ("7.0", "8")] == [1, 1]
    assert [engine.do(EraseRequest(id=id))["lessons"] for id in ("7.0", "8.0")] == [1, 1]


def test_half_a_surrogate_pair_costs_one_character():
    line = rb'{"text": "a\ud83d b\ude00 \ud83d\ude00 \\ud83d \ud83d\ud83d\ude00"}'
    assert Layout().parse(line).content == "a\ufffd b\ufffd 😀 \\ud83d \ufffd😀"


def test_status_names_the_attributes_that_a_taught_model_begins_to_get(cli, tmp_path):
    def run(name, count, label):
        feed = ({"text": f"text {n}", "features": {name: n % 3, "rare": n == 30 or None}} for n in range(count))
        cli("run", write_jsonl(tmp_path / f"{name}{count}.jsonl", (each | {"label": label} for each in feed)))
        return cli("status", "--json").json["models"]["text"]["warnings"]

    assert run("tier", 20, "a") == run("tier", 40, "b") == []
    (warning,) = run("customer.tier", 50, None)
    assert "'customer.tier'" in warning and "rare" not in warning and warning in cli("status").out
    assert run("customer.tier", 60, "a") == [warning]
    assert run("customer.tier", 1100, "b") == []
