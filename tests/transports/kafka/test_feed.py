import json
import shutil
import subprocess
from collections import Counter
from itertools import count

import pytest
from kafka import TopicPartition

from streamnb.journal.version import FORMAT
from streamnb.messages.parsing import LARGEST_MESSAGE
from tests.support import eventually, files_with, free_port, indexed, program, synthetic, write_jsonl


def test_the_real_corpus_gets_one_prediction_each_and_the_metrics_agree(deploy, corpus):
    deployment = deploy(format="email")
    replica = deployment.replica().ready()
    labelled = indexed(corpus / "index")
    deployment.send_raw((raw, b"%d" % i, [("label", label.encode())]) for i, (label, raw) in enumerate(labelled))
    eventually(lambda: replica.metric("messages_total", transport="kafka", outcome="learned") == 6046)
    predictions = list(deployment.records("predictions"))
    assert sorted(int(record.key) for record in predictions) == list(range(6046))
    assert all(json.loads(record.value)["id"] == record.key.decode() for record in predictions)
    before = replica.model("mail")
    assert before["classes"] == {"ham": 4150, "spam": 1896}
    assert replica.metric("predictions_total") == replica.metric("lessons_total", outcome="learned") == 6046
    assert replica.metric("class_lessons", label="spam") == 1896
    eventually(lambda: replica.metric("consumer_lag") == 0)
    assert replica.stop() == 0
    assert replica.start().ready().model("mail") == before


def test_poison_and_every_codec_from_another_client(deploy, tmp_path):
    deployment = deploy("[models.text]\nmax_classes = 2", partitions=1, label_wait=0)
    replica, good = deployment.replica().ready(), list(synthetic(250))

    def kcat(*flags, lines=b""):
        command = [program("kcat", "kcat"), "-P", "-b", deployment.broker.address, "-t", deployment.topics["input"]]
        subprocess.run([*command, "-X", "message.max.bytes=99999999", *map(str, flags)], input=lines, check=True)

    for start, codec in zip(range(0, 250, 50), ("none", "gzip", "snappy", "lz4", "zstd"), strict=True):
        kcat("-z", codec, lines=write_jsonl(tmp_path / "part", good[start : start + 50]).read_bytes())
    kcat(
        lines=b'nope\n\xff\n{"counts":{"a":-1}}\n{"text":"a","model":"x"}\n{"text":"a","label":"third"}\n{"id":"?","label":"ham"}\n'
    )
    kcat("-Z", "-K", ":", lines=b"key:\n")
    kcat("-K", ":", lines=b"k" * 5000 + b':{"text":"a"}\n')
    (tmp_path / "large").write_bytes(b"x" * (LARGEST_MESSAGE + 1))
    kcat(tmp_path / "large")
    kcat("-K", ":", "-H", "format=text", "-H", "label=ham", "-H", "empty", lines=b'plain:{"text": not sniffed\n')
    deployment.verify([*good, {"id": "plain", "label": "ham"}])
    letters = deployment.read("dead_letters")
    causes = "malformed malformed invalid unknown_model label unknown_id tombstone too_large too_large"
    assert [(letter["offset"], letter["cause"]) for letter in letters] == list(enumerate(causes.split(), 250))
    eventually(lambda: replica.metric("dead_letters_total") == 9)


def test_late_labels_and_corrections_work_after_the_partitions_change_hands(deploy, cli, tmp_path):
    deployment, messages = deploy(), list(synthetic(300))
    first = deployment.replica().ready()
    deployment.send([*messages[:100], *({"id": m["id"], "text": m["text"]} for m in messages[100:])])
    deployment.drained()
    first.kill()
    shutil.rmtree(first.state)
    second, third = deployment.replica(), deployment.replica()
    for message in messages[:50]:
        message["label"] = "corrected"
    deployment.send({"id": message["id"], "label": message["label"]} for message in messages)
    deployment.verify(messages)
    assert deployment.read("dead_letters") == []

    assert second.post({"id": "m0", "label": "by http", "by": "ann"})["outcome"] == "corrected"
    assert (
        cli("learn", write_jsonl(tmp_path / "a", [{"text": "a", "label": "by command"}]), "--state", third.state).status
        == 0
    )
    assert {"by http": 1, "by command": 1}.items() < deployment.agreed()["classes"].items()
    assert cli("undo", "--by", "ann", "--state", third.state).out == "1 lessons undone\n"
    assert deployment.agreed()["classes"]["corrected"] == 50


def test_from_embedded_to_kafka_and_back(deploy, cli, tmp_path):
    deployment, feed = deploy(), write_jsonl(tmp_path / "feed.jsonl", synthetic(300))
    kafka = ("--kafka", deployment.broker.address, "--config", deployment.config)
    cli("learn", feed, config="ledger_entries = 100")
    assert "export it" in cli("run", *kafka).err
    cli("export", tmp_path / "backup")
    assert cli("import", tmp_path / "backup", *kafka).status == 0
    assert "already in use" in cli("import", tmp_path / "backup", *kafka).err
    replica = deployment.replica().ready()
    assert replica.model() == cli("status", "--json").json["models"]["text"]
    assert replica.post({"id": "m299", "label": "other"})["outcome"] == "corrected"
    cli("export", tmp_path / "backup", "--state", replica.state)
    cli("import", tmp_path / "backup", "--state", tmp_path / "back")
    assert cli("status", "--json", "--state", tmp_path / "back").json["models"]["text"] == replica.model()
    replica.stop()
    assert "belongs to Kafka" in cli("learn", feed, "--state", replica.state).err
    assert cli("learn", feed, "--state", tmp_path / "back").status == 0


@pytest.mark.parametrize("beginning", [20, 30])
def test_input_deleted_before_it_was_read_is_reported(deploy, beginning):
    deployment, messages = deploy(partitions=1), list(synthetic(30))
    replica = deployment.replica().ready()
    deployment.send(messages[:10])
    deployment.drained()
    replica.stop()
    deployment.send(messages[10:])
    with deployment.broker.admin() as admin:
        admin.delete_records({TopicPartition(deployment.topics["input"], 0): beginning})
    replica.start()
    deployment.verify(messages[:10] + messages[beginning:])
    assert [letter["error"] for letter in deployment.read("dead_letters")] == [
        f"offsets 10 to {beginning - 1} were deleted before they were read"
    ]


def test_a_label_that_comes_too_late_gets_a_dead_letter_and_the_replica_stays_ready(deploy):
    deployment = deploy("ledger_entries = 100", partitions=1, label_wait=1)
    replica = deployment.replica().ready()
    deployment.send(messages := list(synthetic(300)))
    deployment.verify(messages)
    deployment.send([{"id": "m0", "label": "other"}])
    (letter,) = eventually(lambda: deployment.read("dead_letters"))
    assert (letter["id"], letter["cause"]) == ("m0", "unknown_id")
    assert '"error"' not in replica.log.read_text()


def test_an_entry_of_a_newer_version_stops_the_fold_and_fails_readiness(deploy):
    deployment = deploy()
    replica = deployment.replica().ready()
    replica.post(list(synthetic(20)))
    deployment.send_raw([(bytes([1, 0, 0, 0, FORMAT + 1]),)], "journal")
    eventually(lambda: f"version {FORMAT + 1}" in replica.http.get("/readyz").text)
    assert Counter(r["outcome"] for r in replica.post([{"text": "a"}, {"text": "a", "label": "b"}])) == {
        "scored": 1,
        "refused": 1,
    }
    assert replica.stop() == 0


@pytest.mark.parametrize(("partitions", "words"), [(2, "one partition"), (1, "retention.ms")])
def test_a_journal_topic_that_would_lose_lessons_is_refused(deploy, cli, partitions, words):
    deployment = deploy()
    with deployment.broker.admin() as admin:
        admin.create_topics({deployment.topics["journal"]: {"num_partitions": partitions, "replication_factor": 1}})
    ran = cli("run", "--kafka", deployment.broker.address, "--config", deployment.config)
    assert (ran.status, ran.err.count("\n"), words in ran.err) == (2, 1, True)


@pytest.mark.slow
def test_an_unreachable_broker_is_one_line(cli):
    ran = cli("run", "--kafka", f"127.0.0.1:{free_port()}")
    assert (ran.status, ran.err.count("\n"), "can't use Kafka" in ran.err) == (2, 1, True)


def test_every_replica_erases_and_one_that_starts_empty_never_stores_the_text(deploy):
    deployment = deploy(snapshot_entries=10)
    replicas = [deployment.replica().ready(), deployment.replica().ready()]
    deployment.send(messages := list(synthetic(30)))
    deployment.verify(messages)
    for replica in replicas:
        replica.post({"id": "hers", "text": "zanzibarquux", "label": "spam"})
    assert all(files_with(b"zanzibarquux", replica.state) for replica in replicas)
    assert replicas[0].http.post("/v1/erase", json={"id": "hers"}).json() == {"lessons": 1, "messages": 1}
    replicas.append(deployment.replica().ready())
    deployment.verify(messages)
    eventually(lambda: not files_with(b"zanzibarquux", *(replica.state for replica in replicas)))


def test_after_the_offsets_are_reset_a_later_correction_stands(deploy):
    deployment = deploy(partitions=1)
    replica = deployment.replica().ready()
    deployment.send(messages := list(synthetic(30)))
    deployment.verify(messages)
    replica.post({"id": "m3", "label": "other"})
    before = replica.model()["digest"]
    replica.stop()
    deployment.reset_offsets()
    replica.start().ready()
    eventually(lambda: replica.metric("messages_total", outcome="already_known") == 30)
    assert replica.model()["digest"] == before
    assert "has been labelled 'other' since" in replica.log.read_text()


def test_the_journal_topic_is_trimmed_to_its_size_although_an_old_lesson_is_in_the_ledger(deploy):
    deployment = deploy("journal_bytes = 1048576\nmodels.text.sample_rate = 1", snapshot_entries=1000, label_wait=0)
    replica = deployment.replica().ready()
    replica.post({"id": "old", "features": {"a": "b"}, "label": "x"})
    starts = count(0, 1000)

    def is_trimmed():
        replica.post([{"text": row["text"] * 5} for row in synthetic(1000, next(starts))])
        return deployment.offsets("journal", "beginning")

    eventually(is_trimmed, pause=1)
    assert replica.post({"id": "old", "label": "y"})["cause"] == "unknown_id"
    deployment.send([{"id": "old", "label": "z"}])
    eventually(lambda: any(letter["topic"] for letter in deployment.read("dead_letters")))
    deployment.replica().ready()
    assert deployment.agreed("records")["classes"] == {"x": 1}


def test_replicas_agree_on_a_seeded_shadow_a_merge_and_a_retirement(deploy):
    deployment, messages = deploy(), list(synthetic(900, labels=("billing", "invoices", "delivery", "returns")))
    first = deployment.replica().ready()
    deployment.send(messages[:600])
    deployment.drained()
    shadows = 'models.same.shadows = "text"\nmodels.plain = {shadows = "text", kind = "multinomial"}\n'
    deployment.config.write_text(shadows + deployment.config.read_text())
    second = deployment.replica().ready()  # only the first has the texts
    deployment.send(messages[600:])
    deployment.drained()
    eventually(lambda: [sum(second.model(name)["classes"].values()) for name in ("same", "plain")] == [900, 900])
    assert first.http.post("/v1/merge", json={"old": "invoices", "into": "billing"}).status_code == 200
    assert second.http.post("/v1/retire", json={"label": "returns"}).status_code == 200
    deployment.send([{"id": label, "text": "a", "label": label} for label in ("invoices", "returns")])
    deployment.drained()
    assert "is retired" in eventually(lambda: deployment.read("dead_letters"))[0]["error"]
    eventually(lambda: sum(deployment.agreed()["classes"].values()) == 901)
    for name in ("text", "same", "plain"):
        model = deployment.agreed(name)
        assert (list(model["classes"]), model["retired"]) == (["billing", "delivery", "returns"], ["returns"])
