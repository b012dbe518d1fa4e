import pytest

from tests.broker import Broker, Deployment
from tests.support import synthetic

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
