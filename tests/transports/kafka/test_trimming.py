"""A replica restores from a snapshot whenever the journal topic still has what that needs, and only then."""

import json
import subprocess

from kafka import TopicPartition

from streamnb.engine.replication.marks import MOST_MARKS
from tests.support import STREAMNB, eventually, synthetic


def manifests(deployment):
    return [json.loads(each.value) for each in deployment.records("snapshots") if each.headers]


def first_marked_offsets(deployment):
    return [manifest["marks"][0][1] for manifest in manifests(deployment)]


def test_a_snapshot_whose_marks_have_been_thinned_since_the_topic_was_trimmed_is_restored(deploy):
    deployment = deploy(snapshot_entries=10)
    first = deployment.replica().ready()

    def teach_and_await_snapshot(start, stop):
        for lesson in synthetic(stop - start, start):
            first.post(lesson)  # a record each
        eventually(lambda: any(each["position"] > stop - 10 for each in manifests(deployment)))

    # The topic is trimmed to the first lesson only by two snapshots that both still have its mark.
    teach_and_await_snapshot(0, 20)
    teach_and_await_snapshot(20, 40)
    beginning = eventually(lambda: deployment.offsets("journal", "beginning"))
    teach_and_await_snapshot(40, 2 * MOST_MARKS)
    teach_and_await_snapshot(2 * MOST_MARKS, 2 * MOST_MARKS + 20)
    eventually(lambda: max(first_marked_offsets(deployment)) < beginning)
    second = deployment.replica().ready()
    assert second.post({"id": "m0", "label": "other"})["outcome"] == "corrected"
    assert deployment.agreed()["classes"]["other"] == 1


def test_a_replica_keeps_its_state_if_the_topic_has_lost_what_the_snapshot_needs(deploy):
    deployment = deploy(snapshot_entries=50)
    behind, ahead = deployment.replica().ready(), deployment.replica().ready()
    behind.post(list(synthetic(20)))
    before, end = deployment.agreed(), deployment.offsets("journal", "end")
    behind.stop()
    for start in (20, 30, 40):
        ahead.post(list(synthetic(10, start)))
    eventually(lambda: first_marked_offsets(deployment))
    with deployment.broker.admin() as admin:
        admin.delete_records({TopicPartition(deployment.topics["journal"], 0): end + 1})
    behind.start()
    eventually(lambda: "trimmed past entries that its snapshot needs" in behind.log.read_text())
    assert behind.model()["digest"] == before["digest"]
    behind.stop()
    assert before["digest"] in subprocess.check_output([*STREAMNB, "status", "--state", behind.state], text=True)
