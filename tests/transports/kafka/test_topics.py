"""Topics that change under a running replica, and records that no producer of ours would write."""

import json
import subprocess
import time

import pytest
from kafka.record.default_records import DefaultRecordBatchBuilder
from kafka.record.memory_records import MemoryRecords

from streamnb.transports.kafka.client.internals import LARGEST_BATCH, Undecodable, _Batches
from tests.support import eventually, program, synthetic


@pytest.mark.parametrize("while_it", ["runs", "is frozen", "is stopped"])
def test_an_input_topic_that_is_made_again_is_read_from_its_start(deploy, while_it):
    deployment, messages = deploy(partitions=1, session_timeout=30), list(synthetic(700))
    replica = deployment.replica().ready()
    deployment.send(messages[:300])
    deployment.verify(messages[:300])
    if while_it == "is stopped":
        replica.stop()
    with replica.frozen(while_it == "is frozen"):
        deployment.delete("input")
        deployment.create("input")
        deployment.send(messages[300:])
    if while_it == "is stopped":
        replica.start()
    deployment.verify(messages)
    assert deployment.read("dead_letters") == []


def test_a_deleted_input_topic_fails_readiness_and_is_not_made_by_accident(deploy):
    deployment = deploy()
    replica = deployment.replica().ready()
    deployment.delete("input")
    eventually(lambda: deployment.topics["input"] in replica.http.get("/readyz").text)
    time.sleep(3)
    with deployment.broker.admin() as admin:
        assert deployment.topics["input"] not in admin.list_topics()


def test_a_journal_topic_that_is_made_again_is_never_folded(deploy):
    deployment = deploy()
    replica = deployment.replica().ready()
    replica.post(list(synthetic(20)))
    before, records = replica.model(), [(record.value,) for record in deployment.records("journal")]
    with replica.frozen():
        deployment.delete("journal")
        deployment.create("journal")
        deployment.send_raw(records * 3, "journal")
        deployment.send(synthetic(20, 20))
    eventually(lambda: "deleted and made again" in replica.http.get("/readyz").text)
    assert (replica.model(), deployment.consumed()) == (before, 0)


def test_an_added_partition_is_read(deploy):
    deployment, messages = deploy(partitions=1), list(synthetic(100))
    deployment.replica().ready()
    with deployment.broker.admin() as admin:
        admin.create_partitions({deployment.topics["input"]: 3})
        eventually(lambda: len(admin.describe_topics([deployment.topics["input"]])[0]["partitions"]) == 3)
    deployment.send(messages)
    deployment.verify(messages, 40)


def test_a_header_name_that_is_not_utf_8_is_a_dead_letter(deploy):
    deployment, messages = deploy(partitions=1), list(synthetic(20))
    deployment.replica().ready()
    deployment.send(messages[:10])
    kcat = [program("kcat", "kcat"), "-P", "-b", deployment.broker.address, "-t", deployment.topics["input"]]
    subprocess.run([*kcat, "-H", b"caf\xe9=1"], input=b'{"text": "a"}\n', check=True)
    deployment.send(messages[10:])
    deployment.verify(messages)
    (letter,) = deployment.read("dead_letters")
    assert (letter["offset"], letter["cause"], "header's name" in letter["error"]) == (10, "malformed", True)


class Latin1(str):
    def encode(self, _):
        return super().encode("latin-1")


def batch(values, codec=0, headers=()):
    builder = DefaultRecordBatchBuilder(2, codec, False, -1, -1, -1, batch_size=2**30)
    for offset, value in enumerate(values):
        builder.append(offset, 0, None, value, list(headers) if value == b"odd" else [])
    return bytes(builder.build())


def decoded(data):
    read = _Batches(MemoryRecords(data)).next_batch()
    read.validate_crc()
    return [(r.offset, r.value.cause if isinstance(r.value, Undecodable) else r.value) for r in read]


@pytest.mark.parametrize("codec", range(5))
def test_an_undecodable_record_costs_its_batch_nothing(codec):
    data = batch([b"a" * 99, b"odd", b"b" * 99], codec, [(Latin1("café"), b"1")])
    assert decoded(data) == [(0, b"a" * 99), (1, "malformed"), (2, b"b" * 99)]


def test_a_damaged_batch_and_one_that_unpacks_past_the_limit_give_each_offset_its_cause():
    assert decoded(batch([b"a", b"b"])[:-2] + b"?\0") == [(0, "malformed"), (1, "malformed")]
    assert decoded(batch([bytes(LARGEST_BATCH), b"b"], codec=4)) == [(0, "too_large"), (1, "too_large")]


def test_compacted_output_topics_take_keyless_input(deploy):
    deployment, messages = deploy(), list(synthetic(50))
    for topic in ("predictions", "dead_letters"):
        deployment.create(topic, configs={"cleanup.policy": "compact"})
    deployment.replica().ready()
    deployment.send_raw([(b"nope",), *((json.dumps(message).encode(),) for message in messages)])
    deployment.verify(messages)
    assert {record.key.decode() for record in deployment.records("predictions")} == {m["id"] for m in messages}
    assert len(deployment.read("dead_letters")) == 1


def test_foreign_records_in_the_journal_are_skipped_and_counted_by_every_replica(deploy):
    deployment, messages = deploy("ledger_entries = 1000", snapshot_entries=100), list(synthetic(300))
    first = deployment.replica().ready()
    deployment.send(messages[:50])
    deployment.drained()
    foreign = [(b'{"text": "a", "label": "b"}',), (b"\0\0\0\0\7avro",), (b"hi",), (None, b"tombstone")]
    deployment.send_raw(foreign, "journal")
    deployment.send(messages[50:])
    eventually(lambda: deployment.offsets("snapshots", "end"))
    second = deployment.replica().ready()
    deployment.verify(messages)
    assert first.metric("foreign_journal_records_total") == len(foreign)
    assert second.post({"id": "m60", "label": "other"})["outcome"] == "corrected"
    assert deployment.agreed()["classes"]["other"] == 1
