import subprocess

import pytest

from tests.broker import Broker, Deployment
from tests.support import ROOT, free_port, synthetic

pytestmark = pytest.mark.broker


def test_a_folder_of_release_1_keeps_its_topics(tmp_path):
    """That release ran Kafka 4.3.1, and left no word of it in the folder."""
    version, messages = tmp_path / "kafka.version", list(synthetic(3))
    version.write_text("4.3.1\n")
    broker = Broker(tmp_path)
    try:
        deployment = Deployment(broker, tmp_path)
        deployment.create("input")
        deployment.send(messages)
        broker.process.terminate()
        broker.process.wait()
        version.unlink()
        broker.start()
        assert deployment.read("input") == messages
    finally:
        broker.kill()


def test_a_version_that_cannot_be_fetched_is_named_with_its_file(tmp_path):
    (tmp_path / "kafka.version").write_text("0.0 \r\n")
    command = [ROOT / "deploy/kafka/start-broker", str(free_port()), tmp_path]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert ran.returncode == 1
    assert ran.stderr.endswith(f"can't fetch Kafka 0.0, which {tmp_path}/kafka.version names\n")
