"""Replicas of release 2 are replaced one at a time, while messages keep coming."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from kafka import TopicPartition

from streamnb import MultinomialNB
from tests.broker import PLAIN_SHADOW
from tests.support import ROOT, STREAMNB, eventually, synthetic

# This replica counts each lesson twice. It stands for one that has folded the same entries by other rules.
OTHER_RULES = """
from streamnb.models.margin.model import MarginModel
usual = MarginModel._lessons
def doubled(*arguments, **options):
    lessons = usual(*arguments, **options)
    return lessons._replace(weights=2 * lessons.weights)
MarginModel._lessons = doubled
import streamnb.__main__
"""


@contextmanager
def under_load(deployment):
    """Yields the list of the lessons that have been sent."""
    sent, stop = [], threading.Event()

    def keep_sending():
        while not stop.wait(0.05):
            deployment.send(lessons := list(synthetic(20, len(sent))))
            sent.extend(lessons)

    with ThreadPoolExecutor(1) as thread:
        sending = thread.submit(keep_sending)
        try:
            yield sent
        finally:
            stop.set()
        sending.result()


def upgrade(replica):
    assert replica.stop() == 0
    replica.command[: replica.command.index("run")] = STREAMNB
    replica.env, replica.popen = os.environ.copy(), {"cwd": ROOT}
    return replica.start().ready()


def learn_more(replica, lessons=300):
    before = sum(replica.model()["classes"].values())
    eventually(lambda: sum(replica.model()["classes"].values()) > before + lessons)


def drop_the_adopted_snapshot(deployment):
    """Trim the snapshot topic to its last snapshot, once that is from after the adoption."""

    def start_of_the_last():
        records = list(deployment.records("snapshots"))
        manifests = [record for record in records if record.headers]
        return len(manifests) > 1 and next(each.offset for each in records if each.key == manifests[-1].key)

    with deployment.broker.admin() as admin:
        admin.delete_records({TopicPartition(deployment.topics["snapshots"], 0): eventually(start_of_the_last)})


@pytest.mark.parametrize("case", ["plain", "replicas that differ", "the adopted snapshot is gone"])
def test_two_replicas_end_with_equal_digests_and_every_lesson(deploy, release_2, case):
    deployment = deploy(PLAIN_SHADOW, snapshot_entries=500 if case == "plain" else 10**6)
    first = deployment.replica(**release_2).ready()
    program = STREAMNB if case == "plain" else [sys.executable, "-c", OTHER_RULES]
    second = deployment.replica(program=program, **release_2).ready()
    second.post([{"id": "kept", "text": "ham1 ham2"}, {"id": "erased", "text": "a secret"}])

    with under_load(deployment) as sent:
        learn_more(second, 1000)
        upgrade(first)
        eventually(lambda: not second.is_ready())  # it has met an entry of the new format
        assert second.post({"id": "meanwhile", "text": "spam1 spam2"})["label"] == "spam"
        assert first.http.post("/v1/erase", json={"id": "erased"}).status_code == 200
        learn_more(first)
        if case == "the adopted snapshot is gone":
            drop_the_adopted_snapshot(deployment)
        upgrade(second)
        learn_more(second)

    deployment.verify(sent)
    assert "restored the snapshot" in second.log.read_text()
    deployment.replica()  # a new disk
    expected = MultinomialNB()
    expected.learn_many([each["text"] for each in sent], [each["label"] for each in sent])
    assert deployment.agreed("plain")["digest"] == expected._bayes.digest()

    history = {id: len(second.http.get(f"/v1/history?id={id}").json()["messages"]) for id in ("kept", "erased")}
    assert history == {"kept": 1, "erased": 0}
    late = second.post([{"id": "kept", "label": "other"}, {"id": sent[0]["id"], "label": "other"}])
    assert [each["outcome"] for each in late] == ["learned", "corrected"]
    assert deployment.agreed()["classes"]["other"] == 2


def test_two_replicas_that_are_upgraded_at_once_adopt_the_same_snapshot(deploy, release_2):
    deployment, sent = deploy(), list(synthetic(500))
    replicas = [
        deployment.replica(program=each, **release_2) for each in (STREAMNB, [sys.executable, "-c", OTHER_RULES])
    ]
    for each in replicas:
        each.ready()
    deployment.send(sent)
    eventually(lambda: all(sum(each.model()["classes"].values()) == len(sent) for each in replicas))
    assert len({each.model()["digest"] for each in replicas}) == 2
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(upgrade, replicas))
    deployment.verify(sent)
