"""Change events of Debezium and Kafka Connect."""

import json
from base64 import b64encode

import pytest

from streamnb.errors import Skipped
from streamnb.messages.changes import PLACEHOLDER
from streamnb.messages.layout import FieldPaths, Layout
from tests.support import write_jsonl

TICKETS = FieldPaths(id="after.id", text=["after.title", "after.body"], features=["after.rank"], label="after.queue")
BODY = "the courier lost my parcel"


def change(op, **row):
    return Layout(TICKETS).message({"op": op, "after": {"id": 7, "title": "Help", "rank": "low"} | row})


def digits(number):
    return b64encode(number.to_bytes(4, signed=True)).decode()


@pytest.mark.parametrize("in_one_batch", [True, False])
def test_an_update_gets_the_text_that_it_left_out(classroom, in_one_batch):
    engine, whole = classroom(), classroom()
    changes = [change("c", body=BODY, queue="a"), change("u", body=PLACEHOLDER, rank="high", queue="b")]
    for batch in [changes] if in_one_batch else zip(changes):
        engine.submit(list(batch))
    whole.submit([change("c", body=BODY, queue="a"), change("u", body=BODY, rank="high", queue="b")])
    assert (engine.model()["classes"], engine.model()["digest"]) == ({"b": 1}, whole.model()["digest"])


@pytest.mark.parametrize("first_label", ["a", None])
def test_where_no_text_is_kept_the_updates_label_goes_to_the_earlier_message(classroom, first_label):
    engine, whole = (classroom(history={"text": False}) for _ in range(2))
    engine.submit([change("c", body=BODY, queue=first_label)])
    engine.submit([change("u", body=PLACEHOLDER, queue="b")])
    whole.submit([change("c", body=BODY, queue="b")])
    assert (engine.model()["classes"], engine.model()["digest"]) == ({"b": 1}, whole.model()["digest"])
    assert engine.submit([change("u", body=PLACEHOLDER)])[0]["outcome"] == "skipped"


def test_an_update_keeps_its_own_title_and_gets_a_long_body_even_among_its_features(engine):
    body, whole_row = f"{BODY}\n" * 50, Layout(FieldPaths(id="after.id", features="after"))
    for op, row in ("c", {"title": "Old", "body": body}), ("u", {"title": "New", "body": PLACEHOLDER}):
        engine.submit([change(op, **row), whole_row.message({"op": op, "after": {"id": 8} | row})])
    assert engine.history(id="7")[0]["text"] == f"New\n{body}"
    assert engine.history(id="8")[0]["features"] == {"title": "New", "body": body}


def test_the_placeholder_is_never_a_word_a_value_or_a_label(engine):
    engine.submit([change("u", body=PLACEHOLDER, rank=PLACEHOLDER, queue="b"), change("u", id=8, queue=PLACEHOLDER)])
    assert (engine.model()["classes"], "debezium" in json.dumps(engine.history())) == ({"b": 1}, False)


def test_a_command_passes_a_partial_update_and_declared_categories_to_a_running_daemon(cli, daemon, tmp_path):
    daemon()
    rows = [{"id": 1, "text": text, "features": {"room": 12}, "__deleted": False} for text in (BODY, PLACEHOLDER)]
    cli("run", write_jsonl(tmp_path / "rows.jsonl", rows), config='columns.room = "category"')
    assert [(each["text"], each["features"]) for each in cli("history", "--json").lines] == [(BODY, {"room": "12"})] * 2


def test_a_flattened_row_replaces_its_lesson_and_its_deletion_is_skipped(engine):
    rows = [{"id": 1, "text": text, "label": text, "__deleted": "false"} for text in "ab"]
    engine.submit(list(map(Layout().message, rows)))
    assert engine.model()["classes"] == {"b": 1}
    assert isinstance(Layout().message(rows[0] | {"__deleted": "true"}), Skipped)


def test_mongodbs_document_is_read_from_its_string():
    document = {
        "_id": {"$oid": "65f1"},
        "sum": {"$numberDecimal": "1.5"},
        "sizes": [{"$numberLong": "40"}],
        "at": {"$date": {"$numberLong": "86400000"}},
        "queue": "a",
    }
    layout = Layout(FieldPaths(id="after._id", features="after", label="after.queue"))
    message = layout.message({"op": "c", "after": json.dumps(document)})
    assert (message.id, message.label) == ("65f1", "a")
    assert message.content == {"sum": 1.5, "sizes": [40], "at": "1970-01-02T00:00:00+00:00"}
    assert isinstance(layout.message({"op": "u", "after": None, "updateDescription": {}}), Skipped)


def test_connects_and_debeziums_decimals_and_times_are_decoded():
    decimal = {"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal"}
    fields = [
        decimal | {"field": "id", "parameters": {"scale": "0"}},
        decimal | {"field": "sum", "parameters": {"scale": "2"}},
        {"field": "due", "type": "int32", "name": "io.debezium.time.Date"},
    ]
    row = {"id": digits(9), "sum": digits(-1250), "due": 1, "rate": {"scale": 3, "value": digits(1500)}}
    event = {"schema": {"fields": [{"field": "after", "fields": fields}]}, "payload": {"op": "c", "after": row}}
    message = Layout(FieldPaths(id="payload.after.id", features="payload.after")).message(event)
    assert (message.id, message.content) == ("9", {"sum": -12.5, "due": "1970-01-02", "rate": 1.5})
