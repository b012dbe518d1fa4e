"""Avro, with its schemas in a real registry."""

import json
import random
from collections import Counter

import pytest

from streamnb.transports.kafka.feed.avro import AvroSchema
from tests.registry import Gate, Registry, record
from tests.support import eventually, rows, self_signed

CUSTOMER = record("customer", tier="string", tags={"type": "array", "items": "string"})
TICKET = record("ticket", id="string", data=record("data", body="string", customer=["null", CUSTOMER]))
FIELDS = 'fields = {text = "data.body", features = ["data.customer.tier"]}'


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    registry = Registry(tmp_path_factory.mktemp("registry"))
    yield registry
    registry.process.kill()
    registry.process.wait()


def ticket(id, body="hello"):
    return {"id": str(id), "data": {"body": body, "customer": {"tier": "gold", "tags": []}}}


def configure(deployment, text):
    deployment.config.write_text(f"{deployment.config.read_text()}\n{text}\n")


def test_banking77_with_shuffled_labels_through_two_replicas_and_a_kill(deploy, registry):
    tickets = [row | {"id": str(number)} for number, row in enumerate(rows("banking77-train"))]
    deployment, chance = deploy(FIELDS, has_labels=True, format="avro"), random.Random(0)
    configure(deployment, f'registry.url = "{registry.url}"\n[kafka.topics.{deployment.topics["labels"]}]')
    configure(deployment, 'format = "json"\nfields = {id = "ticket", label = "queue"}')
    framed, replicas = registry.writer(TICKET), [deployment.replica(), deployment.replica()]
    events = [(framed(ticket(row["id"], row["text"])), b"customer-%d" % chance.randrange(500), None) for row in tickets]
    labels = [(json.dumps({"ticket": row["id"], "queue": row["label"]}).encode(), None, None) for row in tickets]
    chance.shuffle(labels)
    for replica in replicas:
        replica.ready()
    deployment.send_raw(labels[:5000], "labels")
    deployment.send_raw(events[:6000])
    eventually(lambda: sum(replicas[0].model()["classes"].values()) > 200)
    replicas[1].kill()
    deployment.send_raw(events[6000:])
    replicas[1].start()
    deployment.send_raw(labels[5000:], "labels")
    deployment.verify(tickets, 300)
    assert (sum(deployment.agreed()["classes"].values()), deployment.read("dead_letters")) == (10_003, [])


def test_bad_values_are_dead_letters_that_name_the_cause(deploy, registry):
    deployment, framed = deploy(FIELDS, format="avro", partitions=1), registry.writer(TICKET)
    configure(deployment, f'registry.url = "{registry.url}"')
    chain = registry.writer(record("link", next=["null", "link"]))({"next": None})[:5]
    bad = {
        b"\0\0\x0f\0\0": "schema id 983040",
        b"\0\xff\xff\xff\xffabc": "schema id 4294967295",
        framed(ticket(1))[:-4]: "Avro",
        b'{"id": 1}': "frame",
        framed(ticket(1))[:-1] + b"\xfe\xff\xff\xff\xff\x7f": "Avro",  # 2 ** 41 tags
        chain + b"\2" * 100_000 + b"\0": "limit",
    }
    deployment.replica().ready()
    deployment.send_raw((value, None, None) for value in (*bad, framed(ticket("good"))))
    deployment.verify([{"id": "good"}])
    errors = [letter["error"] for letter in deployment.read("dead_letters")]
    assert [word in error for word, error in zip(bad.values(), errors, strict=True)] == [True] * len(bad), errors


def test_the_feed_waits_for_a_registry_with_tls_and_a_password_and_asks_it_once(deploy, registry, tmp_path):
    certificate, key = self_signed(tmp_path)
    gate, deployment = Gate(registry, certificate, key, "ann:right-secret"), deploy(FIELDS, format="avro")
    configure(deployment, f'registry = {{url = "{gate.url}", username = "ann", ca_file = "{certificate}"}}')
    replica = deployment.replica(env={"STREAMNB_KAFKA__REGISTRY__PASSWORD": "right-secret"}).ready()
    framed, gate.is_open = registry.writer(TICKET), False
    deployment.send_raw((framed(ticket(n)), None, None) for n in range(200))
    eventually(lambda: "schema registry" in replica.http.get("/readyz").text)
    gate.is_open = True
    deployment.verify([{"id": str(n)} for n in range(200)])
    assert (deployment.read("dead_letters"), list(Counter(gate.passed).values())) == ([], [1])
    assert "secret" not in replica.ready().log.read_text()
    gate.shutdown()


def test_an_avro_key_is_the_id_of_a_value_without_one(deploy, registry):
    deployment = deploy(format="avro")
    configure(deployment, f'registry.url = "{registry.url}"')
    key, value = registry.writer(record("key", id="long")), registry.writer(record("value", text="string"))
    deployment.replica().ready()
    deployment.send_raw([(value({"text": "hello"}), key({"id": 77}), None)])
    deployment.verify([{"id": "77"}])


def test_a_union_of_referenced_schemas():
    AvroSchema(record("x.A", text="string"), named := {})
    assert AvroSchema(["x.A"], named).decode(b"\0\4hi") == {"text": "hi"}


def test_a_time_or_a_uuid_that_is_none_does_not_cost_the_message():
    never, unset = {"type": "long", "logicalType": "timestamp-millis"}, {"type": "string", "logicalType": "uuid"}
    schema = AvroSchema(record("a", until=["null", never], inner=record("b", id=unset)), {})
    assert schema.decode(b"\2\xfe" + b"\xff" * 8 + b"\1\0") == {"until": 2**63 - 1, "inner": {"id": ""}}
