"""After each fault: one committed prediction for each message, the input's counts, and one digest."""

import random
import shutil
import signal
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from streamnb import MultinomialNB
from tests.broker import PLAIN_SHADOW
from tests.support import eventually, synthetic

SMALL = f"ledger_entries = 300\n{PLAIN_SHADOW}"


@contextmanager
def load(deployment):
    """Keeps sending, and afterwards checks the outcome."""
    messages, stop = [], threading.Event()

    def send():
        while not stop.wait(0.1):
            batch = list(synthetic(100, len(messages)))
            deployment.send(batch)
            messages.extend(batch)

    sender = threading.Thread(target=send)
    sender.start()
    try:
        yield
    finally:
        stop.set()
        sender.join()
    deployment.verify(messages)
    independent = MultinomialNB()
    independent.learn_many([m["text"] for m in messages], [m["label"] for m in messages])
    assert deployment.agreed("plain")["digest"] == independent._bayes.digest()


def working(replica):
    before = replica.ready().metric("messages_total")
    eventually(lambda: replica.metric("messages_total") > before)


def test_kill_9_at_random_moments_while_replicas_join_and_leave(deploy):
    deployment, chance = deploy(SMALL, snapshot_entries=500), random.Random(6)
    replicas = [deployment.replica().ready(), deployment.replica()]
    with load(deployment):
        for _ in range(3):
            victim = chance.choice(replicas)
            working(victim)
            time.sleep(chance.random())
            victim.kill()
            victim.start()
        working(deployment.replica())
        assert replicas[0].ready().stop() == 0


@pytest.mark.parametrize(
    "moment",
    [
        "KafkaProducer.commit_transaction::3",
        "KafkaProducer.send:snapshots:4",
        "KafkaAdminClient.delete_records:snapshots:1",
    ],
    ids=["in a transaction", "before a snapshot's manifest", "half-way through a trim"],
)
def test_kill_9_at_the_worst_moments(deploy, moment):
    deployment = deploy(SMALL, snapshot_entries=400)
    victim = deployment.replica(env={"PYTHONPATH": str(Path(__file__).parent / "crash"), "CRASH_AT": moment}).ready()
    with load(deployment):
        assert victim.process.wait(90) == -signal.SIGKILL
        working(deployment.replica())


def test_a_replica_frozen_past_its_session_timeout(deploy):
    deployment = deploy(PLAIN_SHADOW)
    frozen, other = deployment.replica().ready(), deployment.replica()
    with load(deployment):
        working(other)
        working(frozen)
        with frozen.frozen():
            eventually(lambda: other.http.get("/metrics").text.count("streamnb_consumer_lag{") == 4)
            working(other)
        working(frozen)


def test_every_disk_deleted_and_the_newest_snapshot_corrupt(deploy):
    deployment, messages = deploy(SMALL, snapshot_entries=400), []
    replica = deployment.replica().ready()
    for published in (1, 2, 3):
        messages += synthetic(500, len(messages))
        deployment.send(messages[-500:])
        eventually(lambda: deployment.offsets("snapshots", "end") >= 2 * published)  # noqa: B023
    eventually(lambda: deployment.offsets("journal", "beginning") and deployment.offsets("snapshots", "beginning"))
    deployment.verify(messages)
    messages += synthetic(1, len(messages))  # alone, so that it is the ledger's latest
    deployment.send(messages[-1:])
    deployment.verify(messages)
    replica.kill()
    shutil.rmtree(replica.state)
    *_, chunk, manifest = deployment.records("snapshots")
    flipped = chunk.value[:-1] + bytes([chunk.value[-1] ^ 1])
    deployment.send_raw(
        [(flipped, b"bad"), (manifest.value.replace(b'"position":', b'"position":9'), b"bad", manifest.headers)],
        "snapshots",
    )
    replica.start().ready()
    assert "is damaged" in replica.log.read_text() and "restored the snapshot" in replica.log.read_text()
    messages[-1]["label"] = "corrected"
    deployment.send([{"id": messages[-1]["id"], "label": "corrected"}])
    eventually(lambda: "corrected" in replica.model()["classes"])
    deployment.verify(messages)


def test_a_replica_that_was_trimmed_past_loads_a_snapshot(deploy):
    deployment = deploy(SMALL, snapshot_entries=300)
    late = deployment.replica().ready()
    late.stop()
    deployment.replica()
    with load(deployment):
        eventually(lambda: deployment.offsets("journal", "beginning") > 2)
        working(late.start())
    assert "restored the snapshot" in late.log.read_text()


def test_the_broker_killed_and_restarted(deploy, broker):
    deployment, messages = deploy(), list(synthetic(12_000))
    replica, stopped = deployment.replica().ready(), deployment.replica().ready()
    deployment.send(messages[:200])
    deployment.drained()
    eventually(lambda: replica.model()["ready"])
    with replica.frozen(), stopped.frozen():
        deployment.send(messages[200:])
    eventually(lambda: replica.model()["position"] > 600)
    broker.kill()
    try:
        eventually(lambda: "doesn't answer" in replica.http.get("/readyz").text)
        assert replica.post({"text": "spam1 spam2"})["label"] == "spam"
        refused = replica.http.post("/v1/messages", json={"text": "a", "label": "b"})
        assert (refused.status_code, "not learned" in refused.json()["error"]) == (503, True)
        assert [replica.http.get(path).status_code for path in ("/healthz", "/readyz/scoring")] == [200, 200]
        assert stopped.stop() == 0
    finally:
        broker.start()
    replica.ready()
    stopped.start()
    deployment.verify(messages)
    assert replica.post({"text": "a", "label": "b"})["outcome"] == "learned"
