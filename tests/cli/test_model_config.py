"""The config says which model gets a message, and each section describes its model whole."""

import json

import pytest

from tests.support import mail, synthetic, write_jsonl


@pytest.fixture
def feed(tmp_path):
    return write_jsonl(tmp_path / "feed.jsonl", synthetic(20))


def models(cli):
    return cli("status", "--json").json["models"]


def test_the_configs_model_gets_the_messages_and_labels_that_name_none(cli, tmp_path):
    feed = [{"id": 7, "text": "a ticket"}, {"id": 7, "text": "an order", "model": "orders"}, {"id": 7, "label": "a"}]
    config = 'model = "tickets"\n[models.tickets]\n[models.orders]'
    assert cli("run", write_jsonl(tmp_path / "feed.jsonl", feed), config=config).status == 0
    assert {name: model["classes"] for name, model in models(cli).items() if model["classes"]} == {"tickets": {"a": 1}}


@pytest.mark.parametrize("config", ['model = "tickest"', 'kafka.topics."streamnb.input".model = "tickest"'])
def test_a_model_that_is_named_but_not_defined_stops_the_start(cli, feed, tmp_path, config):
    ran = cli("run", feed, config=f"{config}\n[models.tickets]")
    assert (ran.status, "no model is named 'tickest'" in ran.err, (tmp_path / "state").exists()) == (2, True, False)


def test_a_model_that_no_message_reaches_is_shown_as_unused(cli, feed, tmp_path):
    cli("run", feed, config="models.tickets.clusters = 0")
    assert [models(cli)[name]["unused"] for name in ("tickets", "text")] == [True, False]
    assert 'no message has reached it: set model = "tickets"' in cli("status").out
    cli("run", "--model", "tickets", write_jsonl(tmp_path / "unlabelled.jsonl", [{"text": "hello"}]))
    assert "unused" not in cli("status").out


def test_evaluate_leaves_out_the_messages_of_another_model(cli, tmp_path):
    feed = write_jsonl(tmp_path / "feed.jsonl", [*synthetic(20), {"text": "a", "label": "b", "model": "text"}])
    ran = cli("evaluate", feed, "--json", config='model = "tickets"\n[models.tickets]')
    assert (ran.status, "it is for the model 'text'" in ran.err, json.loads(ran.out)["refused"]) == (1, True, 1)


def test_a_deleted_allow_list_is_no_longer_in_force(cli, tmp_path):
    (tmp_path / "a.eml").write_bytes(mail("hello", headers="Authentication-Results: mx; dmarc=pass\n"))
    configs = ['models.mail.allow = ["example.com"]', "", "[models.mail]"]
    rules = [cli("run", tmp_path / "a.eml", config=config).json.get("rule") for config in configs]
    assert rules == ["allow", "allow", None]


def test_a_deleted_key_has_its_default_again_unless_it_shapes_the_counts(cli, feed):
    shaping = {"kind": "multinomial", "half_life": 100, "max_features": 2_000_000}
    section = "".join(f"{key} = {value!r}\n" for key, value in shaping.items())
    cli("learn", feed, config=f"[models.text]\n{section}precision = 0.99\nclusters = 0")
    before = models(cli)["text"]
    assert cli("learn", feed, config="[models.text]").status == 0
    after = models(cli)["text"]
    assert after["settings"] == before["settings"] | shaping | {"precision": 0.95, "clusters": "auto"}
    assert after["digest"] == before["digest"]
