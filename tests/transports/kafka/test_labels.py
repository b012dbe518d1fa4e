"""Labels that come apart from their messages."""

import json

import pytest

from tests.encoders import tickets
from tests.support import eventually, files_with, synthetic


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


def test_a_waiting_label_does_not_revive_a_renamed_class(deploy):
    deployment = deploy(has_labels=True, partitions=1)
    replica = deployment.replica().ready()
    replica.post({"text": "a card", "label": "cards"})
    deployment.send_labels([{"id": "a", "label": "cards"}])
    eventually(lambda: replica.metric("waiting_labels") == 1)
    replica.http.post("/v1/rename", json={"model": "text", "old": "cards", "new": "payments"}).raise_for_status()
    deployment.send([{"id": "a", "text": "another card"}])
    eventually(lambda: not replica.metric("waiting_labels"))
    assert replica.model()["classes"] == {"payments": 2}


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


def taught(deployment, model="text"):
    return {label: count for label, count in deployment.agreed(model)["classes"].items() if count}


def sharing(deployment):
    """Two replicas, once each has some of the partitions."""
    replicas = [deployment.replica().ready(), deployment.replica().ready()]
    eventually(lambda: all("streamnb_consumer_lag{" in each.http.get("/metrics").text for each in replicas))
    return replicas


def test_with_two_replicas_a_label_goes_to_the_latest_content_of_its_id(deploy):
    deployment = deploy(has_labels=True)
    sharing(deployment)
    deployment.send({"id": str(n), "text": f"old {n}", "label": "old"} for n in range(100))
    deployment.drained()
    deployment.send({"id": str(n), "text": f"new {n}"} for n in range(100))
    deployment.drained()
    deployment.send_labels({"id": str(n), "label": "new"} for n in range(100))
    eventually(lambda: taught(deployment) == {"old": 100, "new": 100}, 30)


def test_with_one_topic_a_label_may_come_first_or_by_http_to_any_replica(deploy):
    deployment, messages = deploy(), list(synthetic(100))
    labels, replicas = [{"id": each["id"], "label": each["label"]} for each in messages], sharing(deployment)
    deployment.send(labels[:30])
    answers = replicas[0].post(labels[30:60])
    deployment.drained()
    deployment.send(unlabelled(messages))
    deployment.drained()
    answers += replicas[1].post(labels[60:])
    assert {answer["outcome"] for answer in answers} == {"waiting", "learned"}
    deployment.verify(messages)
    assert deployment.read("dead_letters") == []


def test_a_label_by_http_whose_message_never_comes_is_a_dead_letter_without_a_source(deploy):
    deployment = deploy(label_wait=1)
    deployment.replica().ready().post({"id": "a", "label": "b"})
    (letter,) = eventually(lambda: deployment.read("dead_letters"))
    assert [letter[key] for key in ("id", "cause", "topic", "offset")] == ["a", "unknown_id", None, None]


def test_a_topics_model_settles_an_id_that_two_models_have_and_otherwise_it_is_a_dead_letter(deploy):
    deployment = deploy("models = {tickets = {}, orders = {}}", has_labels=True)
    with deployment.config.open("a") as config:
        config.write(f'topics.{deployment.topics["labels"]}.model = "tickets"\n')
    sharing(deployment)
    for model in ("tickets", "orders"):
        contents = ({"id": str(n), "text": f"{model} {n}", "model": model} for n in range(20))
        deployment.send_raw((json.dumps(each).encode(), None, None) for each in contents)
    deployment.drained()
    deployment.send_labels({"id": str(n), "label": "billing"} for n in range(10))
    deployment.send({"id": str(n), "label": "unclear"} for n in range(10, 20))
    letters = eventually(lambda: len(found := deployment.read("dead_letters")) >= 10 and found)
    assert sorted(int(letter["id"]) for letter in letters if "orders and tickets" in letter["error"]) == [
        *range(10, 20)
    ]
    eventually(lambda: (taught(deployment, "tickets"), taught(deployment, "orders")) == ({"billing": 10}, {}), 30)


def test_an_offset_reset_changes_no_label_and_brings_back_nothing_undone_or_erased(deploy):
    deployment = deploy(has_labels=True)
    replica = deployment.replica().ready()
    deployment.send([{"id": "a", "text": "one"}, {"id": "gone", "text": "zanzibar", "label": "erased"}])
    deployment.drained()
    deployment.send_labels([{"id": "a", "label": "first"}])
    deployment.send([{"id": "b", "label": "undone", "by": "ann"}])
    deployment.drained()
    assert replica.http.post("/v1/undo", json={"by": "ann"}).json() == {"lessons": 1}
    assert replica.http.post("/v1/erase", json={"id": "gone"}).json() == {"lessons": 1, "messages": 1}
    deployment.send([{"id": "a", "text": "two"}, {"id": "b", "text": "three"}])
    deployment.drained()
    before = replica.model()["digest"]
    assert replica.stop() == 0
    deployment.reset_offsets()
    replica.start().ready()
    deployment.drained()
    assert replica.post({"id": "a", "text": "one", "label": "first"})["outcome"] == "already_known"
    assert (taught(deployment), replica.model()["digest"]) == ({"first": 1}, before)
    assert (replica.metric("waiting_labels"), files_with(b"zanzibar", replica.state)) == (0, [])


def test_replicas_with_an_encoder_agree_and_late_labels_teach_their_vectors(deploy, encoder):
    deployment = deploy(f'models.text = {{encoder = "{encoder}", descriptions.weather = "rain"}}', has_labels=True)
    messages, replicas = tickets(600), [deployment.replica(), deployment.replica()]
    for replica in replicas:
        replica.ready()
    deployment.send([*messages[:300], *unlabelled(messages[300:])])
    deployment.drained()
    deployment.send_labels(messages[300:])
    deployment.verify(messages)
    assert deployment.agreed()["vector_lessons"] == 600
    first, second = (each.http.post("/v1/classify", json={"text": "snow"}).json() for each in replicas)
    assert first["probabilities"] == second["probabilities"] and first["label"] == "weather"
