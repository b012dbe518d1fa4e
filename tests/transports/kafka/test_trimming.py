"""A replica restores from a snapshot whenever the journal topic still has what that needs, and only then."""

import json
import subprocess

from kafka import TopicPartition

from tests.support import STREAMNB, eventually, synthetic


def first_marked_offsets(deployment):
    return [json.loads(each.value)["marks"][0][1] for each in deployment.records("snapshots") if each.headers]


def test_a_snapshot_whose_marks_have_been_thinned_since_the_topic_was_trimmed_is_restored(deploy):
    deployment, lessons = deploy(snapshot_entries=10), synthetic(2000)
    first = deployment.replica().ready()

    def teach_until(is_done):
        while not is_done():
            for _ in range(12):
                first.post(next(lessons))  # a record each

    teach_until(lambda: deployment.offsets("journal", "beginning"))
    teach_until(lambda: max(first_marked_offsets(deployment)) < deployment.offsets("journal", "beginning"))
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
