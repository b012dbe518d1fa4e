"""A real Apache Kafka, and one deployment's topics on it."""

import json
import subprocess
import uuid
from collections import Counter
from contextlib import closing

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition

from tests.support import ROOT, Daemon, eventually, free_port, listening, program

TOPICS = ("input", "predictions", "dead_letters", "journal", "snapshots")


class Broker:
    def __init__(self, folder, extra=lambda port: ""):
        program("java", "default-jre-headless")
        program("mvn", "maven")
        self.folder, self.port = folder, free_port()
        self.address = f"127.0.0.1:{self.port}"
        (folder / "extra.properties").write_text("group.min.session.timeout.ms=1000\n" + extra(self.port))
        self.start()

    def start(self):
        with (self.folder / "log").open("a") as log:
            command = [ROOT / "deploy/kafka/start-broker", str(self.port), self.folder]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        eventually(lambda: listening(self.port) or self.process.poll() is not None, 300)
        assert self.process.poll() is None, (self.folder / "log").read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def admin(self):
        return closing(KafkaAdminClient(bootstrap_servers=self.address))


class Deployment:
    def __init__(self, broker, folder, top="", **kafka):
        self.broker, self.folder, self.name, self.replicas = broker, folder, uuid.uuid4().hex[:8], []
        self.topics = {topic: f"{self.name}.{topic}" for topic in TOPICS}
        settings = self.topics | {"group": self.name, "partitions": 4, "session_timeout": 3} | kafka
        self.config = folder / f"{self.name}.toml"
        self.config.write_text(f"{top}\n[kafka]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in settings.items()))

    def replica(self, **options):
        state = self.folder / f"{self.name}-{len(self.replicas)}"
        self.replicas.append(Daemon(state, "--kafka", self.broker.address, "--config", self.config, **options))
        return self.replicas[-1]

    def running(self):
        return [replica for replica in self.replicas if replica.process.poll() is None]

    def close(self):
        for replica in self.running():
            replica.kill()

    def send(self, messages):
        self.send_raw((json.dumps(m).encode(), m["id"].encode(), None) for m in messages)

    def send_raw(self, records, topic="input"):
        options = {"linger_ms": 20, "batch_size": 2**18, "max_request_size": 2**26}
        with closing(KafkaProducer(bootstrap_servers=self.broker.address, **options)) as producer:
            for future in [producer.send(self.topics[topic], *record) for record in records]:
                future.get(60)

    def consumer(self, topic):
        consumer = KafkaConsumer(
            bootstrap_servers=self.broker.address, isolation_level="read_committed", fetch_max_wait_ms=50
        )
        consumer.assign(
            [TopicPartition(self.topics[topic], p) for p in consumer.partitions_for_topic(self.topics[topic])]
        )
        consumer.seek_to_beginning()
        return consumer

    def records(self, topic):
        """All that are committed."""
        with closing(self.consumer(topic)) as consumer:
            ends = consumer.end_offsets(list(consumer.assignment()))
            while any(consumer.position(partition) < end for partition, end in ends.items()):
                for run in consumer.poll(100, 5000).values():
                    yield from run

    def read(self, topic):
        return [json.loads(record.value) for record in self.records(topic)]

    def offsets(self, topic, which):
        with closing(self.consumer(topic)) as consumer:
            return sum(getattr(consumer, f"{which}_offsets")(list(consumer.assignment())).values())

    def consumed(self):
        with self.broker.admin() as admin:
            return sum(offset.offset for offset in admin.list_group_offsets(self.name)[self.name].values())

    def drained(self, seconds=120):
        end = self.offsets("input", "end")
        eventually(lambda: self.consumed() >= end, seconds)

    def agreed(self, model="text"):
        """The model, once every running replica has it at the same position."""

        def same():
            states = [replica.ready().model(model) for replica in self.running()]
            return len({state["position"] for state in states}) == 1 and states

        states = eventually(same)
        assert len({state["digest"] for state in states}) == 1
        return states[0]

    def verify(self, messages, seconds=120):
        """Exactly one prediction each, the counts of the input, and one digest."""
        self.drained(seconds)
        wanted = Counter(message["label"] for message in messages if "label" in message)
        eventually(lambda: sum(self.agreed()["classes"].values()) >= wanted.total())
        assert self.agreed()["classes"] == wanted
        predicted = eventually(lambda: len(found := self.read("predictions")) >= len(messages) and found)
        assert Counter(prediction["id"] for prediction in predicted) == Counter(message["id"] for message in messages)
