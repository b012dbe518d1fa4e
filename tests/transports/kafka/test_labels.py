"""Labels that come on their own topic."""

import pytest

from tests.support import eventually, synthetic


def unlabelled(messages):
    return [{"id": each["id"], "text": each["text"]} for each in messages]


def test_labels_wait_through_a_restart_and_a_lost_disk_and_count_once(deploy):
    deployment, messages = deploy(has_labels=True), list(synthetic(600))
    first = deployment.replica().ready()
    deployment.send_labels(messages[:300])
    eventually(lambda: first.metric("waiting_labels") == 300)
    first.kill()
    replicas = [deployment.replica(), deployment.replica()]
    eventually(lambda: all(replica.ready().metric("waiting_labels") == 300 for replica in replicas))
    deployment.send(unlabelled(messages))
    deployment.send_labels(messages[300:])
    deployment.verify(messages)
    eventually(lambda: not any(replica.metric("waiting_labels") for replica in replicas))
    assert deployment.read("dead_letters") == []


def test_the_later_of_two_waiting_labels_holds(deploy):
    deployment = deploy(has_labels=True, partitions=1)
    replica = deployment.replica().ready()
    deployment.send_labels([{"id": "a", "label": "first"}, {"id": "a", "label": "second"}])
    eventually(lambda: replica.metric("waiting_labels") == 2)
    deployment.send([{"id": "a", "text": "hello"}])
    eventually(lambda: not replica.metric("waiting_labels"))
    assert {label: count for label, count in replica.model()["classes"].items() if count} == {"second": 1}


@pytest.mark.parametrize("replicas", [1, 2])
def test_a_label_whose_message_never_comes_is_one_dead_letter(deploy, replicas):
    deployment = deploy(has_labels=True, label_wait=2)
    for replica in [deployment.replica() for _ in range(replicas)]:
        replica.ready()
    deployment.send_labels(synthetic(20))
    eventually(lambda: len(deployment.read("dead_letters")) >= 20 and not replica.metric("waiting_labels"))
    letters = deployment.read("dead_letters")
    assert sorted(letter["id"] for letter in letters) == sorted(f"m{n}" for n in range(20))
    assert {(letter["cause"], letter["topic"]) for letter in letters} == {("unknown_id", deployment.topics["labels"])}
