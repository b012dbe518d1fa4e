"""What release 1 stored opens whole. Never write the files of format-1 again: they stand for what users have."""

import base64
import gzip
import json
import pickle
import shutil
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from pathlib import Path

import pytest
from kafka import TopicPartition

from streamnb import Autoclass
from streamnb.journal.store import Store
from tests.support import digests, entry_of_release_1, files_with

RELEASED = Path(__file__).parent / "format-1"
PICKLES = json.loads((RELEASED / "pickles/expected.json").read_text())


def unpack(archive, folder):
    with tarfile.open(RELEASED / archive) as packed:
        packed.extractall(folder, filter="data")


def expected_of(name):
    return json.loads((RELEASED / name / "expected.json").read_text())


def clusters_in(report):
    """What is stored of them. Their telling words are worked out when they are described."""
    stored = ("id", "size", "recent_share", "first_seen", "labels")
    return {
        name: [[cluster[field] for field in stored] for cluster in model["clusters"]]
        for name, model in report["models"].items()
    }


def assert_as_released(running, expected):
    """The same models, clusters and scores, and the same result of undoing a teacher."""
    assert digests(running.http.get("/v1/status").json()) == digests(expected["status"])
    assert clusters_in(running.http.get("/v1/clusters").json()) == clusters_in(expected["clusters"])
    predictions = running.http.post("/v1/classify", json=expected["probes"]).json()
    for field in ("label", "verdict", "cluster", "score", "novelty"):
        assert [p.get(field) for p in predictions] == pytest.approx([p.get(field) for p in expected["predictions"]])
    undo = expected["undo"]
    assert running.http.post("/v1/undo", json={"by": undo["by"]}).json()["lessons"] == undo["lessons"]
    assert digests(running.http.get("/v1/status").json()) == digests(undo["status"])


@pytest.mark.parametrize("source", ["state", "export"])
def test_a_state_folder_and_an_export(cli, tmp_path, source):
    shutil.copytree(RELEASED / "state", tmp_path / "state") if source == "state" else cli("import", RELEASED / "export")
    expected = expected_of(".")
    assert digests(cli("status", "--json").json) == digests(expected["status"])
    assert clusters_in(cli("clusters", "--json").json) == clusters_in(expected["clusters"])
    scores = [(line["score"], line["cluster"]) for line in cli("classify", RELEASED / "messages.jsonl").lines]
    assert scores == [(pytest.approx(score), cluster) for score, cluster in expected["scores"]]
    assert cli("forget", RELEASED / "messages.jsonl").out == f"{len(scores)} forgotten\n"
    assert {model["vocabulary"] for model in cli("status", "--json").json["models"].values()} == {0}


def test_a_killed_daemons_folder_with_its_journal_tail_and_recent_content(daemon, tmp_path):
    unpack("killed/state.tar.gz", tmp_path)
    running, expected = daemon(), expected_of("killed")
    assert_as_released(running, expected)
    assert running.post(expected["late_label"])["outcome"] == "learned"
    assert running.model()["digest"] == expected["after_late_label"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "killer",
    [
        "connect = sqlite3.connect; sqlite3.connect = lambda *a, **k: (db := connect(*a, **k)).set_trace_callback("
        "lambda sql: 'user_version = 3' in sql and die()) or db",
        "os.link = die",
        "from streamnb.journal import store; store._insert = die",
    ],
    ids=["changing the version", "writing the first snapshot", "trimming the journal"],
)
def test_an_upgrade_that_is_killed_loses_nothing(daemon, tmp_path, killer):
    unpack("killed/state.tar.gz", tmp_path)
    script = f"import os, sqlite3; die = lambda *_, **__: os.kill(os.getpid(), 9)\n{killer}\nimport streamnb.__main__"
    assert subprocess.run([sys.executable, "-c", script, "erase", "--id", "nobody"]).returncode == -9
    assert_as_released(daemon(), expected_of("killed"))


def test_reading_changes_no_file_so_release_1_can_still_open_it(cli, tmp_path):
    shutil.copytree(RELEASED / "state", tmp_path / "state")
    before = {path: path.read_bytes() for path in (tmp_path / "state").iterdir()}
    assert cli("status").status == cli("history").status == cli("export", tmp_path / "backup").status == 0
    assert {path: path.read_bytes() for path in (tmp_path / "state").iterdir()} == before


def test_its_lessons_can_be_erased_by_id(cli, tmp_path):
    shutil.copytree(RELEASED / "state", tmp_path / "state")
    rows = list(map(json.loads, (RELEASED / "messages.jsonl").read_text().splitlines()))
    text = next(row["text"] for row in rows if "text" in row)
    assert files_with(text.encode(), tmp_path / "state")
    for id in {row["id"] for row in rows if text in str(row)}:
        assert cli("erase", "--id", id, "--json").json["lessons"] > 0
    assert not files_with(text.encode(), tmp_path / "state")


def test_erasing_an_address_drops_the_text_whose_sender_is_unknown_and_warns_of_the_lessons(cli, tmp_path):
    unpack("killed/state.tar.gz", tmp_path)
    ran = cli("erase", "--address", "a@example.com")
    assert "release 1's lessons have no sender" in ran.err
    assert not any(each["terms"] for each in cli("clusters", "--json").json["models"]["text"]["clusters"])


def test_its_entries_keep_their_effect(classroom, tmp_path):
    """There, a second teacher who agreed was not remembered."""
    with closing(Store(tmp_path, write=True)) as store:
        settings = {"text": [{"kind": "multinomial"}, {}]}
        entries = [
            entry_of_release_1("configure", 1, detail={"models": settings, "ledger_entries": None}),
            *(entry_of_release_1("message", 2, "text", "x", "hash", "a", by, text="words") for by in ("ann", "bob")),
            entry_of_release_1("undo", 3, by="ann", detail=0),
        ]
        store.append((1, entry) for entry in entries)
    assert classroom(tmp_path).model()["classes"] == {}


@pytest.mark.parametrize("name", PICKLES)
def test_a_pickled_estimator_predicts_and_learns_on(name):
    model = pickle.loads(gzip.decompress((RELEASED / f"pickles/{name}.pickle.gz").read_bytes()))
    expected = PICKLES[name]

    def assert_probabilities(wanted):
        for x, pairs in zip(expected["probes"], wanted, strict=True):
            assert model.predict_proba_one(x) == pytest.approx(dict(pairs))

    assert_probabilities(expected["probabilities"])
    for x, y in expected["more"]:
        model.learn_one(x) if isinstance(model, Autoclass) else model.learn_one(x, y)
    assert_probabilities(expected["probabilities_after_more"])


def restore_topic(deployment, topic):
    """With the same offsets: an empty record stands where a transaction's marker was."""
    stored = json.loads(gzip.decompress((RELEASED / f"kafka/{topic}.json.gz").read_bytes()))
    records = [(b"", None, None)] * stored["end"]
    for record in stored["records"]:
        value, key = (record[part] and base64.b64decode(record[part]) for part in ("value", "key"))
        records[record["offset"]] = value, key, [(name, base64.b64decode(data)) for name, data in record["headers"]]
    name = deployment.topics[topic]
    with deployment.broker.admin() as admin:
        settings = {"num_partitions": 1, "replication_factor": 1, "configs": {"retention.ms": "-1"}}
        admin.create_topics({name: settings}, wait_for_metadata=True)
        deployment.send_raw(records, topic)
        admin.delete_records({TopicPartition(name, 0): stored["beginning"]})
        return str(admin.describe_topics([name])[0]["topic_id"])


@pytest.mark.parametrize("disk", ["empty", "release 1's"])
def test_the_journal_and_snapshot_topics(deploy, tmp_path, disk):
    deployment = deploy()
    journal_id = restore_topic(deployment, "journal")
    restore_topic(deployment, "snapshots")
    if disk != "empty":
        unpack("kafka/replica.tar.gz", tmp_path)
        with closing(sqlite3.connect(tmp_path / "state/journal.sqlite")) as db, db:
            db.execute("UPDATE notes SET value = ? WHERE name = 'kafka'", [json.dumps(journal_id).encode()])
        (tmp_path / "state").rename(tmp_path / f"{deployment.name}-0")
    assert_as_released(deployment.replica().ready(), expected_of("kafka"))
