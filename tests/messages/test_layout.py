"""Feeds of other shapes: paths, the example configs, and what goes out beside a prediction."""

import json

import pytest

from streamnb.messages.layout import FieldPaths, Layout, OutputSettings
from streamnb.messages.message import Message
from tests.support import ROOT

EVENT = {
    "id": "e1",
    "type": "ticket.created",
    "data": {"subject": "card lost", "body": "help", "customer": {"tier": "gold"}, "amount": 12.5, "queue": "cards"},
}


@pytest.fixture
def feed(tmp_path):
    def write(*values):
        (tmp_path / "feed.jsonl").write_text("".join(f"{json.dumps(value)}\n" for value in values))
        return tmp_path / "feed.jsonl"

    return write


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


def test_a_preview_shows_what_would_be_taken_and_makes_no_state(cli, feed, tmp_path):
    shown = cli("preview", feed(EVENT), "--json", "--config", ROOT / "configs/cloudevents.toml").json
    assert (shown["id"], shown["text"], shown["label"]) == ("e1", "card lost\nhelp", "cards")
    assert shown["features"] == {"data.customer.tier": "gold", "data.amount": 12.5}
    assert not (tmp_path / "state").exists()


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        ({"text": "hi", "model": "tikets"}, "no model is named 'tikets'"),
        ({"id": "a", "label": "cards", "model": "tikets"}, "no model is named 'tikets'"),
        ({"features": {"tier": "gold"}, "model": "mail"}, "a filter model can't read features"),
        ({"features": {"tier": "gold", "Tier": "iron"}}, "differ only in letter case"),
        ({"text": "hi", "model": "mail", "label": "cards"}, "a filter's labels are spam and ham"),
        ({"counts": {"a": 1e300}, "model": "mail"}, "must be a number"),
    ],
)
def test_a_preview_refuses_what_a_run_would(cli, feed, message, reason):
    previewed = cli("preview", feed(message), "--json")
    assert previewed.status == 1 and reason in previewed.lines[0]["error"]
    assert reason in cli("run", feed(message)).err


def test_a_preview_knows_the_configs_models(cli, feed):
    shown = cli("preview", feed({"text": "hi", "model": "tickets"}), "--json", config="models.tickets = {}").json
    assert shown["model"] == "tickets"


def test_a_preview_takes_a_config_whose_shadow_follows_a_stored_model(cli, feed):
    assert cli("preview", feed({"text": "hi"}), "--json", config='models.new.shadows = "stored"').json["text"] == "hi"


def test_a_daemons_preview_names_the_model_that_it_would_use(daemon):
    running = daemon("--model", "mail")
    assert running.http.post("/v1/preview", json={"text": "hi"}).json()["model"] == "mail"
    assert "tikets" in running.http.post("/v1/preview", json={"text": "hi", "model": "tikets"}).json()["error"]


def test_predictions_have_what_is_kept_and_the_likeliest_classes(cli, feed):
    events = [EVENT | {"id": n, "data": EVENT["data"] | {"queue": f"q{n % 5}"}} for n in range(20)]
    last = cli("run", feed(*events), "--config", ROOT / "configs/cloudevents.toml").lines[-1]
    assert last["kept"] == {"type": "ticket.created", "data.customer.tier": "gold"}
    assert len(last["probabilities"]) == 3 and last["label"] in last["probabilities"]


def test_http_takes_the_same_paths(daemon):
    running = daemon("--config", ROOT / "configs/cloudevents.toml")
    assert running.http.post("/v1/preview", json=EVENT).json()["label"] == "cards"
    assert running.post(EVENT)["outcome"] == "learned"


def test_a_message_is_explained_by_a_plain_id_whatever_its_path(daemon):
    running = daemon("--config", ROOT / "configs/connect.toml")
    running.post([{"payload": {"id": id, "text": id, "label": id}} for id in "ab"])
    assert running.http.post("/v1/explain", json={"id": "a"}).json()["label"] == "a"


def test_a_debezium_delete_is_skipped(cli, feed):
    created, deleted = {"op": "c", "after": {"id": 7, "subject": "hi"}}, {"op": "d", "before": {"id": 7}, "after": None}
    changes = feed(created, deleted, {"payload": None})
    ran = cli("run", changes, "--config", ROOT / "configs/debezium.toml")
    assert (ran.status, [line["id"] for line in ran.lines], "2 skipped" in ran.err) == (0, ["7"], True)


def test_a_missing_path_is_named(cli, feed):
    assert "data.text" in cli("run", feed(EVENT), config='fields.text = "data.text"').err


def test_attributes_at_the_top_are_pointed_to_the_config(cli, feed):
    assert "[fields]" in cli("run", feed({"id": "a", "tier": "gold", "label": "cards"})).err


def test_a_tables_unused_columns_are_named_and_can_be_used(cli, tmp_path):
    (table := tmp_path / "tickets.csv").write_text("id,Subject,text,tier,label\n1,refund,hello,gold,a\n")
    warning = cli("run", table).err.lower()
    assert "subject" in warning and "tier" in warning and "[fields]" in warning
    shown = cli("preview", table, "--json", config='fields = {text = ["Subject", "text"], features = ["tier"]}').json
    assert (shown["text"], shown["features"]) == ("refund\nhello", {"tier": "gold"})


@pytest.mark.parametrize(
    ("paths", "value", "reason"),
    [
        ({"text": "a.b"}, {"a": [{"b": "x"}]}, "meets a list at a"),
        ({"text": "a.b.c"}, {"a": {"b": 3}}, "meets a value at a.b"),
        ({"text": "a"}, {"a": {"b": 3}}, "a must be a string"),
        ({"features": "a"}, nested(12), "limit of 8 levels"),
    ],
)
def test_a_value_of_the_wrong_shape_is_refused_with_its_path(paths, value, reason):
    assert reason in str(Layout(FieldPaths(**paths)).message(value))


def test_a_key_may_have_a_dot():
    assert Layout(FieldPaths(text="a.b.c")).message({"a.b": {"c": "found"}}).content == "found"


def test_an_events_own_keys_are_not_taken_for_fields(cli, feed):
    event = EVENT | {"model": "phone", "email": "bob@example.com"}
    assert cli("run", feed(event), "--config", ROOT / "configs/cloudevents.toml").json["model"] == "text"


def test_keep_is_for_each_message_with_content_and_no_label_alone(engine):
    layout = Layout(None, OutputSettings(keep=["meta.tier"]))
    values = [{"id": "a", "text": "hi", "meta": {"tier": "gold"}}, {"id": "a", "label": "x", "meta": "other"}]
    _, scored, taught = engine.submit([Message("text", "plain"), *map(layout.message, values)])
    assert (scored["kept"], taught["outcome"]) == ({"meta.tier": "gold"}, "learned")
