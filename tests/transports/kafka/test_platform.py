"""Beside other people's producers and consumers."""

import subprocess
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest

from streamnb.transports.kafka.feed.feed import SHARE_SECONDS
from tests.support import ROOT, eventually, synthetic, unlabelled


def test_a_feed_from_kafka_connects_json_converter(deploy, broker):
    version = (broker.folder / "kafka.version").read_text().strip()
    jars = min((Path.home() / ".cache/streamnb").glob(f"kafka-{version}-*"))  # not one that is still being fetched
    command = ["java", "-cp", f"{jars}/*", Path(__file__).parent / "connect/Convert.java", "my parcel", "where is it"]
    values = subprocess.run(command, check=True, capture_output=True).stdout.splitlines()
    deployment = deploy((ROOT / "configs/connect.toml").read_text().partition("[kafka]")[0])
    deployment.replica().ready()
    deployment.send_raw((value, None, None) for value in values)
    deployment.verify([{"id": "0", "label": "parcels"}, {"id": "1"}])


def test_a_prediction_has_its_source_and_the_headers_and_a_quoted_label_is_plain(deploy, cli):
    deployment, trace = deploy(partitions=1), ("traceparent", b"00-" + b"a" * 32 + b"-" + b"b" * 16 + b"-01")
    deployment.replica().ready()
    headers = [("label", b'"cards"'), ("content-type", b"text/plain"), ("tenant", b"a"), trace]
    deployment.send_raw([(b'{"text": "hello"}', b"k", headers)])
    deployment.verify([{"id": "k", "label": "cards"}])
    assert next(deployment.records("predictions")).headers == [trace, ("tenant", b"a")]
    source = {"topic": deployment.topics["input"], "partition": 0, "offset": 0}
    assert deployment.read("predictions")[0]["source"] == source
    shown = cli("preview", "--json", "--kafka", deployment.broker.address, "--config", deployment.config).json
    assert (shown["id"], shown["text"], shown["label"]) == ("k", "hello", "cards")


@pytest.mark.parametrize("start", ["end", "time"])
def test_a_new_group_starts_where_it_is_told_and_then_goes_on(deploy, start):
    deployment, messages = deploy(start="end"), list(synthetic(30))
    deployment.create("input", 2)
    deployment.send(messages[:10])
    if start == "time":
        time.sleep(0.01)
        now = datetime.now(UTC).isoformat()
        deployment.config.write_text(deployment.config.read_text().replace('"end"', now))
        deployment.send(messages[10:20])
    replica = deployment.replica().ready()
    if start == "end":
        deployment.send(messages[10:20])
    eventually(lambda: len(deployment.read("predictions")) >= 10)
    assert replica.stop() == 0
    deployment.send(messages[20:])
    replica.start()
    deployment.verify(messages[10:])


@pytest.mark.parametrize("start", ["beginning", "end"])
def test_a_group_whose_offsets_have_expired_goes_on_where_it_was_and_says_so(deploy, start):
    """The replica that comes back has no disk, and its clock is ahead. The last messages gave the journal nothing."""
    deployment, messages = deploy("models.text.clusters = 0", start=start), list(synthetic(60))
    messages[10:30] = unlabelled(messages[10:30])
    first = deployment.replica().ready()
    for some in messages[:10], messages[10:20], messages[20:30]:
        deployment.send(some)
        deployment.drained()
    time.sleep(2 * SHARE_SECONDS)
    assert first.stop() == 0
    deployment.broker.ask(lambda admin: admin.delete_groups([deployment.name]) and not deployment.consumed())
    deployment.send(messages[30:])
    later = "import time; time.time = lambda: time.time_ns() / 1e9 + 1800; import streamnb.__main__"
    replica = deployment.replica(program=[sys.executable, "-c", later]).ready()
    deployment.verify(messages)
    assert "have expired" in replica.log.read_text()
