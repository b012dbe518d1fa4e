"""An old broker that someone else runs: few permissions, a policy for topics, and quotas."""

import random
import time

import pytest
from kafka.admin import ACLOperation, ConfigResource

from tests.support import eventually, synthetic


def test_kafka_2_8_with_a_cap_on_message_size(deploy_on_old):
    deployment, messages = deploy_on_old(), list(synthetic(300))
    replica = deployment.replica().ready()
    deployment.send(messages)
    deployment.verify(messages)
    assert "max.message.bytes must be at most 8388608" in replica.log.read_text()


def test_a_refused_topic_is_one_line_with_the_brokers_reason(deploy_on_old, old_broker, cli):
    deployment = deploy_on_old(input="reserved.input")
    ran = cli("run", "--kafka", old_broker.address, "--config", deployment.config)
    assert (ran.status, ran.err.count("\n"), "ask the platform team" in ran.err) == (2, 1, True)


def test_without_describe_configs_and_delete_it_works_and_says_what_it_lacks(deploy_on_old, old_broker):
    deployment, messages = deploy_on_old("ledger_entries = 100", snapshot_entries=200), []
    for topic in ("journal", "snapshots"):
        for operation in (ACLOperation.DESCRIBE_CONFIGS, ACLOperation.DELETE):
            old_broker.deny(deployment.topics[topic], operation)
    replica = deployment.replica().ready()
    for published in (1, 2):
        messages += synthetic(250, len(messages))
        deployment.send(messages[-250:])
        eventually(lambda: deployment.offsets("snapshots", "end") >= 2 * published)  # noqa: B023
    eventually(lambda: "Delete permission" in replica.log.read_text())
    time.sleep(5)
    assert replica.log.read_text().count("Delete permission") == 1
    assert "DescribeConfigs permission" in replica.log.read_text()
    deployment.verify(messages)


@pytest.mark.parametrize(("quota", "lessons", "words"), [(100_000, 500, 700), (5_000_000, 300, 49_000)])
def test_under_a_producer_quota_batches_stay_within_their_transaction(deploy_on_old, old_broker, quota, lessons, words):
    deployment, chance = deploy_on_old("[models.text]\nclusters = 0", partitions=1), random.Random(0)
    deployment.replica().ready()
    messages = list(synthetic(3000))
    deployment.send(messages)  # so that batches have grown
    deployment.verify(messages)
    old_broker.limit_producers(quota)
    for number in range(lessons):
        first = chance.randrange(1000)
        text = " ".join(map(str, range(first, first + words)))
        messages.append({"id": f"long{number}", "text": text, "label": "long"})
    try:
        deployment.send(messages[3000:])
        deployment.verify(messages, 200)
    finally:
        old_broker.limit_producers(10**12)


def test_a_feed_that_cannot_write_fails_readiness_says_why_and_recovers(deploy_on_old):
    deployment, messages = deploy_on_old(), list(synthetic(20))
    deployment.create("predictions", configs={"max.message.bytes": "100"})
    replica = deployment.replica().ready()
    deployment.send(messages)
    eventually(lambda: "no progress" in replica.http.get("/readyz").text)
    (trouble,) = replica.http.get("/readyz").json()["troubles"]
    assert "no progress" in trouble and deployment.topics["predictions"] in trouble, trouble
    assert replica.metric("stalled_seconds") > 30
    assert replica.http.get("/readyz/scoring").status_code == 200
    with deployment.broker.admin() as admin:
        admin.alter_configs(
            [ConfigResource("topic", deployment.topics["predictions"], {"max.message.bytes": "999999"})]
        )
    deployment.verify(messages)
    assert replica.metric("stalled_seconds") < 30
